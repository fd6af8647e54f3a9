"""One estimate on long columns of a few whole numbers, from a single table of counts."""

import math
from collections.abc import Sequence

import numpy as np

from tegraph.contracts import Lagged
from tegraph_discrete.crosstab import Entropies
from tegraph_discrete.kernels import kernel

_MOST_CELLS = 2**16
_ROWS_GLANCED_AT = 64
# With this many of each value a column is surely one of symbols, and so is never binned.
_FEWEST_OF_A_SYMBOL = 5
_N_TALLIES = 4


def from_counts(
    columns: Sequence[np.ndarray], source: Lagged, target: Lagged, given: Lagged
) -> tuple[float, float, list[np.ndarray]] | None:
    """As `Estimator.direct`."""
    copies, lows, sizes = [], [], []
    for values in columns:
        usual = values.dtype.isnative and values.dtype != np.float16
        if not usual or (values[:_ROWS_GLANCED_AT].astype(float) % 1).any():
            return None
        copies.append(copy := np.empty(len(values), np.int8))
        if not _narrow(values.view(np.uint8) if values.dtype == bool else values, copy):
            return None
        lows.append(int(copy.min()))
        sizes.append(int(copy.max()) - lows[-1] + 1)

    terms = [*source, *target, *given]
    shape, depth = [sizes[column] for column, _ in terms], max(lag for _, lag in terms)
    n_samples = len(copies[0]) - depth
    if min(sizes) < 2 or math.prod(shape) > min(_MOST_CELLS, n_samples / 2):
        return None
    cells = np.zeros(n_samples, np.uint16)
    for column, lag in terms:
        _append(cells, copies[column][depth - lag :], lows[column], sizes[column])
    counts = _tally(cells, math.prod(shape)).reshape(shape)

    for axis, (column, lag) in enumerate(terms):
        totals = np.moveaxis(counts, axis, 0).reshape(shape[axis], -1).sum(axis=1)
        unseen = np.r_[copies[column][: depth - lag], copies[column][len(copies[0]) - lag :]]
        occurring = np.r_[np.flatnonzero(totals), unseen.astype(int) - lows[column]]
        if totals[occurring].min() < _FEWEST_OF_A_SYMBOL:
            return None
    xyz = counts.reshape(math.prod(shape[: len(source)]), -1, math.prod(shape[-len(given) :]))
    margins = xyz, xyz.sum(axis=(0, 1)), xyz.sum(axis=0), xyz.sum(axis=1)
    sums = np.array([np.reshape(Entropies.of(table), (2, -1)).sum(axis=1) for table in margins])
    raw, corrected = ([1, 1, -1, -1] @ sums / n_samples).tolist()
    return max(raw, 0.0), corrected, copies


@kernel
def _narrow(column: np.ndarray, into: np.ndarray) -> bool:
    """Whether each value fits a byte."""
    fits = True
    for row in range(len(column)):
        into[row] = np.int8(np.int32(column[row]))
        fits &= into[row] == column[row]
    return fits


@kernel
def _append(cells: np.ndarray, values: np.ndarray, low: int, size: int) -> None:
    for row in range(len(cells)):
        cells[row] = cells[row] * size + (values[row] - low)


@kernel
def _tally(cells: np.ndarray, n_cells: int) -> np.ndarray:
    # Neighbours often share a cell, and in one tally each count would wait for the last.
    counts = np.zeros((_N_TALLIES, n_cells), np.int64)
    for row in range(len(cells)):
        counts[row % _N_TALLIES, cells[row]] += 1
    for other in range(1, _N_TALLIES):
        for cell in range(n_cells):
            counts[0, cell] += counts[other, cell]
    return counts[0]
