"""Whole numbers from 0 to 127 as bytes: an eighth of the memory, and ready to be counted."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from tegraph.numerics.compiling import kernel

_CELLS_IN_CACHE = 2**16
_FEWEST_ROWS_AT_ONCE = 64
# Shorter columns are copied in far less time than it takes to load numba.
_ROWS_WORTH_COMPILING = 2**17


def as_symbols(blocks: Sequence[np.ndarray]) -> np.ndarray | None:
    """Stack `blocks` of one shape (column, row) as read-only int8. None if a value does not fit."""
    n_columns, n_rows = sum(map(len, blocks)), blocks[0].shape[1]
    symbols = np.empty((n_columns, n_rows), np.int8)
    copies = []
    for block, into in zip(blocks, np.split(symbols, len(blocks)), strict=True):
        integers = block.dtype.kind in "biu" and block.dtype.isnative
        compiled = integers and n_rows >= _ROWS_WORTH_COMPILING
        copies.append((_compiled() if compiled else _copy, block, into))
    # The columns of one array lie side by side, so each range of rows is fetched only once.
    step = max(_CELLS_IN_CACHE // n_columns, _FEWEST_ROWS_AT_ONCE)
    for start in range(0, n_rows, step):
        for copy, block, into in copies:
            if not copy(block[:, start : start + step], into[:, start : start + step]):
                return None
    symbols.flags.writeable = False
    return symbols


def _copy(block: np.ndarray, into: np.ndarray) -> bool:
    with np.errstate(invalid="ignore"):
        into[:] = block
    # The sign bit also rules out -0.0, which would not come back from a byte as it was.
    return bool((into == block).all()) and not np.signbit(block).any()


def _copy_integers(block: np.ndarray, into: np.ndarray) -> bool:
    bits = 0
    for column in range(block.shape[0]):
        for row in range(block.shape[1]):
            value = np.int64(block[column, row])
            into[column, row] = value
            bits |= value  # type: ignore[assignment]
    return 0 <= bits <= 127


@cache
def _compiled() -> Callable[[np.ndarray, np.ndarray], bool]:
    return kernel(_copy_integers)
