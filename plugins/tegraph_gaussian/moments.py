"""One Gram matrix of all lagged terms, which every estimate on a data set reads from."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from tegraph.contracts import Embedding, Terms, check_memory, standardised
from tegraph.limits import check_working_memory
from tegraph.numerics.columns import at_lag
from tegraph.numerics.kinds import transposed
from tegraph_gaussian.conditioning import FLOOR, Conditioning
from tegraph_gaussian.gram import lagged_gram

_MANY_COLUMNS, _FEW_CHANGES = 96, 1 / 8
# In a table with so many rows for each column, a transposed copy costs more than it saves.
_LONG = 2**14
_CELLS_AT_ONCE = 2**20


class Moments:
    """The mean products of every column at every lag, with missing values counted as 0.

    Attributes
    ----------
    values : ndarray, shape (n_rows, width)
        The standardised series, then the nuisance columns, then a column of ones.
    gram : Gram
        Column ``c`` at the ``i``-th lag has the position ``i * width + c``.
    fixed : ndarray
        The positions of the ones and the nuisance columns, which every regression includes.
    """

    def __init__(self, embedding: Embedding) -> None:
        self.embedding = embedding
        numbers, self._columns = embedding.numeric
        self.width = numbers.shape[1] + embedding.nuisance.columns.shape[1] + 1
        self._long = len(numbers) > _LONG * self.width
        by_column = embedding.nuisance.robust and not self._long
        check_working_memory(len(numbers), self.width, 1 + by_column)
        self.values = np.ones((len(numbers), self.width))
        standardised(numbers, self.values[:, : numbers.shape[1]])
        standardised(embedding.nuisance.columns, self.values[:, numbers.shape[1] : -1])
        self.gram = lagged_gram(self.values, embedding.rows, embedding.lags)
        self.fixed = np.arange(self.width - 1, numbers.shape[1] - 1, -1)

        self._lags = np.array(embedding.lags)
        self._starts = np.zeros(embedding.lags[-1] + 1, dtype=np.intp)
        self._starts[self._lags] = np.arange(len(self._lags)) * self.width
        firsts = np.array([columns[0] for columns in self._columns])
        self._first_positions = (self._starts[:, None] + firsts).ravel()
        self._scalar = all(len(columns) == 1 for columns in self._columns)
        self._by_column: np.ndarray | None = None
        self._common: tuple[bytes, Conditioning] | None = None

    def conditioning(self, positions: np.ndarray) -> Conditioning:
        """For "each given all the others", targets share one factorisation and amend it."""
        if len(positions) < _MANY_COLUMNS:
            return self._factorised(positions)
        live = (self.gram.diagonal > FLOOR).reshape(-1, self.width)
        live[:, self.fixed] = False
        asked = np.bincount(positions // self.width, minlength=len(live))
        common = np.r_[self.fixed, np.flatnonzero(live & (asked > live.sum(1) / 2)[:, None])]
        if len(np.setxor1d(common, positions)) > _FEW_CHANGES * len(positions):
            return self._factorised(positions)
        if (kept := self._common) is None or kept[0] != common.tobytes():
            self._common = kept = common.tobytes(), self._factorised(common)
        if np.array_equal(common, positions):
            return kept[1]
        return kept[1].amended(self.gram, common, positions) or self._factorised(positions)

    def _factorised(self, positions: np.ndarray) -> Conditioning:
        size = len(positions)
        check_memory(40 * size**2, f"conditioning on {size:,} columns", "use the greedy pruner")
        return Conditioning.of(self.gram.block(positions, positions))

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
        found = np.empty((len(positions), len(rows)))
        for into, position in zip(found, positions.tolist(), strict=True):
            at, column = divmod(position, self.width)
            into[:] = at_lag(self.by_column()[column], rows, self._lags[at])
        return found

    def summer(self, positions: np.ndarray, rows: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """From weights to ``weights @ columns(positions, rows)``. It keeps only a small copy."""
        if len(positions) >= max(_MANY_COLUMNS, self.width / 2):
            return partial(self._sums_in_place, positions, rows)
        if len(rows) <= (at_once := max(_CELLS_AT_ONCE // len(positions), 1)):
            return self.columns(positions, rows).__rmatmul__
        parts = np.split(rows, range(at_once, len(rows), at_once))
        return lambda weights: np.hstack([weights @ self.columns(positions, p) for p in parts])

    def _sums_in_place(
        self, positions: np.ndarray, rows: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        spread = np.zeros((len(weights), len(self._lags), self.width))
        spread.reshape(len(weights), -1)[:, positions] = weights
        found = np.zeros((len(rows), len(weights)))
        for at, lag in enumerate(self._lags):
            used = np.flatnonzero(spread[:, at].any(axis=0))
            part = used if len(used) < self.width / 8 else slice(None)
            found += at_lag((spread[:, at, part] @ self.by_column()[part]).T, rows, lag)
        return found.T

    def by_column(self) -> np.ndarray:
        """`values`, shape (column, row)."""
        if self._long:
            return self.values.T
        if self._by_column is None:
            self._by_column = transposed(self.values)
        return self._by_column

    def offsets(self, positions: np.ndarray) -> np.ndarray:
        """What to add to ``row * width`` to find each position in the flattened `values`."""
        return positions % self.width - self._lags[positions // self.width] * self.width
