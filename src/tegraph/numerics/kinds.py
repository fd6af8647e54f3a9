"""What sort of values a column holds, which decides how estimators treat it."""

from collections.abc import Container
from typing import Literal

import numpy as np

Kind = Literal["constant", "category", "symbol", "sparse", "real"]

_FEW_VALUES = 4
_SPARSE_SHARE_OF_ZEROS = 0.2
_GLANCE_ROWS = 64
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
        kind = None if measured[index] else _discrete_kind(column, index in labelled)
        sparse = kind is None and zeros[index] > 0 and _is_sparse(column, zeros[index])
        kinds.append(kind or ("sparse" if sparse else "real"))
    return kinds


def transposed(values: np.ndarray) -> np.ndarray:
    """``values.T`` as a new array. Copying a few rows at a time keeps within the cache."""
    result = np.empty(values.shape[::-1], values.dtype)
    step = max(_CELLS_IN_CACHE // max(values.shape[1], 1), _GLANCE_ROWS)
    for start in range(0, len(values), step):
        result[:, start : start + step] = values[start : start + step].T
    return result


def _is_sparse(column: np.ndarray, zeros: int) -> bool:
    return bool(zeros >= _SPARSE_SHARE_OF_ZEROS * np.count_nonzero(~np.isnan(column)))


def _discrete_kind(column: np.ndarray, labelled: bool) -> Kind | None:
    levels, counts = np.unique(column, return_counts=True)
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
    saturated = len(levels) ** 2 <= counts.sum() and counts.min() >= 5
    return "symbol" if (small or saturated) and not (levels % 1).any() else None
