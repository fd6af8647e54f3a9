"""The periodogram, and F tests of trends and lines against its local level."""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import fft
from scipy.special import fdtri, gammainccinv

from tegraph.adjusting.survey import FALSE_ALARMS
from tegraph.numerics.algebra import inverse_lower

# Frequencies whose median is the noise level: in a band, and on each side of a candidate peak.
_BAND, _SIDE = 64, 16
_N_PEAKS = 8  # candidates that get the closer look
# Under 800 rows the noise level is rough, so a peak at 0.3 of its threshold gets a second test.
_SHORT, _CANDIDATE = 800, 0.3
_LEAST_SHIFT = 0.1  # of a correlation, in standard errors: a weaker line cannot give a false link
_ROWS_AT_ONCE = 2**14
_FEWEST_CYCLES = 3  # of a slow wave. Fewer are a trend.
_CLEAR_PEAK = 20  # times the median near it, for a slow peak to get a closer look
# The frequencies next to a line, in Fourier bins, and their degrees of freedom under a taper.
_NEIGHBOURS, _NEIGHBOURS_DOF = np.array([-5.5, -4.5, -3.5, -2.5, 2.5, 3.5, 4.5, 5.5]), 9
_HUMP = 4  # times the noise level further off


def sinusoid(steps: np.ndarray, frequency: float) -> np.ndarray:
    angles = 2 * np.pi * frequency * steps
    return np.column_stack([np.cos(angles), np.sin(angles)])


