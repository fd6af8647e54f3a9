"""JIDT's Gaussian and nearest-neighbour calculators."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jpype
import numpy as np

from tegraph.contracts import (
    Embedding,
    Prepared,
    PreparedNeighbours,
    spare_cores,
    standardised,
    warn,
)
from tegraph.errors import check_whole
from tegraph_jidt.jvm import JidtEstimator

_LIMIT_OF_PRECISION = 11.5  # nats, at a residual variance of 1e-10
_NOISE = 1e-8


class _Continuous(JidtEstimator):
    @abstractmethod
    def _setup(self) -> tuple[str, dict[str, object]]:
        """The calculator's class, and its properties."""

    def _columns(self, values: np.ndarray, role: int) -> np.ndarray:
        values = standardised(values)
        varying = np.einsum("ij,ij->j", values, values) > 0
        return values if varying.all() else values[:, varying]

    def _compute(self, method: Callable[[Any], Any], *roles: np.ndarray) -> Any:
        """`method` of a calculator that has seen the samples, or 0 if nothing varies."""
        x, y, z = (np.ascontiguousarray(self._columns(role, at)) for at, role in enumerate(roles))
        if not x.size or not y.size:
            return 0.0
        name, properties = self._setup()
        with self.calculator(f"continuous.{name}") as calculator:
            for key, value in properties.items():
                calculator.setProperty(key, str(value))
            calculator.initialise(x.shape[1], y.shape[1], z.shape[1])
            calculator.setObservations2D(
                *(jpype.JArray.of(a) if a.size else None for a in (x, y, z))
            )
            return method(calculator)

    def cmi(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        return float(
            self._compute(lambda c: c.computeAverageLocalOfObservations(), source, target, given)
        )

    def local(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> np.ndarray:
        found = self._compute(
            lambda c: c.computeLocalOfPreviousObservations(), source, target, given
        )
        return np.zeros(len(source)) + np.asarray(found)


@dataclass(frozen=True, kw_only=True)
class JidtGaussian(_Continuous):
    """JIDT's linear estimator, less its mean under the null.

    Parameters
    ----------
    jar : path, optional
        JIDT's ``infodynamics.jar``. By default, that of the installed IDTxl.
    """

    exact_null = True

    def _setup(self) -> tuple[str, dict[str, object]]:
        return "gaussian.ConditionalMutualInfoCalculatorMultiVariateGaussian", {}

    def cmi(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        value = super().cmi(source, target, given)
        if np.isnan(value) or value < _LIMIT_OF_PRECISION * target.shape[1]:
            return value
        warn(
            "The past determines a target with no noise, so the Gaussian TE is unbounded: the "
            "value given is only the limit of precision."
        )
        return _LIMIT_OF_PRECISION * target.shape[1]

    def bias(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        return source.shape[1] * target.shape[1] / (2 * len(source))

    def local(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> np.ndarray:
        local = np.nan_to_num(super().local(source, target, given), posinf=0, neginf=0)
        return local - local.mean() + self.cmi(source, target, given)

    def null(
        self,
        source: np.ndarray,
        target: np.ndarray,
        given: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        # Bartlett's factor, without which short data would pass too often.
        size = len(source) - given.shape[1] - (source.shape[1] + target.shape[1] + 3) / 2
        return rng.chisquare(source.shape[1] * target.shape[1], count) / (2 * max(size, 1))


@dataclass(frozen=True, kw_only=True)
class JidtKSG(_Continuous):
    """JIDT's first Kraskov estimator, on standardised columns.

    Parameters
    ----------
    k, theiler : int
        The number of neighbours, and how many samples on either side are never among them.
    jar : path, optional
        JIDT's ``infodynamics.jar``. By default, that of the installed IDTxl.
    """

    k: int = 4
    theiler: int = 0

    def __post_init__(self) -> None:
        check_whole("k", self.k, 1)
        check_whole("theiler", self.theiler, 0)

    def prepare(self, embedding: Embedding) -> Prepared:
        self.start()
        return PreparedNeighbours(self, embedding)

    def _setup(self) -> tuple[str, dict[str, object]]:
        properties = {"k": self.k, "DYN_CORR_EXCL": self.theiler, "NOISE_LEVEL_TO_ADD": 0}
        return "kraskov.ConditionalMutualInfoCalculatorMultiVariateKraskov1", properties | {
            "NORMALISE": "false",
            "NUM_THREADS": spare_cores(),
        }

    def _columns(self, values: np.ndarray, role: int) -> np.ndarray:
        values = super()._columns(values, role)
        if (np.diff(np.sort(values, axis=0), axis=0) == 0).any():
            # JIDT needs ties broken, and its own noise takes no seed.
            return values + np.random.default_rng(role).normal(scale=_NOISE, size=values.shape)
        return values
