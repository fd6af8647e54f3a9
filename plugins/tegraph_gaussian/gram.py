"""The mean products of every column at every lag: whole, or in blocks where that would not fit.

Column ``c`` at the ``i``-th lag has the position ``i * width + c``. Two lags that differ by the
same shift pair the same rows, but for those at the edges of a run. So one product for each shift
serves them all.
"""

import shutil
import tempfile
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from tegraph.contracts import InputError
from tegraph.numerics.columns import at_lag
from tegraph.numerics.kinds import transposed
from tegraph.resources import free_memory

#: Added to the diagonal, so that duplicates and constants do not break a factorisation.
RIDGE = 1e-12

_MOST_BYTES_WHOLE = 2**30
_SHARE_OF_MEMORY = 0.5
_COLUMNS_AT_ONCE = 1024
_ROWS_KEPT = 256


class Gram:
    """A matrix that is held whole."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._matrix = matrix

    def __len__(self) -> int:
        return len(self._matrix)

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self._matrix.diagonal().copy()

    def rows(self, positions: np.ndarray) -> np.ndarray:
        return self._matrix[positions]

    def block(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if len(second) * 8 < len(self):
            return self._matrix[first[:, None], second]
        return self.rows(first).take(second, axis=1)

    def within(self, groups: np.ndarray) -> np.ndarray:
        """For each row of positions, their products with each other."""
        if groups.shape[1] == 1:
            return self.diagonal[groups][:, :, None]
        return self._cells(*np.broadcast_arrays(groups[:, :, None], groups[:, None, :]))

    def _cells(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self._matrix[first, second]


def lagged_gram(values: np.ndarray, rows: np.ndarray, lags: Sequence[int]) -> Gram:
    """Of `values` at each of `lags`, which start from 0, over `rows`."""
    width, n_lags = values.shape[1], len(lags)
    if 8 * (width * n_lags) ** 2 > _MOST_BYTES_WHOLE:
        return ShiftedGram(values, rows, lags)
    gram = np.empty((n_lags, width, n_lags, width))
    edges = [_edges(rows, lag) for lag in lags]
    by_shift: dict[int, np.ndarray] = {}
    for near, far in combinations_with_replacement(range(n_lags), 2):
        shift, (times, weights) = lags[far] - lags[near], edges[near]
        block = gram[near, :, far]
        if len(times) > len(rows):
            block[:] = _product(values, rows - lags[near], shift)
        else:
            if shift not in by_shift:
                by_shift[shift] = _product(values, rows, shift)
            np.matmul(values[times].T * weights, values[times - shift], out=block)
            block += by_shift[shift]
        if near != far:
            gram[far, :, near] = transposed(block)
    matrix = gram.reshape(n_lags * width, -1)
    matrix[np.diag_indices_from(matrix)] += RIDGE
    return Gram(matrix)


class ShiftedGram(Gram):
    """Holds only the product for each shift, on disk if need be, and makes rows from those."""

    def __init__(self, values: np.ndarray, rows: np.ndarray, lags: Sequence[int]) -> None:
        self._values, self._lags, self._width = values, np.array(lags), values.shape[1]
        self._kept: dict[int, np.ndarray] = {}
        self._edges = [_edges(rows, lag) for lag in lags]
        shifts = np.unique(self._lags[:, None] - self._lags).tolist()
        self._place = {shift: at for at, shift in enumerate(shifts)}
        self._products = products = _storage((len(shifts), self._width, self._width))
        now = at_lag(values, rows, 0)
        for shift in shifts[len(shifts) // 2 :]:
            before = at_lag(values, rows, shift)
            for start in range(0, self._width, _COLUMNS_AT_ONCE):
                # Without a shift, what lies left of the diagonal is known by symmetry.
                part = slice(start, start + _COLUMNS_AT_ONCE)
                rest = slice(0 if shift else start, None)
                block = now[:, part].T @ before[:, rest] / len(rows)
                products[self._place[-shift], rest, part] = transposed(block)
                products[self._place[shift], part, rest] = block

    def __len__(self) -> int:
        return len(self._lags) * self._width

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self._cells(*[np.arange(len(self))] * 2)

    def rows(self, positions: np.ndarray) -> np.ndarray:
        found = np.empty((len(positions), len(self._lags), self._width))
        places, columns = np.divmod(positions, self._width)
        for own in set(places.tolist()):
            asked = np.flatnonzero(places == own)
            for other in range(len(self._lags)):
                products, mine, theirs = self._parts(own, other)
                edge = mine[:, columns[asked]].T @ theirs if len(mine) else 0
                found[asked, other] = products[columns[asked]] + edge
        found[np.arange(len(positions)), places, columns] += RIDGE
        return found.reshape(len(positions), -1)

    def block(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if len(first) <= _ROWS_KEPT / 4:
            found = np.empty((len(first), len(second)))
            for into, position in zip(found, first.tolist(), strict=True):
                self._row(position).take(second, out=into, mode="clip")
            return found
        parts = np.split(first, range(_COLUMNS_AT_ONCE, len(first), _COLUMNS_AT_ONCE))
        return np.vstack([self.rows(part).take(second, axis=1) for part in parts])

    def _row(self, position: int) -> np.ndarray:
        """A search asks for the same few at every step."""
        if (row := self._kept.get(position)) is None:
            if len(self._kept) >= _ROWS_KEPT:
                self._kept = {}
            row = self._kept[position] = self.rows(np.array([position]))[0]
        return row

    def _cells(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        found = RIDGE * (first == second)
        (own, i), (other, j) = np.divmod(first, self._width), np.divmod(second, self._width)
        pairs = own * len(self._lags) + other
        for pair in np.unique(pairs).tolist():
            asked = pairs == pair
            products, mine, theirs = self._parts(*divmod(pair, len(self._lags)))
            edge = np.einsum("ti,ti->i", mine[:, i[asked]], theirs[:, j[asked]])
            found[asked] += products[i[asked], j[asked]] + edge
        return found

    def _parts(self, own: int, other: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For two places among the lags: their shift's product, and two factors of the rest."""
        shift, (times, weights) = self._lags[other] - self._lags[own], self._edges[min(own, other)]
        mine, theirs = self._values[times + min(shift, 0)], self._values[times - max(shift, 0)]
        return self._products[self._place[shift]], mine * weights[:, None], theirs


def _edges(rows: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows gained and lost in going back by `lag`, and their weights in a mean."""
    change = np.zeros(rows[-1] + 1, np.int8)
    change[rows - lag] = 1
    change[rows] -= 1
    times = np.flatnonzero(change)
    return times, change[times] / len(rows)


def _product(values: np.ndarray, rows: np.ndarray, shift: int) -> np.ndarray:
    now = at_lag(values, rows, 0)
    return now.T @ (at_lag(values, rows, shift) if shift else now) / len(rows)


def _storage(shape: tuple[int, int, int]) -> np.ndarray:
    n_bytes = 8 * np.prod(shape, dtype=float)
    if n_bytes < _SHARE_OF_MEMORY * free_memory():
        return np.empty(shape)
    if n_bytes > (free := shutil.disk_usage(tempfile.gettempdir()).free) * 0.9:
        raise InputError(
            f"the gaussian estimator needs {n_bytes / 1e9:,.0f} GB for {shape[1]:,} columns at "
            f"these lags, and the temporary folder has {free / 1e9:,.0f} GB free; lower max_lag "
            "and history, use fewer variables, or set TMPDIR to a larger disk"
        )
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, float, "w+", shape=shape))
