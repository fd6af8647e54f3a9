"""Monotone transforms that make a real column suit a smooth density.

TE is invariant under strictly increasing maps, and under jitter that only breaks ties.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import ndtri

from tegraph import TimeSeries

Unwarp: TypeAlias = Callable[[np.ndarray], np.ndarray]

_ORDINARY_DEVIATIONS = 5  # under one normal value in a million lies further out
_TAIL_RATIO = 4  # of the two tails' lengths: 4.5 for an exponential, and 7 for a log-normal
#: Of the mean step to the root mean square. It is 0.80 for Gaussian steps, and 0.71 for Laplace.
_UNEVEN_STEPS = 0.76
_TAIL_SHARE = 0.01  # on each side: so many outliers cannot move the bounds of the bulk
_GLANCE_ROWS = 2000


def skewed(series: TimeSeries, column: int) -> bool:
    """Whether it is often zero, or has one tail several times as long as the other."""
    if series.kinds[column] == "sparse":
        return True
    values = series.values[:, column]
    tails = np.diff(np.nanquantile(values, [0.025, 0.5, 0.975]))
    if tails.max() <= _TAIL_RATIO * tails.min():
        return False
    # A slow drift can be skewed by chance, and normal scores would spoil its even steps.
    steps = np.abs(np.diff(values[~np.isnan(values)])) / np.nanmax(np.abs(values))
    return bool(steps.mean() < _UNEVEN_STEPS * np.sqrt(np.square(steps).mean()))


def warped(series: TimeSeries, column: int, rng: np.random.Generator | None = None) -> np.ndarray:
    """The column with its outliers compressed, or by normal scores if it is skewed.

    With `rng`, ties are broken at random too. A density would otherwise gain without limit on them.
    """
    values = series.values[:, column].copy()
    known = ~np.isnan(values)
    if skewed(series, column):
        values[known] = _normal_scores(values[known], rng)
        return values
    if rng and (step := _rounding(values[known])):
        values += step * rng.uniform(-0.5, 0.5, len(values))
    values[known] = _compress_outliers(values[known])
    return values


def inverse(series: TimeSeries, column: int, warp: np.ndarray) -> Unwarp:
    """The map from the scale of `warp` back to that of the column."""
    values, known = series.values[:, column], ~np.isnan(warp)
    if np.array_equal(values, warp, equal_nan=True):
        return np.asarray
    ladder, originals = np.sort(warp[known]), np.sort(values[known])
    bounded = skewed(series, column)

    def unwarp(draws: np.ndarray) -> np.ndarray:
        beyond = 0 if bounded else draws - draws.clip(ladder[0], ladder[-1])
        return np.interp(draws, ladder, originals) + beyond

    return unwarp


def _normal_scores(values: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    within = rng.uniform(0.001, 0.999, len(values)) if rng else 0.5
    return ndtri((np.cumsum(counts)[level] - within * counts[level] + 0.5) / (len(values) + 1))


def _rounding(values: np.ndarray) -> float:
    """The smallest step between values, if most of them recur, and otherwise 0."""
    glance = values[:_GLANCE_ROWS]
    recurring = len(np.unique(glance)) < len(glance) / 2
    return float(np.diff(np.unique(values)).min()) if recurring else 0.0


def _compress_outliers(values: np.ndarray) -> np.ndarray:
    """Soft winsorising: beyond half the bulk's range from it, values grow logarithmically."""
    scaled = values / np.abs(values).max()
    if np.abs(scaled - scaled.mean()).max() < _ORDINARY_DEVIATIONS * scaled.std():
        return values
    share = max(_TAIL_SHARE, 2 / len(values))
    low, high = np.quantile(values, [share, 1 - share])
    if not (margin := (high - low) / 2):
        return values
    inside = values.clip(low - margin, high + margin)
    excess, unit = values - inside, margin / 10
    return inside + np.sign(excess) * unit * np.log1p(np.abs(excess) / unit)
