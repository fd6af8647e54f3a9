"""Effects of the trial structure: the evoked response, and a fixed effect for each trial."""

import numpy as np
from scipy import fft
from scipy.special import fdtri, ndtri

from tegraph.adjusting.survey import FALSE_ALARMS, Survey
from tegraph.numerics.columns import products

_MOST_COLUMNS = 200  # every later estimate is conditioned on them all, which costs time
_ROWS_PER_COLUMN = 4  # within the third of the rows that all nuisance terms may take


def evoked_response(survey: Survey) -> np.ndarray | None:
    """A cosine basis over the trial, up to twice the highest frequency in the mean response.

    Each DCT coefficient's mean over trials gets an F test against its variance between trials,
    with a Bonferroni correction.
    """
    n_trials, length = len(survey.starts), int(survey.step.max()) + 1
    if n_trials < 3 or len(survey.rows) < 2 * length:
        return None
    sizes = survey.magnitudes(survey.residuals).mean(axis=1, keepdims=True)
    values = np.hstack([survey.residuals, sizes])
    grid = np.zeros((n_trials, length, values.shape[1]), np.float32)
    grid[survey.trial, survey.step] = values
    cosines = fft.dct(grid, axis=1, norm="ortho")[:, 1:]
    # Trials are independent, so their variance gives the noise, whatever the autocorrelation.
    signal, noise = n_trials * cosines.mean(axis=0) ** 2, cosines.var(axis=0, ddof=1)
    # Neighbouring frequencies are pooled, for about 32 degrees of freedom.
    span = min(-(-32 // n_trials), len(noise))
    sums = np.cumsum(np.pad(noise, [(span, span - 1), (0, 0)], "reflect"), axis=0)
    noise = np.maximum((sums[2 * span - 1 :] - sums[: 1 - 2 * span]) / (2 * span - 1), noise / 2)
    ratios = signal / (noise + 1e-6)
    dof = (n_trials - 1) * span
    limit = fdtri(1, dof, 1 - FALSE_ALARMS / ratios.size)
    found = np.flatnonzero(ratios.max(axis=1) > limit)
    if not len(found):
        return None
    # Frequencies that fall short in every column may pass a z test of the mean F, at 0.01.
    weak = ratios.mean(axis=1) > 1.2 - ndtri(0.01 / len(ratios)) * (3 / ratios.shape[1]) ** 0.5
    fastest = max(found[-1], np.flatnonzero(weak).max(initial=0)) + 1
    most = min(length - 1, _MOST_COLUMNS, len(survey.rows) // _ROWS_PER_COLUMN)
    waves = np.arange(1, min(2 * fastest + 2, most) + 1)
    survey.check_room(len(waves))
    return np.cos(np.pi / length * (survey.step[:, None] + 0.5) * waves)


def trial_levels(survey: Survey) -> np.ndarray | None:
    """An indicator for each trial, if a one-way ANOVA with AR(1) errors finds unequal means."""
    counts = np.diff([*survey.starts, len(survey.rows)])
    n_trials = len(counts)
    # Fixed effects bias a lagged regression (Nickell bias), its z by √(trials / their length).
    if not 2 <= n_trials <= min(counts.mean(), _MOST_COLUMNS) or counts.mean() < 10:
        return None
    means = np.add.reduceat(survey.residuals, survey.starts) / counts[:, None]
    within = survey.residuals - means[survey.trial]
    variance = products(within, within)
    persistence = np.clip(products(within[1:], within[:-1]) / (variance + 1e-9), 0, 0.99)
    long_run_variance = variance / len(within) * (1 + persistence) / (1 - persistence) + 1e-6
    ratios = counts @ means**2 / (n_trials - 1) / long_run_variance
    # The margin of 1.5 allows for the long-run variance being only estimated.
    if ratios.max() < 1.5 * fdtri(n_trials - 1, len(within), 1 - FALSE_ALARMS / len(ratios)):
        return None
    survey.check_room(n_trials - 1)
    return np.eye(n_trials)[survey.trial, 1:]
