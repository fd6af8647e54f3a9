"""Showing a result: its table on standard output, and all else on standard error."""

import shutil
import sys

import pandas as pd

from tegraph.output.text import cell_text, printable, printable_table, short_names, table_text

_ROWS_IN_A_TERMINAL = 20
_LONGEST_NAME = 28


def show(table: pd.DataFrame, *, index: bool, top: int | None = None, whole: bool = False) -> None:
    """Print a table. Only a terminal gets it cut short unasked, and nothing does if `whole`."""
    terminal, top = sys.stdout.isatty() and not whole, None if whole else top
    shown = table.head(top or (_ROWS_IN_A_TERMINAL if terminal else len(table)))
    width = shutil.get_terminal_size().columns
    if terminal and len(table) == 1 and not index and not _fits(table, index, width):
        for name, value in printable_table(table).astype(object).iloc[0].items():
            sys.stdout.write(f"{name:<10}{cell_text(value)}\n")
        return
    if terminal and not _fits(shown, index, width):
        shown = _narrowed(shown, index, width)
    sys.stdout.write(table_text(shown, index=index) + "\n")
    sys.stdout.flush()
    if len(shown) < len(table):
        say(f"Showing {len(shown)} of {len(table)} rows; see more with --top or --out.")
    if shown.shape[1] < table.shape[1]:
        say(f"Showing {shown.shape[1]} of {table.shape[1]} columns; a pipe or --out gets them all.")


def show_list(table: pd.DataFrame) -> None:
    """Print a table whole, with its last column, which is prose, left to run on."""
    lines = table_text(table.iloc[:, :-1], index=False).splitlines()
    for line, prose in zip(lines, [table.columns[-1], *table.iloc[:, -1]], strict=True):
        sys.stdout.write(f"{line} {printable(prose)}".rstrip() + "\n")


def _fits(table: pd.DataFrame, index: bool, width: int) -> bool:
    if table.shape[1] > width:
        return False
    return max(map(len, table_text(table, index=index).splitlines())) <= width


def _narrowed(table: pd.DataFrame, index: bool, width: int) -> pd.DataFrame:
    """The leading columns that fit in `width`, with long names shortened."""
    if table.columns.name == "target":
        table = table.round(4)  # a matrix's near-zeros would take the most room
    table = _with_short_names(table.iloc[:, : width // 2], min(_LONGEST_NAME, width // 4))
    if "out_te_low" in table:
        # The ranking's interval matters more than the columns that lie before it.
        first = ["out_te", "out_te_low", "out_te_high", "in_te", "out_degree", "in_degree"]
        first = [name for name in first if name in table]
        table = table[first + [name for name in table if name not in first]]
    count = 1
    while count < table.shape[1] and _fits(table.iloc[:, : count + 1], index, width):
        count += 1
    return table.iloc[:, :count]


def _with_short_names(table: pd.DataFrame, width: int) -> pd.DataFrame:
    table = table.set_axis(pd.Index(short_names(table.index, width), name=table.index.name))
    table = table.set_axis(short_names(table.columns, width), axis=1)
    for end in {"source", "target", "given", "a", "b"} & set(table.select_dtypes(exclude="number")):
        names = list(dict.fromkeys(table[end]))
        short = dict(zip(names, short_names(names, width), strict=True))
        table[end] = [short[name] for name in table[end]]
    return table


def say(message: str) -> None:
    sys.stderr.write(printable(message) + "\n")
