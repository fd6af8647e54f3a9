"""A text file as a sheet. Arrow parses it whole; only an uneven file is first tidied by line."""

import codecs
import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tegraph.errors import InputError, left_out, listing
from tegraph.limits import check_size
from tegraph.reading import layout as layouts
from tegraph.reading.columnar import as_frame, typed_sheet
from tegraph.reading.layout import Layout, Row, is_comment, is_number, usual_width
from tegraph.reading.sheet import Options, Sheet
from tegraph.reading.text import after_lines, as_utf8, count_lines, decoded
from tegraph.reading.year_tables import has_months, spans_years, with_month_names
from tegraph.series import cells, names

_SPACES = " "
_ONE_COLUMN = "\t"  # any separator that does not occur would do
_SEPARATORS = ("\t", ";", "|", ",")
_BYTES_SAMPLED = 2**18
_LONG_LINES_SAMPLED = 4
_QUOTED = re.compile(r'(?<![^\n,;\t|])"[^"]*(?:""[^"]*)*"(?![^\n,;\t|])')
_COMMA_NUMBER = r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?"
_LABELS = re.compile(f"{names.ROW_LABEL.pattern}|{names.NEURON.pattern}", re.IGNORECASE)
# Stands for a line break within quotes, so that a row is one line and lines can still be counted.
_INNER_BREAK = "\v"


def read_text(path: Path, options: Options) -> Sheet:
    try:
        codecs.lookup(encoding := options.encoding)
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}; try encoding='cp1252'") from None
    try:
        return _as_sheet(as_utf8(path, options.encoding), options)
    except UnicodeError:
        raise InputError(
            f"{path} is not text in the encoding {options.encoding}; save it as CSV in UTF-8, or "
            "name its encoding, as in encoding='cp1252'"
        ) from None


def _as_sheet(data: memoryview, options: Options) -> Sheet:
    lines = _sample(data, options.header or 0)
    maybe_noaa = options.header is None and spans_years(lines[0])
    if maybe_noaa and (parts := with_month_names(decoded(data).split("\n"))):
        return _without_footer(*parts, options)
    separator = options.separator or _find_separator(lines, options.decimal)
    rows = [_split(line, separator) for line in lines]
    layout = layouts.find_layout(rows, options.header, spaced=separator == _SPACES)
    body = [row for row in rows[layout.start :] if any(row) and not is_comment(row[0])]
    decimal = options.decimal or cells.find_decimal(
        (cell for row in body for cell in row), points_in_doubt=separator == ";"
    )
    parser = _Parser(layout, separator, decimal or ".", options, body[0] if body else [])

    lines_above = sum(line.count(_INNER_BREAK) + 1 for line in lines[: layout.start])
    start, end = after_lines(data, 0, lines_above), len(data)
    while end > start and data[end - 1] in b"\r\n ":
        end -= 1
    n_lines = count_lines(data[start:end])
    text, notes = pa.py_buffer(data[start:end]), list(layout.notes)
    padded = any(f'{separator} "' in line for line in lines)
    frame = None if padded else parser.whole(text, n_lines, lines_above + 1)
    if frame is None:
        frame = parser.by_line(text, lines_above + 1, notes)
    return typed_sheet(layout.named(frame), notes, decimal, options)


def _without_footer(table: list[str], footer: list[str], options: Options) -> Sheet:
    """NOAA's footer opens with the mark for a missing value."""
    sheet = _as_sheet(memoryview("\n".join(table).encode()), options)
    for mark in cells.number_marks(footer[:1]):
        sheet.frame = sheet.frame.mask(sheet.frame.eq(mark))
        sheet.notes.append(f"As the footer says, {mark:g} is taken as missing.")
    sheet.notes += left_out(footer, "as a footer", 3)
    return sheet


def _sample(data: memoryview, skipped: int) -> list[str]:
    """The first lines: any opening comments, and enough others to show the layout."""
    start = after_lines(data, 0, skipped)
    while is_comment(str(data[start : start + 8], "utf-8", "ignore")):
        start = after_lines(data, start, 1)
    end = after_lines(data, min(start + _BYTES_SAMPLED, len(data)), _LONG_LINES_SAMPLED)
    end = after_lines(data[:end], start, layouts.ROWS_SAMPLED)
    return _unwrapped(decoded(data[:end])).removesuffix("\n").split("\n")


