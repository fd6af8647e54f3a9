"""What the past leaves unexplained of each variable, and tests of dependence between two."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy import fft
from scipy.special import chdtri, stdtr

from tegraph.numerics.columns import products
from tegraph.numerics.overdispersion import FAR, GAP, NEAR, excess

# Added to the diagonal, so that near copies do not break a factorisation.
RIDGE = 1e-6
_FEWEST_ROWS = 10
_LEVEL_OF_CONTROLS = 0.02
_FEW_HITS = 2  # for each variable: up to this many cost less one by one than a matrix product
# Mean absolute deviations, or 3.2 standard deviations of normal errors.
_WINSORISED_AT = 4


class Innovations:
    """Residuals of each variable's forecast. Variables are known here by their places.

    Attributes
    ----------
    values : ndarray of float32, shape (variable, row)
        With mean 0 and variance 1 where `known`, and else 0.
    bounded : ndarray
        The same, `winsorised`.
    known : ndarray of bool
    continuous : ndarray of bool
        For each variable, whether it has few ties.
    """

    def __init__(self, residuals: np.ndarray, continuous: np.ndarray) -> None:
        self.continuous = continuous
        self.known = ~np.isnan(residuals)
        self._complete, counts = bool(self.known.all()), self.known.sum(axis=1, keepdims=True)
        values = np.where(self.known, residuals, np.float32(0)).astype(np.float32, copy=False)
        values -= self.known * (values.sum(axis=1, keepdims=True) / counts.clip(1)).astype("f4")
        values /= np.sqrt(products(values.T, values.T)[:, None] / counts.clip(1) + 1e-30)
        self.values = values
        self.bounded = winsorised(values, continuous, counts)

    def __len__(self) -> int:
        return len(self.values)

    def of(self, places: np.ndarray) -> "Innovations":
        return Innovations(
            np.where(self.known[places], self.values[places], np.nan), self.continuous[places]
        )

    def related(self, places: slice, levels: Iterable[float]) -> list[np.ndarray]:
        """At each level, which variables correlate with each of the first `places`, robustly."""
        limits, counts = [chdtri(1, level) for level in levels], self._counts(places)
        correlations = self.bounded[places] @ self.bounded.T / counts
        np.fill_diagonal(correlations, 0)
        statistics = correlations**2 * (counts * (counts >= _FEWEST_ROWS))
        hits = np.argwhere(statistics > min(limits))
        own, n_rows = tuple(hits.T), np.broadcast_to(counts, statistics.shape)[tuple(hits.T)]
        squares = self.bounded**2
        if len(hits) > _FEW_HITS * len(self):
            fourth = (squares[places] @ squares.T)[own]
        else:
            fourth = np.array([squares[a] @ squares[b] for a, b in hits.tolist()])
        statistics[own] /= _inflation(fourth / n_rows, correlations[own], n_rows)
        return [statistics > limit for limit in limits]

    @cached_property
    def correlations(self) -> np.ndarray:
        """Each over the rows that its pair has, and positive definite."""
        values = self.values.astype(float)
        found = values @ values.T / self._counts(slice(None))
        if not self._complete:
            sizes, axes = np.linalg.eigh(found)
            # What is negative is sampling error, and gives the size of that error.
            found = axes * np.maximum(sizes, -sizes[0]) @ axes.T
        found[np.diag_indices_from(found)] += RIDGE
        scales = np.sqrt(found.diagonal())
        return found / scales / scales[:, None]

    @cached_property
    def effective_rows(self) -> np.ndarray:
        """For each pair, the rows of normal errors that would fix a correlation as well."""
        bounded, counts = self.bounded, self._counts(slice(None))
        fourth, second = (own @ own.T / counts for own in (bounded**2, bounded))
        return counts / _inflation(fourth, second, counts)

    def partialled(self, pair: list[int], given: list[int], scores: np.ndarray) -> np.ndarray:
        """A pair's standardised residuals on `given` and on `scores`, where all are known."""
        table = np.vstack([self.values[pair + given], scores], dtype=float)
        if not self._complete:
            table = table[:, self.known[pair + given].all(axis=0)]
        if table.shape[1] < len(table) + _FEWEST_ROWS:
            return table[:2, :0]
        table -= table.mean(axis=1, keepdims=True)
        own, rest = table[:2], table[2:]
        if len(rest):
            own = own - np.linalg.lstsq(rest @ rest.T, rest @ own.T, rcond=None)[0].T @ rest
        return own / np.sqrt(np.mean(own**2, axis=1, keepdims=True) + 1e-30)

    def _counts(self, places: slice) -> np.ndarray:
        if self._complete:
            return np.array(self.values.shape[1], dtype=np.float32)
        known = self.known.astype(np.float32)
        return np.maximum(known[places] @ known.T, 1)


