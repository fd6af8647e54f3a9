"""Direction from errors that are not normal, as in LiNGAM (Hyvärinen and Smith 2013).

A sum is nearer to normal than its parts, so the true direction has the less normal residuals.
"""

from collections.abc import Iterable

import numpy as np
from scipy.special import chdtri, expit

from tegraph.same_step.innovations import RIDGE

# A hidden cause leaves the residual dependent in both directions. One fits if it passes at this
# level, or has at most this share of the other's χ².
_LEVEL_OF_FIT, _SHARE_THAT_FITS = 0.01, 0.25


class Shapes:
    """Skewness and kurtosis, with a normal prior fitted to all the variables' (empirical Bayes).

    Attributes
    ----------
    chance_of_normal : float
        How likely it is that all the errors are normal, and so tell nothing.
    """

    def __init__(self, errors: Iterable[np.ndarray]) -> None:
        scores = np.array([_scores(_functions(own)) for own in errors if len(own)])
        self._mean = scores.mean(axis=0)
        self._spread = np.maximum(scores.var(axis=0, ddof=1) - 1, 0)
        # The log-likelihood ratio of that prior, less the one that fitting it gains by chance.
        self.chance_of_normal = float(expit(2 - self._log_ratios(scores).sum()))

    def direction(self, first: np.ndarray, second: np.ndarray) -> float:
        """A normal score, positive where the `first` drives the `second`."""
        if not len(first):
            return 0.0
        correlation = np.mean(first * second)
        scale = np.sqrt(max(1 - correlation**2, RIDGE))
        errors = np.array(
            [first, second - correlation * first, second, first - correlation * second]
        )
        errors[1::2] /= scale
        functions, signs = _functions(errors), np.array([1, 1, -1, -1])
        terms = functions * errors[[1, 0, 3, 2]]
        squares = terms.sum(axis=2) ** 2 / (np.square(terms).sum(axis=2) + 1e-30)
        better, worse = sorted([squares[:, :2].sum(), squares[:, 2:].sum()])
        if better > max(chdtri(4, _LEVEL_OF_FIT), _SHARE_THAT_FITS * worse):
            return 0.0
        scores = _scores(functions).T
        shrunk = self._mean + (scores - self._mean) * self._spread / (1 + self._spread)
        error = np.einsum("r,rf,frt->t", signs, shrunk, functions).std()
        return float(signs @ self._log_ratios(scores).sum(axis=1) / (error + 1e-9))

    def _log_ratios(self, scores: np.ndarray) -> np.ndarray:
        total = 1 + self._spread
        return (scores**2 - (scores - self._mean) ** 2 / total - np.log(total)) / 2


def _functions(errors: np.ndarray) -> np.ndarray:
    """An odd and an even function that outliers hardly sway. For normal errors they have variance
    1, and are uncorrelated with 1, x and x²."""
    bell = np.exp(-np.square(errors) / 4)
    slope, root = (2 / 3) ** 1.5, 0.5**0.5
    odd = errors * (bell - slope) / (2**-1.5 - slope**2) ** 0.5
    even = (bell**2 - root + root / 4 * (np.square(errors) - 1)) / (3**-0.5 - 9 / 16) ** 0.5
    return np.array([odd, even])


def _scores(functions: np.ndarray) -> np.ndarray:
    return functions.sum(axis=-1) / functions.shape[-1] ** 0.5
