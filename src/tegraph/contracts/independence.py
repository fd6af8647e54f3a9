"""The test contract: whether a source tells anything about a target, beyond what is given."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Any, Self

import numpy as np

from tegraph.contracts.component import Component, Workers
from tegraph.contracts.embedding import Embedding, Terms
from tegraph.contracts.estimator import Prepared
from tegraph.contracts.query import Query
from tegraph.contracts.search import without
from tegraph.numerics.pvalues import Level


class IndependenceTest(Component, ABC):
    """A test of conditional independence. A subclass needs only `pvalue`.

    The engine corrects for multiple tests and applies the guards. Each search gets a copy with
    the attributes below. A source that is itself in `given` is judged given the rest.

    Attributes
    ----------
    prepared : Prepared
        What `prepare` returned.
    embedding : Embedding
    target : Terms
    rng : numpy.random.Generator
    """

    workers: Workers = "threads"
    #: How many pairs of terms it can score without becoming much slower.
    cheap_pairs = 100
    #: Whether it keeps its surrogates within ``embedding.surrogates.blocks``.
    keeps_to_blocks = False
    #: Whether a few needless conditions cost it so little that the guards can wait until last.
    guards_can_wait = False
    #: Whether it regresses on the target's past and has a robust form. A unit root then at most
    #: doubles its χ², so the square root of its p-value also passes the guard against drift.
    autoregressive = False

    prepared: Any
    embedding: Embedding
    target: Terms
    rng: np.random.Generator

    others = staticmethod(without)

    def prepare(self, prepared: Prepared) -> Prepared:
        """The stage to read, once for each data set. By default, that of the estimator in use."""
        return prepared

    def bound(self, prepared: Prepared, target: Terms, rng: np.random.Generator) -> Self:
        """A copy for one search."""
        test = copy(self)
        vars(test).update(prepared=prepared, embedding=prepared.embedding, target=target, rng=rng)
        test.start()
        return test

    def start(self) -> None:
        """Set up anything that is to be remembered during one search."""

    def scores(self, terms: np.ndarray, given: Terms) -> np.ndarray:
        """The evidence for each term, or each row of terms, on any scale with larger stronger."""
        query = Query(terms.reshape(len(terms), -1), self.target, list(given))
        (answer,) = self.prepared.estimate([query])
        # Without the count, a term with few complete rows would win on noise alone.
        return np.where(answer.enough, answer.corrected * answer.n_samples, -np.inf)

    @abstractmethod
    def pvalue(self, source: Terms, given: Terms, level: Level, rivals: np.ndarray) -> float:
        """The uncorrected p-value, which has to be accurate only within `level`.

        `rivals` are the terms among which `source` was the best, if it was picked. Only a test
        that draws their maximum statistic needs them: see `sequential_pvalue`.
        """

    def robust_pvalue(self, source: Terms, given: Terms, level: Level) -> float | None:
        """For ``adjust=True``: a p-value that withstands heteroscedasticity and autocorrelation.

        0 if `pvalue` already does. With None, the engine permutes within short blocks of time.
        """
        return None
