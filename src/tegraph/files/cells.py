"""Columns of text as numbers, labels or times. A column's index holds its line numbers."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from tegraph.errors import InputError

MISSING_MARKS = [
    *("", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null"),
    *("?", "..", "…"),
]


def stripped(column: pd.Series, missing: list[str], decimal: str) -> pd.Series:
    """Without spaces around the cells, and with NaN for the `missing` marks."""
    text = column.astype("string").str.strip()
    absent = text.isin(missing)
    if len(numeric_marks := pd.to_numeric(pd.Series(missing), errors="coerce").dropna()):
        absent |= as_numbers(text, decimal).isin(numeric_marks)
    return text.mask(absent)


def as_numbers(text: pd.Series, decimal: str) -> pd.Series:
    """NaN where a cell is no number."""
    if text.dtype.kind != "O":
        return text
    other = "," if decimal == "." else "."
    text = text.str.replace("−", "-")
    mark = f"[{other} \u00a0\u202f']"
    grouped = text.str.fullmatch(rf"[-+]?\d{{1,3}}({mark}\d{{3}})+([{decimal}]\d*)?", na=False)
    text = text.mask(grouped, text.str.replace(mark, "", regex=True))
    text = text.mask(text.str.contains(other, regex=False, na=False)).str.replace(decimal, ".")
    return pd.to_numeric(text.astype(object).where(text.notna(), np.nan), errors="coerce")


def as_values(column: pd.Series, decimal: str) -> pd.Series:
    """Numbers, or labels if no cell is a number."""
    numbers = as_numbers(column, decimal)
    if numbers.isna().all():
        return column.astype(object).where(column.notna(), np.nan)
    unread = (numbers.isna() & column.notna()) | np.isinf(numbers)
    refuse(column, unread, "which is no finite number; correct it, or name it in missing=")
    return numbers


def as_times(column: pd.Series, decimal: str, date_format: str | None) -> pd.Series:
    """Numbers, dates or times of day."""
    refuse(column, column.isna(), "and every row needs a time; fill it in, or delete the row")
    times = as_numbers(column, decimal)
    if date_format is not None or times.isna().mean() > 0.5:
        times = as_dates(column.astype(str), date_format)
    unread = times.isna() | times.isin([np.inf, -np.inf] if times.dtype.kind == "f" else [])
    refuse(
        column, unread, "which is no time like the rest; correct it, or set time= or date_format="
    )
    return times


def as_dates(text: pd.Series, date_format: str | None = None) -> pd.Series:
    """NaT where a cell is no date."""
    if date_format is None and text.str.fullmatch(r"\d+:\d\d:\d\d(\.\d+)?").all():
        return pd.to_timedelta(text)
    formats = [date_format] if date_format else _likely_formats(text.iloc[0])
    try:
        readings = [pd.to_datetime(text, format=f, errors="coerce", utc=True) for f in formats]
    except ValueError as error:
        raise InputError(f"date_format cannot be used: {error}") from None
    best = max(readings, key=pd.Series.count)
    if any(other.count() == len(text) and not other.equals(best) for other in readings):
        raise InputError(
            f"the dates in {text.name!r}, such as {text.iloc[0]!r}, could have day or month "
            f"first; pass date_format={formats[0]!r} or date_format={formats[1]!r}"
        )
    return best.dt.tz_localize(None)


def are_dates(text: pd.Series) -> bool:
    """Whether a column starts with a date, with at least a year and a month in it."""
    first = text.iloc[0] if len(text) else ""
    if not re.search(r"\d+\W+\w+\W+\d+|^\d{4}-\d\d$", first):
        return False
    return bool(as_dates(text.iloc[:1], "mixed").notna().all())


def _likely_formats(cell: str) -> list[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas objects when only one order can fit
        guesses = [guess_datetime_format(cell, dayfirst=first) for first in (False, True)]
    formats = [guess for guess in guesses if guess]
    if formats and formats[0].startswith("%Y"):
        return ["ISO8601", formats[0]]
    short_years = [
        f"{order}{mark}%y".replace("/", mark) for mark in "/." for order in ("%m/%d", "%d/%m")
    ]
    return formats or [f for f in short_years if f[2] in cell] or ["%H:%M"]


def refuse(column: pd.Series, faulty: pd.Series, reason: str) -> None:
    """Raise on the first faulty cell."""
    if faulty.any():
        line = faulty.idxmax()
        cell = "nothing" if pd.isna(column[line]) else repr(str(column[line]))
        raise InputError(f"{column.name!r} has {cell} on line {line}, {reason}")
