"""Where the table lies among the first rows of a text file or a worksheet."""

import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np
import pandas as pd

from tegraph.errors import InputError, left_out
from tegraph.limits import check_size
from tegraph.series import names as naming
from tegraph.series.cells import MISSING_AMONG_NUMBERS, SPREADSHEET_ERRORS
from tegraph.series.tables import plain_names

Row = list[str]

ROWS_SAMPLED = 200
COMMENT_MARKS = ("#", "%")

_COLUMNS_SAMPLED = 64
_EMPTY, _MISSING, _NUMBER, _TIME, _WORDS = range(5)
_NUMBER_CELL = re.compile(r"[-+−(]?([.,]?\d[\d\s.,']*(e[-+]?\d+)?|inf(inity)?)[-)]?", re.IGNORECASE)
_TIME_CELL = re.compile(
    r"\d[-+\d\s.,:/]*[tmq]?[-+\d\s.,:/]*(z|[ap]m)?|(\d\d?\W+)?"
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d[\d\s,:]*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """`names` is None without a header; `start` counts the rows before the data."""

    names: list[str] | None
    start: int
    data_width: int
    notes: list[str]

    @property
    def width(self) -> int:
        return max(self.data_width, len(self.names or ()))

    def named(self, frame: pd.DataFrame) -> pd.DataFrame:
        """`frame`, whose columns are numbered, under the header's names."""
        if self.names is None:
            # A separator at the end of each line leaves an empty column.
            last_is_empty = self.width > 1 and frame[self.width - 1].isna().all()
            return frame.iloc[:, :-1] if last_is_empty else frame
        names: list[Hashable] = [*self.names, *[""] * (self.width - len(self.names))]
        # Spreadsheets leave unnamed, empty columns; the first may be an unnamed index.
        kept = [at for at, name in enumerate(names) if name != "" or frame[at].notna().any()]
        if nameless := [at + 1 for at in kept[1:] if names[at] == ""]:
            raise InputError(f"column {nameless[0]} has values but no name; name it, or delete it")
        frame = frame if len(kept) == len(names) else frame[kept]
        return frame.set_axis(plain_names([names[at] for at in kept]), axis=1)


def is_comment(line: str) -> bool:
    line = line.lstrip()
    return line.startswith(COMMENT_MARKS) and not line.startswith(tuple(SPREADSHEET_ERRORS))


def is_number(cell: str) -> bool:
    return bool(_NUMBER_CELL.fullmatch(cell))


def usual_width(widths: list[int]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    return max(Counter(widths).items(), key=lambda item: item[::-1], default=(0, 0))


def holds_numbers(rows: list[Row]) -> bool:
    """Whether many rows do, as in a table and unlike in a page of notes."""
    kinds = _kinds([row for row in rows if any(row)])
    n_numeric = np.isin(kinds, (_NUMBER, _TIME)).any(axis=1).sum()
    return bool(n_numeric > max(1, len(kinds) / 3))


def find_layout(rows: list[Row], header: int | None, *, spaced: bool = False) -> Layout:
    """`header` counts from 1, or is 0 for none. `spaced` says that spaces separate the cells."""
    if header is not None and header > len(rows):
        raise InputError(f"header={header} is past the last line, {len(rows)}")
    top = _Top(rows, header or 0, spaced)
    check_size(len(rows), top.width)
    notes: list[str] = []
    at = top.find_header(notes) if header is None else header - 1 if header else None
    if at is None:
        names, start = None, top.first_data if header is None else 0
    else:
        start = top.end_of_header(at)
        names, levels = top.names(at, start)
        at, remarks = levels[0], [rows[row] for row in range(at + 1, start) if row not in levels]
        units = [cell for row in remarks for cell in row if cell]
        notes += left_out(units, "as units or remarks below the names", 3)
    if (first := start if at is None else at) and any(map(any, rows[:first])):
        notes.insert(0, f"The table starts on line {first + 1}; the lines above were left out.")
    if at is None and header is None:
        notes.append(f"Line {start + 1} is taken as data; if it is names, pass header={start + 1}.")

    below = [row for row in rows[start:] if any(row) and not is_comment(row[0])]
    width = usual_width([len(row) for row in below])[0] or top.width or 1
    if names and len(names) == width - 1 and any(row[-1] for row in below):
        names = ["", *names]  # R writes no name above its row labels
        notes.append("The header is one name short, so the first column is taken as unnamed.")
    return Layout(names, start, width, notes)


def _all_differ(names: Row) -> bool:
    written = list(filter(None, names))
    return len(set(written)) == len(written)


def _has_names(row: Row) -> bool:
    return (any(row[1:]) or len(row) == 1) and _all_differ(row)


def _spread(row: Row) -> Row:
    """A row of titles, with each repeated over the blanks to its right."""
    spread = list(row)
    for at in range(2, len(row)):
        spread[at] = spread[at] or spread[at - 1]
    return spread


def _counts_up(cells: Row) -> bool:
    sequences = ([str(n + base) for n in range(len(cells))] for base in (0, 1))
    return len(cells) > 1 and cells in sequences


def _kind(cell: str) -> int:
    if not cell:
        return _EMPTY
    if is_number(cell):
        return _NUMBER
    if cell.lower() in MISSING_AMONG_NUMBERS:
        return _MISSING
    return _TIME if _TIME_CELL.fullmatch(cell) else _WORDS


def _kinds(rows: list[Row]) -> np.ndarray:
    kinds = np.full((len(rows), _COLUMNS_SAMPLED), _EMPTY)
    for at, row in enumerate(rows):
        kinds[at, : len(row)] = [_kind(cell) for cell in row[:_COLUMNS_SAMPLED]]
    return kinds


class _Top:
    """The first rows, each judged by what it has in the columns that hold numbers or times."""

    def __init__(self, rows: list[Row], skipped: int, spaced: bool) -> None:
        self.rows, self.spaced, self.kinds = rows, spaced, _kinds(rows)
        self.comment = np.array([bool(row) and is_comment(row[0]) for row in rows])
        filled = (self.kinds != _EMPTY).sum(axis=1)
        written = (filled > 0) & (np.arange(len(rows)) >= skipped)
        if (written & ~self.comment).sum() <= 1 < (written & self.comment).sum() - 1:
            self.comment[:] = False  # the rows have labels such as #1
        self.body = body = np.flatnonzero(written & ~self.comment)
        self.width = usual_width([len(rows[at]) for at in body])[0]

        later = self.kinds[body[len(body) // 2 :]]
        counts = np.array([(later == kind).sum(axis=0) for kind in (_NUMBER, _TIME, _WORDS)])
        self.usual = np.array([_NUMBER, _TIME, _WORDS])[counts.argmax(axis=0)] * counts.any(axis=0)
        judged = self.kinds[:, np.isin(self.usual, (_NUMBER, _TIME))]
        self.numbers = np.isin(judged, (_NUMBER, _TIME)).sum(axis=1)
        self.words = (judged == _WORDS).sum(axis=1)

        data = [at for at in body if self.numbers[at] > self.words[at]]
        data = [at for at in data if len(rows[at]) >= self.width]
        self.has_data = bool(data)
        self.first_data = int(body[0]) if len(body) else len(rows)
        if data:
            # A line of the preamble can hold a number too, but has fewer cells than the data.
            enough = np.median(filled[data])
            anchor = next(at for at in data if filled[at] >= enough)
            wordy = [i for i in body if i < anchor and self.words[i] >= max(1, self.numbers[i])]
            self.first_data = int(next(at for at in data if at > max(wordy, default=-1)))

    def find_header(self, notes: list[str]) -> int | None:
        for at, row in enumerate(self.rows):
            if at <= self.first_data and row and self._heads_labels(at) and self._fits(row):
                return at
        if not self.has_data:
            return next((int(at) for at in self.body if self._fits(self.rows[at])), None)
        if block := self._block_above:
            # Units and group titles repeat or leave cells empty; names do not.
            best = max(block, key=lambda at: self._merit(self.rows[at]))
            columns = set(zip(*(_spread(self.rows[at])[1:] for at in block), strict=False))
            cells = {cell for at in block for cell in self.rows[at][1:] if cell}
            if max(len(cells), len(columns) * bool(cells)) >= self._needed():
                return best
        if self._starts_with_names():
            if all(is_number(cell) for cell in self.rows[self.first_data]):
                line = self.first_data + 1
                notes.append(f"Line {line} is taken as names; if it is data, pass header=0.")
            return self.first_data
        above = [at for at in range(self.first_data) if any(self.rows[at])]
        if above and self.comment[above[-1]]:
            names = self._uncommented(self.rows[above[-1]])
            if len(set(names)) == len(names) == self.width > 1 and not self.numbers[above[-1]]:
                notes.append(
                    f"The comment on line {above[-1] + 1} is taken as names; if it is not, pass "
                    "header=0."
                )
                return above[-1]
        return None

    def _heads_labels(self, at: int) -> bool:
        """Whether a row opens with one of the names that QIIME gives a first column."""
        first = self.rows[at][0]
        if not all(self.rows[at][:2]):
            return False
        if first.lower() != "id":
            return bool(naming.TAXON.fullmatch(first) or naming.SAMPLE.fullmatch(first))
        # A logger's preamble has an ID too, and the names below it.
        between = slice(at + 1, self.first_data)
        return not (self.words[between] * ~self.comment[between]).any()

    def _needed(self) -> float:
        """Half the names after the first, which may be blank above an index."""
        return sum(map(bool, self.rows[self.first_data][1:])) / 2

    def _fits(self, row: Row) -> bool:
        return self.width - 1 <= len(row) <= (self.width if self.spaced else len(row))

    @staticmethod
    def _merit(row: Row) -> tuple[int, int, bool]:
        cells = [cell for cell in row if cell]
        timed = bool(naming.TIME.fullmatch(row[0]))
        return len(set(cells)) + (not row[0]), len(cells), timed

    @cached_property
    def _block_above(self) -> list[int]:
        """The run of worded rows nearest above the data. An empty row ends it once it has names."""
        block: list[int] = []
        for at in reversed(range(self.first_data)):
            row = self.rows[at]
            # A header such as "% cover,a,b" only looks like a comment.
            comment = self.comment[at] and (self.spaced or row[0][:2] == "# " or not all(row))
            if any(row) and not comment and self._fits(row) and (block or self.words[at]):
                block.insert(0, at)
            elif block and (any(row) or any(_has_names(self.rows[own]) for own in block)):
                break
        return block

    def _starts_with_names(self) -> bool:
        """Whether the first row of numbers is in fact names, such as codes or dates."""
        row, kinds = self.rows[self.first_data], self.kinds[self.first_data]
        if len(self.body) < 2:
            return False
        if (np.isin(self.usual, (_NUMBER, _TIME)) & (kinds > self.usual)).any():
            return True
        if self.usual[0] in (_TIME, _WORDS) and (not row[0] or naming.TIME.fullmatch(row[0])):
            return True
        below = [self.rows[at] for at in self.body if at > self.first_data]
        if not row[0] and _counts_up([other[0] for other in below]):
            return True
        # pandas numbers unnamed columns, but 0 and 1 may as well be the first of many symbols.
        usual = all(any(cell in other[i : i + 1] for other in below) for i, cell in enumerate(row))
        counted = row if self.usual[0] == _NUMBER else row[1:]
        return not self.spaced and not usual and _counts_up(counted)

    def end_of_header(self, header: int) -> int:
        block = self._block_above
        end = 1 + (block[-1] if header in block else header)
        while end < len(self.rows) and self._is_units(end):
            end += 1
        return end

    def _is_units(self, at: int) -> bool:
        dashes = set(self.rows[at]) - {""} == {"-"}
        return dashes or bool(self.words[at] and not self.numbers[at])

    def names(self, header: int, end: int) -> tuple[list[str], list[int]]:
        """The names, and the rows that they are made from."""
        row = self.rows[header]
        names = list(self._uncommented(row) if self.comment[header] else row)
        nearby = [at for at in self._block_above if at < end and at != header]
        nearby.sort(key=lambda at: abs(at - header))
        # Titles over groups of columns leave blanks, where the row below them has none.
        grouped = not all(names[1:]) and any(all(self.rows[i][1:]) for i in nearby if i > header)
        # In a header of several rows, some names stand higher or lower than the rest.
        for at in nearby:
            for place, cell in enumerate(self.rows[at][1 : len(names)], 1):
                names[place] = names[place] or cell
        levels = [header]
        if grouped or not _all_differ(names):
            names, levels = self._combined(header, nearby) or (names, levels)
        return [" ".join(name.split()) for name in names], levels

    def _combined(self, header: int, nearby: list[int]) -> tuple[list[str], list[int]] | None:
        """Names such as ``Close.AAA``, from as few of the rows as tell the columns apart."""
        # pandas gives the name of the index a row of its own.
        corner = [at for at in nearby if at > header and not any(self.rows[at][1:])]
        others = [at for at in nearby if any(self.rows[at][1:])]
        for count in range(1, len(others) + 1):
            levels = sorted([header, *others[:count]])
            rows = [*(_spread(self.rows[at]) for at in levels[:-1]), self.rows[levels[-1]]]
            columns = zip_longest(*rows, fillvalue="")
            names = [".".join(dict.fromkeys(filter(None, column))) for column in columns]
            for place in range(1, len(names)):
                if not any(self.rows[at][place : place + 1] not in ([], [""]) for at in levels):
                    names[place] = ""
            names[0] = self.rows[corner[0]][0] if corner else names[0]
            if _all_differ(names):
                return names, sorted([*levels, *corner[:1]])
        return None

    def _uncommented(self, row: Row) -> Row:
        if all(cell.startswith("#") and cell.strip("# ") for cell in row):
            return [cell.lstrip("# ") for cell in row]
        first = row[0].lstrip("#% " if self.spaced else "# ")
        if self.spaced and not first:
            return row[1:]
        return [first or row[0], *row[1:]]
