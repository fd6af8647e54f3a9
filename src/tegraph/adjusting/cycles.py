"""Trends and seasons: whatever stands out from its surroundings in the spectrum."""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import fft
from scipy.special import fdtri, gammainccinv

from tegraph.adjusting.survey import FALSE_ALARMS, Survey
from tegraph.numerics.algebra import inverse_lower
from tegraph.numerics.columns import at_lag, products

_FEWEST_ROWS = 40
_MOST_TRIALS = 8
_MOST_LINES, _MOST_SLOW_CYCLES = 8, 16
_N_HARMONICS = 3
_BAND, _SIDE, _N_PEAKS = 64, 16, 8
_SHORT, _PROMISING = 800, 0.3
_LEAST_SHIFT = 0.1  # of a correlation, in standard errors
_LONGEST_GRID = 8  # in rows
_ROWS_AT_ONCE = 2**14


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

    def look() -> _Spectrum:
        return _Spectrum(survey.left[rows], steps, survey.persistence(), n_slow)

    def gain(curves: np.ndarray) -> float:
        return _gain(survey.left[rows], survey.age[rows], curves)

    n_columns = survey.left.shape[1]
    spectrum: _Spectrum | None
    spectrum = look()
    degree = spectrum.trend_degree(survey.surprises()[rows], time)
    # Random walks gain far more from a line than chi-square allows, hence the margin.
    if not degree and gain(time[:, None]) > 14 - 2 * np.log(FALSE_ALARMS / n_columns):
        degree = 3
    if degree:
        survey.check_room(degree)
        yield "trend", np.hstack([*level, legvander(2 * time - 1, degree)[:, 1:]])
        spectrum = None  # freed before the next is made, as it is several times the data's size
    for _ in range(_MOST_LINES):
        spectrum = spectrum or look()
        for frequency, height in spectrum.lines(n_emptied=degree // 2):
            survey.check_room(2 * _N_HARMONICS + 2)
            # Counts and symbols bend a wave, so its overtones come with it.
            angles = 2 * np.pi * frequency * steps[:, None] * np.arange(1, _N_HARMONICS + 1)
            waves = np.hstack([np.cos(angles), np.sin(angles)])
            plain = waves[:, ::_N_HARMONICS]
            if height > 1 or gain(plain) > 4 - 2 * np.log(FALSE_ALARMS / n_columns / len(steps)):
                break
        else:
            return
        drifting = plain * (time[:, None] - 0.5)
        yield f"season of {1 / frequency:.4g} steps", np.hstack([*level, waves, drifting])
        spectrum = None


def _gain(values: np.ndarray, age: np.ndarray, curves: np.ndarray) -> float:
    """The most that `curves` add to any column's forecast from its last value, as chi-square.

    On short data this is sharper than the spectrum, whose usual power is then a rough guess.
    """
    rows = np.flatnonzero(age[1:] > 0) + 1
    if len(rows) < _FEWEST_ROWS // 2:
        return 0.0
    basis = np.column_stack([np.ones(len(rows)), at_lag(curves, rows, 0)])
    whitener = inverse_lower(np.linalg.cholesky(basis.T @ basis + 1e-6 * np.eye(basis.shape[1])))
    basis = basis.astype(np.float32) @ whitener.T.astype(np.float32)
    now, before = at_lag(values, rows, 0), at_lag(values, rows, 1)
    sums = np.array([products(now, now), products(now, before), products(before, before)])
    of_now, of_before = basis.T @ now, basis.T @ before
    explained = np.cumsum([of_now**2, of_now * of_before, of_before**2], axis=1)[:, [0, -1]]
    own, shared, past = sums[:, None] - explained
    errors = np.maximum(own - shared**2 / np.maximum(past, 1e-3), 1e-4 * len(rows))
    return float(len(rows) * np.log(errors[0] / errors[1]).max())


class _Spectrum:
    """Each column's power by frequency, over the usual power of the frequencies around it."""

    def __init__(
        self, values: np.ndarray, steps: np.ndarray, persistence: np.ndarray, n_slow: int
    ) -> None:
        self._steps, self._values, self._n_slow = steps, values, n_slow
        self._size = fft.next_fast_len(int(steps[-1]) + 1, real=True)
        grid = np.zeros((values.shape[1], self._size), np.float32)
        grid[:, steps if steps[-1] >= len(steps) else slice(len(steps))] = values.T
        waves = fft.rfft(grid)[:, 1:]
        del grid
        self._power = waves.real**2 + waves.imag**2

        # Flattening the slope of persistence first lets a whole band share one usual power.
        del waves
        angles = np.arange(1, self._power.shape[1] + 1, dtype=np.float32) * (2 * np.pi / self._size)
        kept = persistence[:, None]
        self._flat = self._power * (1 + kept**2 - 2 * kept * np.cos(angles))
        self._band = min(_BAND, len(angles))
        firsts = np.minimum(np.arange(0, len(angles), self._band), len(angles) - self._band)
        bands = np.sort(self._flat[:, firsts[:, None] + np.arange(self._band)], axis=2)
        self._usual = bands[:, :, self._band // 2] / np.float32(np.log(2)) + np.float32(1e-6)

    def trend_degree(self, surprises: np.ndarray, time: np.ndarray) -> int:
        """The degree of a polynomial that follows every slow change, or 0 if there is none."""
        most = 2 * self._n_slow
        gram, sums = 1e-6 * np.eye(most + 1), np.zeros((most + 1, surprises.shape[1]))
        for first in range(0, len(time), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            polynomials = legvander(2 * time[rows] - 1, most)
            gram += polynomials.T @ polynomials
            sums += polynomials.T.astype(np.float32) @ surprises[rows]
        powers = (inverse_lower(np.linalg.cholesky(gram))[1:] @ sums) ** 2
        # The median over the slowest frequencies stands for what memory alone would give.
        slowest = self._flat[:, : min(max(4 * self._n_slow, 32), self._power.shape[1])]
        usual = np.median(slowest, axis=1) / np.log(2) / len(surprises) + 1e-6
        n_tests = powers.size
        ratios, n_columns = powers / usual, surprises.shape[1]
        limit = fdtri(1, slowest.shape[1], 1 - FALSE_ALARMS / n_tests)
        shared = np.sort(ratios, axis=1)[:, (n_columns - 1) // 2] > limit / 2
        found = np.flatnonzero((ratios.max(axis=1) > limit) | (shared & (n_columns > 2)))
        # What fell short of the limit lies just beyond the last that passed.
        return min(2 * int(found[-1]) + 3, most) if len(found) else 0

    def lines(self, n_emptied: int) -> Iterator[tuple[float, float]]:
        """Peaks in cycles a step, with their heights over what is sure to be a line.

        The slowest `n_emptied` frequencies have gone with the trend.
        """
        usual = np.repeat(self._usual, self._band, axis=1)[:, : self._flat.shape[1]]
        ratios = (self._flat / usual)[:, self._n_slow - 1 :]
        chance = FALSE_ALARMS / ratios.size
        alone, together = fdtri(2, 2 * _SIDE, 1 - chance), _pooled_limit(ratios)
        # On long data, coupled columns pass that by chance, with lines too faint to draw a link.
        together = max(together, _LEAST_SHIFT / 2 * len(self._steps) ** 0.5)
        promise = np.maximum(ratios.max(axis=0) / alone, (ratios.mean(axis=0) - 1) / (together - 1))
        peaks = np.argsort(-promise)[:_N_PEAKS]
        # Of a line and its overtones, the most powerful is as a rule the line itself.
        peaks = peaks[promise[peaks] > _PROMISING] + self._n_slow - 1
        for peak in peaks[np.argsort(-self._power[:, peaks].sum(axis=0))]:
            # A band can hold a slope or a hump, so the peak's own two sides have the last word.
            slower = self._flat[:, max(peak - _SIDE - 1, n_emptied) : max(peak - 1, 0)]
            sides = slower, self._flat[:, peak + 2 : peak + _SIDE + 2]
            medians = [np.sort(side, axis=1)[:, side.shape[1] // 2] for side in sides if side.size]
            if slower.shape[1] < _SIDE:
                # With few frequencies below it, a line is hard to tell from a drift's shoulder.
                medians = [np.max(medians, axis=0) * (1 + 3 / (1 + slower.shape[1]))]
            heights = self._flat[:, peak] / (np.mean(medians, axis=0) / np.log(2) + 1e-6)
            height = max(heights.max() / alone, heights.mean() / together)
            if height > (_PROMISING if len(self._steps) < _SHORT else 1):
                yield self._refined((peak + 1) / self._size, np.argsort(-heights)[:16]), height

    def _refined(self, frequency: float, columns: np.ndarray) -> float:
        values = self._values[:, columns]
        for width in np.array([1, 1 / 4, 1 / 16]) / self._size:
            tried = frequency + width * np.linspace(-1, 1, 9)
            sums = np.zeros((2, len(tried), values.shape[1]))
            for first in range(0, len(values), _ROWS_AT_ONCE):
                rows = slice(first, first + _ROWS_AT_ONCE)
                angles = 2 * np.pi * tried[:, None] * self._steps[rows]
                sums += [np.cos(angles) @ values[rows], np.sin(angles) @ values[rows]]
            frequency = float(tried[(sums**2).sum(axis=(0, 2)).argmax()])
        return min(frequency, 0.5)


def _pooled_limit(ratios: np.ndarray) -> float:
    """A weak line that many columns share misleads as much as a strong one in two."""
    if len(ratios) < 3:
        return np.inf
    # Columns that move together count as fewer, which shows in how their mean scatters.
    low, middle, high = np.quantile(ratios.mean(axis=0), [0.16, 0.5, 0.84])
    shape = np.clip(middle**2 / max(((high - low) / 2) ** 2, 1e-9), 1, len(ratios)) / 1.5
    return float(1.2 * gammainccinv(shape, FALSE_ALARMS / ratios.shape[1]) / shape)
