"""Where the table lies in a text file: its separator, its header and its decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from tegraph.errors import InputError, check_choice

WHITESPACE = r"\s+"

_SEPARATORS = ("\t", ";", "|", ",")
_LINES_SAMPLED = 200
_CHARACTERS_SAMPLED = 2**18
_NUMBER_OR_TIME = re.compile(r"[-+−]?[.,]?\d[-+\d\s.,:/etz]*|nan?", re.IGNORECASE)
_MARKED_NUMBER = re.compile(r"[-+−]?[\d\s.,]*([.,])\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Layout:
    """`names` is None without a header; `start` counts the lines before the data."""

    separator: str
    decimal: str
    names: list[str] | None
    start: int
    data_width: int
    notes: list[str]

    @property
    def width(self) -> int:
        return max(self.data_width, len(self.names or ()))


def find_layout(
    lines: list[str], separator: str | None, decimal: str | None, header: int | None
) -> Layout:
    """Work out whatever the user did not say. `header` is a line number, or 0 for none."""
    sample = _sample(lines, header or 0)
    separator = separator or _find_separator(sample)
    rows = [split(line, separator) for line in sample]
    width = _usual_width(rows)[0]
    notes = []
    if header is not None:
        start, named = header, header > 0
        if header > len(rows):
            raise InputError(f"header={header} is past the last line, {len(lines)}")
    else:
        first, named = _find_first_line(rows, width)
        start = first + named
        if any(cell for row in rows[:first] for cell in row):
            notes.append(f"The table starts on line {first + 1}; the lines above were left out.")
        if not named:
            notes.append(
                f"Line {first + 1} is taken as data; if it is names, pass header={first + 1}."
            )

    names = rows[start - 1] if named else None
    width = _usual_width(rows[start:])[0] if any(map(any, rows[start:])) else width
    if names and len(names) == width - 1 and any(row[-1] for row in rows[start:] if row):
        names = ["", *names]  # R writes no name above its row labels
        notes.append("The header is one name short, so the first column is taken as unnamed.")
    if decimal is None:
        decimal = _find_decimal((cell for row in rows[start:] for cell in row), separator)
    check_choice("decimal", decimal, (".", ","))
    return Layout(separator, decimal, names, start, width, notes)


def split(line: str, separator: str) -> list[str]:
    if separator == WHITESPACE:
        line, separator = line.replace("\t", " ").strip(), " "
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _sample(lines: list[str], at_least: int) -> list[str]:
    size = 0
    for count, line in enumerate(lines[: at_least + _LINES_SAMPLED], start=1):
        size += len(line)
        if size > _CHARACTERS_SAMPLED and count > at_least + 20:
            break
    return lines[:count]


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells in a line, and how many lines have it."""
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def _find_separator(lines: list[str]) -> str:
    fits = {mark: _usual_width([split(line, mark) for line in lines]) for mark in _SEPARATORS}
    agreeing = {mark: count for mark, (width, count) in fits.items() if width > 1}
    if not agreeing:
        return WHITESPACE
    # Decimal commas can split the lines as evenly as the true separator, so commas lose ties.
    return max(agreeing, key=agreeing.__getitem__)


def _find_first_line(rows: list[list[str]], width: int) -> tuple[int, bool]:
    """The table's first line, and whether it holds names."""

    def numeric(row: list[str]) -> list[bool]:
        return [bool(_NUMBER_OR_TIME.fullmatch(cell)) for cell in row]

    def is_data(row: list[str]) -> bool:
        return len(row) >= width and sum(numeric(row)) > sum(map(bool, row)) / 2

    data = next((at for at, row in enumerate(rows) if is_data(row)), len(rows))
    # A title fills few cells, and the first name may be blank above an index.
    filled = [sum(map(bool, row[1:])) for row in rows[:data]]
    for at, row in enumerate(rows[:data]):
        comment = len(row) != width and row[:1] in (["%"], ["#"])
        if comment or len(row) < width - 1:
            # Whatever stands above a comment or a short line is preamble too.
            start = 0 if any(row) and data < len(rows) else at
            filled[start : at + 1] = [0] * (at + 1 - start)
    if filled and (max(filled) >= (width - 1) / 2 or data == len(rows)):
        return filled.index(max(filled)), True

    row, below = rows[data], rows[data + 1 : data + 2]
    numbered = row in ([str(n + base) for n in range(len(row))] for base in (0, 1))
    differs = bool(below) and any(
        under and not own and (bool(cell) or at == 0)
        for at, (cell, own, under) in enumerate(
            zip(row, numeric(row), numeric(below[0]), strict=False)
        )
    )
    return data, numbered or differs


def _find_decimal(cells: Iterable[str], separator: str) -> str:
    doubtful = None
    for cell in cells:
        if not (match := _MARKED_NUMBER.fullmatch(cell)) or cell.count(match[1]) > 1:
            continue
        if not _MAYBE_THOUSANDS.fullmatch(cell):
            return match[1]
        if match[1] == "," or separator == ";":
            doubtful = cell
    if doubtful:
        raise InputError(
            f"the mark in {doubtful!r} could be decimal or for thousands; "
            "say which mark is decimal, with decimal='.' or decimal=','"
        )
    return "."
