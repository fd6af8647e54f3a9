"""The search contract: what a pruner asks of an estimator about one target."""

from typing import TYPE_CHECKING

import numpy as np

from tegraph.contracts.embedding import NO_TERMS, Terms
from tegraph.contracts.query import Query
from tegraph.contracts.significance import Level, sequential_pvalue, sidak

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
        rivals = rivals or [terms]
        n_tests = max(len(family) / len(rivals), 1)
        rows = self.embedding.complete_rows(self.target, given)
        observed = self._strongest([terms], given, rows, rows)

        def draw(count: int) -> np.ndarray:
            shuffles = (self.embedding.surrogates.shuffle(rows, self.rng) for _ in range(count))
            return np.array([self._strongest(rivals, given, rows, moved) for moved in shuffles])

        return sidak(sequential_pvalue(observed, draw, level.shared(n_tests)), n_tests)

    def others(self, terms: Terms) -> list[int]:
        """`given` without `terms`."""
        own = set(terms)
        return [term for term in self.given if term not in own]

    @staticmethod
    def open_members(family: np.ndarray, given: Terms) -> np.ndarray:
        """The members outside `given`. Those inside have no surrogate: count them by `sidak`."""
        return family[np.isin(family, given, invert=True, kind="table")] if len(given) else family

    def _strongest(
        self, sources: list[Terms], given: Terms, rows: np.ndarray, source_rows: np.ndarray
    ) -> float:
        _, target, conditions = self.embedding.arrays(NO_TERMS, self.target, given, rows)
        best = -np.inf
        for terms in sources:
            source = self.embedding.sample(terms, source_rows)
            known = ~np.isnan(source).any(axis=1)
            if known.sum() >= self.prepared.fewest_samples(terms, self.target, given):
                arrays = source[known], target[known], conditions[known]
                corrected = self.prepared.cmi(*arrays) - self.prepared.estimator.bias(*arrays)
                best = max(best, corrected * known.sum())
        return best