def _unwrapped(text: str) -> str:
    if '"' not in text:
        return text
    return _QUOTED.sub(lambda cell: cell[0].replace("\n", _INNER_BREAK), text)


def _split(line: str, separator: str) -> Row:
    if '"' not in line:
        row = line.split(None if separator == _SPACES else separator)
    else:
        line = " ".join(line.split()) if separator == _SPACES else line
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in row]


def _find_separator(lines: list[str], decimal: str | None) -> str:
    written = [line for line in lines if line.strip()]
    written = [line for line in written if not is_comment(line)] or written
    bare = [re.sub(r'"[^"]*"', "_", line) for line in written]
    fits = {mark: usual_width([line.count(mark) + 1 for line in bare]) for mark in _SEPARATORS}
    agreeing = {mark: count for mark, (width, count) in fits.items() if width > 1}
    spaced = usual_width([len(line.split()) for line in bare])[0] > 1
    if not agreeing:
        return _SPACES if spaced else _ONE_COLUMN
    # Decimal commas can split the lines as evenly as the true separator, so commas lose ties.
    best = max(agreeing, key=agreeing.__getitem__)
    if best != ",":
        return best
    words = (word for line in bare for word in line.split() if "," in word)
    if spaced and all(re.fullmatch(_COMMA_NUMBER, word) for word in words):
        return _SPACES
    pairs = fits[","][0] == 2 and all(re.fullmatch(_COMMA_NUMBER, line) for line in bare[1:])
    if pairs and decimal is None and "," not in bare[0]:
        raise InputError(
            f"the comma in {bare[-1]!r} could be decimal or separate two cells; pass decimal=',' "
            "or separator=','"
        )
    return _ONE_COLUMN if pairs and decimal == "," else ","


