"""Polynomial trends and seasons, found by F tests against the local level of the periodogram."""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial.legendre import legvander

from tegraph.adjusting.spectrum import Spectrum, sinusoid
from tegraph.adjusting.survey import FALSE_ALARMS, Survey
from tegraph.numerics.algebra import inverse_lower
from tegraph.numerics.columns import at_lag, products

_FEWEST_ROWS = 40  # 20 frequencies, which barely give a peak the noise level on one side
# Each trial and each line adds columns that every later estimate is conditioned on.
_MOST_TRIALS, _MOST_LINES, _MOST_SLOW_CYCLES = 8, 8, 16
_N_HARMONICS = 3  # counts and symbols are nonlinear in a wave, which gives it harmonics
# An autoregression of this order has a rhythm of its own, without the fixed phase of a season.
_ORDER_OF_A_RHYTHM = 3
_LONGEST_GRID = 8  # times the rows, which bounds the memory that gaps take
_MOST_SLOW_LINES = 3
_DEGREE_OF_A_BEND, _BEND_OF_A_WALK = 8, 65  # the second bounds what a random walk gains from it


def cycles(survey: Survey) -> Iterator[tuple[str, np.ndarray]]:
    """Names and columns, for each trial apart. Each is to be removed before the next is sought."""
    for trial in range(len(survey.starts)) if len(survey.starts) <= _MOST_TRIALS else ():
        within = slice(*[*survey.starts, len(survey.rows)][trial : trial + 2])
        if within.stop - within.start >= _FEWEST_ROWS:
            for name, part in _in_trial(survey, within):
                columns = np.zeros((len(survey.rows), part.shape[1]))
                columns[within] = part
                yield name, columns


def _on_a_grid(steps: np.ndarray) -> np.ndarray:
    """The steps from 0, with any gaps so long that they would fill the memory made shorter."""
    gaps = np.diff(steps)
    while gaps.sum() > _LONGEST_GRID * len(gaps):
        gaps = np.minimum(gaps, max(gaps.max() // 2, 1))
    return np.r_[0, np.cumsum(gaps)]


def _in_trial(survey: Survey, rows: slice) -> Iterator[tuple[str, np.ndarray]]:
    steps = _on_a_grid(survey.step[rows])
    time = steps / steps[-1]
    level = [np.broadcast_to(1.0, (len(steps), 1))] * (len(survey.starts) > 1)
    # Fitted curves see the future too, which biases a test by their number over √n.
    n_slow = int(np.clip(len(steps) ** 0.5 / 4, 2, _MOST_SLOW_CYCLES))

    def periodogram() -> Spectrum:
        return Spectrum(survey.residuals[rows], steps, survey.persistence(), n_slow)

    def likelihood_ratio(curves: np.ndarray, order: int = 1) -> float:
        return _likelihood_ratio(survey.residuals[rows], survey.age[rows], curves, order)

    def season(frequency: float) -> tuple[str, np.ndarray]:
        survey.check_room(2 * _N_HARMONICS + 2)
        waves = [sinusoid(steps, frequency * harmonic) for harmonic in range(1, _N_HARMONICS + 1)]
        drifting = waves[0] * (time[:, None] - 0.5)
        return f"season of {1 / frequency:.4g} steps", np.hstack([*level, *waves, drifting])

    n_columns = survey.residuals.shape[1]
    spectrum: Spectrum | None
    spectrum = periodogram()
    # Polynomials would take a slow wave for a trend, and fit it badly.
    for _ in range(_MOST_SLOW_LINES):
        if not (frequency := spectrum.slow_line()):
            break
        yield season(frequency)
        spectrum = periodogram()
    degree = spectrum.trend_degree(survey.innovations()[rows], time)
    # Under a unit root this statistic is far above chi-square (Dickey-Fuller), hence the 14.
    if not degree and likelihood_ratio(time[:, None]) > 14 - 2 * np.log(FALSE_ALARMS / n_columns):
        degree = 3
    # A steep bend passes for a unit root, and so escapes both of those.
    if not degree and survey.drifting().any():
        curves = legvander(2 * time - 1, _DEGREE_OF_A_BEND)[:, 1:]
        if likelihood_ratio(curves) > _BEND_OF_A_WALK - 2 * np.log(FALSE_ALARMS / n_columns):
            degree = 2 * n_slow
    if degree:
        survey.check_room(degree)
        yield "trend", np.hstack([*level, legvander(2 * time - 1, degree)[:, 1:]])
        spectrum = None  # freed before the next is made, as it is several times the data's size
    for _ in range(_MOST_LINES):
        spectrum = spectrum or periodogram()
        for frequency, height in spectrum.lines(n_emptied=degree // 2):
            needed = 4 - 2 * np.log(FALSE_ALARMS / n_columns / len(steps))
            if (
                height > 1
                or likelihood_ratio(sinusoid(steps, frequency), _ORDER_OF_A_RHYTHM) > needed
            ):
                break
        else:
            return
        yield season(frequency)
        spectrum = None


def _likelihood_ratio(values: np.ndarray, age: np.ndarray, curves: np.ndarray, order: int) -> float:
    """The largest likelihood-ratio statistic for adding `curves` to a column's autoregression.

    On short data this is sharper than the periodogram, whose noise level is then uncertain.
    """
    rows = np.flatnonzero(age[order:] >= order) + order
    if len(rows) < _FEWEST_ROWS // 2:
        return 0.0
    basis = np.column_stack([np.ones(len(rows)), at_lag(curves, rows, 0)])
    whitener = inverse_lower(np.linalg.cholesky(basis.T @ basis + 1e-6 * np.eye(basis.shape[1])))
    basis = basis.astype(np.float32) @ whitener.T.astype(np.float32)
    lagged = [at_lag(values, rows, lag) for lag in range(order, -1, -1)]
    gram = np.array([[products(a, b) for a in lagged] for b in lagged], dtype=float).T
    along = np.array([basis.T @ part for part in lagged], dtype=float).T
    errors = []
    for known in (along[:, :1], along):
        rest = gram - known.swapaxes(1, 2) @ known
        for lag in range(order):
            pivot = np.maximum(rest[:, lag, lag], 1e-3)[:, None, None]
            rest = rest - rest[:, :, lag, None] * rest[:, None, lag] / pivot
        errors.append(np.maximum(rest[:, -1, -1], 1e-4 * len(rows)))
    return float(len(rows) * np.log(errors[0] / errors[1]).max())
