"""The steps that take any file's sheet to a row for each time and a column for each variable."""

import re
from pathlib import Path

from tegraph.errors import InputError
from tegraph.reading import long_tables, roles, variables
from tegraph.reading.formats import open_sheet
from tegraph.reading.orientation import orient
from tegraph.reading.sheet import Options, Sheet
from tegraph.reading.year_tables import unfold
from tegraph.series import names

_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


def tidy_sheet(path: Path, options: Options) -> Sheet:
    sheet = _written(path, options)
    metadata = None
    if options.metadata is not None:
        inherited = Options(trial=options.trial, encoding=options.encoding, keyed=True)
        metadata = _written(options.metadata, inherited)
    _drop(sheet, options)
    unfold(sheet, path, options)
    orient(sheet, metadata, options)
    _drop(sheet, options)
    if options.bin_width is not None:
        long_tables.bin_spikes(sheet, options)
        _drop(sheet, options)
        _pick(sheet, options)
        return sheet

    long_tables.check_not_spikes(sheet)
    found = roles.find_roles(sheet, options)
    if sheet.trials is None and (found.time or found.trial):
        _drop_empty_rows(sheet, inner=True)
    roles.assign(sheet, found, options)
    if found.variable is not None:
        long_tables.widen(sheet, found.variable)
        _drop(sheet, options)
    _pick(sheet, options)
    variables.keep_measurements(sheet, options)
    variables.mark_missing(sheet, options.missing)
    return sheet


def _written(path: Path, options: Options) -> Sheet:
    sheet = open_sheet(path, options)
    if not sheet.oriented:
        _drop_empty_rows(sheet, inner=False)
        _drop_summaries(sheet)
    if sheet.frame.empty:
        raise InputError(f"{path} has no rows of data; check that it was saved whole")
    return sheet


def _drop_empty_rows(sheet: Sheet, *, inner: bool) -> None:
    """Without times, an empty row amid the data may be a step that was not observed."""
    frame = sheet.frame
    if frame.empty or frame.iloc[:, 0].notna().all():
        return
    written = frame.notna().any(axis=1)
    sheet.frame = frame[written if inner else written[::-1].cummax()[::-1]]


def _drop_summaries(sheet: Sheet) -> None:
    while len(sheet.frame) > 1:
        label = sheet.frame.iloc[-1, 0]
        if not isinstance(label, str) or not _SUMMARY.fullmatch(label):
            return
        if (sheet.frame.iloc[:, 0] == label).sum() > 1:
            return
        sheet.notes.append(f"Left out, as a summary below the data: the row {label!r}.")
        sheet.frame = sheet.frame.iloc[:-1]
        _drop_empty_rows(sheet, inner=False)


def _drop(sheet: Sheet, options: Options) -> None:
    sheet.leave_out(names.matching_any(sheet.frame.columns, options.drop), "as asked")
    if sheet.frame.columns.empty:
        raise InputError("no column is left; name fewer in drop=")


def _pick(sheet: Sheet, options: Options) -> None:
    if options.columns:
        picked = names.matching_any(sheet.frame.columns, options.columns)
        sheet.leave_out(sheet.frame.columns.difference(picked, sort=False).tolist(), "as asked")
        sheet.frame = sheet.frame[picked]
