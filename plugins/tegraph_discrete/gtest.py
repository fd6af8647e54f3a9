"""The G test: all sources counted at once, and permutations only where needed."""

import math

import numpy as np

from tegraph.contracts import (
    IndependenceTest,
    Level,
    Prepared,
    Query,
    Search,
    Terms,
    sequential_pvalue,
    sidak,
)
from tegraph_discrete.crosstab import Crosstab
from tegraph_discrete.estimator import Discrete, PreparedDiscrete
from tegraph_discrete.kernels import evidence
from tegraph_discrete.scan import Scan
from tegraph_discrete.sign_flips import block_sign_flips, is_autocorrelated
from tegraph_discrete.trend import trend_score

# A score is about -log(p), give or take a few. From here on, half of it is a safe bound.
_OVERWHELMING_SCORE = 40
# The test of trend takes a pass for each term, and one that wins by it is near the top anyway.
_LEADERS = 6
# Pairs are tried by default while that costs some tens of milliseconds for a target.
_CHEAP_CELLS, _OVERHEAD_IN_ROWS = 2**24, 2000


class GTest(IndependenceTest):
    """The likelihood-ratio test of a table of counts, together with Mantel's test of trend."""

    prepared: PreparedDiscrete
    keeps_to_blocks = True

    def prepare(self, prepared: Prepared) -> Prepared:
        own = isinstance(prepared, PreparedDiscrete)
        return prepared if own else Discrete().prepare(prepared.embedding)

    def start(self) -> None:
        self._crosstabs: dict[frozenset[int], Crosstab] = {}
        self._pvalues: dict[tuple, float] = {}
        self._scored: list[tuple[Scan, np.ndarray, np.ndarray]] = []
        self.cheap_pairs = _CHEAP_CELLS // (len(self.embedding.rows) + _OVERHEAD_IN_ROWS)
        blocks = self.embedding.surrogates.blocks
        self._blocks = None if blocks is None else self.prepared.coded.labels(blocks)

    def scores(self, terms: np.ndarray, given: Terms) -> np.ndarray:
        scores, self._scored = np.empty(len(terms)), []
        query = Query(terms.reshape(len(terms), -1), self.target, given)
        for crosstab, block, places, columns in self.prepared.coded.tables(query, self._crosstab):
            scan = Scan(crosstab, block, self.prepared.tables)
            scores[places] = scan.scores[columns]
            if terms.ndim == 1:
                self._scored.append((scan, terms[places], columns))
        if terms.ndim == 1:
            # Terms inside are asked about for the weakest, and those outside for the strongest.
            inside = terms[0] in given
            leaders = np.argsort(-scores)[: None if inside else _LEADERS]
            for at in leaders if inside or scores.max() < _OVERWHELMING_SCORE else ():
                own = [terms[at]]
                weak = scores[at] < _OVERWHELMING_SCORE
                if weak and (trend := self._trend(own, self.others(given, own))):
                    scores[at] = max(scores[at], evidence(trend**2 / 2, 0.5))
        return scores

    def pvalue(self, source: Terms, given: Terms, level: Level, rivals: np.ndarray) -> float:
        given = self.others(given, source)
        key = tuple(source), frozenset(given), level, rivals.tobytes()
        if key not in self._pvalues:
            self._pvalues[key] = self._by_trend_or_table(source, given, level, rivals)
        return self._pvalues[key]

    def robust_pvalue(self, source: Terms, given: Terms, level: Level) -> float | None:
        """0 unless the target changes over time in a way that the terms do not account for."""
        embedding, given = self.embedding, self.others(given, source)
        drifting = embedding.nuisance.drifting[embedding.variable(np.r_[self.target, source])]
        x, y = (self.prepared.coded.symbols(role) for role in (source, self.target))
        if not (drifting.any() or embedding.strata(self.target).any()):
            full = self._crosstab(self.target, [*given, *source])
            if not is_autocorrelated(full, y, self.prepared.tables):
                return 0.0
        nuisance = embedding.nuisance.columns[embedding.rows]
        found = block_sign_flips(self._crosstab(self.target, given), y, x, nuisance, self.rng)
        return found and sequential_pvalue(*found, level)

    def _by_trend_or_table(
        self, source: Terms, given: Terms, level: Level, rivals: np.ndarray
    ) -> float:
        """Where there is a test of trend too, the two are combined by Tippett's method."""
        pvalue = self._by_table(source, given, Level(level.alpha, level.floor / 2), rivals)
        if pvalue >= level.floor / 2:
            if (trend := self._trend(source, given)) is None:
                return pvalue
            pvalue = min(pvalue, math.erfc(trend / math.sqrt(2)))
        return sidak(pvalue, 2)

    def _trend(self, terms: Terms, given: Terms) -> float | None:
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
        crosstab = self._crosstab(self.target, given)
        score = trend_score(source, target, crosstab.order, crosstab.stratum_bounds)
        return score if score >= 0 else None

    def _by_table(self, terms: Terms, given: Terms, level: Level, rivals: np.ndarray) -> float:
        scan, own = self._scan_with(terms, self._crosstab(self.target, given))
        if (score := scan.scores[own]) == -math.inf:
            return 1.0
        # Sources with ample counts are tested analytically, and the sparse ones together, by the
        # maximum statistic over permutations.
        analytic = self._blocks is None
        if analytic and scan.ample[own]:
            return scan.analytic_pvalue(own)
        if analytic and score > _OVERWHELMING_SCORE and math.exp(-score / 2) < level.floor:
            return math.exp(-score / 2)

        family = Search.open_members(rivals, given)[:, None] if len(rivals) else [terms]
        block, columns = self.prepared.coded.block(family)
        if block is not scan.block:
            scan = Scan(scan.crosstab, block, scan.tables)
        if analytic:
            columns = columns[~scan.ample[columns]]
        pvalue = 0.0
        for draw in scan.nulls(columns, self._blocks, self.rng):
            found = sequential_pvalue(score, draw, level, least_scale=1, best_of=len(columns))
            if (pvalue := max(pvalue, found)) > level.alpha:
                break
        return pvalue

    def _crosstab(self, target: Terms, given: Terms) -> Crosstab:
        key = frozenset(given)
        if key not in self._crosstabs:
            if len(self._crosstabs) > 2 * len(given) + 4:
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
