"""The KSG estimator, and its prepared stage."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tegraph.contracts import (
    Embedding,
    Estimator,
    InputError,
    Prepared,
    PreparedNeighbours,
    Terms,
    standardised,
)
from tegraph.errors import check_whole
from tegraph_ksg.information import local_information

# They fix the null's spread to a seventh, and Student's t allows for that.
_FEW_SHUFFLES = 24


@dataclass(frozen=True, kw_only=True)
class KSG(Estimator):
    """Information from the distances to nearest neighbours (Kraskov et al. 2004).

    Parameters
    ----------
    k : int
        The number of neighbours. More give a steadier estimate, and a lower one for sharp links.
    theiler : int
        Samples of one trial that are at most this many steps apart are never neighbours.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 20_000, 1))
    >>> round(KSG().cmi(x, x + noise, x[:, :0]), 1)  # log(2) / 2
    0.3
    """

    k: int = 4
    theiler: int = 0
    workers = "threads"
    default_test = "kernel"
    takes_any_scale = True

    def __post_init__(self) -> None:
        check_whole("k", self.k, 1)
        check_whole("theiler", self.theiler, 0)

    def cmi(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        return float(self.local(source, target, given).mean())

    def local(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> np.ndarray:
        if len(source) < (needed := self.k + 2 * self.theiler + 1):
            raise InputError(
                f"the ksg estimator needs {needed} samples, not {len(source)}; lower k or theiler"
            )
        times = np.arange(len(source))
        return local_information(source, target, given, self.k, times, self.theiler)

    def null(
        self,
        source: np.ndarray,
        target: np.ndarray,
        given: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Without ties the estimate is normal, so a few shuffles give its mean and spread."""
        if any(len(np.unique(role, axis=0)) < len(role) / 2 for role in (source, target)):
            return super().null(source, target, given, count, rng)
        few = super().null(source, target, given, _FEW_SHUFFLES, rng)
        spread = few.std(ddof=1) * math.sqrt(1 + 1 / len(few))
        return few.mean() + spread * rng.standard_t(len(few) - 1, count)

    def prepare(self, embedding: Embedding) -> Prepared:
        return PreparedKSG(self, embedding)


class PreparedKSG(PreparedNeighbours):
    estimator: KSG

    def __init__(self, estimator: KSG, embedding: Embedding) -> None:
        super().__init__(estimator, embedding)
        series = embedding.series
        #: Steps, with trials and the two sides of a gap set further apart than any window.
        self.times = np.arange(len(series)) + len(series) * np.cumsum(series.age == 0)
        self.widths = np.array([len(columns) for columns in embedding.numeric[1]])

    def estimate_one(
        self, source: Terms, target: Terms, given: Terms, rows: np.ndarray
    ) -> tuple[float, float]:
        return float(self._local(source, target, given, rows).mean()), 0

    def local(self, source: Terms, target: Terms, given: Terms) -> np.ndarray:
        rows = self.embedding.complete_rows(source, target, given)
        return self._local(source, target, given, rows)

    def _local(self, source: Terms, target: Terms, given: Terms, rows: np.ndarray) -> np.ndarray:
        arrays, estimator = self.embedding.arrays(source, target, given, rows), self.estimator
        return local_information(*arrays, estimator.k, self.times[rows], estimator.theiler)

    def filled(self, terms: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`Embedding.sample` for screening: standardised, with gaps filled at random."""
        variables, lags = self.embedding.variable(terms), self.embedding.lag(terms)
        columns = np.concatenate([self.embedding.numeric[1][variable] for variable in variables])
        lags = np.repeat(lags, self.widths[variables])
        return np.transpose(
            [self._filled[c].take(rows - lag) for c, lag in zip(columns, lags, strict=True)]
        )

    @cached_property
    def _filled(self) -> np.ndarray:
        values, rng = self.embedding.numeric[0], np.random.default_rng(self.embedding.seed)
        filled = np.array(standardised(values).T, dtype=np.float32, order="C")
        for column, absent in zip(filled, np.isnan(values).T, strict=True):
            column[absent] = rng.choice(column[~absent], absent.sum())
        return filled
