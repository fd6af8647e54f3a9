"""An embedding's terms as single columns without the nuisance, for the negative controls."""

from functools import cached_property, lru_cache
from threading import Lock
from weakref import WeakKeyDictionary, proxy

import numpy as np

from tegraph.contracts import Embedding, Terms
from tegraph.numerics.algebra import orthonormal
from tegraph.numerics.columns import at_lag, standardised
from tegraph.numerics.overdispersion import FAR, GAP, NEAR

# Bounds on time and memory. Of longer data, evenly spread stretches are kept.
_MOST_ROWS, _STRETCH, _CELLS_KEPT = 2**16, 4096, 2**23
_FEWEST_TRIALS = 7
_LEAST_REVIVAL = 0.2  # more than the undershoot of a damped response


class Lines:
    """In single precision, with mean 0. A vector gives its first principal component.

    Attributes
    ----------
    rows : ndarray
        The embedding's, or 1 in `thinning` of them.
    """

    def __init__(self, embedding: Embedding) -> None:
        self.embedding, rows = proxy(embedding), embedding.rows
        if (n_parts := -(-len(rows) // _MOST_ROWS)) > 1:
            rows = rows[np.arange(len(rows)) // _STRETCH % n_parts == 0]
        self.rows, self.thinning = rows, len(embedding.rows) / len(rows)
        columns = embedding.nuisance.columns[rows]
        if embedding.nuisance.growing:  # beside a steep trend, single precision would lose the rest
            columns = np.column_stack([columns, embedding.series.step[rows]])
        self._basis = orthonormal(standardised(columns)).astype(np.float32)
        self._column = lru_cache(max(_CELLS_KEPT // len(embedding.series), 1))(self._whole)
        remembered = lru_cache(max(_CELLS_KEPT // len(rows), 1))
        self.of, self.far_means = remembered(self._of), remembered(self._far_means)
        self.near_mean, self._has_rhythm = remembered(self._near_mean), remembered(self._revives)

    def _of(self, term: int) -> np.ndarray:
        column = self._column(self.embedding.variable(term))
        line = at_lag(column, self.rows, self.embedding.lag(term))
        return self.cleared((line - line.mean()).astype(np.float32))

    def _whole(self, variable: int) -> np.ndarray:
        values, columns = self.embedding.numeric
        part = standardised(values.take(columns[variable], axis=1))
        return part[:, 0] if part.shape[1] == 1 else part @ np.linalg.eigh(part.T @ part)[1][:, -1]

    def _far_means(self, variable: int) -> np.ndarray:
        """Its earlier and later means, beyond the reach of links too weak to be in a model."""
        return self._means(self.of(variable), self._far_ends)

    @cached_property
    def _far_ends(self) -> np.ndarray:
        typical_run = int(np.median(self._runs[1] - self._runs[0]))
        gap = max(self.embedding.lags[-1] + GAP, min(FAR // 2, typical_run // 4))
        return self._ends(gap, gap)

    def cleared(self, line: np.ndarray) -> np.ndarray:
        line = line - line.mean()
        return line - self._basis @ (line @ self._basis) if self._basis.size else line

    def has_rhythm(self, term: int) -> bool:
        return self._has_rhythm(self.embedding.variable(term))

    def _revives(self, variable: int) -> bool:
        """Whether its autocorrelation rises again, by more than Bartlett's formula allows."""
        line = self.of(variable)
        sums = np.correlate(np.r_[line, np.zeros(min(FAR, len(line) // 4), "f4")], line)
        correlations = sums / (sums[0] + 1e-20)
        by_chance = (2 * correlations @ correlations / len(line)) ** 0.5
        rise = (correlations - np.minimum.accumulate(correlations)).max()
        return bool(rise > max(_LEAST_REVIVAL, 4 * by_chance))

    def shifted(self, line: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """A row for each of the `shifts`, with 0 beyond the ends of a run."""
        places, (starts, stops) = np.arange(len(line)) + shifts[:, None], self._runs
        return line.take(places, mode="clip") * ((places >= starts) & (places < stops))

    def less(self, term: int, other: int | None) -> np.ndarray:
        return self.of(term) if other is None else self.of(term) - self.of(other)

    def _near_mean(self, term: int, other: int | None, back: int, ahead: int) -> np.ndarray:
        """Over `NEAR` steps from `back` before and from `ahead` after, within the same run."""
        ends = self._ends(back, ahead)
        counts = ends[1::2] - ends[::2]
        sums = (self._means(self.less(term, other), ends) * counts).sum(axis=0)
        return self.cleared((sums / counts.sum(axis=0).clip(1)).astype(np.float32))

    def _ends(self, back: int, ahead: int) -> np.ndarray:
        ends = np.array([1 - back - NEAR, 1 - back, ahead, ahead + NEAR])[:, None]
        return (ends + np.arange(len(self.rows))).clip(*self._runs)

    @staticmethod
    def _means(line: np.ndarray, ends: np.ndarray) -> np.ndarray:
        totals = np.r_[0, np.cumsum(line, dtype=float)].take(ends)
        return ((totals[1::2] - totals[::2]) / np.maximum(ends[1::2] - ends[::2], 1)).astype("f4")

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each row's unbroken run starts and stops."""
        starts = np.flatnonzero(np.diff(self.rows, prepend=-2) > 1)
        lengths = np.diff(starts, append=len(self.rows))
        return np.repeat(starts, lengths), np.repeat(starts + lengths, lengths)

    def complete(self, terms: Terms) -> np.ndarray | None:
        """Which rows have all the `terms`, unless every row has."""
        rows = self.embedding.complete_rows(terms)
        return None if len(rows) == len(self.embedding.rows) else np.isin(self.rows, rows)

    @cached_property
    def other_trials(self) -> np.ndarray | None:
        """The places of the same step in earlier and later trials, or -1: (side, control, row)."""
        series = self.embedding.series
        if series.unbroken:
            return None
        trial = np.unique(series.trial[self.rows], return_inverse=True)[1]
        if (n_trials := int(trial.max()) + 1) < _FEWEST_TRIALS:
            return None
        step, away = series.step[self.rows], np.arange(1, min(NEAR, (n_trials - 1) // 2) + 1)
        keys = trial * (span := int(step.max()) + 1) + step
        wanted = (trial + np.array([-away, away])[:, :, None]) % n_trials * span + step
        places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return np.where(keys[places] == wanted, places, -1).astype(np.int32)


_MADE, _LOCK = WeakKeyDictionary[Embedding, Lines](), Lock()


def lines_of(embedding: Embedding) -> Lines:
    """Made once, for all searches on it."""
    with _LOCK:
        if embedding not in _MADE:
            _MADE[embedding] = Lines(embedding)
        return _MADE[embedding]
