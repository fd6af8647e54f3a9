"""A delimited text file as a frame of cells."""

import csv
import io
from collections.abc import Hashable
from pathlib import Path

import numpy as np
import pandas as pd

from tegraph.errors import InputError, check_whole
from tegraph.files import cells
from tegraph.files.layout import WHITESPACE, Layout, find_layout, split
from tegraph.series.tables import plain_names


def read_cells(
    path: Path,
    encoding: str,
    separator: str | None,
    decimal: str | None,
    header: int | None,
    missing: list[str],
) -> tuple[pd.DataFrame, Layout]:
    """The table's cells, indexed by line number, with numbers where pandas is sure of them."""
    if header is not None:
        check_whole("header", header, 0)
    if separator is not None and len(separator := separator.replace(r"\t", "\t")) != 1:
        raise InputError(f"separator must be one character, not {separator!r}")
    lines = _read_lines(path, encoding)
    try:
        layout = find_layout(lines, WHITESPACE if separator == " " else separator, decimal, header)
        return _parse(lines, layout, [*cells.MISSING_MARKS, *missing]), layout
    except (pd.errors.ParserError, csv.Error) as error:
        raise InputError(f"{path} is not an even table ({str(error).strip()}); mend it") from None


def _read_lines(path: Path, encoding: str) -> list[str]:
    try:
        text = path.read_text(encoding)
    except (UnicodeError, LookupError):
        raise InputError(
            f"{path} is not text in the encoding {encoding}; save it as CSV in UTF-8, or name its "
            "encoding, as in encoding='cp1252'"
        ) from None
    if not text or text.isspace():
        raise InputError(f"{path} is empty; check that it was saved whole")
    return text.split("\n")


def _parse(lines: list[str], layout: Layout, marks: list[str]) -> pd.DataFrame:
    body = {at: line for at, line in enumerate(lines, 1) if at > layout.start and line.strip()}
    if not body:
        return pd.DataFrame(columns=layout.names)
    _check_widths(body, layout)
    frame = pd.read_csv(
        io.StringIO("\n".join(body.values())),
        sep=layout.separator,
        names=range(layout.width),
        dtype=str if layout.decimal == "," else None,
        na_values=marks,
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
    )
    if len(frame) != len(body):
        raise InputError("a quoted cell runs over several lines; close its quotes on one line")
    frame.index = list(body)
    for place in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]).tolist():
        frame[place] = cells.stripped(frame[place], marks, layout.decimal)

    names: list[Hashable] = list(range(layout.width))
    if layout.names is not None:
        names = [*layout.names, *[""] * (layout.width - len(layout.names))]
    # Spreadsheets leave unnamed, empty columns; the first may be an unnamed index.
    kept = [at for at, name in enumerate(names) if name != "" or frame[at].notna().any()]
    if nameless := [at + 1 for at in kept[1:] if names[at] == ""]:
        raise InputError(f"column {nameless[0]} has values but no name; name it, or pass header=")
    frame = frame if len(kept) == len(names) else frame[kept]
    return frame.set_axis(plain_names([names[at] for at in kept]), axis=1)


def _check_widths(body: dict[int, str], layout: Layout) -> None:
    """A line with a cell too few or too many would put values under the wrong names."""
    usual = {layout.width, layout.data_width}
    for at, line in body.items():
        if line.count(layout.separator) + 1 not in usual or '"' in line:
            row = split(line, layout.separator)
            if len(row) > layout.width or (len(row) not in usual and any(row)):
                raise InputError(
                    f"line {at} has {len(row)} cells where the table has {layout.width} "
                    f"({line[:30]!r}); mend the line, or delete it"
                )
