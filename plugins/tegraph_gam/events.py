"""Rare events in fine bins, such as spikes at 1 ms: a Poisson model on cross-correlograms.

Only the events are held. A lag stands for a kernel over its neighbours, and its baseline is the
correlogram on either side, which takes out whatever slow activity two trains share.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from scipy.special import betainc, xlogy

from tegraph import TimeSeries
from tegraph.contracts import Embedding, Estimates, Estimator, Prepared, Query, Terms
from tegraph_gam.model import Evidence

#: In octaves, as a delay is known to about a third of itself.
KERNEL_LAGS = (2, 4, 8, 16)
# With so few events to a bin, one lag alone holds too few coincidences.
_MOST_EVENTS_PER_BIN = 0.02
# Runs have to be long beside the window of a correlogram, or their ends would cost too much.
_SHORTEST_RUN = 1000
# Each flank is this many kernels wide: wider ones add little power, and miss a baseline's curve.
_FLANK = 2
_PAIRS_AT_ONCE = 2**22


def are_events(series: TimeSeries) -> bool:
    if series.symbols is None or series.labels or len(series.names) < len(series.symbols):
        return False
    n_runs = 1 if series.unbroken else np.count_nonzero(series.age == 0)
    rare = np.count_nonzero(series.symbols) <= _MOST_EVENTS_PER_BIN * series.symbols.size
    return bool(rare and len(series) >= _SHORTEST_RUN * n_runs)


class PreparedEvents(Prepared):
    """Targets of several trains add up, as if independent given the past."""

    cheap_pairs = 0
    has_controls = True  # the local baseline

    def __init__(self, estimator: Estimator, embedding: Embedding) -> None:
        super().__init__(estimator, embedding)
        series = embedding.series
        symbols = np.asarray(series.symbols)
        units, times = np.nonzero(symbols)
        self.trains = np.split(times, np.searchsorted(units, range(1, len(symbols))))
        self.counts = [symbols[unit, train] for unit, train in enumerate(self.trains)]
        order = np.argsort(times, kind="stable")
        self._times, self._units = times[order], units[order]
        self._sizes = symbols[self._units, self._times]
        self.windows = {lag: _window(lag, embedding.open_ended) for lag in embedding.lags}
        self.reach = max(int(np.abs(np.r_[window]).max()) for window in self.windows.values())
        self.usable = np.zeros(len(series), dtype=bool)
        self.usable[embedding.rows] = True
        # No correlogram reaches across the end of a run.
        for start in [0] if series.unbroken else np.flatnonzero(series.age == 0):
            self.usable[max(start - self.reach, 0) : start + self.reach] = False
        self.usable[-self.reach :] = False
        self._overlaps: dict[int, np.ndarray] = {}
        self.n_usable = int(np.count_nonzero(self.usable))
        self.exposure = np.zeros((len(symbols), 2 * self.reach + 1))
        for place, lag in enumerate(range(-self.reach, self.reach + 1)):
            seen = self.usable.take(self._times + lag, mode="clip") * self._sizes
            self.exposure[:, place] = np.bincount(self._units, seen, len(symbols))
        self.notes.append(
            "The data are rare events, so each lag is compared with those on either side"
            + ", and stands for those within about a third of it" * embedding.open_ended
            + "."
        )

    def correlogram(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each train and lag: the sum of `weights` over the `rows` that long after an event."""
        starts, ends = (
            np.searchsorted(self._times, rows + at) for at in (-self.reach, self.reach + 1)
        )
        sums, n_lags = np.zeros(self.exposure.size), self.exposure.shape[1]
        n_parts = int((ends - starts).sum()) // _PAIRS_AT_ONCE + 1
        for part in np.array_split(np.arange(len(rows)), n_parts):
            sizes = (ends - starts)[part]
            own = np.repeat(part, sizes)
            events = np.arange(len(own)) + np.repeat(starts[part] - np.cumsum(sizes) + sizes, sizes)
            cells = self._units[events] * n_lags + rows[own] - self._times[events] + self.reach
            sums += np.bincount(cells, weights[own] * self._sizes[events], len(sums))
        return sums.reshape(self.exposure.shape)

    def rows_after(self, term: int) -> np.ndarray:
        """Those in a term's kernel, once for each event that puts them there."""
        kernel = self.windows[self.embedding.lag(term)][0]
        rows = (self.trains[self.embedding.variable(term)][:, None] + kernel).ravel()
        return rows[self.usable.take(rows, mode="clip")]

    def overlaps(self, term: int) -> np.ndarray:
        """How much of each cell of a correlogram lies in a term's kernel."""
        if (found := self._overlaps.get(term)) is None:
            if len(self._overlaps) * self.exposure.size > _PAIRS_AT_ONCE:
                self._overlaps = {}
            rows = self.rows_after(term)
            found = self._overlaps[term] = self.correlogram(rows, np.ones(len(rows)))
        return found

    def modeller(self, target: Terms, n_kept: int) -> Callable[[Terms, Terms], "EventModel"]:
        trains = []
        for unit in map(self.embedding.variable, target):
            kept = self.usable[self.trains[unit]]
            trains.append((self.trains[unit][kept], self.counts[unit][kept].astype(float)))
        observed = [self.correlogram(*train) for train in trains]
        fitted = lru_cache(n_kept)(lambda given: EventModel(self, trains, observed, sorted(given)))
        return lambda given, _: fitted(frozenset(map(int, given)))

    def estimate(self, queries: Sequence[Query]) -> list[Estimates]:
        answers = []
        for query in queries:
            model = self.modeller(query.target, 2)
            found = [model(given, ()).evidence(source) for source, _, given in query]
            raw, bias = (
                np.reshape([each[1:] for each in found], (-1, 2)).T / 2 / max(self.n_usable, 1)
            )
            n_samples = np.full(len(found), self.n_usable)
            answers.append(Estimates(raw, raw - bias, n_samples, n_samples > 1))
        return answers

    def local(self, source: Terms, target: Terms, given: Terms) -> np.ndarray:
        local = self.modeller(target, 1)(given, ()).local(source)[self.embedding.rows]
        raw = self.estimate([Query([source], target, given)])[0].raw[0]
        return local - local.mean() + raw

    def screened(self, model: "EventModel", sources: np.ndarray) -> np.ndarray:
        return np.array([-model.evidence(source).log_pvalue for source in sources])

    def fewest_samples(self, *roles: Terms) -> int:
        return 2


