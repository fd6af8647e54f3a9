"""What sort of values a column holds, which decides how estimators treat it."""

from collections.abc import Container
from typing import Literal

import numpy as np

Kind = Literal["constant", "category", "symbol", "sparse", "real"]

# Up to four values, such as a DNA base or a coarse rating, are symbols whether whole or not.
_FEW_VALUES = 4
# A continuous density cannot describe a column with this share of exact ties at zero.
_SPARSE_SHARE_OF_ZEROS = 0.2
_FEWEST_OF_A_SYMBOL = 5  # the usual least count for a cell of a contingency table
# Counts that are never small are as good as measurements, and may well be rounded ones.
_SMALL_COUNT = 10
# Counts trail off, where an alphabet uses its last symbol about as often as the others.
_SHARE_OF_THE_LARGEST_COUNT = 0.03
_ROWS_THAT_SHOW_COUNTS = 2**18
_GLANCE_ROWS, _GLANCE_SYMBOLS = 64, 4096
_CELLS_IN_CACHE = 2**15


def column_kinds(values: np.ndarray, labelled: Container[int] = ()) -> list[Kind]:
    """Classify each column of `values`; `labelled` are those that hold codes for text.

    >>> column_kinds(np.column_stack([np.ones(9), np.arange(9) % 2, np.arange(9) + 0.5]))
    ['constant', 'symbol', 'real']
    """
    # The first rows show most measured columns for what they are, which saves sorting them.
    head = np.sort(values[:_GLANCE_ROWS], axis=0)
    varied = (np.diff(head, axis=0) > 0).sum(axis=0) >= _FEW_VALUES
    measured = varied & (head % 1 > 0).any(axis=0)
    zeros = np.count_nonzero(values == 0, axis=0)

    kinds: list[Kind] = []
    for index, column in enumerate(values.T if measured.any() else transposed(values)):
        if measured[index]:
            n_known = np.count_nonzero(~np.isnan(column)) if zeros[index] else len(column)
            kinds.append(_measured_kind(zeros[index], int(n_known)))
        else:
            kinds.append(_kind(*np.unique(column, return_counts=True), index in labelled))
    return kinds


def symbol_kinds(symbols: np.ndarray, largest: np.ndarray, labelled: Container[int]) -> list[Kind]:
    """As `column_kinds`, for bytes shaped (column, row). Most need not be counted to the end."""
    kinds: list[Kind] = []
    for index, (column, low) in enumerate(zip(symbols, symbols.min(axis=1).tolist(), strict=True)):
        size = int(largest[index]) - low + 1
        if size == 1 or index in labelled:
            kinds.append("constant" if size == 1 else "category")
        elif size <= _FEW_VALUES or (
            size**2 <= len(column)
            and np.bincount(column[:_GLANCE_SYMBOLS] - low, minlength=size).min()
            >= _FEWEST_OF_A_SYMBOL
        ):
            kinds.append("symbol")
        else:
            counts = np.bincount(column)
            kinds.append(_kind(np.flatnonzero(counts), counts[counts > 0], labelled=False))
    return kinds


def holds_counts(column: np.ndarray, kind: Kind) -> bool:
    """Whether the values are whole, from 0 up, and about as noisy as Poisson's or more so.

    >>> rng = np.random.default_rng(0)
    >>> [holds_counts(v, "symbol") for v in (rng.poisson(1, 999), rng.integers(4, size=999))]
    [True, False]
    """
    if kind in ("constant", "category") or (column[:_GLANCE_ROWS] % 1 > 0).any():
        return False
    column = column[:: len(column) // _ROWS_THAT_SHOW_COUNTS + 1].astype(float)
    column = column[~np.isnan(column)]
    if len(column) < 2 or not 0 <= column.min() <= _SMALL_COUNT or (column % 1).any():
        return False
    if kind == "symbol" and np.mean(column == column.max()) > _SHARE_OF_THE_LARGEST_COUNT:
        return False
    # Poisson's variance is its mean, and half that of a difference.
    return bool(np.diff(column).var() >= column.mean())


def transposed(values: np.ndarray) -> np.ndarray:
    """``values.T`` as a new array. Copying a few rows at a time keeps within the cache."""
    result = np.empty(values.shape[::-1], values.dtype)
    step = max(_CELLS_IN_CACHE // max(values.shape[1], 1), _GLANCE_ROWS)
    for start in range(0, len(values), step):
        result[:, start : start + step] = values[start : start + step].T
    return result


def _measured_kind(n_zeros: int, n_known: int) -> Kind:
    return "sparse" if n_zeros >= _SPARSE_SHARE_OF_ZEROS * n_known else "real"


def _kind(levels: np.ndarray, counts: np.ndarray, labelled: bool) -> Kind:
    present = ~np.isnan(levels)
    levels, counts = levels[present], counts[present]
    if len(levels) <= 1:
        return "constant"
    if labelled:
        return "category"
    if len(levels) <= _FEW_VALUES:
        return "symbol"
    # Counts and rounded measurements trail off into rare values; an alphabet does not.
    small = len(levels) <= max(10, np.cbrt(counts.sum())) and np.median(counts) >= 3
    saturated = len(levels) ** 2 <= counts.sum() and counts.min() >= _FEWEST_OF_A_SYMBOL
    if (small or saturated) and not (levels % 1).any():
        return "symbol"
    return _measured_kind(counts[levels == 0].sum(), counts.sum())
