"""The F test with a sandwich estimator of variance."""

import numpy as np
from scipy import fft

from tegraph.contracts import Terms
from tegraph.numerics.columns import products
from tegraph_gaussian import wilks
from tegraph_gaussian.conditioning import FLOOR
from tegraph_gaussian.model import Model

_LONG = 2**20


class Sandwich:
    """Retests sources that a model has among its terms, all from one set of residuals.

    The variance of a source's score is the sum of products of its power and the residuals': over
    time for heteroscedasticity (White 1980), and over frequency for autocorrelation. The F test's
    statistic is divided by the larger, relative to what independent errors would give.
    """

    def __init__(self, model: Model) -> None:
        self._model, moments, fit = model, model.moments, model.regression
        self._whitener = fit.conditioning.whitener / len(moments.embedding.rows) ** 0.5
        self._errors = model.errors(model.rows)
        self._size = fft.next_fast_len(len(model.rows), real=True)

    def pvalue(self, source: Terms) -> float:
        model = self._model
        places = model.places(model.moments.positions(source))
        # Rows of the inverse give each source column's residual on the other terms (Frisch-Waugh).
        inverse = self._whitener[:, places].T @ self._whitener
        precision = inverse[:, places]
        spread = (
            1 / precision if len(places) == 1 else np.linalg.pinv(precision, 1e-15, hermitian=True)
        )
        partialled = _orthonormal(model.moments.sums(spread @ inverse, model.given, model.rows))
        errors = _orthonormal(
            self._errors
            + (model.moments.columns(model.target, model.rows) @ partialled.T) @ partialled
        )
        return self._inflated(partialled, errors, model.regression.dof + len(partialled))

    def _inflated(self, source: np.ndarray, errors: np.ndarray, dof: int) -> float:
        n_pairs, n_samples = len(source) * len(errors), source.shape[1]
        if not n_pairs:
            return 1.0
        cross = source @ errors.T
        shares = (cross[0] if n_pairs == 1 else np.linalg.svd(cross, compute_uv=False)) ** 2

        def power(rows: np.ndarray) -> np.ndarray:
            return products(rows, rows)

        def spectrum(rows: np.ndarray) -> np.ndarray:
            # A sum over so many frequencies needs few digits of each.
            rows = rows.astype(np.float32) if self._size > _LONG else rows
            return power(np.abs(fft.rfft(rows, self._size))).astype(float, copy=False)

        over_time = n_samples * float(power(source) @ power(errors))
        over_frequency = 2 * n_samples / self._size**2 * float(spectrum(source) @ spectrum(errors))
        # With normal errors both ratios scatter this much about 1, and following that loses power.
        scatter = (8 / n_samples) ** 0.5
        inflation = max(1, max(over_time, over_frequency) / n_pairs - 2 * scatter)
        nats = -np.log1p(-np.minimum(shares / inflation, 1 - FLOOR)).sum() / 2
        return wilks.pvalue(nats, len(source), len(errors), dof)


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    """Rows that span the same, less what is only rounding beside columns of unit variance."""
    gram = rows @ rows.T
    sizes, turns = (gram[0], np.ones((1, 1))) if len(rows) == 1 else np.linalg.eigh(gram)
    kept = sizes > FLOOR * rows.shape[1]
    return np.dot((turns[:, kept] / np.sqrt(sizes[kept])).T, rows)
