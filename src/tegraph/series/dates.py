"""Columns as times: numbers, dates, times of day, or the parts of a date."""

import re
import warnings
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from tegraph.errors import InputError, listing
from tegraph.series import names
from tegraph.series.cells import CELLS_SAMPLED, TEXT, as_numbers, by_distinct, refuse
from tegraph.series.encoding import numbers_of, of_kind

_CELLS_GLANCED_AT = 5
_CLOCK = (
    r"^(?P<hour>\d+)[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[AaPp][Mm])?$"
)
_NUMERIC_DAY = re.compile(r"\d{1,4}([-/.])\d{1,2}[-/.]\d{1,4}")
_MAYBE_DATE = re.compile(r"\d+\W+\w+\W+\d+|^\d{4}\W?[-/MmQq]\d\d?$|^\w+\W\d{4}$|^[A-Za-z]{3}-\d\d$")
_QUARTER = re.compile(r"\d{4}\W?[Qq][1-4]")
_MONTH_FORMATS = ("%YM%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%Y")
_SHORT_YEAR_FORMATS = ("%d-%b-%y", "%d %b %y", "%b-%y")
_COMPACT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_COUNTED = r"(?i)^(?:day|week|month|year|hour|time)[ _.]?(-?\d+)$"
#: As `_COUNTED`, for labels that are known to be times.
NUMBERED_TIME = r"(?i)^(?:d|day|t|time|w|wk|week|month|year|hour)[ _.]?(-?\d+)$"
_YEARS = 1500, 2200
_SECONDS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def time_kinds(frame: pd.DataFrame) -> dict:
    """The `time_kind` of each column that has one."""
    suspects = [*of_kind(frame, "OMm"), *names.called(names.DATE, frame)]
    first = frame[:1][of_kind(frame, "iuf")]
    # Under any name, 20240131 is a date if the cells below it are too.
    numbers = numbers_of(first).astype(float)
    suspects += first.columns[((numbers > 1800_0000) & (numbers < 2100_0000)).any(axis=0)].tolist()
    kinds = {name: time_kind(frame[name]) for name in suspects}
    return {name: kind for name, kind in kinds.items() if kind}


def time_kind(column: pd.Series) -> Literal["date", "clock", "count"] | None:
    """What a column's first cells are, if they are dates, times of day, or such as "day 3"."""
    if column.dtype.kind in "Mm":
        return "date" if column.dtype.kind == "M" else "clock"
    head = column.iloc[:CELLS_SAMPLED].dropna().iloc[:_CELLS_GLANCED_AT]
    if head.empty:
        return None
    if column.dtype.kind != "O":
        return "date" if _compact_dates(head) is not None else None
    text = head.astype(TEXT)
    if _MAYBE_DATE.search(text.iloc[0]):
        readings = _readings(_split_clock(text)[0], None).values()
        if any(reading.notna().mean() > 0.5 for reading in readings):
            return "date"
    if re.search(r":|\.\d+\.", text.iloc[0]) and as_clock(text).notna().all():
        return "clock"
    return "count" if re.match(_COUNTED, text.iloc[0]) and text.str.match(_COUNTED).all() else None


def in_calendar(value: Any) -> bool:
    """Whether this could be a year, or a date such as 20240131."""
    whole = isinstance(value, Real) and float(value).is_integer()
    return whole and any(_YEARS[0] <= value / scale < _YEARS[1] for scale in (1, 10_000))


def are_years(numbers: pd.Series) -> bool:
    if numbers.dtype.kind not in "iuf" or numbers.empty or not in_calendar(numbers.iloc[0]):
        return False
    return bool(numbers.isin(range(*_YEARS)).all())


def as_times(parts: pd.DataFrame, decimal: str, date_format: str | None) -> pd.Series:
    """The one time that the columns give together."""
    columns = [column for _, column in parts.items()]
    for column in columns:
        refuse(column, column.isna(), "and every row needs a time; fill it in, or delete the row")
    if len(columns) == 1:
        return _checked(columns[0], _single(columns[0], decimal, date_format))

    units = {unit: parts[name] for unit, name in calendar_parts(parts).items()}
    others = [column for column in columns if all(column.name != u.name for u in units.values())]
    if "year" in units:
        times = _calendar_days(units, decimal)
    elif dated := [column for column in others if time_kind(column) == "date"]:
        times = _checked(dated[0], _single(dated[0], decimal, date_format))
        others = [column for column in others if column is not dated[0]]
    else:
        times = pd.Series(pd.Timedelta(0), parts.index)
    if len(others) > 1 or units.keys() - _SECONDS or any(c.dtype.kind in "if" for c in others):
        raise InputError(
            f"{listing(parts)} do not make one time; name a date and a time of day, or columns "
            "called year, month, day, hour, minute and second, or year with quarter or week"
        )
    for column in others:
        times = times + _checked(column, as_clock(column))
    for unit, column in units.items():
        numbers = _checked(column, as_numbers(column, decimal))
        times = times + pd.to_timedelta(numbers * _SECONDS[unit], unit="s")
    return times


