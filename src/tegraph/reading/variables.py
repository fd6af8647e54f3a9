"""The columns that are measurements, as numbers or labels, and without their missing values."""

import re

import numpy as np
import pandas as pd

from tegraph.errors import InputError
from tegraph.reading.sheet import Options, Sheet
from tegraph.series import cells, dates, names
from tegraph.series.encoding import has_too_many_labels, numbers_of, of_kind
from tegraph.series.recordings import AUXILIARY

# In fewer rows, a measurement could rise evenly, or a label never repeat, by chance.
_ROWS_THAT_PROVE_A_COUNTER = 10
_ROWS_THAT_PROVE_AN_ID = 5
_NINES = [99, 99.9, 99.99, 999, 999.9, 999.99, 999.25, 9999, 9999.9, 9999.99, 99999, 999999]
_LOW_MARKS = [-200, -32767, -32768, -1e20, -1e30, *(-value for value in _NINES)]
_HIGH_MARKS = [1e20, 1e30, *(value for value in _NINES if value != 99)]
_ID_NAMES = re.compile(f"{names.IDENTIFIER.pattern}|{names.COUNTER.pattern}", re.IGNORECASE)
_WITH_UNIT = re.compile(r"[$€£<>] ?[-+]?\d[\d.,]*|[-+]?\d[\d.,]*( ?[%€°].?| [^\W\d][\w/]{0,4})")


def keep_measurements(sheet: Sheet, options: Options) -> None:
    """Leave out what only names or dates a row, unless `options.columns` asks for it by name."""
    wanted = [name for name in options.columns if "*" not in str(name)]
    insisted = set(names.matching_any(sheet.frame.columns, wanted))
    asked = options.asked_for(sheet.auxiliary)

    def leave_out(found: list, reason: str) -> None:
        sheet.leave_out([n for n in found if n not in insisted and n in sheet.frame], reason)

    if "" in sheet.frame:
        sheet.notes.append("Left out, as row labels: the unnamed first column.")
        sheet.remove([""])
    leave_out(sheet.aside, "as metadata of the samples")
    leave_out([name for name in sheet.auxiliary if name not in asked], f"as {AUXILIARY}")
    leave_out(_times(sheet), "as times or dates")
    leave_out([n for n in names.called(_ID_NAMES, sheet.frame) if _identifies(sheet, n)], "as IDs")
    texts = [n for n in of_kind(sheet.frame, "O") if _is_free_text(sheet.frame[n], sheet.decimal)]
    leave_out(texts, "as remarks or IDs")
    sheet.parse_text()
    leave_out(_counters(sheet), "as it only counts the rows")


def _times(sheet: Sheet) -> list:
    frame = sheet.frame
    kinds = dates.time_kinds(frame)
    found = [name for name, kind in kinds.items() if kind != "count" or sheet.times is not None]
    if sheet.times is not None:
        found += [*names.called(names.TIME, frame), *dates.calendar_parts(frame).values()]
    return list(dict.fromkeys(found))


def _identifies(sheet: Sheet, name: str) -> bool:
    """A name alone is not enough: NO is also a gas, an index a price, and Id a current."""
    column = sheet.frame[name].dropna()
    declared = names.IDENTIFIER.fullmatch(name) or names.SAMPLE.fullmatch(name)
    if column.dtype.kind == "O" and (declared or column.empty):
        head = cells.as_numbers(column[: cells.CELLS_SAMPLED], sheet.decimal).dropna()
        return bool(names.SAMPLE.fullmatch(name) or not (head % 1).any())
    numbers = cells.as_numbers(column, sheet.decimal)
    if numbers.dtype.kind not in "iuf" or len(numbers) < 2 or (numbers != numbers.round()).any():
        return False
    if declared:
        return True
    dense = numbers.max() - numbers.min() < 2 * len(numbers)
    ordered = numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing
    long = len(numbers) > _ROWS_THAT_PROVE_A_COUNTER
    return bool(dense and (ordered or long) and numbers.is_unique)


def _is_free_text(column: pd.Series, decimal: str) -> bool:
    head = column.dropna()[: cells.CELLS_SAMPLED]
    if column.dtype != cells.TEXT or cells.as_numbers(head, decimal).notna().any():
        return False
    if names.REMARKS.fullmatch(str(column.name)):
        return True
    n_labels, count = column.nunique(), column.count()
    all_differ = n_labels == count >= _ROWS_THAT_PROVE_AN_ID
    if not all_differ and not has_too_many_labels(n_labels, count):
        return False
    if all(_WITH_UNIT.fullmatch(cell) for cell in head):
        remedy = "remove that from the cells, or name the column in drop="
        cells.refuse(column, column.notna(), f"a number with a unit or sign; {remedy}")
    return True


