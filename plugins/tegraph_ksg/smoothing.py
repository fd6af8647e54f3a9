"""Taking out of any column what a smooth function of the conditioning columns explains.

Conditional information is the same after that, but its test is not: what the conditions do to
source and target alike no longer looks like a link between close neighbours.
"""

import numpy as np

from tegraph.contracts import standardised
from tegraph_ksg.ridges import ridge_functions

# The smoother must leave most degrees of freedom to the test; the caps bound time and memory.
_SAMPLES_PER_FUNCTION = 6
_MOST_FUNCTIONS, _MOST_UNITS = 256, 16
_MOST_CELLS = 2**25
# Samples on each side of a step: few for a large jump, more for one that noise hides.
_STEP_SPANS = (4, 16)
# What is smaller than these is rounding, in double and in single precision.
_RANK_FLOOR = 1e-10
_NO_SPREAD = 1e-5


class Smoother:
    """Least squares on a spline of each condition, and on functions fitted to the target.

    Attributes
    ----------
    places : ndarray, shape (sample, column)
        The conditions, on a scale that outliers do not set.
    """

    def __init__(
        self, given: np.ndarray, nuisance: np.ndarray, target: np.ndarray, rng: np.random.Generator
    ) -> None:
        n_samples, width = given.shape
        self.places = arcsinh_scaled(given)
        self._basis = _extended(
            np.full((n_samples, 1), n_samples**-0.5), standardised(np.hstack([given, nuisance]))
        )
        self._n_linear = self._basis.shape[1]
        affordable = min(n_samples / _SAMPLES_PER_FUNCTION, _MOST_CELLS / n_samples)
        spare = int(min(affordable, 3 * n_samples**0.5, _MOST_FUNCTIONS)) - width
        if width and spare > 0:
            n_knots = min(spare // 3 // width, int(2 * n_samples ** (1 / 3)))
            self._add([_hinges(axis, n_knots) for axis in self.places.T])
        if width and (n_units := min(spare * 2 // 3 // (width + 2), _MOST_UNITS)) > 0:
            column = _most_predictable(arcsinh_scaled(target), self._basis)
            self._add([ridge_functions(self.places, column, n_units, rng)])
            errors = self.residuals(column)
            self._add([_sharpest_step(axis, errors) for axis in self.places.T])
        self._single = self._basis.astype(np.float32)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Each column less its fit."""
        return values - self._basis @ (self._basis.T @ values)

    def sharp_residuals(self, values: np.ndarray) -> np.ndarray:
        """The same in single precision, with the curved part shrunk as far as it is only noise.

        Fitted noise would blur a column's fine detail.
        """
        values = np.asarray(values, dtype=np.float32)
        weights = self._single.T @ values
        curved, n_spare = weights[self._n_linear :], len(values) - len(weights)
        noise = np.einsum("ij,ij->j", values, values) - (weights**2).sum(axis=0)
        by_chance = np.maximum(noise, 0) * len(curved) / max(n_spare, 1)
        curved *= np.maximum(1 - (by_chance / ((curved**2).sum(axis=0) + 1e-9)) ** 2, 0)
        return values - self._single @ weights

    def _add(self, columns: list[np.ndarray]) -> None:
        self._basis = _extended(self._basis, np.hstack(columns))


def typical_size(residuals: np.ndarray) -> np.ndarray:
    """Each column's standard deviation if it is normal, and less swayed by outliers if not."""
    return 1.25 * np.abs(residuals).mean(axis=0)


def scaled(residuals: np.ndarray) -> np.ndarray:
    """Residuals of standardised columns, at a typical size of 1. Mere rounding becomes 0."""
    spread = typical_size(residuals)
    return residuals / np.where(spread > _NO_SPREAD, spread, np.inf)


def arcsinh_scaled(values: np.ndarray) -> np.ndarray:
    """Columns that are linear in their bulk, and logarithmic in long tails."""
    values = standardised(values)
    return 2 * np.arcsinh(scaled(values - np.median(values, axis=0)) / 2)


def _most_predictable(target: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The weighted sum of the target's columns that `basis` explains most of."""
    target = target - target.mean(axis=0)
    return target @ np.linalg.svd(basis.T @ target, full_matrices=False)[2][0]


def _hinges(axis: np.ndarray, n_knots: int) -> np.ndarray:
    # Knots follow the samples, but some are spread evenly so that the tails get theirs.
    shares = np.arange(n_knots) / max(n_knots, 1)
    ordered = np.sort(axis)
    even = ordered[0] + shares * (ordered[-1] - ordered[0])
    knots = 0.7 * ordered[(shares * len(axis)).astype(int)] + 0.3 * even
    return np.maximum(axis[:, None] - knots, 0)


def _sharpest_step(axis: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """A step where `errors` jump most, which no smooth function can follow."""
    order = np.argsort(axis)
    sums, best, edge = np.cumsum(np.r_[0, errors[order]]), 0.0, np.inf
    for span in _STEP_SPANS:
        jumps = np.abs(sums[2 * span :] - 2 * sums[span:-span] + sums[: -2 * span]) / span**0.5
        if jumps.max(initial=0) > best:
            best, edge = jumps.max(), axis[order[span + jumps.argmax()]]
    return (axis >= edge)[:, None]


def _extended(basis: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """An orthonormal basis, followed by whatever `columns` add to it."""
    columns = columns - basis @ (basis.T @ columns)
    values, axes = np.linalg.eigh(columns.T @ columns)
    kept = values > _RANK_FLOOR * len(columns)
    return np.hstack([basis, columns @ (axes[:, kept] / np.sqrt(values[kept]))])
