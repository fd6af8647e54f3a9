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
        self._target = moments.columns(model.target, model.rows)
        self._sum = moments.summer(model.given, model.rows)
        self._errors = self._target - self._sum(model.slopes)
        self._size = fft.next_fast_len(len(model.rows), real=True)
        self._error_waves = self._transformed(self._errors)

    def pvalue(self, source: Terms) -> float:
        model = self._model
        places = model.places(model.moments.positions(source))
        # Rows of the inverse give each source column's residual on the other terms (Frisch-Waugh).
        inverse = self._whitener[:, places].T @ self._whitener
        precision = inverse[:, places]
        spread = (
            1 / precision if len(places) == 1 else np.linalg.pinv(precision, 1e-15, hermitian=True)
        )
        partialled = self._sum(spread @ inverse)
        partialled = _mixed(_whitener_of(partialled), partialled)
        # The errors without the source are those with it, plus its effect. So are their transforms.
        slopes = np.dot(self._target, partialled.T)
        errors = self._errors + _mixed(slopes, partialled)
        errors = _mixed(whitener := _whitener_of(errors), errors)
        n_pairs, n_samples = len(partialled) * len(errors), partialled.shape[1]
        if not n_pairs:
            return 1.0
        waves = self._transformed(partialled)
        error_waves = _mixed(whitener, self._error_waves + _mixed(slopes, waves))

        over_time = n_samples * (_power(partialled) @ _power(errors))
        over_frequency = 2 * n_samples / self._size**2 * (_spectrum(waves) @ _spectrum(error_waves))
        # With normal errors both ratios scatter this much about 1, and following that loses power.
        scatter = (8 / n_samples) ** 0.5
        allowance = 0 if model.moments.embedding.nuisance.uneven else 2 * scatter
        inflation = max(1, max(over_time, over_frequency) / n_pairs - allowance)
        cross = np.dot(partialled, errors.T)
        shares = (cross[0] if n_pairs == 1 else np.linalg.svd(cross, compute_uv=False)) ** 2
        nats = -np.log1p(-np.minimum(shares / inflation, 1 - FLOOR)).sum() / 2
        rank = len(partialled)
        return wilks.pvalue(nats, rank, len(errors), model.regression.dof + rank)

    def _transformed(self, rows: np.ndarray) -> np.ndarray:
        """Fourier coefficients, with real and imaginary parts in turn."""
        # A sum over so many frequencies needs few digits of each.
        rows = np.ascontiguousarray(rows, np.float32 if self._size > _LONG else float)
        return fft.rfft(rows, self._size).view(rows.dtype)


def _mixed(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``weights @ rows``, which NumPy does slowly for one weight."""
    return rows * weights.item() if weights.size == 1 else weights.astype(rows.dtype) @ rows


def _power(rows: np.ndarray) -> np.ndarray:
    return np.square(rows[0]) if len(rows) == 1 else products(rows, rows)


def _spectrum(waves: np.ndarray) -> np.ndarray:
    power = _power(waves)
    return np.add(power[::2], power[1::2], dtype=float)


def _whitener_of(rows: np.ndarray) -> np.ndarray:
    """Makes rows orthonormal, less what is only rounding beside columns of unit variance."""
    gram = np.dot(rows, rows.T)
    sizes, turns = (gram[0], np.ones((1, 1))) if len(rows) == 1 else np.linalg.eigh(gram)
    kept = sizes > FLOOR * rows.shape[1]
    return (turns[:, kept] / np.sqrt(sizes[kept])).T
