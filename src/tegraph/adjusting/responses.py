"""What repeats: the response to a stimulus in each trial, and the seasons of the calendar.

Each repeat is an independent replicate, so the variance between them is the noise, whatever the
autocorrelation. Repeats that respond alike, such as one subject's, are fitted together.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import fft
from scipy.special import fdtri, ndtri

from tegraph.adjusting.groups import FEWEST_REPEATS, alike
from tegraph.adjusting.survey import FALSE_ALARMS, Survey
from tegraph.numerics.algebra import orthonormal
from tegraph.series.calendar import cycles_of

# For one group, and for all: every later estimate is conditioned on them, which costs time.
_MOST_WAVES, _MOST_COLUMNS = 200, 600
_ROWS_PER_COLUMN = 4  # within the third of the rows that all nuisance terms may take


def evoked_response(survey: Survey) -> tuple[str, np.ndarray | None]:
    """A cosine basis over the trial, for each group of trials that respond alike."""
    n_trials, length = len(survey.starts), int(survey.step.max()) + 1
    if n_trials < FEWEST_REPEATS or len(survey.rows) < 2 * length:
        return "", None
    grid = _folded(survey.residuals, survey.magnitudes(survey.residuals), survey.trial, survey.step)
    cosines = fft.dct(grid, axis=1, norm="ortho")[:, 1:]
    groups = alike(cosines[:, :, :-1], survey.subject[survey.starts])
    if not (count := _n_waves(survey, cosines, groups)):
        return "", None
    waves = np.cos(np.pi / length * (survey.step[:, None] + 0.5) * np.arange(1, count + 1))
    return _for_each(survey, "evoked response", "trials", waves, groups[survey.trial])


def calendar_seasons(survey: Survey, times: pd.Index) -> Iterator[tuple[str, np.ndarray | None]]:
    """Harmonics of the day, week, month and year, in local time.

    Each is to be removed before the next is sought.
    """
    for name, cycle, phase, n_slots in cycles_of(times[survey.rows]):
        repeat = np.cumsum(np.r_[0, (np.diff(cycle) != 0) | (np.diff(survey.trial) != 0)])
        if repeat[-1] < FEWEST_REPEATS or len(repeat) < 0.2 * repeat[-1] * n_slots:
            continue
        # In levels, a slow drift would give every cycle the same tilt.
        known = survey.with_predecessor()
        errors = survey.centred(survey.innovations(), known)
        slot = (phase * n_slots + 1e-6).astype(int)
        grid = _folded(errors, survey.magnitudes(errors, known), repeat, slot)
        harmonics = fft.rfft(grid, n_slots, axis=1, norm="ortho")[:, 1:]
        parts = np.stack([harmonics.real, harmonics.imag], axis=2)
        parts = parts.reshape(len(grid), -1, grid.shape[2])[:, : n_slots - 1]
        firsts = np.flatnonzero(np.diff(repeat, prepend=-1))
        groups = alike(parts[:, :, :-1], survey.subject[firsts])
        if count := _n_waves(survey, parts, groups):
            angles = 2 * np.pi * phase[:, None] * np.arange(1, (count + 1) // 2 + 1)
            waves = np.hstack([np.cos(angles), np.sin(angles)])
            yield _for_each(survey, f"season of the {name}", f"{name}s", waves, groups[repeat])


def _folded(
    values: np.ndarray, sizes: np.ndarray, repeat: np.ndarray, slot: np.ndarray
) -> np.ndarray:
    """Sums shaped (repeat, slot, column), with the mean `sizes` of all columns as a last one."""
    values = np.hstack([values, sizes.mean(axis=1, keepdims=True)])
    grid = np.zeros((repeat[-1] + 1, slot.max() + 1, values.shape[1]), np.float32)
    firsts = np.flatnonzero(np.r_[True, (np.diff(slot) != 0) | (np.diff(repeat) != 0)])
    sums = values if len(firsts) == len(values) else np.add.reduceat(values, firsts)
    grid[repeat[firsts], slot[firsts]] = sums
    return grid


def _n_waves(survey: Survey, coefficients: np.ndarray, groups: np.ndarray) -> int:
    """Twice as many as reach the fastest that any group shows, if there is room."""
    n_groups = int(groups.max()) + 1
    parts = [coefficients[groups == group] for group in range(n_groups)]
    if not (fastest := max(map(_fastest, parts))) and n_groups == 1:
        return 0
    room = min(_MOST_COLUMNS, len(survey.rows) // _ROWS_PER_COLUMN) // n_groups - (n_groups > 1)
    return max(min(2 * (fastest or 3) + 2, coefficients.shape[1], _MOST_WAVES, room), 0)


def _fastest(coefficients: np.ndarray) -> int:
    """Counting from 1, by F tests of their means over the repeats, with Bonferroni's correction."""
    n_repeats = len(coefficients)
    signal, noise = n_repeats * coefficients.mean(axis=0) ** 2, coefficients.var(axis=0, ddof=1)
    # Neighbouring frequencies are pooled, for about 32 degrees of freedom.
    span = min(-(-32 // n_repeats), len(noise))
    sums = np.cumsum(np.pad(noise, [(span, span - 1), (0, 0)], "reflect"), axis=0)
    noise = np.maximum((sums[2 * span - 1 :] - sums[: 1 - 2 * span]) / (2 * span - 1), noise / 2)
    ratios = signal / (noise + 1e-6)
    limit = fdtri(1, (n_repeats - 1) * span, 1 - FALSE_ALARMS / ratios.size)
    if not len(found := np.flatnonzero(ratios.max(axis=1) > limit)):
        return 0
    # Frequencies that fall short in every column may pass a z test of the mean F, at 0.01.
    weak = ratios.mean(axis=1) > 1.2 - ndtri(0.01 / len(ratios)) * (3 / ratios.shape[1]) ** 0.5
    return int(max(found[-1], np.flatnonzero(weak).max(initial=0))) + 1


def _for_each(
    survey: Survey, name: str, repeats: str, waves: np.ndarray, group: np.ndarray
) -> tuple[str, np.ndarray]:
    """The `waves` and a level for each row's `group`, less what earlier terms span."""
    n_groups = int(group.max()) + 1
    survey.check_room(n_groups * (waves.shape[1] + 1))
    if n_groups > 1:
        waves = np.hstack([np.ones((len(waves), 1)), waves])
        waves = np.hstack([waves * (group == own)[:, None] for own in range(n_groups)])
        name += f" in {n_groups} groups of {repeats}"
    elif repeats == "trials":
        return name, waves
    known = orthonormal(survey.removed)
    basis = orthonormal(waves - known @ (known.T @ waves), least=1e-6)
    return name, basis * len(basis) ** 0.5
