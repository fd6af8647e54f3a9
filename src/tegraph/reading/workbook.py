"""A worksheet of an Excel or OpenDocument workbook as a sheet."""

import datetime
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import python_calamine as calamine

from tegraph.errors import InputError, listing
from tegraph.limits import check_memory, check_size
from tegraph.reading.columnar import typed_sheet
from tegraph.reading.layout import ROWS_SAMPLED, Row, find_layout, holds_numbers
from tegraph.reading.sheet import Options, Sheet
from tegraph.series import cells, names

_REMEDY = "delete any stray cells far from the table, or save it as CSV"
_BYTES_PER_CELL = 40
_DAY_ZERO = pd.Timestamp("1899-12-31")
_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"')


def read_workbook(path: Path, options: Options) -> Sheet:
    _check_unpacked_size(path)
    notes: list[str] = []
    # Given a file and not its name, calamine goes by the content, so a wrong extension is no harm.
    with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
        name = _choose(book, options.sheet, notes)
        grid = _cells(book, name)
        _fill_merged(grid, book, name)
    rows = _as_text(grid[: (options.header or 0) + ROWS_SAMPLED])
    if not any(map(any, rows)):
        raise InputError(f"the sheet {name!r} of {path} is empty; name another with sheet=")
    margin = min(next(at for at, cell in enumerate(row) if cell) for row in rows if any(row))
    margin *= not any(cell != "" for row in grid for cell in row[:margin])
    layout = find_layout([row[margin:] for row in rows], options.header)

    body = [row[margin:] for row in grid[layout.start :]]
    written = (cell.strip() for row in body for cell in row if isinstance(cell, str) and cell)
    decimal = options.decimal or cells.find_decimal(written) or "."
    columns = zip(*body, strict=True) if body else [()] * layout.width
    frame = pd.DataFrame({at: _column(column, decimal) for at, column in enumerate(columns)})
    frame.index = pd.RangeIndex(layout.start + 1, len(grid) + 1, name="row")
    return typed_sheet(layout.named(frame), [*notes, *layout.notes], decimal, options)


def _check_unpacked_size(path: Path) -> None:
    """Calamine makes room for every cell up to the last, and cannot recover if there is none."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        check_memory(sum(part.file_size for part in parts), f"reading {path}", _REMEDY)
        for part in (part for part in parts if "worksheets/" in part.filename):
            with archive.open(part) as content:
                last = _LAST_CELL.search(content.read(4096))
            if last:
                width = sum((code - 64) * 26**at for at, code in enumerate(last[1][::-1]))
                check_memory(_BYTES_PER_CELL * width * int(last[2]), f"reading {path}", _REMEDY)


def _choose(book: Any, wanted: str | int | None, notes: list[str]) -> str:
    sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    every = [sheet.name for sheet in sheets]
    if wanted is not None:
        by_place = {str(place): name for place, name in enumerate(every, 1) if wanted not in every}
        return by_place.get(str(wanted)) or names.one(every, wanted, "sheet")
    if len(every) == 1:
        return every[0]
    shown = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
    tops = {name: _as_text(_cells(book, name, ROWS_SAMPLED)) for name in shown}
    written = [name for name, rows in tops.items() if any(map(any, rows))]
    tables = [name for name in written if holds_numbers(tops[name])] or written or every
    if len(tables) > 1:
        raise InputError(
            f"the sheets {listing(tables)} could each be the table; name one, as in "
            f"sheet={tables[0]!r}"
        )
    others = [name for name in every if name != tables[0]]
    notes.append(f"Read the sheet {tables[0]!r}, and not {listing(others)}.")
    return tables[0]


def _cells(book: Any, name: str, n_rows: int | None = None) -> list[list]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.end is None:
        return []
    check_size(sheet.end[0] + 1, sheet.end[1] + 1, _REMEDY)
    return sheet.to_python(skip_empty_area=False, nrows=n_rows)


def _fill_merged(grid: list[list], book: Any, name: str) -> None:
    """Only the first cell of a merged range holds the value that all its rows show."""
    # Finding the ranges takes a second reading, so it needs a column that is largely blank.
    head = grid[:ROWS_SAMPLED]
    if not any(len(head) / 3 < column.count("") < len(head) for column in zip(*head, strict=True)):
        return
    with suppress(calamine.MergedCellsNotSupported):
        merged = book.get_sheet_by_name(name, load_merged_cells=True).merged_cell_ranges
        for (top, column), (bottom, _) in merged:
            for row in grid[top + 1 : bottom + 1] if column < len(grid[0]) else ():
                row[column] = grid[top][column]


def _as_text(grid: list[list]) -> list[Row]:
    return [[_text(cell, ".") for cell in row] for row in grid]


def _text(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(cell.total_seconds(), 6), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(cell).strip()


def _column(column: tuple, decimal: str) -> Any:
    """Numbers or dates if all cells are, and otherwise the text that a CSV file would have."""
    kinds = {type(cell) for cell in column if cell != ""}
    present = [None if cell == "" else cell for cell in column]
    if kinds <= {int, float}:
        return np.array(present, dtype=float)
    if kinds <= {datetime.date, datetime.datetime}:
        return pd.to_datetime(present)
    # Excel holds a time of 24 hours or more as a date early in 1900.
    timelike = kinds <= {datetime.time, datetime.timedelta, datetime.date, datetime.datetime}
    if timelike and all(getattr(cell, "year", 0) <= _DAY_ZERO.year + 1 for cell in present):
        return pd.to_timedelta([cell if cell is None else _duration(cell) for cell in present])
    return pd.array([_text(cell, decimal) for cell in column], cells.TEXT)


def _duration(cell: datetime.time | datetime.timedelta | datetime.date) -> pd.Timedelta:
    if isinstance(cell, datetime.date):
        # Excel counts a 29 February 1900, which never was.
        return pd.Timestamp(cell) - _DAY_ZERO + pd.Timedelta(days=int(cell.month > 2))
    return pd.Timedelta(str(cell) if isinstance(cell, datetime.time) else cell)