def calendar_parts(frame: pd.DataFrame) -> dict[str, str]:
    """The columns of numbers that are called year, month and so on, longest unit first."""
    found = {unit: names.called(pattern, frame) for unit, pattern in names.CALENDAR.items()}
    return {unit: f[0] for unit, f in found.items() if f and not time_kind(frame[f[0]])}


def _calendar_days(units: dict[str, pd.Series], decimal: str) -> pd.Series:
    """Dates from year, month and day, which leave `units`. A day with no month is of the year."""
    year, month = units.pop("year"), units.pop("month", None)
    fields = {"year": _checked(year, as_numbers(year, decimal))}
    if month is not None:
        fields["month"] = _checked(month, by_distinct(month, _month_numbers))
    elif "day" not in units and "week" in units:
        return _mondays(fields["year"], units.pop("week"))
    elif "day" not in units and (quarter := units.pop("quarter", None)) is not None:
        fields["month"] = 3 * _checked(quarter, _ordinals(quarter, "Qq", 4)) - 2
    first = _checked(year, _assembled(**fields))
    if (day := units.pop("day", None)) is None:
        return first
    number = _checked(day, as_numbers(day, decimal))
    last = 366 if month is None else first.dt.days_in_month
    return first + pd.to_timedelta(_checked(day, number.where(number.between(1, last))) - 1, "D")


def _assembled(year: pd.Series, month: Any = 1, day: Any = 1) -> pd.Series:
    return pd.to_datetime(pd.DataFrame({"year": year, "month": month, "day": day}), errors="coerce")


def _ordinals(column: pd.Series, prefixes: str, last: int) -> pd.Series:
    """Numbers from 1, written as 3 or as Q3."""
    numbers = pd.to_numeric(column.astype(str).str.lstrip(prefixes), errors="coerce")
    return numbers.where(numbers.isin(range(1, last + 1)))


def _mondays(year: pd.Series, week: pd.Series) -> pd.Series:
    """ISO's first week is the one with 4 January."""
    fourth, numbers = _checked(year, _assembled(year, day=4)), _ordinals(week, "Ww", 53)
    days = fourth + pd.to_timedelta(7 * (numbers - 1) - fourth.dt.day_of_week, "D")
    remedy = "correct it, or pass time='none' and drop= both columns"
    thursdays = days + pd.Timedelta(days=3)
    refuse(week, thursdays.dt.year != year, f"which is no ISO week of its year; {remedy}")
    return days


def _month_numbers(months: pd.Series) -> pd.Series:
    spelt = pd.to_datetime(months.astype(str).str[:3], format="%b", errors="coerce").dt.month
    numbers = as_numbers(months, ".").fillna(spelt)
    return numbers.where(numbers.isin(range(1, 13)))


def _checked(column: pd.Series, times: pd.Series) -> pd.Series:
    unread = ~np.isfinite(times) if times.dtype.kind == "f" else times.isna()
    refuse(
        column, unread, "which is no time like the rest; correct it, or set time= or date_format="
    )
    return times


def _single(column: pd.Series, decimal: str, date_format: str | None) -> pd.Series:
    if column.dtype.kind in "Mm":
        return column
    if date_format is not None:
        return as_dates(_whole(column).astype(TEXT), date_format)
    if column.dtype.kind == "O":
        if time_kind(column) == "clock":
            return as_clock(column)
        if re.match(NUMBERED_TIME, str(column.iloc[0])):
            column = column.astype(TEXT).str.extract(NUMBERED_TIME)[0]
        if as_numbers(column.iloc[:_CELLS_GLANCED_AT], decimal).isna().mean() > 0.5:
            return as_dates(column.astype(TEXT))
    numbers = _whole(as_numbers(column, decimal))
    compact = _compact_dates(numbers)
    return numbers if compact is None else compact


def _whole(numbers: pd.Series) -> pd.Series:
    """Ints where they lose nothing, since 12 and 12.0 are the same time."""
    if numbers.dtype.kind != "f" or numbers.iloc[:_CELLS_GLANCED_AT].mod(1).any():
        return numbers
    exact = (numbers.abs() < 2**53) & (numbers == numbers.round())
    return numbers.astype(np.int64) if exact.all() else numbers


