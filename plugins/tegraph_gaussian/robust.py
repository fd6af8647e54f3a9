"""How much more a link's evidence varies by chance than the F test assumes."""

import numpy as np
from scipy import fft

from tegraph.contracts import Terms, standardised
from tegraph.numerics.columns import products
from tegraph_gaussian import wilks
from tegraph_gaussian.conditioning import FLOOR
from tegraph_gaussian.model import Model

_LONG = 2**20


class Inflation:
    """Retests sources that a model has among its terms, all from one set of residuals.

    Large errors may meet large values of a source (heavy tails, volatility), or their slow parts
    may meet (memory). The same sum of products measures the first over time, and the second over
    frequencies. The F test's statistic is divided by the larger.
    """

    def __init__(self, model: Model) -> None:
        self._model, moments, fit = model, model.moments, model.regression
        self._whitener = fit.conditioning.whitener / len(moments.embedding.rows) ** 0.5
        self._errors = model.errors(model.rows)
        self._size = fft.next_fast_len(len(model.rows), real=True)

    def pvalue(self, source: Terms, others: Terms) -> float:
        model = self._model
        places = model.places(model.moments.positions(source))
        # Rows of the inverse give what the other terms leave of each of the source's columns.
        inverse = self._whitener[:, places].T @ self._whitener
        precision = inverse[:, places]
        spread = (
            1 / precision if len(places) == 1 else np.linalg.pinv(precision, 1e-15, hermitian=True)
        )
        left = _orthonormal(model.moments.sums(spread @ inverse, model.given, model.rows))
        errors = _orthonormal(
            self._errors + (model.moments.columns(model.target, model.rows) @ left.T) @ left
        )
        dof = model.regression.dof + len(left)
        pvalue = self._inflated(left, errors, dof)
        if (swift := model.moments.embedding.swift(source, model.rows, others)) is not None:
            swift = standardised(swift).T
            given = model.moments.columns(model.given, model.rows)
            slopes = swift @ given.T @ self._whitener.T @ self._whitener
            swift += (swift @ left.T) @ left - slopes @ given
            pvalue = max(pvalue, self._inflated(_orthonormal(swift), errors, dof))
        return pvalue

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
        # Both scatter about 1 even where all is well, and following that would only lose power.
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
