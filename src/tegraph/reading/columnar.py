"""Typed columns, from Arrow or Parquet, as a sheet."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from tegraph.limits import check_size
from tegraph.reading.sheet import Options, Sheet, numbered_rows
from tegraph.series import cells
from tegraph.series.encoding import of_kind
from tegraph.series.tables import plain_names


def read_parquet(path: Path, options: Options) -> Sheet:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        frame = as_frame(file.read())
    index = frame.index
    if not isinstance(index, pd.RangeIndex) or index.name is not None:
        frame = frame.reset_index(names=[name or "" for name in index.names])
    frame = numbered_rows(frame.set_axis(plain_names(frame.columns.tolist()), axis=1))
    return typed_sheet(frame, [], options.decimal, options)


def as_frame(table: pa.Table) -> pd.DataFrame:
    """Columns of one type become one block, and text stays in Arrow's memory."""
    stand_ins = {pa.null(): pa.float64(), pa.time32("s"): pa.string()}
    if not stand_ins.keys().isdisjoint(table.schema.types):
        fields = [field.with_type(stand_ins.get(field.type, field.type)) for field in table.schema]
        table = table.cast(pa.schema(fields, table.schema.metadata))
    texts = {pa.string(): cells.TEXT, pa.large_string(): cells.TEXT}
    return table.to_pandas(date_as_object=False, types_mapper=texts.get)


def typed_sheet(
    frame: pd.DataFrame, notes: list[str], decimal: str | None, options: Options
) -> Sheet:
    """A sheet whose columns are all plain numbers, times without a zone, labels or clean text."""
    for name in of_kind(frame, "OM"):
        column = frame[name]
        if isinstance(column.dtype, pd.PeriodDtype):
            frame[name] = column.dt.to_timestamp()
        elif isinstance(column.dtype, pd.DatetimeTZDtype):
            frame[name] = column.dt.tz_convert(None)
        elif column.dtype.kind == "O" and not _has_numbers_as_labels(column):
            frame[name] = cells.cleaned(column, cells.text_marks(options.missing))
    if decimal is None:
        texts = (frame[name].dropna() for name in of_kind(frame, "O"))
        marked = (t[t.str.contains(",", regex=False)] for t in texts if t.dtype == cells.TEXT)
        decimal = cells.find_decimal(c for text in marked for c in text[: cells.CELLS_SAMPLED])
    return Sheet(frame, notes, decimal or ".")


def _has_numbers_as_labels(column: pd.Series) -> bool:
    dtype = column.dtype
    return isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind in "biuf"
