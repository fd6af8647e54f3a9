"""The discrete search: all sources counted at once, and permutations only where needed."""

import math
from typing import TYPE_CHECKING

import numpy as np

from tegraph.contracts import Level, Query, Search, Terms, sequential_pvalue, sidak
from tegraph.contracts.embedding import NO_TERMS
from tegraph_discrete.crosstab import Crosstab
from tegraph_discrete.kernels import evidence
from tegraph_discrete.scan import Scan
from tegraph_discrete.stretches import agreement_of_stretches, has_memory
from tegraph_discrete.trend import trend_score

if TYPE_CHECKING:
    from tegraph_discrete.estimator import PreparedDiscrete

# A score is about -log(p), give or take a few. From here on, half of it is a safe bound.
_OVERWHELMING_SCORE = 40
_LEADERS = 6
_CHEAP_CELLS, _OVERHEAD_IN_ROWS = 2**24, 2000


class DiscreteSearch(Search):
    prepared: "PreparedDiscrete"

    def __init__(
        self, prepared: "PreparedDiscrete", target: Terms, given: Terms, rng: np.random.Generator
    ) -> None:
        super().__init__(prepared, target, given, rng)
        self._crosstabs: dict[frozenset[int], Crosstab] = {}
        self._pvalues: dict[tuple, float] = {}
        self._scored: list[tuple[Scan, np.ndarray, np.ndarray]] = []
        self.cheap_pairs = _CHEAP_CELLS // (len(self.embedding.rows) + _OVERHEAD_IN_ROWS)
        blocks = self.embedding.surrogates.blocks
        self._blocks = None if blocks is None else prepared.coded.labels(blocks)

    def scores(self, terms: np.ndarray) -> np.ndarray:
        scores, self._scored = np.empty(len(terms)), []
        query = Query(terms.reshape(len(terms), -1), self.target, self.given)
        for crosstab, block, places, columns in self.prepared.coded.meetings(query, self._crosstab):
            scan = Scan(crosstab, block, self.prepared.tables)
            scores[places] = scan.scores[columns]
            if terms.ndim == 1:
                self._scored.append((scan, terms[places], columns))
        if terms.ndim == 1:
            # Terms inside are asked about for the weakest, and those outside for the strongest.
            inside = terms[0] in self.given
            leaders = np.argsort(-scores)[: None if inside else _LEADERS]
            for at in leaders if inside or scores.max() < _OVERWHELMING_SCORE else ():
                if scores[at] < _OVERWHELMING_SCORE and (trend := self._trend([terms[at]])):
                    scores[at] = max(scores[at], evidence(trend**2 / 2, 0.5))
        return scores

    def test(self, terms: Terms, level: Level, family: np.ndarray = NO_TERMS) -> float:
        pvalue = self._by_samples(terms, level, family)
        if pvalue > level.alpha or pvalue == 1 or not self.embedding.nuisance.robust:
            return pvalue
        n_tests = max(len(family), 1)
        return max(pvalue, sidak(self._by_stretches(terms, level.shared(n_tests)), n_tests))

    def screen(self, terms: Terms, level: Level, family: np.ndarray = NO_TERMS) -> float:
        # Among slow series, so many terms would get in that no table could hold them.
        slow = self.embedding.nuisance.names or self.embedding.nuisance.drifting.any()
        return (self.test if slow else self._by_samples)(terms, level, family)

    def _by_stretches(self, terms: Terms, level: Level) -> float:
        """0 unless the target changes over time in a way that the terms do not account for."""
        embedding, coded, given = self.embedding, self.prepared.coded, self.others(terms)
        drifting = embedding.nuisance.drifting[embedding.variable(np.r_[self.target, terms])]
        target, source = (coded.symbols(role) for role in (self.target, terms))
        if not (drifting.any() or embedding.strata(self.target).any()):
            full = self._crosstab(self.target, [*given, *terms])
            if not has_memory(full, target, self.prepared.tables):
                return 0.0
        nuisance, crosstab = (
            embedding.nuisance.columns[embedding.rows],
            self._crosstab(self.target, given),
        )
        found = agreement_of_stretches(
            crosstab, target, source, nuisance, self.rng, drifting=drifting.any()
        )
        return 0.0 if found is None else sequential_pvalue(*found, level)

    def _by_samples(self, terms: Terms, level: Level, family: np.ndarray) -> float:
        key = tuple(terms), frozenset(self.others(terms)), level, family.tobytes()
        if key not in self._pvalues:
            self._pvalues[key] = self._by_trend_or_table(terms, level, family)
        return self._pvalues[key]

    def _by_trend_or_table(self, terms: Terms, level: Level, family: np.ndarray) -> float:
        """Where there is a test of trend too, each of the two gets half of the level."""
        of_table = self._by_table(terms, Level(level.alpha, level.floor / 2), family)
        if of_table < level.floor / 2:
            return sidak(of_table, 2)
        if (trend := self._trend(terms)) is None:
            return of_table
        of_trend = sidak(math.erfc(trend / math.sqrt(2)), max(len(family), 1))
        return sidak(min(of_table, of_trend), 2)

    def _trend(self, terms: Terms) -> float | None:
        """None unless source and target are each one column, whose symbols have an order."""
        series, variables = (
            self.embedding.series,
            map(self.embedding.variable, (*terms, *self.target)),
        )
        columns = [column for variable in variables for column in series.columns[variable]]
        ordered = len(columns) == 2 and all(len(series.labels.get(c, ())) <= 2 for c in columns)
        if not ordered or self._blocks is not None:
            return None
        source, target = (self.prepared.coded.term(role[0]).codes for role in (terms, self.target))
        crosstab = self._crosstab(self.target, self.others(terms))
        score = trend_score(source, target, crosstab.order, crosstab.stratum_bounds)
        return score if score >= 0 else None

    def _by_table(self, terms: Terms, level: Level, family: np.ndarray) -> float:
        given = self.others(terms)
        scan, own = self._scan_with(terms, self._crosstab(self.target, given))
        score, n_family = scan.scores[own], max(len(family), 1)
        if score == -math.inf:
            return 1.0
        # The level is shared out evenly: sources with ample counts take theirs analytically,
        # and the thin ones take theirs together, by the maximum over permutations.
        analytic = self._blocks is None
        if analytic and scan.ample[own]:
            return sidak(scan.analytic_pvalue(own), n_family)
        bound = sidak(math.exp(-max(score, 0) / 2), n_family)
        if analytic and score > _OVERWHELMING_SCORE and bound < level.floor:
            return bound

        rivals = self.open_members(family, given)
        block, columns = self.prepared.coded.block(rivals[:, None] if len(family) else [terms])
        if block is not scan.block:
            scan = Scan(scan.crosstab, block, scan.tables)
        if analytic:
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
            if len(self._crosstabs) > 2 * len(self.given) + 2:
                del self._crosstabs[next(iter(self._crosstabs))]
            self._crosstabs[key] = self.prepared.coded.crosstab(target, given)
        return self._crosstabs[key]

    def _scan_with(self, terms: Terms, crosstab: Crosstab) -> tuple[Scan, int]:
        """A scan that has `terms` as a column: the one that scored them, if it still holds."""
        for scan, scored, columns in self._scored if len(terms) == 1 else ():
            if scan.crosstab is crosstab and (same := scored == terms[0]).any():
                return scan, columns[same.argmax()]
        block, _ = self.prepared.coded.block([terms])
        return Scan(crosstab, block, self.prepared.tables), 0
