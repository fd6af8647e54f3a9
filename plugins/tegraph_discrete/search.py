"""The discrete search: all sources counted at once, and permutations only where needed."""

import math
from typing import TYPE_CHECKING

import numpy as np

from tegraph.contracts import NO_TERMS, Level, Query, Search, Terms, sequential_pvalue, sidak
from tegraph_discrete.crosstab import Block, Crosstab
from tegraph_discrete.scan import Scan

if TYPE_CHECKING:
    from tegraph_discrete.estimator import PreparedDiscrete

# A score is about -log(p), give or take a few. From here on, half of it is a safe bound.
_OVERWHELMING_SCORE = 40


class DiscreteSearch(Search):
    prepared: "PreparedDiscrete"

    def __init__(
        self, prepared: "PreparedDiscrete", target: Terms, given: Terms, rng: np.random.Generator
    ) -> None:
        super().__init__(prepared, target, given, rng)
        self._crosstabs: dict[frozenset[int], Crosstab] = {}
        self._last_scan: Scan | None = None
        blocks = self.embedding.surrogates.blocks
        self._blocks = None if blocks is None else prepared.coded.labels(blocks)

    def scores(self, terms: np.ndarray) -> np.ndarray:
        scores = np.empty(len(terms))
        query = Query(terms[:, None], self.target, self.given)
        for crosstab, block, places, columns in self.prepared.coded.meetings(query, self._crosstab):
            scores[places] = self._scan(crosstab, block).scores[columns]
        return scores

    def test(self, terms: Terms, level: Level, family: np.ndarray = NO_TERMS) -> float:
        given = self.others(terms)
        rivals = self.open_members(family, given)
        block, columns = self.prepared.coded.block(rivals[:, None] if len(family) else [terms])
        own = columns[(rivals == terms[0]).argmax()] if len(family) else 0
        scan = self._scan(self._crosstab(self.target, given), block)
        score, n_family = scan.scores[own], max(len(family), 1)
        if score == -math.inf:
            return 1.0

        # The level is shared out evenly: sources with ample counts take theirs analytically,
        # and the thin ones take theirs together, by the maximum over permutations.
        if self._blocks is None:
            if scan.ample[own]:
                return sidak(scan.analytic_pvalue(own), n_family)
            bound = sidak(math.exp(-max(score, 0) / 2), n_family)
            if score > _OVERWHELMING_SCORE and bound < level.floor:
                return bound
            columns = columns[~scan.ample[columns]]
        n_tests, pvalue = n_family / len(columns), 0.0
        for draw in scan.nulls(columns, self._blocks, self.rng):
            found = sequential_pvalue(score, draw, level.shared(n_tests), least_scale=1)
            pvalue = max(pvalue, sidak(found, n_tests))
            if pvalue > level.alpha:
                break
        return pvalue

    def _crosstab(self, target: Terms, given: Terms) -> Crosstab:
        key = frozenset(given)
        if key not in self._crosstabs:
            if len(self._crosstabs) > 2 * len(self.given):
                del self._crosstabs[next(iter(self._crosstabs))]
            self._crosstabs[key] = self.prepared.coded.crosstab(target, given)
        return self._crosstabs[key]

    def _scan(self, crosstab: Crosstab, block: Block) -> Scan:
        last = self._last_scan
        if last is None or last.crosstab is not crosstab or last.block is not block:
            last = self._last_scan = Scan(crosstab, block, self.prepared.entropies.plain)
        return last
