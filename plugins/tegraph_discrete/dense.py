"""One estimate on long columns of a few whole numbers, from a single table of counts."""

import math
from collections.abc import Sequence

import numpy as np

Lagged = list
from tegraph_discrete.correction import SAMPLES_PER_CELL
from tegraph_discrete.crosstab import entropy_terms
from tegraph_discrete.kernels import kernel

_MOST_CELLS = 2**16
_ROWS_GLANCED_AT = 64
# With this many of each value a column is surely one of symbols, and so is never binned.
_FEWEST_OF_A_SYMBOL = 5
_N_TALLIES = 4
_ROWS_IN_CACHE = 2**15


def from_counts(
    columns: Sequence[np.ndarray], source: Lagged, target: Lagged, given: Lagged
) -> tuple[float, float, list[np.ndarray]] | None:
    """As `Estimator.direct`."""
    if (copies := _as_bytes(columns)) is None:
        return None
    lows = copies.min(axis=1).astype(int)
    sizes = (copies.max(axis=1) - lows + 1).tolist()
    terms = [*source, *target, *given]
    shape, depth = [sizes[column] for column, _ in terms], max(lag for _, lag in terms)
    n_samples = len(copies[0]) - depth
    if min(sizes) < 2 or math.prod(shape) > min(_MOST_CELLS, n_samples / SAMPLES_PER_CELL):
        return None
    layout = np.array([(c, depth - lag, lows[c], sizes[c]) for c, lag in terms])
    counts = _tally(copies, layout, n_samples, math.prod(shape)).reshape(shape)

    for axis, (column, lag) in enumerate(terms):
        totals = counts.sum(axis=tuple(other for other in range(len(terms)) if other != axis))
        occurs = totals > 0
        for unseen in (copies[column, : depth - lag], copies[column, n_samples + depth - lag :]):
            occurs[unseen - lows[column]] = True
        if totals[occurs].min() < _FEWEST_OF_A_SYMBOL:
            return None
    xyz = counts.reshape(math.prod(shape[: len(source)]), -1, math.prod(shape[-len(given) :]))
    margins = xyz, xyz.sum(axis=(0, 1)), xyz.sum(axis=0), xyz.sum(axis=1)
    sums = np.array([entropy_terms(table.ravel()).sum(axis=1) for table in margins])
    raw, corrected = ([1, 1, -1, -1] @ sums / n_samples).tolist()
    return max(raw, 0.0), corrected, list(copies)


def _as_bytes(columns: Sequence[np.ndarray]) -> np.ndarray | None:
    """The columns as rows, if every value is a small whole number."""
    for values in columns:
        usual = values.dtype.isnative and values.dtype.char not in "eg"
        if not usual or (values[:_ROWS_GLANCED_AT].astype(float) % 1).any():
            return None
    columns = [values.view(np.uint8) if values.dtype == bool else values for values in columns]
    copies = np.empty((len(columns), len(columns[0])), np.int8)
    # The columns of one array lie side by side, so each stretch is read from memory only once.
    for start in range(0, copies.shape[1], _ROWS_IN_CACHE):
        for values, copy in zip(columns, copies[:, start : start + _ROWS_IN_CACHE], strict=True):
            if not _narrow(values[start : start + _ROWS_IN_CACHE], copy):
                return None
    return copies


@kernel
def _narrow(column: np.ndarray, into: np.ndarray) -> bool:
    """Whether each value fits a byte."""
    n_misfits = 0
    for row in range(len(column)):
        value = column[row]
        into[row] = byte = np.int8(np.int32(value))
        n_misfits += byte != value
    return n_misfits == 0


@kernel
def _tally(copies: np.ndarray, layout: np.ndarray, n_samples: int, n_cells: int) -> np.ndarray:
    """`layout` has each term's column, first row, lowest value and number of values."""
    # Neighbours often share a cell, and in one tally each count would wait for the last.
    counts, cells = np.zeros((_N_TALLIES, n_cells), np.int64), np.zeros(_ROWS_IN_CACHE, np.uint16)
    for start in range(0, n_samples, _ROWS_IN_CACHE):
        count = min(_ROWS_IN_CACHE, n_samples - start)
        for term in range(len(layout)):
            values = copies[layout[term, 0], layout[term, 1] + start :]
            low, size = layout[term, 2], layout[term, 3] * (term > 0)
            for row in range(count):
                cells[row] = cells[row] * size + (values[row] - low)
        for row in range(count):
            counts[row % _N_TALLIES, cells[row]] += 1
    for other in range(1, _N_TALLIES):
        for cell in range(n_cells):
            counts[0, cell] += counts[other, cell]
    return counts[0]