def _counters(sheet: Sheet) -> list:
    """Columns that go up or down by one fixed step, throughout or in each trial."""
    if len(sheet.frame) < _ROWS_THAT_PROVE_A_COUNTER:
        return []
    numbers = sheet.frame[:3][of_kind(sheet.frame, "iuf")]
    head = numbers.to_numpy(float, na_value=np.nan)
    with np.errstate(invalid="ignore", over="ignore"):
        step = head[1] - head[0]
        even = (step != 0) & np.isclose(head[2] - head[1], step, rtol=1e-6, atol=0)
        if not even.any():
            return []
        values = sheet.frame[numbers.columns[even]].to_numpy(float, na_value=np.nan)
        within = np.diff(sheet.trial_codes()) == 0
        within |= within.sum() < _ROWS_THAT_PROVE_A_COUNTER - 1
        steady = np.isclose(np.diff(values, axis=0)[within], step[even], rtol=1e-6, atol=0)
    return numbers.columns[even][steady.all(axis=0)].tolist()


def mark_missing(sheet: Sheet, missing: list[str] | None) -> None:
    """Empty the cells that hold a number in `missing`, and ask about any that look like one."""
    numeric = pd.Index(of_kind(sheet.frame, "iuf"), dtype=object, tupleize_cols=False)
    if numeric.empty:
        return
    frame = sheet.frame if len(numeric) == sheet.frame.shape[1] else sheet.frame[numeric]
    values = numbers_of(frame)
    if marks := cells.number_marks(missing):
        marked = np.isin(values, _in_any_precision(marks))
        values = np.where(marked, np.nan, values)
        emptied = pd.DataFrame(values, frame.index, numeric, copy=False)
        others = sheet.frame.drop(columns=numeric)
        sheet.frame = pd.concat([emptied, others], axis=1)[sheet.frame.columns]
        shown = ", ".join(f"{mark:g}" for mark in marks)
        sheet.notes.append(f"{marked.sum():,} cells of {shown} are taken as missing.")

    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    for at in np.flatnonzero(np.isinf(low) | np.isinf(high)):
        cells.refuse_as_no_number(frame.iloc[:, at], np.isinf(values[:, at]))
    if missing is None or (missing and "none" not in missing):
        usual = _in_any_precision([*_LOW_MARKS, *_HIGH_MARKS])
        suspects = np.flatnonzero(np.isin(low, usual) | np.isin(high, usual))
        found = [(numeric[at], *mark) for at in suspects for mark in _likely_marks(values[:, at])]
        if found:
            _ask_about_marks(found, missing or [])


def _in_any_precision(numbers: list[float]) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.r_[numbers, np.array(numbers).astype(np.float32)]


def _likely_marks(values: np.ndarray) -> list[tuple[float, int]]:
    """Loggers write numbers such as -999 for no reading, well apart from any real one."""
    values = values[~np.isnan(values)].astype(float)
    low, high = (np.isin(values, _in_any_precision(usual)) for usual in (_LOW_MARKS, _HIGH_MARKS))
    if not len(rest := values[~(low | high)]):
        return []
    found = []
    for suspect, count in zip(*np.unique(values[low | high], return_counts=True), strict=True):
        apart = np.abs(rest - suspect).min() > np.ptp(rest)
        # A skewed count can reach 999 once, but a positive quantity never reaches -999.
        if (apart or rest.min() >= 0) if suspect < 0 else (apart and count >= 3):
            found.append((float(suspect), int(count)))
    return found


def _ask_about_marks(found: list[tuple], known: list[str]) -> None:
    """All at once, so that one answer settles the file."""
    (name, first, count), marks = found[0], list(dict.fromkeys(f"{m:g}" for _, m, _ in found))
    others = f" (as {' and '.join(marks[1:])} elsewhere)" * (len(marks) > 1)
    as_marks, as_values = (
        own[0] if len(own) == 1 else own for own in ([*known, *marks], [*known, "none"])
    )
    raise InputError(
        f"{name!r} is {first:g} in {count:,} of its rows, far from its other values{others}; pass "
        f"missing={as_marks!r} if that marks a missing value, or missing={as_values!r} if it was "
        "measured"
    )
