"""The search contract: what a pruner asks about one target."""

from abc import ABC, abstractmethod

import numpy as np

from tegraph.contracts.embedding import NO_TERMS, Embedding, Terms
from tegraph.errors import PluginError
from tegraph.numerics.pvalues import Level

UPGRADE_STEP = (
    "move its scores() and test() to a tegraph.IndependenceTest, whose pvalue() leaves out the "
    "family correction and the guards, and name that in Estimator.default_test"
)


class Search(ABC):
    """Scores and tests terms for one target, given a set of terms that grows and shrinks.

    The engine makes it from the estimator's test. A term that is itself in `given` is judged
    given the rest.

    Attributes
    ----------
    misses : dict
        Where a pruner notes the p-values of terms that failed, to explain an empty graph.
    cheap_pairs : int
        How many pairs of terms it can score without becoming much slower.
    """

    embedding: Embedding
    target: Terms
    given: list[int]
    misses: dict[int, float]
    cheap_pairs: int

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("tegraph."):
            raise PluginError(f"{cls.__name__} subclasses Search, as of contract 1; {UPGRADE_STEP}")

    def add(self, term: int) -> None:
        self.given.append(term)

    def drop(self, term: int) -> None:
        self.given.remove(term)

    @abstractmethod
    def scores(self, terms: np.ndarray) -> np.ndarray:
        """The evidence for each term, or each row of terms, on any scale with larger stronger."""

    @abstractmethod
    def test(self, terms: Terms, level: Level, family: np.ndarray | float = NO_TERMS) -> float:
        """The p-value of `terms` together, after every guard.

        It allows for the best of a `family`: terms among which these are one, or a count of tests.
        """

    @abstractmethod
    def screen(self, terms: Terms, level: Level, family: np.ndarray | float = NO_TERMS) -> float:
        """`test`, but it may skip the guards, for a step that is not the last."""

    def others(self, terms: Terms) -> list[int]:
        """`given` without `terms`."""
        return without(self.given, terms)

    @staticmethod
    def open_members(family: np.ndarray, given: Terms) -> np.ndarray:
        """The members outside `given`."""
        return family[np.isin(family, given, invert=True, kind="table")] if len(given) else family


def without(given: Terms, terms: Terms) -> list[int]:
    own = set(terms)
    return [term for term in given if term not in own]