class _Parser:
    """Turns the lines below the header into a frame that is indexed by line number."""

    def __init__(
        self, layout: Layout, separator: str, decimal: str, options: Options, first: Row
    ) -> None:
        self.layout, self.separator, self.decimal = layout, separator, decimal
        self.marks = [*cells.MISSING_MARKS, *cells.text_marks(options.missing)]
        # Saying that a column is of floats saves Arrow from trying every other type first.
        self.floats = {
            str(at): pa.float64()
            for at, cell in enumerate(first)
            if cell.count(decimal) == 1 and is_number(cell)
        }
        as_written = [i for i, cell in enumerate(first) if options.date_format and "-" in cell[1:]]
        label = (layout.names or [""])[0]
        if options.keyed or names.SAMPLE.fullmatch(label) or names.TAXON.fullmatch(label):
            as_written.append(0)
        self.labels = [at for at in _label_columns(layout, options) if at not in as_written]
        self.texts = {str(at): pa.string() for at in (*as_written, *self.labels)}

    def whole(self, text: pa.Buffer, n_lines: int, first_line: int) -> pd.DataFrame | None:
        """None unless every line is a row of the same width."""
        if self.separator == _SPACES or self.layout.data_width != self.layout.width:
            return None
        # A line holds at least its separators, which bounds the rows of a file of blank lines.
        check_size(min(n_lines, text.size // self.layout.width + 1), self.layout.width)
        try:
            frame = self._parse(text, n_lines, self.floats | self.texts)
        except pa.ArrowInvalid:
            return None
        labelled = frame[0].dtype.kind == "O"
        if len(frame) != n_lines or (labelled and _comments(frame[0].str.lstrip()).any()):
            return None
        return frame.set_axis(pd.RangeIndex(first_line, first_line + n_lines, name="line"))

    def by_line(self, text: pa.Buffer, first_line: int, notes: list[str]) -> pd.DataFrame:
        lines = _numbered_lines(decoded(text), first_line)
        blank = lines.str.strip() == ""
        # In a single column, nothing else could stand for a missing value.
        lines = lines.mask(blank, '""') if self.layout.width == 1 else lines[~blank]
        if (comments := _comments(lines.str.lstrip())).any() and not comments.all():
            notes.append(f"Left out, as comments: lines {listing(lines.index[comments].tolist())}.")
            lines = lines[~comments]
        if lines.empty:
            return pd.DataFrame(columns=range(self.layout.width))
        check_size(len(lines), self.layout.width)
        if self.separator == _SPACES:
            lines = lines.str.strip().str.replace(r"[ \t]{2,}|\t", " ", regex=True)
        else:
            mark = re.escape(self.separator)
            lines = lines.str.replace(f'{mark} +"', f'{self.separator}"', regex=True)
        even = pa.py_buffer("\n".join([*self._even(lines).tolist(), ""]).encode())
        frame = self._parse(even, len(lines), self.texts)
        if len(frame) != len(lines):
            raise InputError("a quoted cell is never closed; close its quotes")
        return frame.set_axis(lines.index)

    def _even(self, lines: pd.Series) -> pd.Series:
        """A line with a cell too few or too many would put values under the wrong names."""
        width, mark = self.layout.width, re.escape(self.separator)
        bare = lines.str.replace(f'(^|{mark})("[^"]*")+', r"\1_", regex=True)
        counts = bare.str.count(mark).to_numpy(dtype=int) + 1
        if counts[-1] < width and has_months(self.layout.names):  # the year is not over
            filled = lines + self.separator * int(width - counts[-1])
            lines = lines.mask(lines.index == lines.index[-1], filled)
            counts[-1] = width
        odd = ~np.isin(counts, (width, self.layout.data_width))
        blank = lines.str.strip(f"{self.separator} ").eq("").to_numpy(dtype=bool)
        if (faulty := odd & ~blank).any():
            at = faulty.argmax()
            raise InputError(
                f"line {lines.index[at]} has {counts[at]} cells where the table has {width} "
                f"({lines.iloc[at][:30]!r}); correct the line, or delete it"
            )
        filled = lines + self.separator * (width - self.layout.data_width)
        return lines.mask(counts < width, filled).mask(blank, self.separator * (width - 1))

    def _parse(self, text: pa.Buffer, n_lines: int, types: dict) -> pd.DataFrame:
        # Each block costs something for every column, so a wide table needs large ones.
        block = max(2**22, 2000 * text.size // n_lines)
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(
                column_names=[str(at) for at in range(self.layout.width)],
                block_size=min(block, 2**30),
            ),
            pyarrow.csv.ParseOptions(delimiter=self.separator),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                null_values=self.marks,
                true_values=[],
                false_values=[],
                decimal_point=self.decimal,
                strings_can_be_null=True,
            ),
        )
        if pa.binary() in table.schema.types:
            raise UnicodeError
        frame = as_frame(table).set_axis(range(self.layout.width), axis=1)
        for at in self.labels:
            frame[at] = _whole_if_distinct(frame[at], self.decimal)
        return frame


def _label_columns(layout: Layout, options: Options) -> list[int]:
    """The places of those that may name a subject or a unit, where 1.1 and 1.10 differ."""
    header: list = layout.names or [*range(layout.width)]
    given = [*(options.trial or ()), *([] if options.names_from is None else [options.names_from])]
    found = {*names.matching_any(header, given), *names.called(_LABELS, header)}
    return [at for at, name in enumerate(header) if name in found]


def _whole_if_distinct(labels: pd.Series, decimal: str) -> pd.Series:
    """Whole numbers, if no two labels then become one."""
    codes, distinct = pd.factorize(labels)
    numbers = cells.as_numbers(pd.Series(distinct).str.strip(), decimal)
    if not ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all() or not numbers.is_unique:
        return labels
    whole = numbers.to_numpy(np.int64)
    return pd.Series(pd.api.extensions.take(whole, codes, allow_fill=True), labels.index)


def _numbered_lines(text: str, first_line: int) -> pd.Series:
    def split(text: str) -> pd.Series:
        lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
        return pd.Series(pd.array(lines, cells.TEXT))

    lines = split(text)
    if (lines.str.count('"') % 2).any():
        lines = split(_unwrapped(text))
    heights = lines.str.count(_INNER_BREAK).to_numpy(dtype=int) + 1
    return lines.set_axis(pd.Index(first_line + np.cumsum(heights) - heights, name="line"))


def _comments(starts: pd.Series) -> np.ndarray:
    marked = starts.str.startswith(layouts.COMMENT_MARKS, na=False).to_numpy(dtype=bool, copy=True)
    marked[marked] = [is_comment(line) for line in starts[marked]]
    return marked
