"""Columns of text as numbers or labels."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from tegraph.errors import InputError

TEXT = pd.StringDtype("pyarrow")
CELLS_SAMPLED = 1000
SPREADSHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"]
MISSING_MARKS = [
    *("", "NA", "na", "N/A", "n/a", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "NaT"),
    *("?", "..", "...", "…", *SPREADSHEET_ERRORS),
]
# In any letter case. Among labels, these may be labels too.
MISSING_AMONG_NUMBERS = {
    *(mark.lower() for mark in MISSING_MARKS),
    *("-", "--", "–", "—", ".", "none", "missing", "n.a.", "#na"),
}

_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_MARKED_NUMBER = re.compile(r"[-+−(]?[\d\s.,]*([.,])\d+([eE][-+]?\d+)?[-)]?")
_MAYBE_THOUSANDS = re.compile(r"[-+−(]?[1-9]\d{0,2}[.,]\d{3}[-)]?")


def by_distinct(column: pd.Series, convert: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Convert each distinct cell once, since a long column has few labels or days."""
    codes, distinct = pd.factorize(column)
    converted = convert(pd.Series(distinct, name=column.name)).array
    return pd.Series(converted.take(codes, allow_fill=True), column.index, name=column.name)


def cleaned(column: pd.Series, marks: list[str]) -> pd.Series:
    """Text without spaces around it, and NA for a mark of a missing value."""
    text = column.astype(TEXT).str.strip()
    return text.mask(text.isin([*MISSING_MARKS, *marks]))


def text_marks(missing: list[str] | None) -> list[str]:
    """The user's marks that are no numbers. Those that are must spare the times."""
    return [mark for mark in missing or () if mark != "none" and not number_marks([mark])]


def number_marks(missing: list[str] | None) -> list[float]:
    spelt = (mark.replace(",", ".").replace("−", "-") for mark in missing or ())
    return [float(mark) for mark in spelt if re.fullmatch(_NUMBER, mark)]


def find_decimal(cells: Iterable[str], *, points_in_doubt: bool = False) -> str | None:
    """The decimal mark, or None if no cell shows it."""
    doubtful = None
    for cell in (cell for cell in cells if "." in cell or "," in cell):
        if not (match := _MARKED_NUMBER.fullmatch(cell)) or cell.count(match[1]) > 1:
            continue
        if not _MAYBE_THOUSANDS.fullmatch(cell):
            return match[1]
        if match[1] == "," or points_in_doubt:
            doubtful = cell
    if doubtful:
        raise InputError(
            f"the mark in {doubtful!r} could be decimal or for thousands; "
            "say which mark is decimal, with decimal='.' or decimal=','"
        )
    return None


def as_numbers(column: pd.Series, decimal: str) -> pd.Series:
    """NaN where a cell is no number."""
    if column.dtype.kind != "O":
        return column
    return by_distinct(column, lambda text: _parsed(text.astype(TEXT), decimal))


def _parsed(text: pd.Series, decimal: str) -> pd.Series:
    other = "," if decimal == "." else "."
    text = text.str.replace("−", "-").str.replace(r"^\((.+)\)$", r"-\1", regex=True)
    text = text.str.replace(r"^(.+)-$", r"-\1", regex=True)
    mark = f"[{other} \u00a0\u202f']"
    grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+([{decimal}]\d*)?", na=False)
    text = text.mask(grouped, text.str.replace(mark, "", regex=True))
    text = text.mask(text.str.contains(other, regex=False, na=False)).str.replace(decimal, ".")
    text = text.where(text.str.fullmatch(_NUMBER, na=False)).str.lstrip("+")
    # Arrow rounds as it does when it parses a whole file; pandas can differ in the last digit.
    return pd.Series(pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False))


def as_values(column: pd.Series, decimal: str) -> pd.Series:
    """Numbers, or a categorical if no cell is a number."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    numbers = as_numbers(column, decimal)
    if numbers.isna().all() and column.notna().any():
        return by_distinct(column, lambda text: _as_labels(text).astype("category"))
    unread = column[numbers.isna()].dropna()
    refuse_as_no_number(unread, ~unread.str.lower().isin(MISSING_AMONG_NUMBERS))
    return numbers


def _as_labels(text: pd.Series) -> pd.Series:
    return text.str.normalize("NFC").str.split().str.join(" ").astype(object)


def as_names(column: pd.Series) -> list[str]:
    """Labels as text, in which 12.0 is 12."""
    return [str(name).removesuffix(".0" * isinstance(name, float)) for name in column.tolist()]


def refuse_as_no_number(column: pd.Series, faulty: pd.Series) -> None:
    remedy = "correct it, name it in missing=, or name the column in drop="
    refuse(column, faulty, f"which is no finite number; {remedy}")


def refuse(column: pd.Series, faulty: pd.Series, reason: str) -> None:
    """Raise on the first faulty cell."""
    if faulty.any():
        at = int(np.argmax(faulty))
        cell = "nothing" if pd.isna(column.iloc[at]) else repr(str(column.iloc[at]))
        unit = column.index.name
        place = f"{'on' if unit == 'line' else 'in'} {unit} {column.index[at]}"
        raise InputError(f"{column.name!r} has {cell} {place}, {reason}")
