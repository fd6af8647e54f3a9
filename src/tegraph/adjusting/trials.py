"""What trials have in common, and what sets whole trials apart."""

import numpy as np
from scipy import fft
from scipy.special import fdtri, ndtri

from tegraph.adjusting.survey import FALSE_ALARMS, Survey
from tegraph.numerics.columns import products

_MOST_COLUMNS = 200
_ROWS_PER_COLUMN = 4


def evoked_response(survey: Survey) -> np.ndarray | None:
    """Cosines of the place in the trial, up to the fastest that the mean over trials needs."""
    n_trials, length = len(survey.starts), int(survey.step.max()) + 1
    if n_trials < 3 or len(survey.rows) < 2 * length:
        return None
    sizes = survey.spreads(survey.left).mean(axis=1, keepdims=True)
    values = np.hstack([survey.left, sizes])
    grid = np.zeros((n_trials, length, values.shape[1]), np.float32)
    grid[survey.trial, survey.step] = values
    cosines = fft.dct(grid, axis=1, norm="ortho")[:, 1:]
    # Trials are independent, so their scatter gives the noise, whatever the memory within them.
    signal, noise = n_trials * cosines.mean(axis=0) ** 2, cosines.var(axis=0, ddof=1)
    span = min(-(-32 // n_trials), len(noise))
    sums = np.cumsum(np.pad(noise, [(span, span - 1), (0, 0)], "reflect"), axis=0)
    noise = np.maximum((sums[2 * span - 1 :] - sums[: 1 - 2 * span]) / (2 * span - 1), noise / 2)
    ratios = signal / (noise + 1e-6)
    dof = (n_trials - 1) * span
    limit = fdtri(1, dof, 1 - FALSE_ALARMS / ratios.size)
    found = np.flatnonzero(ratios.max(axis=1) > limit)
    if not len(found):
        return None
    # Weak parts that fall short in each column alone still add up over the columns.
    faint = ratios.mean(axis=1) > 1.2 - ndtri(0.01 / len(ratios)) * (3 / ratios.shape[1]) ** 0.5
    fastest = max(found[-1], np.flatnonzero(faint).max(initial=0)) + 1
    most = min(length - 1, _MOST_COLUMNS, len(survey.rows) // _ROWS_PER_COLUMN)
    waves = np.arange(1, min(2 * fastest + 2, most) + 1)
    survey.check_room(len(waves))
    return np.cos(np.pi / length * (survey.step[:, None] + 0.5) * waves)


def trial_levels(survey: Survey) -> np.ndarray | None:
    """An indicator for each trial, if their means differ by more than persistence explains."""
    counts = np.diff([*survey.starts, len(survey.rows)])
    n_trials = len(counts)
    # A trial's mean sees its future, which biases a test by √(trials / their length).
    if not 2 <= n_trials <= min(counts.mean(), _MOST_COLUMNS) or counts.mean() < 10:
        return None
    means = np.add.reduceat(survey.left, survey.starts) / counts[:, None]
    within = survey.left - means[survey.trial]
    variance = products(within, within)
    kept = np.clip(products(within[1:], within[:-1]) / (variance + 1e-9), 0, 0.99)
    by_chance = variance / len(within) * (1 + kept) / (1 - kept) + 1e-6
    ratios = counts @ means**2 / (n_trials - 1) / by_chance
    if ratios.max() < 1.5 * fdtri(n_trials - 1, len(within), 1 - FALSE_ALARMS / len(ratios)):
        return None
    survey.check_room(n_trials - 1)
    return np.eye(n_trials)[survey.trial, 1:]