def _compact_dates(numbers: pd.Series) -> pd.Series | None:
    """Dates written as 20240131, which as numbers would jump at the end of every month."""
    numbers = _whole(numbers)
    first = str(numbers.iloc[0])
    if numbers.dtype.kind != "i" or first[:2] not in ("18", "19", "20"):
        return None
    if (pattern := _COMPACT_FORMATS.get(len(first))) is None:
        return None
    if _parse(numbers.iloc[:CELLS_SAMPLED].astype(str), pattern).isna().any():
        return None
    dates = by_distinct(numbers, lambda days: _parse(days.astype(str), pattern))
    same_length = len(str(numbers.min())) == len(str(numbers.max()))
    return dates if same_length and dates.notna().all() else None


def as_dates(text: pd.Series, date_format: str | None = None) -> pd.Series:
    """NaT where a cell is no date."""
    timed = date_format is not None and re.search("%[HIXc]", date_format)
    days, clock = (text, None) if timed else _split_clock(text)

    def unambiguous(distinct: pd.Series) -> pd.Series:
        readings = _readings(distinct, date_format)
        best = max(readings, key=lambda pattern: readings[pattern].count())
        for pattern, other in readings.items():
            if other.notna().all() and not (other == readings[best]).all():
                raise InputError(
                    f"the dates in {text.name!r}, such as {text.iloc[0]!r}, could have day or "
                    f"month first; pass date_format={best!r} or date_format={pattern!r}"
                )
        return readings[best]

    dates = by_distinct(days, unambiguous)
    return dates if clock is None else dates + as_clock(clock)


def _split_clock(text: pd.Series) -> tuple[pd.Series, pd.Series | None]:
    """Day and time of day apart. Each has few distinct values, and so is quick to parse."""
    day, _, clock = text.iloc[0].partition(" ")
    if not _NUMERIC_DAY.fullmatch(day) or not re.match(_CLOCK, clock or "0:00"):
        return text, None
    if re.match(r"\d{4}-\d\d-\d\d$", day) or not (timed := text.str.contains(" ")).any():
        return text, None
    # Spreadsheets leave midnight out.
    pairs = pc.split_pattern(pa.array(text.where(timed, text + " 0:00")), " ", max_splits=1)
    days, clocks = (pd.array(pc.list_element(pairs, at), TEXT) for at in (0, 1))
    return pd.Series(days, text.index, name=text.name), pd.Series(clocks, text.index)


def _readings(text: pd.Series, date_format: str | None) -> dict[str, pd.Series]:
    """The dates under each format that could apply."""
    if date_format is None and _QUARTER.fullmatch(text.iloc[0]):
        parts = text.str.extract(r"^(\d{4})\W?[Qq]([1-4])$").astype(float)
        return {"quarters": _assembled(parts[0], 3 * parts[1] - 2)}
    formats = [date_format] if date_format else _likely_formats(text.iloc[0])
    return {pattern: _parse(text, pattern) for pattern in formats}


def _parse(text: pd.Series, pattern: str) -> pd.Series:
    try:
        return pd.to_datetime(text, format=pattern, errors="coerce", utc=True).dt.tz_localize(None)
    except (ValueError, re.error) as error:
        raise InputError(f"date_format cannot be used: {error}") from None


def _likely_formats(cell: str) -> list[str]:
    if re.match(r"\d{4}-\d\d", cell):
        return ["ISO8601"]
    if match := _NUMERIC_DAY.fullmatch(cell):
        first, _, last = re.split(r"\D", cell)
        orders = ["mdY", "dmY"] if len(last) == 4 else ["Ymd"] if len(first) == 4 else []
        orders = orders or ["mdy", "dmy", *["ymd"] * (match[1] == "-")]
        return [match[1].join(f"%{field}" for field in order) for order in orders]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas objects when only one order can fit
        guesses = [guess_datetime_format(cell, dayfirst=first) or "" for first in (False, True)]
    if guesses[0].startswith("%Y"):
        guesses.pop()
    # May is both a month's name and its abbreviation.
    spelt = [re.sub("%[bB]", month, guess) for guess in guesses for month in ("%b", "%B")]
    return list(dict.fromkeys([*filter(None, spelt), *_MONTH_FORMATS, *_SHORT_YEAR_FORMATS]))


def as_clock(column: pd.Series) -> pd.Series:
    """Times of day such as 6:00, 18.00.00 or 6:00:00 PM. NaT where a cell is none."""
    return column if column.dtype.kind == "m" else by_distinct(column, _since_midnight)


def _since_midnight(text: pd.Series) -> pd.Series:
    fields = pc.extract_regex(pa.array(text.astype(TEXT)), _CLOCK).flatten()
    *numbers, half = (pd.Series(pd.array(field, TEXT)) for field in fields)
    hour, minute, second = (("0" + n.str.replace(",", ".")).astype(float) for n in numbers)
    half = half.fillna("").str.lower()
    hour = hour.where(half == "", hour % 12 + 12 * (half == "pm").astype(float))
    seconds = (3600 * hour + 60 * minute + second).where(hour < 1e6)
    return pd.to_timedelta((seconds * 1e6).round(), unit="us")
