"""The search contract: what a pruner asks of an estimator about one target."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from tegraph.contracts.embedding import NO_TERMS, Terms
from tegraph.contracts.query import Query
from tegraph.contracts.significance import Level, sequential_pvalue, sidak
from tegraph.contracts.surrogates import Surrogates

if TYPE_CHECKING:
    from tegraph.contracts.estimator import Prepared

# With more, the surrogates of one term cost less and Sidak's correction stands in for the rest.
_MOST_RIVALS = 12
_CLOSE = 10  # steps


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

        With a `family`, `terms` is one of its members, and has to beat the best of them all
        under the null: the maximum statistic.
        """
        given = self.others(terms)
        rivals: list[Terms] = [[term] for term in self.open_members(family, given)]
        rivals = rivals if 0 < len(rivals) <= _MOST_RIVALS else [terms]
        n_tests = max(len(family) / len(rivals), 1)
        embedding, pvalue = self.embedding, 0.0
        rows = embedding.complete_rows(self.target, given)
        _, target, conditions = embedding.arrays(NO_TERMS, self.target, given, rows)

        def evidence(source: np.ndarray) -> float:
            known = ~np.isnan(source).any(axis=1)
            if known.sum() < source.shape[1] + self.prepared.fewest_samples(self.target, given):
                return -np.inf
            arrays = source[known], target[known], conditions[known]
            return (
                self.prepared.cmi(*arrays) - self.prepared.estimator.bias(*arrays)
            ) * known.sum()

        observed = evidence(embedding.sample(terms, rows))
        for surrogates in self._nulls(terms, rivals, rows):

            def draw(count: int, surrogates: Callable = surrogates) -> np.ndarray:
                return np.array([max(map(evidence, surrogates())) for _ in range(count)])

            found = sequential_pvalue(observed, draw, level.shared(n_tests))
            if (pvalue := max(pvalue, sidak(found, n_tests))) > level.alpha:
                break
        return pvalue

    def screen(self, terms: Terms, level: Level, family: np.ndarray = NO_TERMS) -> float:
        """`test`, or something cheaper that may pass too much, for a step that is not the last."""
        return self.test(terms, level, family)

    def _nulls(
        self, terms: Terms, rivals: list[Terms], rows: np.ndarray
    ) -> Iterator[Callable[[], Iterable[np.ndarray]]]:
        """For each null that has to be beaten, a maker of one surrogate for all `rivals`."""
        embedding, rng = self.embedding, self.rng
        if embedding.surrogates.make:
            yield lambda: (embedding.own_surrogate(rival, rows, rng) for rival in rivals)
            return
        schemes = [embedding.surrogates.within(embedding.strata(self.target))]
        drifting = embedding.nuisance.drifting[embedding.variable(np.r_[self.target, terms])]
        if drifting.any() or embedding.nuisance.names:
            # Shuffles that stay close in time keep whatever is slow, and the strata missed.
            schemes.append(embedding.surrogates.within(np.arange(len(embedding.series)) // _CLOSE))
        for scheme in schemes:

            def shuffled(scheme: Surrogates = scheme) -> Iterator[np.ndarray]:
                moved = scheme.shuffle(rows, rng)
                return (embedding.sample(rival, moved) for rival in rivals)

            yield shuffled

    def others(self, terms: Terms) -> list[int]:
        """`given` without `terms`."""
        own = set(terms)
        return [term for term in self.given if term not in own]

    @staticmethod
    def open_members(family: np.ndarray, given: Terms) -> np.ndarray:
        """The members outside `given`. Those inside have no surrogate: count them by `sidak`."""
        return family[np.isin(family, given, invert=True, kind="table")] if len(given) else family
