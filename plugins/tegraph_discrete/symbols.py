"""Columns as small integer codes, and several columns as one."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from tegraph.contracts import Kind
from tegraph_discrete import kernels


class Symbols(NamedTuple):
    """A code from 1 to `size` for each sample, or 0 where its value is missing."""

    codes: np.ndarray
    size: int


def default_bins(n_samples: int) -> int:
    """Enough for about ten samples in each cell of source, target and past; from 2 to 4.

    >>> default_bins(200), default_bins(300), default_bins(10_000)
    (2, 3, 4)
    """
    return int(np.clip(np.cbrt(n_samples / 10), 2, 4))


def symbolise(
    column: np.ndarray, kind: Kind, bins: int, *, bin_symbols: bool
) -> tuple[Symbols, bool]:
    """Code a column's values in rising order, and say whether they had to be binned.

    >>> counts = np.array([0, 0, 0, 5, 9, 40, 700, np.nan])
    >>> symbolise(counts, "sparse", 2, bin_symbols=False)[0].codes.tolist()
    [1, 1, 1, 2, 2, 3, 3, 0]
    """
    column = np.ascontiguousarray(column)
    values, counts = np.unique(column, return_counts=True)
    if np.isnan(values[-1]):
        values, counts = values[:-1], counts[:-1]
    measured = kind in ("real", "sparse") or (bin_symbols and kind == "symbol")
    binned = measured and int(np.count_nonzero(values)) > bins
    if binned:
        # Equal values share the bin of their middle rank; zero means absent, and stands alone.
        counts = np.where(values == 0, 0, counts)
        level = np.floor(bins * (np.cumsum(counts) - counts / 2) / counts.sum())
        level[values == 0] = -1
        first = np.r_[True, np.diff(level) != 0]
        values, level = values[first], np.unique(level[first], return_inverse=True)[1]
    else:
        level = np.arange(len(values))
    codes = kernels.code_by_edges(column, values, (level + 1).astype(np.int32))
    return Symbols(codes, int(level.max(initial=0)) + 1), binned


def joint(parts: Iterable[Symbols], n_samples: int) -> Symbols:
    """One code for each combination that occurs, so that memory follows the samples."""
    return reduce(combined, parts, Symbols(np.ones(n_samples, dtype=np.int32), 1))


def combined(first: Symbols, second: Symbols) -> Symbols:
    """Number the pairs that occur, in order of `first` and then `second`."""
    if first.size * second.size <= 16 * len(first.codes):
        return Symbols(*kernels.pair(*first, *second))
    known = (first.codes > 0) & (second.codes > 0)
    pairs = first.codes[known].astype(np.int64) * (second.size + 1) + second.codes[known]
    distinct, ranks = np.unique(pairs, return_inverse=True)
    codes = np.zeros_like(first.codes)
    codes[known] = ranks + 1
    return Symbols(codes, len(distinct))
