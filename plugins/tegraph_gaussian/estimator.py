"""The Gaussian estimator, and its prepared stage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tegraph.contracts import (
    Embedding,
    Estimates,
    Estimator,
    Prepared,
    Query,
    Terms,
    standardised,
    warn,
)
from tegraph.errors import listing
from tegraph_gaussian import wilks
from tegraph_gaussian.conditioning import FLOOR
from tegraph_gaussian.gram import RIDGE, Gram
from tegraph_gaussian.misfit import Residuals
from tegraph_gaussian.model import Model
from tegraph_gaussian.moments import Moments
from tegraph_gaussian.regression import Gain, Regression


@dataclass(frozen=True)
class Gaussian(Estimator):
    """Information under a linear model with Gaussian noise (Barnett et al. 2009).

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x, noise = rng.normal(size=(2, 50_000, 1))
    >>> round(Gaussian().cmi(x, x + noise, x[:, :0]), 1)  # log(2) / 2
    0.3
    """

    workers = "threads"
    default_test = "f-test"
    takes_any_scale = linear = True

    def cmi(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        return float(_array_gain(source, target, given).nats[0])

    def bias(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        return float(wilks.bias(_array_gain(source, target, given))[0])

    def local(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> np.ndarray:
        reduced, full = (_residuals(target, known) for known in (given, np.hstack([given, source])))
        change = _log_loss(reduced) - _log_loss(full)
        return self.cmi(source, target, given) + change - change.mean()

    def null(
        self,
        source: np.ndarray,
        target: np.ndarray,
        given: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Wilks' lambda is a product of beta variables. Columns count as if of full rank."""
        dof = len(source) - given.shape[1] - source.shape[1] - 1 - np.arange(target.shape[1])
        shares = rng.beta(np.maximum(dof, 1) / 2, source.shape[1] / 2, (count, len(dof)))
        return -np.log(shares).sum(axis=1) / 2

    def prepare(self, embedding: Embedding) -> Prepared:
        return PreparedGaussian(self, embedding)


class PreparedGaussian(Prepared):
    samples_per_column = 2

    def __init__(self, estimator: Estimator, embedding: Embedding) -> None:
        super().__init__(estimator, embedding)
        self.moments = Moments(embedding)
        self.quick = not embedding.gappy.any()

    def estimate(self, queries: Sequence[Query]) -> list[Estimates]:
        answers, exact = [], []
        for query in queries:
            gain = Model(self.moments, query.target, query.given).gain(query.sources)
            enough = wilks.enough(gain)
            raw, n_samples = gain.nats * enough, gain.n_samples.astype(int)
            answers.append(Estimates(raw, raw - wilks.bias(gain), n_samples, enough))
            if (gain.exact * enough).any():
                exact += self.embedding.names(query.target)
        if exact:
            warn(
                f"The past determines {listing(dict.fromkeys(exact))} with no noise, so the "
                "Gaussian TE is unbounded: the value given is only the limit of precision."
            )
        return answers

    def misfits(self, queries: Sequence[Query], level: float) -> list[tuple[Terms, str] | None]:
        return Residuals(self.moments).misfits(queries, level)

    def local(self, source: Terms, target: Terms, given: Terms) -> np.ndarray:
        reduced = Model(self.moments, target, given, beside=source)
        full = Model(self.moments, target, [*given, *source])
        change = _log_loss(reduced.errors(full.rows).T)
        change -= _log_loss(full.errors(full.rows).T)
        change += Model(self.moments, target, given).gain([source]).nats[0] - change.mean()
        return change

    def residuals(self, target: Terms, given: Terms) -> np.ndarray:
        model = Model(self.moments, target, given)
        return model.errors(model.rows)[0]

    def fewest_samples(self, *roles: Terms) -> int:
        return len(self.moments.fixed) + 1 + sum(len(self.moments.positions(r)) for r in roles)


def _array_gain(source: np.ndarray, target: np.ndarray, given: np.ndarray) -> Gain:
    values = np.column_stack(
        [np.ones(len(source)), standardised(np.hstack([given, target, source]))]
    )
    gram = values.T @ values / len(values) + RIDGE * np.eye(values.shape[1])
    z, y, x = np.split(np.arange(len(gram)), np.cumsum([given.shape[1] + 1, target.shape[1]]))
    return Regression(Gram(gram), y, z, len(values)).adding(x[None])


def _residuals(target: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    target, predictors = standardised(target), standardised(predictors)
    return target - predictors @ np.linalg.lstsq(predictors, target, rcond=FLOOR**0.5)[0]


def _log_loss(residuals: np.ndarray) -> np.ndarray:
    """Each sample's negative log-density under its regression, but for a constant."""
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    whitened = residuals @ (axes / np.sqrt(2 * np.maximum(variances, FLOOR)))
    return np.einsum("ij,ij->i", whitened, whitened)