class EventModel:
    """Each given term raises or lowers the rate within its kernel, as far as its flanks differ."""

    def __init__(
        self, prepared: PreparedEvents, trains: list, observed: list[np.ndarray], given: list[int]
    ) -> None:
        self._prepared, self._trains, self._observed = prepared, trains, observed
        self._expected = []
        for table in observed:
            # The rate itself cancels from every comparison with the flanks.
            expected = prepared.exposure + 1e-9
            for term in given:
                change = self._ratio(table, expected, term) - 1
                expected = np.maximum(expected + change * prepared.overlaps(term), expected / 100)
            self._expected.append(expected)

    def _ratio(self, observed: np.ndarray, expected: np.ndarray, term: int) -> float:
        """A kernel's rate over its flanks'. One event more keeps it from 0 and from infinity."""
        counts, exposures = self._sums(observed, term), self._sums(expected, term)
        baseline = counts[1:].sum() * exposures[0] / exposures[1:].sum()
        return float((counts[0] + 1) / (baseline + 1))

    def evidence(self, source: Terms, *, serial: bool = False) -> Evidence:
        """Exact binomial tests of each kernel against its flanks, with Bonferroni's correction."""
        pvalues, statistic = [], 0.0
        for observed, expected in zip(self._observed, self._expected, strict=True):
            for term in source:
                counts, exposures = self._sums(observed, term), self._sums(expected, term)
                pvalues.append(_pvalue(counts, exposures))
                pair = np.array(
                    [[counts[0], counts[1:].sum()], [exposures[0], exposures[1:].sum()]]
                )
                statistic += (
                    2
                    * xlogy(
                        pair[0], pair[0] / pair[1] * pair[1].sum() / max(pair[0].sum(), 1)
                    ).sum()
                )
        pvalue = min(min(pvalues, default=1) * len(pvalues), 1)
        return Evidence(math.log(max(pvalue, 1e-300)), statistic, len(pvalues))

    def wald(self, term: int) -> float:
        """Nothing is known without a test, which costs little here."""
        return 0.0

    def local(self, source: Terms) -> np.ndarray:
        """For each row of the series, about the log-likelihood that the source's kernels gain."""
        local = np.zeros(len(self._prepared.usable))
        for (times, counts), *tables in zip(
            self._trains, self._observed, self._expected, strict=True
        ):
            for term in source:
                ratio, rows = (
                    self._ratio(tables[0], tables[1], term),
                    self._prepared.rows_after(term),
                )
                inside = np.isin(times, rows)
                local[rows] -= counts[inside].sum() * (1 - 1 / ratio) / max(len(rows), 1)
                local[times[inside]] += counts[inside] * np.log(ratio)
        return local

    def _sums(self, table: np.ndarray, term: int) -> np.ndarray:
        """Over a term's kernel and each flank."""
        prepared, embedding = self._prepared, self._prepared.embedding
        row = table[embedding.variable(term)]
        window = prepared.windows[embedding.lag(term)]
        return np.array([row[lags + prepared.reach].sum() for lags in window])


def _window(lag: int, spread: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lags of a kernel, and of its earlier and later flanks."""
    half = max(round(lag / 3), 1) * (spread and lag > 0)
    first, last = max(lag - half, min(lag, 1)), lag + half
    width = math.ceil(_FLANK * max(last - first + 1, 3))
    return np.r_[first : last + 1], np.r_[first - width : first], last + np.r_[1 : width + 1]


def _pvalue(counts: np.ndarray, exposures: np.ndarray) -> float:
    """Two-sided. A kernel has to lie beyond each flank, or a slope would pass for a link."""
    own, flanks = counts[0], counts[1:]
    shares = exposures[0] / (exposures[0] + exposures[1:])
    above = betainc(own, flanks + 1, shares).max() if own else 1
    below = betainc(flanks, own + 1, 1 - shares).max() if flanks.all() else 1
    return float(min(2 * min(above, below), 1))
