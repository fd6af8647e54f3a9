"""Tables with a row for each variable, and the files that describe their samples."""

import pandas as pd

from tegraph.errors import InputError, listing
from tegraph.limits import check_size
from tegraph.reading.layout import is_number
from tegraph.reading.sheet import Options, Sheet
from tegraph.series import cells, dates, names
from tegraph.series.encoding import of_kind
from tegraph.series.tables import plain_names

_SAMPLE = "sample id"
_FEW_COLUMNS = 12


def check_not_wide(shape: tuple[int, ...], time: int, column: int) -> None:
    """Without labels, more variables than times is as likely the other way round."""
    if shape[column] > max(shape[time], _FEW_COLUMNS):
        raise InputError(
            f"the data are shaped {shape}, and nothing says which axis is time; pass "
            f"time_axis={time} for {shape[time]} steps, or time_axis={column} for {shape[column]}"
        )


def orient(sheet: Sheet, metadata: Sheet | None, options: Options) -> None:
    """Make time run down the rows, and add what `metadata` says of each."""
    if not sheet.oriented and options.bin_width is None:
        if options.time_axis not in (None, 0, 1):
            raise InputError("a table has two axes; pass time_axis=0 (rows) or time_axis=1")
        axis = options.time_axis
        if axis or (axis is None and _is_transposed(sheet, metadata, options)):
            _transpose(sheet, described=metadata is not None or options.time is not None)
    if metadata is not None:
        _describe(sheet, metadata)


def _is_transposed(sheet: Sheet, metadata: Sheet | None, options: Options) -> bool:
    """Whether time runs along the rows."""
    frame = sheet.frame
    first, *others = frame.columns.tolist()
    if metadata is not None:
        return not set(_as_names(metadata.frame.iloc[:, 0])).isdisjoint(map(str, others))
    if options.time or options.names_from is not None or not others or names.are_taxa(others):
        return False
    if names.TAXON.fullmatch(str(first)) or names.are_taxa(frame[first]):
        return frame[first].dropna().is_unique and not names.called(names.TIME, others)
    labelled = frame[first].dtype.kind == "O" and not dates.time_kind(frame[first])
    labelled = labelled and cells.as_numbers(frame[first][:5], sheet.decimal).isna().all()
    if not isinstance(first, str):
        if options.time is None and not dates.time_kind(frame[first]):
            check_not_wide(frame.shape, 0, 1)
    elif labelled and frame[first].dropna().is_unique and frame[first].dtype == cells.TEXT:
        heads = pd.Series(others, dtype=cells.TEXT)
        if (names.TIME.fullmatch(first) and all(map(is_number, others))) or dates.time_kind(heads):
            return True
        # Words such as Prevotella give rows no order, but numbered samples give columns one.
        words = not frame[first].str.contains(r"\d").any() and heads.str.contains(r"\d").all()
        words = words and not names.called(names.MAYBE_TIME, [first, *others])
        if words or all(map(is_number, others)) or heads.str.match(dates.NUMBERED_TIME).all():
            raise InputError(
                f"the names {listing(others, 3)} could be times or variables; pass time_axis=1 if "
                "each row is a variable, or time_axis=0 if each is a time"
            )
    return False


def _as_names(column: pd.Series) -> list[str]:
    cells.refuse(column, column.isna(), "and every row needs a name; fill it in")
    return [" ".join(name.split()) for name in cells.as_names(column)]


def _transpose(sheet: Sheet, *, described: bool) -> None:
    sheet.frame = sheet.frame.dropna(how="all")
    first = sheet.frame.columns[0]
    labels: list = list(range(len(sheet.frame)))
    column = sheet.frame[first]
    declared = first == "" or any(p.fullmatch(str(first)) for p in (names.TAXON, names.IDENTIFIER))
    if declared or cells.as_numbers(column, sheet.decimal).isna().all():
        labels = plain_names(_as_names(column))
        sheet.remove([first])
    sheet.parse_text()
    sheet.leave_out(of_kind(sheet.frame, "OMm"), "as text about the variables")

    samples = sheet.frame.columns
    if sheet.frame.empty:
        raise InputError("the file has no column of numbers; name a table of measurements")
    check_size(len(samples), len(labels))
    index = pd.RangeIndex(1, len(samples) + 1, name="sample")
    sheet.frame = pd.DataFrame(sheet.frame.to_numpy(float, na_value=float("nan")).T, index, labels)
    sheet.notes.append("Each row of the file is taken as a variable, and each column as a time.")
    if not isinstance(first, str):
        return
    heads = pd.Series(samples, index, cells.TEXT)
    numbered = heads.str.extract(dates.NUMBERED_TIME)[0]
    if described:
        sheet.frame.insert(0, _SAMPLE, heads)
    elif numbered.notna().all() or dates.time_kind(heads) or all(map(is_number, heads)):
        sheet.frame.insert(0, "time", numbered.fillna(heads), allow_duplicates=True)
        plain_names(sheet.frame.columns.tolist())
    elif not names.called(names.TIME, labels):
        sheet.notes.append(
            f"The samples ({listing(heads, 3)}) have no times, so they are taken as one series in "
            "the file's order; give their times and subjects with metadata=."
        )


def _describe(sheet: Sheet, metadata: Sheet) -> None:
    """Both tables name their samples in the first column."""
    key, facts = sheet.frame.columns[0], metadata.frame.dropna(how="all")
    sheet.frame = sheet.frame.dropna(how="all")
    samples, known = pd.Index(_as_names(sheet.frame[key])), pd.Index(_as_names(facts.iloc[:, 0]))
    if known.has_duplicates:
        raise InputError(f"the metadata list {listing(known[known.duplicated()])} twice; keep one")
    if len(unknown := samples.difference(known, sort=False)):
        raise InputError(
            f"the metadata have no row for {listing(unknown)}; add them, with the sample's name "
            "in the first column"
        )
    if len(spare := known.difference(samples, sort=False)):
        sheet.notes.append(f"Only in the metadata, and so left out: {listing(spare)}.")
    sheet.remove([key])
    facts = facts.iloc[known.get_indexer(samples), 1:]
    sheet.aside = facts.columns.tolist()
    plain_names([*sheet.aside, *sheet.frame.columns.tolist()])
    sheet.frame = pd.concat([facts, sheet.frame.set_axis(facts.index)], axis=1)
