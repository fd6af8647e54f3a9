"""One Gram matrix of all lagged terms, which every estimate on a data set reads from."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from tegraph.contracts import Embedding, Terms, standardised
from tegraph_gaussian.regression import RIDGE, Conditioning


class Moments:
    """The mean products of every column at every lag, with missing values counted as 0.

    Attributes
    ----------
    values : ndarray, shape (n_rows, width)
        The standardised series, then the nuisance columns, then a column of ones.
    gram : ndarray
        Column ``c`` at the ``i``-th lag has the position ``i * width + c``.
    fixed : ndarray
        The positions of the ones and the nuisance columns, which every regression includes.
    """

    def __init__(self, embedding: Embedding) -> None:
        self.embedding = embedding
        numbers, self._columns = embedding.numeric
        parts = [standardised(numbers), standardised(embedding.nuisance.columns)]
        self.values = np.hstack([*parts, np.ones((len(numbers), 1))])
        self.width = self.values.shape[1]
        self.gram = _lagged_gram(self.values, embedding.rows, embedding.lags)
        self.gram /= len(embedding.rows)
        self.gram[np.diag_indices_from(self.gram)] += RIDGE
        self.fixed = np.arange(self.width - 1, numbers.shape[1] - 1, -1)

        self._lags = np.array(embedding.lags)
        self._starts = np.zeros(embedding.lags[-1] + 1, dtype=np.intp)
        self._starts[self._lags] = np.arange(len(self._lags)) * self.width
        firsts = np.array([columns[0] for columns in self._columns])
        self._first_positions = (self._starts[:, None] + firsts).ravel()
        self._scalar = all(len(columns) == 1 for columns in self._columns)
        self._last_conditioning: tuple[bytes, Conditioning] | None = None

    def conditioning(self, positions: np.ndarray) -> Conditioning:
        """The last one is kept, since "each given all the others" asks for it with every target."""
        key, last = positions.tobytes(), self._last_conditioning
        if last is None or last[0] != key:
            last = key, Conditioning(self.gram[positions[:, None], positions])
            self._last_conditioning = last
        return last[1]

    def positions(self, terms: Terms) -> np.ndarray:
        """Where the columns of `terms` are in `gram`."""
        if self._scalar or not len(terms):
            return self._first_positions[terms] if len(terms) else self.fixed[:0]
        variable, lag = self.embedding.variable, self.embedding.lag
        return np.concatenate([self._starts[lag(t)] + self._columns[variable(t)] for t in terms])

    def batches(
        self, sources: Sequence[Terms] | np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Sources of one shape at a time: their places in `sources`, terms and positions."""
        if self._scalar and isinstance(sources, np.ndarray):
            yield np.arange(len(sources)), sources, self._first_positions[sources]
            return
        positions = [self.positions(terms) for terms in sources]
        shapes: dict[tuple[int, int], list[int]] = {}
        for place, terms in enumerate(sources):
            shapes.setdefault((len(terms), len(positions[place])), []).append(place)
        for places in shapes.values():
            batch = np.array([sources[place] for place in places])
            yield np.array(places), batch, np.array([positions[place] for place in places])

    def columns(self, positions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The values at `positions` in `rows`, shape (position, row)."""
        unbroken = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
        found = np.empty((len(positions), len(rows)))
        for into, position in zip(found, positions.tolist(), strict=True):
            column, lag = self._by_column[position % self.width], self._lags[position // self.width]
            into[:] = column[rows[0] - lag : rows[-1] + 1 - lag] if unbroken else column[rows - lag]
        return found

    @cached_property
    def _by_column(self) -> np.ndarray:
        return np.ascontiguousarray(self.values.T)

    def offsets(self, positions: np.ndarray) -> np.ndarray:
        """What to add to ``row * width`` to find each position in the flattened `values`."""
        return positions % self.width - self._lags[positions // self.width] * self.width


def _lagged_gram(values: np.ndarray, rows: np.ndarray, lags: Sequence[int]) -> np.ndarray:
    """Blocks whose lags differ equally share all but their edge rows, so each is made once."""
    n_rows, width = values.shape
    windows = np.zeros((len(lags), n_rows), dtype=bool)
    for window, lag in zip(windows, lags, strict=True):
        window[rows - lag] = True

    gram = np.empty((len(lags), width, len(lags), width))
    whole: dict[int, np.ndarray] = {}
    for near, window in enumerate(windows):
        outside = np.flatnonzero(~window)
        for far in range(near, len(lags)):
            shift = lags[far] - lags[near]
            if len(outside) > len(rows) / 4:
                block = _product(values, rows - lags[near], shift)
            else:
                if shift not in whole:
                    whole[shift] = values[shift:].T @ values[: n_rows - shift]
                block = whole[shift] - _product(values, outside[outside >= shift], shift)
            gram[near, :, far], gram[far, :, near] = block, block.T
    return gram.reshape(len(lags) * width, -1)


def _product(values: np.ndarray, rows: np.ndarray, shift: int) -> np.ndarray:
    return values[rows].T @ values[rows - shift]
