"""The search contract: what a pruner asks of an estimator about one target."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tegraph.contracts.embedding import NO_TERMS, Terms
from tegraph.contracts.query import Query
from tegraph.contracts.surrogates import Surrogates
from tegraph.numerics.pvalues import Level, sequential_pvalue, sidak

if TYPE_CHECKING:
    from tegraph.contracts.estimator import Prepared


class Search:
    """Scores and tests terms for one target, given a set of terms that grows and shrinks.

    A term that is itself in `given` is judged given the rest. The methods here call
    `Estimator.cmi` for each term and surrogate; a fast estimator overrides `scores` and `test`.
    """

    #: How many pairs of terms it can score without becoming much slower.
    cheap_pairs = 100

    def __init__(
        self, prepared: "Prepared", target: Terms, given: Terms, rng: np.random.Generator
    ) -> None:
        self.prepared = prepared
        self.embedding = prepared.embedding
        self.target = target
        self.given = [int(term) for term in given]
        self.rng = rng
        #: Where a pruner notes the p-values of terms that failed, to explain an empty graph.
        self.misses: dict[int, float] = {}
        self._tested: dict[tuple, float] = {}

    def add(self, term: int) -> None:
        self.given.append(term)

    def drop(self, term: int) -> None:
        self.given.remove(term)

    def scores(self, terms: np.ndarray) -> np.ndarray:
        """The evidence for each term, or each row of terms, on any scale with larger stronger."""
        query = Query(terms.reshape(len(terms), -1), self.target, self.given)
        (answer,) = self.prepared.estimate([query])
        # Without the count, a term with few complete rows would win on noise alone.
        return np.where(answer.enough, answer.corrected * answer.n_samples, -np.inf)

    def test(self, terms: Terms, level: Level, family: np.ndarray = NO_TERMS) -> float:
        """The p-value of `terms` together.

        With a `family`, `terms` is one of its members, and the p-value allows for the best of them
        all. Šidák's correction does that here, since every rival would need its own surrogates.
        """
        key = tuple(terms), frozenset(self.others(terms)), level, len(family)
        if key not in self._tested:
            n_tests = max(len(family), 1)
            self._tested[key] = sidak(self._by_surrogates(terms, level.shared(n_tests)), n_tests)
        return self._tested[key]

    def _by_surrogates(self, terms: Terms, level: Level) -> float:
        embedding, prepared, given = self.embedding, self.prepared, self.others(terms)
        rows, pvalue = embedding.complete_rows(self.target, given), 0.0
        _, target, conditions = embedding.arrays(NO_TERMS, self.target, given, rows)
        fewest = prepared.fewest_samples(self.target, given)

        def evidence(source: np.ndarray) -> float:
            known = ~np.isnan(source).any(axis=1)
            if (count := np.count_nonzero(known)) < source.shape[1] + fewest:
                return -np.inf
            arrays = source[known], target[known], conditions[known]
            return (prepared.cmi(*arrays) - prepared.estimator.bias(*arrays)) * count

        def by_surrogate(surrogate: Callable[[], np.ndarray], count: int) -> np.ndarray:
            return np.array([evidence(surrogate()) for _ in range(count)])

        def by_theory(count: int) -> np.ndarray:
            arrays, estimator = (source, target, conditions), prepared.estimator
            return (estimator.null(*arrays, count, self.rng) - estimator.bias(*arrays)) * len(rows)

        observed = evidence(source := embedding.sample(terms, rows))
        if observed == -np.inf:
            return 1.0
        draws: list[Callable] = [partial(by_surrogate, one) for one in self._nulls(terms, rows)]
        own_scheme = embedding.surrogates.make or embedding.surrogates.blocks is not None
        if prepared.estimator.exact_null and not (own_scheme or np.isnan(source).any()):
            draws[0] = by_theory
        for draw in draws:
            if (pvalue := max(pvalue, sequential_pvalue(observed, draw, level))) > level.alpha:
                break
        return pvalue

    def screen(self, terms: Terms, level: Level, family: np.ndarray = NO_TERMS) -> float:
        """`test`, or something cheaper that may pass too much, for a step that is not the last."""
        return self.test(terms, level, family)

    def _nulls(self, terms: Terms, rows: np.ndarray) -> Iterator[Callable[[], np.ndarray]]:
        """For each null that has to be beaten, a maker of one surrogate."""
        embedding, rng = self.embedding, self.rng
        if embedding.surrogates.make:
            yield lambda: embedding.own_surrogate(terms, rows, rng)
            return
        schemes: list[Surrogates | None]
        schemes = [embedding.surrogates.within(embedding.strata(self.target))]
        drifting = embedding.nuisance.drifting[embedding.variable(np.r_[self.target, terms])]
        if drifting.any() or embedding.nuisance.names:
            # Shuffles that stay close in time keep whatever is slow, and the strata missed.
            schemes.append(embedding.surrogates.within_stretches(rows, len(embedding.series)))

        def shuffled(scheme: Surrogates) -> np.ndarray:
            return embedding.sample(terms, scheme.shuffle(rows, rng))

        for scheme in filter(None, schemes):
            yield partial(shuffled, scheme)

    def others(self, terms: Terms) -> list[int]:
        """`given` without `terms`."""
        own = set(terms)
        return [term for term in self.given if term not in own]

    @staticmethod
    def open_members(family: np.ndarray, given: Terms) -> np.ndarray:
        """The members outside `given`. Those inside have no surrogate: count them by `sidak`."""
        return family[np.isin(family, given, invert=True, kind="table")] if len(given) else family
