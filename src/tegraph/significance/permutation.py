"""The permutation test, which serves any estimator."""

from functools import partial

import numpy as np

from tegraph.contracts import IndependenceTest, Level, Terms, sequential_pvalue
from tegraph.contracts.embedding import NO_TERMS
from tegraph.contracts.surrogates import Surrogates

_NO_LOCAL_PERMUTATIONS = (
    "The surrogates' blocks leave too few rows to permute close in time, so links were tested "
    "within those blocks alone, with no further guard against slow change."
)


class Permutation(IndependenceTest):
    """Compares the estimate with those of surrogates: by default, shuffles of the source."""

    name = "permutation"
    keeps_to_blocks = True

    def start(self) -> None:
        self._known: dict[tuple, float] = {}

    def pvalue(self, source: Terms, given: Terms, level: Level, rivals: np.ndarray) -> float:
        scheme = self.embedding.surrogates.within(self.embedding.strata(self.target))
        return self._remembered(source, given, level, scheme, local=False)

    def robust_pvalue(self, source: Terms, given: Terms, level: Level) -> float:
        embedding, nuisance = self.embedding, self.embedding.nuisance
        drifting = nuisance.drifting[embedding.variable(np.r_[self.target, source])].any()
        needed = (drifting or nuisance.names) and not embedding.surrogates.make
        return self.local_pvalue(source, given, level) if needed else 0.0

    def local_pvalue(self, source: Terms, given: Terms, level: Level) -> float:
        """Against permutations within short blocks of time, which keep whatever is slow."""
        embedding = self.embedding
        rows = embedding.complete_rows(self.target, self.others(given, source))
        if scheme := embedding.surrogates.within_stretches(rows, len(embedding.series)):
            return self._remembered(source, given, level, scheme, local=True)
        self.prepared.notes = list(dict.fromkeys([*self.prepared.notes, _NO_LOCAL_PERMUTATIONS]))
        return 0.0

    def _remembered(
        self, source: Terms, given: Terms, level: Level, scheme: Surrogates, *, local: bool
    ) -> float:
        given = self.others(given, source)
        key = tuple(source), frozenset(given), level, local
        if key not in self._known:
            self._known[key] = self._against(scheme, source, given, level, local)
        return self._known[key]

    def _against(
        self, scheme: Surrogates, source: Terms, given: Terms, level: Level, local: bool
    ) -> float:
        embedding, prepared, estimator = self.embedding, self.prepared, self.prepared.estimator
        rows, rng = embedding.complete_rows(self.target, given), self.rng
        _, target, conditions = embedding.arrays(NO_TERMS, self.target, given, rows)
        fewest = prepared.fewest_samples(self.target, given)

        def evidence(values: np.ndarray) -> float:
            known = ~np.isnan(values).any(axis=1)
            if (count := np.count_nonzero(known)) < values.shape[1] + fewest:
                return -np.inf
            arrays = values[known], target[known], conditions[known]
            return (prepared.cmi(*arrays) - estimator.bias(*arrays)) * count

        def shuffled() -> np.ndarray:
            return embedding.sample(source, scheme.shuffle(rows, rng))

        def by_surrogates(count: int) -> np.ndarray:
            return np.array([evidence(surrogate()) for _ in range(count)])

        def by_theory(count: int) -> np.ndarray:
            arrays = values, target, conditions
            return (estimator.null(*arrays, count, rng) - estimator.bias(*arrays)) * len(rows)

        if (observed := evidence(values := embedding.sample(source, rows))) == -np.inf:
            return 1.0
        surrogate = partial(embedding.own_surrogate, source, rows, rng) if scheme.make else shuffled
        plain = not (local or scheme.make or embedding.surrogates.blocks is not None)
        exact = plain and estimator.exact_null and not np.isnan(values).any()
        return sequential_pvalue(observed, by_theory if exact else by_surrogates, level)
