"""A table with a cell for every combination of a few terms, where that is small beside the rows.

It takes one pass, where a `Crosstab` has to sort the samples.
"""

import math

import numpy as np

from tegraph.contracts import Embedding
from tegraph_discrete.correction import SAMPLES_PER_CELL
from tegraph_discrete.crosstab import entropy_terms
from tegraph_discrete.kernels import kernel

_MOST_CELLS = 2**16
_N_TALLIES = 4
_ROWS_IN_CACHE = 2**13


def dense_counts(embedding: Embedding, terms: list[int]) -> np.ndarray | None:
    """Counts with an axis for each term, or None unless the samples are ample for every cell."""
    series, depth = embedding.series, embedding.lags[-1]
    if series.symbols is None or series.largest is None:
        return None
    if not embedding.unbroken or embedding.nuisance.names:
        return None
    columns = [series.columns[embedding.variable(term)].tolist() for term in terms]
    sizes = (series.largest + 1).tolist()
    shape, n_samples = [math.prod(sizes[c] for c in own) for own in columns], len(series) - depth
    if math.prod(shape) > min(_MOST_CELLS, n_samples / SAMPLES_PER_CELL):
        return None
    layout = [
        (column, depth - embedding.lag(term), sizes[column])
        for term, own in zip(terms, columns, strict=True)
        for column in own
    ]
    return _tally(series.symbols, np.array(layout), n_samples, math.prod(shape)).reshape(shape)


def dense_estimates(counts: np.ndarray, source: tuple, target: tuple) -> np.ndarray:
    """n·CMI, plain and corrected, between two sets of axes given the rest."""
    margins = counts, counts.sum(source + target), counts.sum(source), counts.sum(target)
    return [1, 1, -1, -1] @ np.array([entropy_terms(m.ravel()).sum(axis=1) for m in margins])


@kernel
def _tally(symbols: np.ndarray, layout: np.ndarray, n_samples: int, n_cells: int) -> np.ndarray:
    """`layout` has each column's place in `symbols`, its first row and its number of values."""
    # Neighbours often share a cell, and in one tally each count would wait for the last.
    counts, cells = np.zeros((_N_TALLIES, n_cells), np.int64), np.zeros(_ROWS_IN_CACHE, np.uint16)
    for start in range(0, n_samples, _ROWS_IN_CACHE):
        count = min(_ROWS_IN_CACHE, n_samples - start)
        for at in range(len(layout)):
            values = symbols[layout[at, 0], layout[at, 1] + start :]
            size = np.uint16(layout[at, 2] * (at > 0))
            for row in range(count):
                cells[row] = cells[row] * size + np.uint16(values[row])
        for row in range(count):
            counts[row % _N_TALLIES, cells[row]] += 1
    return counts.sum(axis=0)