class Spectrum:
    """Each column's periodogram, prewhitened by its AR(1) fit, and its local noise level."""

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
        del waves

        # After prewhitening, a band can share one noise level: its median over ln 2, as the
        # ordinates are exponential.
        angles = np.arange(1, self._power.shape[1] + 1, dtype=np.float32) * (2 * np.pi / self._size)
        kept = persistence[:, None]
        self._whitened = self._power * (1 + kept**2 - 2 * kept * np.cos(angles))
        self._band = min(_BAND, len(angles))
        firsts = np.minimum(np.arange(0, len(angles), self._band), len(angles) - self._band)
        bands = np.sort(self._whitened[:, firsts[:, None] + np.arange(self._band)], axis=2)
        self._noise = bands[:, :, self._band // 2] / np.float32(np.log(2)) + np.float32(1e-6)

    def trend_degree(self, innovations: np.ndarray, time: np.ndarray) -> int:
        """A degree for the trend, or 0: F tests of orthogonal polynomials on the innovations."""
        most = 2 * self._n_slow
        gram, sums = 1e-6 * np.eye(most + 1), np.zeros((most + 1, innovations.shape[1]))
        for first in range(0, len(time), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            polynomials = legvander(2 * time[rows] - 1, most)
            gram += polynomials.T @ polynomials
            sums += polynomials.T.astype(np.float32) @ innovations[rows]
        powers = (inverse_lower(np.linalg.cholesky(gram))[1:] @ sums) ** 2
        # The median over the slowest frequencies estimates the long-run variance.
        slowest = self._whitened[:, : min(max(4 * self._n_slow, 32), self._power.shape[1])]
        noise = np.median(slowest, axis=1) / np.log(2) / len(innovations) + 1e-6
        n_tests = powers.size
        ratios, n_columns = powers / noise, innovations.shape[1]
        limit = fdtri(1, slowest.shape[1], 1 - FALSE_ALARMS / n_tests)
        shared = np.sort(ratios, axis=1)[:, (n_columns - 1) // 2] > limit / 2
        found = np.flatnonzero((ratios.max(axis=1) > limit) | (shared & (n_columns > 2)))
        # Components just above the last significant one are likely too, so the degree is doubled.
        return min(2 * int(found[-1]) + 3, most) if len(found) else 0

    def lines(self, n_emptied: int) -> Iterator[tuple[float, float]]:
        """Peaks in cycles a step, with their heights as multiples of the Bonferroni threshold.

        The slowest `n_emptied` frequencies have gone with the trend.
        """
        noise = np.repeat(self._noise, self._band, axis=1)[:, : self._whitened.shape[1]]
        ratios = (self._whitened / noise)[:, self._n_slow - 1 :]
        chance = FALSE_ALARMS / ratios.size
        alone, together = fdtri(2, 2 * _SIDE, 1 - chance), _pooled_limit(ratios)
        # On long data, coupled columns pass that by chance, with lines too weak to matter.
        together = max(together, _LEAST_SHIFT / 2 * len(self._steps) ** 0.5)
        prominence = np.maximum(
            ratios.max(axis=0) / alone, (ratios.mean(axis=0) - 1) / (together - 1)
        )
        peaks = np.argsort(-prominence)[:_N_PEAKS]
        # Of a line and its harmonics, the fundamental usually has the most power.
        peaks = peaks[prominence[peaks] > _CANDIDATE] + self._n_slow - 1
        for peak in peaks[np.argsort(-self._power[:, peaks].sum(axis=0))]:
            # A band can hold a slope or a hump, so the test uses the peak's own two sides.
            slower = self._whitened[:, max(peak - _SIDE - 1, n_emptied) : max(peak - 1, 0)]
            sides = slower, self._whitened[:, peak + 2 : peak + _SIDE + 2]
            medians = [np.sort(side, axis=1)[:, side.shape[1] // 2] for side in sides if side.size]
            if slower.shape[1] < _SIDE:
                # With few frequencies below it, a line is hard to tell from red noise.
                medians = [np.max(medians, axis=0) * (1 + 3 / (1 + slower.shape[1]))]
            heights = self._whitened[:, peak] / (np.mean(medians, axis=0) / np.log(2) + 1e-6)
            height = max(heights.max() / alone, heights.mean() / together)
            if height > (_CANDIDATE if len(self._steps) < _SHORT else 1):
                columns = np.argsort(-heights)[:16]
                frequency = self._refined((peak + 1) / self._size, columns)
                power, noise = self._beside(frequency, columns)
                # A rhythm is a hump of many frequencies, where a season is one.
                humped = noise > _HUMP * self._power[columns, peak] / (heights[columns] + 1e-9)
                clear = power > noise * fdtri(2, _NEIGHBOURS_DOF, 1 - FALSE_ALARMS / len(ratios))
                if (~humped | clear)[heights[columns] >= heights.max() / 2].any():
                    yield frequency, height

    def slow_line(self) -> float:
        """The frequency of a wave of a few cycles that stands far above its neighbours, or 0."""
        first, last = _FEWEST_CYCLES - 1, 2 * self._n_slow + _SIDE
        power = self._power[:, first : min(last, self._power.shape[1] // 4)]
        if not power.size:
            return 0.0
        levels = np.partition(power, power.shape[1] // 2, axis=1)[:, [power.shape[1] // 2]]
        # A trend or a drift has more power two frequencies lower.
        ratios = power / (levels + 1e-6) * (power > 3 * self._power[:, : power.shape[1]])
        if ratios.max() < _CLEAR_PEAK:
            return 0.0
        peak = int(np.unravel_index(ratios.argmax(), ratios.shape)[1])
        columns = np.argsort(-ratios[:, peak])[:16]
        frequency = self._refined((first + peak + 1) / self._size, columns)
        power, noise = self._beside(frequency, columns)
        limit = fdtri(2, _NEIGHBOURS_DOF, 1 - FALSE_ALARMS / ratios.size)
        return frequency if (power > limit * noise).any() else 0.0

    def _beside(self, frequency: float, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each column's power in a line, and at the frequencies next to it once it is removed."""
        steps, time = self._steps, self._steps / self._steps[-1]
        wave = sinusoid(steps, frequency)
        design = np.hstack([wave, wave * (time[:, None] - 0.5), legvander(2 * time - 1, 1)])
        values = self._values[:, columns]
        slopes = np.linalg.lstsq(design.T @ design, design.T @ values, rcond=1e-9)[0]
        taper = np.sin(np.pi * time) ** 2
        rest = (values - design @ slopes) * taper[:, None] / np.mean(taper**2) ** 0.5
        nearby = frequency + _NEIGHBOURS / self._size
        nearby = nearby[(nearby > 1 / self._size) & (nearby < 0.5)]
        powers = np.array([np.square(sinusoid(steps, own).T @ rest).sum(axis=0) for own in nearby])
        # The higher side counts for more, as at the edge of a band.
        sides = [
            own.mean(axis=0) for own in np.split(powers, [np.sum(nearby < frequency)]) if len(own)
        ]
        noise = (np.max(sides, axis=0) + np.mean(sides, axis=0)) / 2
        return np.square(wave @ slopes[:2]).sum(axis=0) * len(steps) / 2, noise + 1e-6

    def _refined(self, frequency: float, columns: np.ndarray) -> float:
        """The frequency of most power, on ever finer grids within one Fourier bin."""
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
    """The threshold for the mean over columns, from a gamma distribution fitted to it."""
    if len(ratios) < 3:
        return np.inf
    # The shape is the effective number of columns. 1.5 and 1.2 are margins for estimating it.
    low, middle, high = np.quantile(ratios.mean(axis=0), [0.16, 0.5, 0.84])
    shape = np.clip(middle**2 / max(((high - low) / 2) ** 2, 1e-9), 1, len(ratios)) / 1.5
    return float(1.2 * gammainccinv(shape, FALSE_ALARMS / ratios.shape[1]) / shape)
