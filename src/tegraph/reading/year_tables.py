"""One series laid out like a calendar, with a row for each year and a column for each month."""

import re
from collections.abc import Hashable
from pathlib import Path

import numpy as np
import pandas as pd

from tegraph.errors import InputError
from tegraph.reading.layout import is_number
from tegraph.reading.sheet import BOTH_AXES, Options, Sheet
from tegraph.series import cells, dates, names

_MONTHS = [
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
]
_INITIALS = "DJFMAMJJASONDJ"
_MONTH_NAMED = {
    **{name[:n]: at for at, name in enumerate(_MONTHS, 1) for n in (3, 4, len(name))},
    # A running season, such as DJF, stands for its middle month.
    **{_INITIALS[at - 1 : at + 2].lower(): at for at in range(1, 13)},
}
_QUARTER_NAMED = {f"q{at}": 3 * at - 2 for at in range(1, 5)}
spans_years = re.compile(r"\s*(\d{4})\s+(\d{4})\s*").fullmatch


def with_month_names(lines: list[str]) -> tuple[list[str], list[str]] | None:
    """NOAA's layout as an ordinary table, and its footer. Its first line is two years."""
    if not (span := spans_years(lines[0])):
        return None
    years = {str(year) for year in range(int(span[1]), int(span[2]) + 1)}
    dated = [at for at, line in enumerate(lines) if at and line[:12].strip()[:4] in years]
    rows = [at for at in dated if all(map(is_number, lines[at].split()))]
    if rows[:1] != [1] or len(lines[1].split()) != 1 + len(_MONTHS):
        return None
    table = [" ".join(["year", *_MONTHS]), *lines[1 : rows[-1] + 1]]
    return table, [line.strip() for line in lines[len(table) :] if line.strip()]


def has_months(columns: list | None) -> bool:
    return bool(_months_by_name(columns or []))


def unfold(sheet: Sheet, path: Path, options: Options) -> None:
    """Make such a table one column named after its file, with its rows one after another."""
    frame, forced = sheet.frame, options.time_axis == BOTH_AXES
    if sheet.oriented or not (forced or (options.time_axis is None and options.time is None)):
        return
    year = next(iter(names.called(names.CALENDAR["year"], frame)), frame.columns[0])
    others = [column for column in frame if column != year]
    if not forced and not 4 <= len(others) <= 2 * len(_MONTHS):
        return
    years = cells.as_numbers(frame[year], sheet.decimal)
    if not dates.are_years(years):
        if forced:
            raise InputError("time_axis='both' needs a column of years; remove the option")
        return
    if not (months := _months_by_name(others)):
        numbered = all(str(c).isdecimal() for c in others) and list(map(int, others))
        if forced and len(others) in (4, 12):
            months = dict(zip(others, range(1, 13, 12 // len(others)), strict=True))
        elif forced:
            raise InputError("time_axis='both' needs 12 months or 4 quarters; drop= other columns")
        elif numbered == list(range(1, 13)):
            raise InputError(
                "the 12 columns beside the years could be months or variables; pass "
                "time_axis='both' if they are the months of one series, or time_axis='rows'"
            )
        else:
            return
    name = path.name.partition(".")[0]
    taken = name in ("", *frame) or names.MAYBE_TIME.fullmatch(name) or names.TIME.fullmatch(name)
    name = path.name if taken else name
    _stack_months(sheet, name, years.to_numpy(int), months)
    spare = [c for c in sheet.frame if c not in (year, "time", name) and not _labels_rows(frame[c])]
    sheet.leave_out(spare, "beside the months")
    sheet.remove([year])


def _months_by_name(columns: list) -> dict[Hashable, int]:
    for known in (_MONTH_NAMED, _QUARTER_NAMED):
        spelt = {column: str(column).lower().rstrip(".") for column in columns}
        found = {column: known[word] for column, word in spelt.items() if word in known}
        if sorted(found.values()) == sorted(set(known.values())):
            return found
    return {}


def _labels_rows(column: pd.Series) -> bool:
    """Such as the station, where a file has several."""
    declared = bool(names.ROW_LABEL.fullmatch(str(column.name)))
    return column.nunique() > 1 and (declared or cells.as_numbers(column, ".").isna().all())


def _stack_months(sheet: Sheet, name: str, years: np.ndarray, months: dict[Hashable, int]) -> None:
    frame, numbers = sheet.frame, np.array(list(months.values()))
    columns = [cells.as_values(frame[month], sheet.decimal) for month in months]
    for column in columns:
        cells.refuse_as_no_number(column, column.notna() & (column.dtype.kind == "O"))
    # A water year runs from October and is named after its January. Months in any other order
    # were merely sorted.
    runs_on = (np.diff(numbers) % 12 == 12 // len(numbers)).all()
    before = runs_on * (np.arange(len(numbers)) < numbers.argmin())
    elapsed = 12 * (years[:, None] - before - 1970) + numbers - 1
    rest = frame.drop(columns=list(months)).iloc[np.arange(len(frame)).repeat(len(numbers))]
    rest.insert(0, "time", elapsed.ravel().astype("M8[M]").astype("M8[s]"))
    rest[name] = np.column_stack([c.to_numpy(float, na_value=np.nan) for c in columns]).ravel()
    sheet.frame, sheet.oriented = rest, True
    sheet.notes += ["Each row is taken as a year of one series, and each column as a part of it."]
