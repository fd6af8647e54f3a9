"""Columns as small integer codes, and several columns as one."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from tegraph.numerics.binning import binning
from tegraph.numerics.kinds import Kind
from tegraph_discrete import kernels


class Symbols(NamedTuple):
    """A code from 1 to `size` for each sample, or 0 where its value is missing."""

    codes: np.ndarray
    size: int


def symbolise(column: np.ndarray, kind: Kind, bins: int | None) -> tuple[Symbols, bool]:
    """Code a column's values in rising order, and say whether they had to be binned."""
    edges, levels, binned = binning(column, kind, bins)
    codes = kernels.code_by_edges(column, edges, (levels + 1).astype(np.int32))
    return Symbols(codes, int(levels.max(initial=0)) + 1), binned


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
