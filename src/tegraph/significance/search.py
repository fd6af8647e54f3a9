"""The one place where a test's p-value meets the guards and the correction for its family."""

import numpy as np

from tegraph.contracts import Level, Prepared, Search, Terms, sidak
from tegraph.contracts.embedding import NO_TERMS
from tegraph.numerics.cores import check_cancelled
from tegraph.significance.controls import Controls
from tegraph.significance.drift import high_passed, is_twice_integrated
from tegraph.significance.permutation import Permutation


class GuardedSearch(Search):
    """A link has to pass the test, its robust form, both again without a source's drift, and the
    negative controls.

    Its p-value is the largest of those (an intersection-union test), with Šidák's correction for
    the family. A guard is skipped only once the link has already failed.
    """

    def __init__(
        self, prepared: Prepared, target: Terms, given: Terms, rng: np.random.Generator
    ) -> None:
        self.prepared, self.embedding = prepared, prepared.embedding
        self.target, self.rng = target, rng
        self.given, self.misses = [int(term) for term in given], {}
        self._test = prepared.method.test.bound(prepared.tested or prepared, target, rng)
        self.cheap_pairs, self._controls = self._test.cheap_pairs, Controls(prepared, target)
        # Among slow series, so many terms would pass unguarded that no sample could condition on
        # them all.
        self._guards_early = self.embedding.nuisance.slow and not self._test.guards_can_wait

    def scores(self, terms: np.ndarray) -> np.ndarray:
        check_cancelled()
        return self._test.scores(terms, self.given)

    def test(self, terms: Terms, level: Level, family: np.ndarray | float = NO_TERMS) -> float:
        robust = self.embedding.nuisance.robust
        return self._corrected(terms, level, family, guarded=robust, controlled=robust)

    def screen(self, terms: Terms, level: Level, family: np.ndarray | float = NO_TERMS) -> float:
        return self._corrected(terms, level, family, guarded=self._guards_early)

    def _corrected(
        self,
        terms: Terms,
        level: Level,
        family: np.ndarray | float,
        *,
        guarded: bool,
        controlled: bool = False,
    ) -> float:
        check_cancelled()
        if isinstance(family, int | float | np.number):
            rivals, n_tests = NO_TERMS, max(float(family), 1)
        else:
            rivals, n_tests = np.asarray(family), max(len(family), 1)
        each = level if n_tests == 1 else level.shared(n_tests)
        pvalue = self._test.pvalue(terms, self.given, each, rivals)
        if guarded and pvalue <= each.alpha and pvalue < 1:
            pvalue = np.maximum(pvalue, self._robust(terms, each))  # max() could lose a NaN
            if pvalue <= each.alpha:
                pvalue = np.maximum(pvalue, self._without_drift(terms, each, pvalue))
            if controlled and pvalue <= each.alpha:
                pvalue = self._controls.pvalue(terms, self.given, pvalue, each)
        self.prepared.check(pvalue)
        return sidak(pvalue, n_tests)

    def _robust(self, terms: Terms, level: Level) -> float:
        if (pvalue := self._test.robust_pvalue(terms, self.given, level)) is not None:
            return pvalue
        fallback = Permutation().bound(self.prepared, self.target, self.rng)
        return fallback.local_pvalue(terms, self.given, level)

    def _without_drift(self, terms: Terms, level: Level, pvalue: float) -> float:
        embedding = self.embedding
        # The user's own surrogate function is their model of the source's drift.
        drifting = embedding.nuisance.drifting[embedding.variable(np.asarray(terms))]
        if embedding.surrogates.make or not drifting.any():
            return 0.0
        bound, rows = 1.0, embedding.complete_rows(terms)
        if self._test.autoregressive and not is_twice_integrated(embedding.sample(terms, rows)):
            bound = pvalue**0.5
        if bound < level.floor or not (
            found := high_passed(embedding, terms, self.target, self.given)
        ):
            return bound
        small, source, target, given = found
        retest = GuardedSearch(self.prepared.method.prepare(small), target, given, self.rng)
        return np.minimum(retest._corrected(source, level, 1, guarded=True), bound)