def winsorised(rows: np.ndarray, continuous: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
    """Centred rows, bounded and standardised: under heavy tails a few values would decide a test.

    Only the `continuous` are bounded: between rare events, a residual is only what the fit smeared
    out from them. `counts` are of the values that are known; the rest are 0.
    """
    counts = np.maximum(counts, 1, dtype=rows.dtype)
    bounds = _WINSORISED_AT * np.abs(rows).sum(axis=1, keepdims=True) / counts
    bounds[~continuous] = np.inf
    rows = rows.clip(-bounds, bounds)
    rows -= (rows != 0) * (rows.sum(axis=1, keepdims=True) / counts)
    rows /= np.sqrt(products(rows.T, rows.T)[:, None] / counts + 1e-30)
    return rows


def correlation_test(pair: np.ndarray, continuous: np.ndarray, n_given: int) -> tuple[float, float]:
    """The winsorised correlation of two rows of residuals, and its p-value by a t test that
    withstands heteroscedasticity and autocorrelation."""
    if (dof := pair.shape[1] - n_given - 2) < 1:
        return 0.0, 1.0
    pair = winsorised(pair, continuous, pair.shape[1])
    terms = pair.prod(axis=0)
    correlation = float(np.clip(terms.mean(), RIDGE - 1, 1 - RIDGE))
    inflation = float(_inflation(np.mean(terms**2), correlation, len(terms)))
    # Bartlett's formula, from the spectra: it sees autocorrelation at any lag.
    waves = fft.rfft(pair, size := fft.next_fast_len(len(terms), real=True))
    first, second = np.abs(waves) ** 2
    serial = np.mean(first * second) / len(terms) ** 2 / (1 + correlation**2)
    inflation *= serial if serial > 1 + (8 / len(terms)) ** 0.5 else 1
    shifts = GAP + np.arange(min(FAR, len(terms) // 4))
    controls = fft.irfft(waves[0] * waves[1].conj(), size)[[shifts, -shifts]] / len(terms) ** 0.5
    controls /= (1 + correlation**2) ** 0.5
    for found in excess(controls[:, :NEAR]), excess(controls):
        if found.pvalue <= _LEVEL_OF_CONTROLS:
            inflation = max(inflation, found.factor)
    share = correlation**2 / inflation
    return correlation, float(2 * stdtr(dof, -((dof * share / (1 - share)) ** 0.5)))


def normal_score(terms: np.ndarray) -> float:
    """The mean of a series over its Newey–West standard error, from overlapping sums."""
    span = max(round(len(terms) ** (1 / 3)), 1)
    totals = np.r_[0, np.cumsum(terms - terms.mean())]
    sums = totals[span:] - totals[:-span]
    variance = sums @ sums / max(len(sums) - span, 1) / span
    return float(terms.sum() / (len(terms) * variance + 1e-30) ** 0.5)


def information(correlation: np.ndarray | float) -> np.ndarray:
    """In nats, for normal errors."""
    return -np.log1p(-np.minimum(np.square(correlation), 1 - RIDGE)) / 2


def _inflation(fourth: np.ndarray, correlation: np.ndarray | float, n_rows: object) -> np.ndarray:
    """E[u²v²] over its value for normal errors, if that is beyond the scatter that those give."""
    ratios = fourth / (1 + 2 * np.square(correlation))
    return np.where(ratios > 1 + np.sqrt(8 / np.array(n_rows)), ratios, 1)
