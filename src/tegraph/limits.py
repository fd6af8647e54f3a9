"""How large a request may be. `docs/limits.md` states these."""

from tegraph.errors import InputError
from tegraph.resources import free_memory

MOST_COLUMNS = 200_000
MOST_ROWS = 1_000_000_000
MOST_CELLS = 4_000_000_000
FURTHEST_LAG = 10_000

_ALWAYS_FITS = 2**27  # bytes: smaller requests skip the cost of asking the system
# Residuals, spectra and the like, each as long as the table (see `benchmarks/scale.py long`).
_WORKING_COLUMNS = 7


def check_size(n_rows: int, n_columns: int, remedy: str = "use a part of the data") -> None:
    """Refuse a table, before it is made, that is past a limit or too large for memory."""
    for count, most, what in (
        (n_columns, MOST_COLUMNS, "columns"),
        (n_rows, MOST_ROWS, "rows"),
        (n_rows * n_columns, MOST_CELLS, "values"),
    ):
        if count > most:
            raise InputError(f"the data have {count:,} {what}, and the limit is {most:,}; {remedy}")
    check_memory(8 * n_rows * n_columns, f"a table of {n_rows:,} × {n_columns:,}", remedy)


def check_working_memory(n_rows: int, n_columns: int, n_copies: float) -> None:
    """Refuse a table that is held already, but leaves no room for `n_copies` more."""
    n_bytes = 8 * n_rows * (n_copies * n_columns + _WORKING_COLUMNS)
    check_memory(n_bytes, f"analysing {n_rows:,} × {n_columns:,} values", "use a part of the data")


def check_pairs(n_sources: int, n_targets: int, bytes_each: int, remedy: str) -> None:
    what = f"testing {n_sources:,} sources against {n_targets:,} targets"
    check_memory(bytes_each * n_sources * n_targets, what, remedy)


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse `what` if it needs more memory than is free."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := free_memory()):
        raise InputError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are free; "
            f"{remedy}"
        )
