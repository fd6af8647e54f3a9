"""The nearest-neighbour search: one set of neighbours for every candidate and surrogate."""

from typing import TYPE_CHECKING

import numpy as np

from tegraph.contracts import Level, Search, Terms, sequential_pvalue, sidak, standardised
from tegraph.contracts.embedding import NO_TERMS
from tegraph_ksg.neighbourhood import LEAST_REACH, LEAST_TAIL_SCALE, Neighbourhood

if TYPE_CHECKING:
    from tegraph_ksg.estimator import PreparedKSG

_CELLS_AT_ONCE = 2**20
_CHEAP_CELLS = 2**23
# Neighbours in time share whatever memory the conditions miss, so tests always skip the closest.
_LEAST_WINDOW = 10


class KSGSearch(Search):
    prepared: "PreparedKSG"

    def __init__(
        self, prepared: "PreparedKSG", target: Terms, given: Terms, rng: np.random.Generator
    ) -> None:
        super().__init__(prepared, target, given, rng)
        self._kept: dict[tuple, tuple[Neighbourhood, np.ndarray]] = {}
        self.cheap_pairs = _CHEAP_CELLS // (len(self.embedding.rows) + 1000)

    def scores(self, terms: np.ndarray) -> np.ndarray:
        sources = terms.reshape(len(terms), -1)
        scores = np.full(len(sources), -np.inf)
        inside = np.isin(sources[:, 0], self.given)
        for at in np.flatnonzero(inside):
            scores[at] = self._screen(sources[at : at + 1], self.others(sources[at]))[0]
        if not inside.all():
            scores[~inside] = self._screen(sources[~inside], self.given)
        return scores

    def test(self, terms: Terms, level: Level, family: np.ndarray = NO_TERMS) -> float:
        found = self._neighbourhood(self.others(terms), terms)
        if found is None:
            return 1.0
        neighbourhood, rows = found
        n_tests, pvalue = max(len(family), 1), 0.0
        for source in (self.embedding.sample(terms, rows), self.embedding.swift(terms, rows)):
            if source is not None and pvalue <= level.alpha:
                own = self._pvalue(neighbourhood, source, rows, level.shared(n_tests))
                pvalue = max(pvalue, sidak(own, n_tests))
        return pvalue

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
        # On long data each draw is dear, and the null is smooth enough to fit from fewer.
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
        self, given: Terms, source: Terms = NO_TERMS
    ) -> tuple[Neighbourhood, np.ndarray] | None:
        """That of the rows complete for all these terms, with those rows in its order."""
        embedding, prepared = self.embedding, self.prepared
        key = frozenset(given), *(t for t in source if embedding.gappy[embedding.variable(t)])
        if key not in self._kept:
            rows = embedding.complete_rows(source, self.target, given)
            if len(rows) < prepared.fewest_samples(source, self.target, given):
                return None
            if len(self._kept) > len(self.given):
                del self._kept[next(iter(self._kept))]
            _, target, conditions = embedding.arrays(NO_TERMS, self.target, given, rows)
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
