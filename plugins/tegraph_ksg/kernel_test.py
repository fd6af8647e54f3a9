"""The kernel test: one set of neighbours for every candidate and surrogate."""

import numpy as np

from tegraph.contracts import (
    IndependenceTest,
    Level,
    Prepared,
    Terms,
    sequential_pvalue,
    standardised,
)
from tegraph_ksg.estimator import KSG, PreparedKSG
from tegraph_ksg.neighbourhood import LEAST_REACH, LEAST_TAIL_SCALE, Neighbourhood

_CELLS_AT_ONCE = 2**20
# Pairs are tried by default while that costs about as much as a test.
_CHEAP_CELLS = 2**23
# Neighbours in time share whatever memory the conditions miss, so tests always skip the closest.
_LEAST_WINDOW = 10


class KernelTest(IndependenceTest):
    """Whether neighbours in the conditions that are alike in the source are alike in the target.

    The null comes from local permutations (Runge 2018).
    """

    prepared: PreparedKSG
    keeps_to_blocks = True

    def prepare(self, prepared: Prepared) -> Prepared:
        return prepared if isinstance(prepared, PreparedKSG) else KSG().prepare(prepared.embedding)

    def start(self) -> None:
        self._kept: dict[tuple, tuple[Neighbourhood, np.ndarray]] = {}
        self.cheap_pairs = _CHEAP_CELLS // (len(self.embedding.rows) + 1000)

    def scores(self, terms: np.ndarray, given: Terms) -> np.ndarray:
        sources, self._n_given = terms.reshape(len(terms), -1), len(given)
        scores = np.full(len(sources), -np.inf)
        inside = np.isin(sources[:, 0], given)
        for at in np.flatnonzero(inside):
            scores[at] = self._screen(sources[at : at + 1], self.others(given, sources[at]))[0]
        if not inside.all():
            scores[~inside] = self._screen(sources[~inside], given)
        return scores

    def pvalue(self, source: Terms, given: Terms, level: Level, rivals: np.ndarray) -> float:
        self._n_given = len(given)
        if (found := self._neighbourhood(self.others(given, source), source)) is None:
            return 1.0
        neighbourhood, rows = found
        return self._pvalue(neighbourhood, self.embedding.sample(source, rows), rows, level)

    def robust_pvalue(self, source: Terms, given: Terms, level: Level) -> float:
        """Its statistic is already studentised, and leaves out neighbours in time."""
        return 0.0

    def _pvalue(
        self, neighbourhood: Neighbourhood, source: np.ndarray, rows: np.ndarray, level: Level
    ) -> float:
        source = standardised(source)
        source = source[:, source.any(axis=0)]
        if not source.size:
            return 1.0
        blocks = self.embedding.surrogates.blocks
        make = neighbourhood.surrogates(source, None if blocks is None else blocks[rows], self.rng)
        at_once = max(_CELLS_AT_ONCE // source.size, 1)

        def draw(count: int) -> np.ndarray:
            counts = (min(at_once, count - done) for done in range(0, count, at_once))
            return np.concatenate([neighbourhood.evidence(make(part)) for part in counts])

        observed = neighbourhood.evidence(source[:, None])[0]
        # On long data each draw is slow, and the null is smooth enough to fit from fewer.
        enough = 2048 if len(rows) <= 6000 else 1024 if len(rows) <= 20_000 else 256
        return sequential_pvalue(observed, draw, level, least_scale=LEAST_TAIL_SCALE, enough=enough)

    def _screen(self, sources: np.ndarray, given: Terms) -> np.ndarray:
        """The evidence for each row of terms, which lies outside `given`."""
        scores = np.full(len(sources), -np.inf)
        if (found := self._neighbourhood(given)) is None:
            return scores
        neighbourhood, rows = found
        # Terms that act only together act strongly, and there are very many pairs of them.
        reach = LEAST_REACH if sources.shape[1] > 1 else None
        widths = self.prepared.widths[self.embedding.variable(sources)].sum(axis=1)
        for width in np.unique(widths):
            alike = np.flatnonzero(widths == width)
            at_once = max(_CELLS_AT_ONCE // (len(rows) * width), 1)
            for part in np.split(alike, range(at_once, len(alike), at_once)):
                values = self.prepared.filled(sources[part].ravel(), rows)
                scores[part] = neighbourhood.evidence(values.reshape(len(rows), -1, width), reach)
        return scores

    def _neighbourhood(
        self, given: Terms, source: Terms = ()
    ) -> tuple[Neighbourhood, np.ndarray] | None:
        """That of the rows complete for all these terms, with those rows in its order."""
        embedding, prepared = self.embedding, self.prepared
        key = frozenset(given), *(t for t in source if embedding.gappy[embedding.variable(t)])
        if key not in self._kept:
            rows = embedding.complete_rows(source, self.target, given)
            if len(rows) < prepared.fewest_samples(source, self.target, given):
                return None
            if len(self._kept) > self._n_given:
                del self._kept[next(iter(self._kept))]
            _, target, conditions = embedding.arrays([], self.target, given, rows)
            window = max(prepared.estimator.theiler, min(_LEAST_WINDOW, len(rows) // 20))
            made = Neighbourhood(
                target,
                conditions,
                embedding.nuisance.columns[rows],
                prepared.times[rows],
                window,
                self.rng,
            )
            self._kept[key] = made, rows[made.order]
        return self._kept[key]
