"""The F test: every candidate scored from the Gram matrix, against an analytic null."""

from functools import lru_cache

import numpy as np

from tegraph.contracts import IndependenceTest, Level, Prepared, Terms
from tegraph_gaussian import wilks
from tegraph_gaussian.estimator import Gaussian, PreparedGaussian
from tegraph_gaussian.model import Model
from tegraph_gaussian.regression import Gain
from tegraph_gaussian.robust import Sandwich

_MODELS_KEPT = 3


class FTest(IndependenceTest):
    """The F test of a linear model: Granger's, with Rao's approximation for vectors."""

    prepared: PreparedGaussian
    cheap_pairs = 300
    guards_can_wait = autoregressive = True

    def prepare(self, prepared: Prepared) -> Prepared:
        own = isinstance(prepared, PreparedGaussian)
        return prepared if own else Gaussian().prepare(prepared.embedding)

    def start(self) -> None:
        moments, target = self.prepared.moments, self.target
        # A term that is added and dropped again leaves what was known before as it was.
        self._model = model = lru_cache(_MODELS_KEPT)(
            lambda given: Model(moments, target, list(given))
        )
        self._sandwich = lru_cache(1)(lambda given: Sandwich(model(given)))
        self._scored: tuple[frozenset, np.ndarray, Gain] | None = None

    def scores(self, terms: np.ndarray, given: Terms) -> np.ndarray:
        gain = self._model(key := frozenset(given)).gain(terms.reshape(len(terms), -1))
        if terms.ndim == 1:
            self._scored = key, terms, gain
        return wilks.scores(gain)

    def pvalue(self, source: Terms, given: Terms, level: Level, rivals: np.ndarray) -> float:
        gain, place = self._gain(source, frozenset(given))
        return wilks.pvalue(*(float(field[place]) for field in gain[:4]))

    def robust_pvalue(self, source: Terms, given: Terms, level: Level) -> float:
        return self._sandwich(frozenset([*given, *map(int, source)])).pvalue(source)

    def _gain(self, source: Terms, given: frozenset) -> tuple[Gain, int]:
        """A batch that holds the source, and its place: the one last scored, if that will do."""
        if self._scored and self._scored[0] == given and len(source) == 1:
            _, terms, gain = self._scored
            if (same := terms == source[0]).any():
                return gain, int(same.argmax())
        return self._model(given).gain(np.array([source])), 0
