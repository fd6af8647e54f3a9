"""Rao's score tests, with a variance that withstands a wrong model of the noise."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import chdtrc


class ChiSquare(NamedTuple):
    statistic: float = 0.0
    dof: float = 0.0

    @property
    def log_pvalue(self) -> float:
        """By the tail's leading term, where the tail itself would underflow."""
        if not self.dof or (tail := chdtrc(self.dof, self.statistic)) > 1e-300:
            return math.log(tail) if self.dof else 0.0
        half = self.statistic / 2
        return (self.dof / 2 - 1) * math.log(half) - half - math.lgamma(self.dof / 2)


class Scores:
    """Of some functions, from which a null model's `design` is partialled out.

    In each direction the variance is the model's or the sandwich estimate, whichever is larger.
    The first is too small under heavy tails or overdispersion, and the second where a few events
    are expected and none occurs. With `serial`, it also allows for autocorrelation.
    """

    def __init__(
        self, functions: np.ndarray, design: np.ndarray, whitener: np.ndarray, serial: bool
    ) -> None:
        scales = 1 / np.sqrt(np.einsum("ij,ij->i", functions, functions) + 1e-300)
        self._functions = partialled(functions, design, whitener)
        self._functions *= scales[:, None]
        self._model, self._serial = self._functions @ self._functions.T, serial

    def tests(self, errors: np.ndarray, *runs: slice, binary: bool = False) -> list[ChiSquare]:
        """Of each run of the functions, against errors with a variance of 1."""
        contributions = self._functions * errors
        scores, sandwich = contributions.sum(axis=1), contributions @ contributions.T
        found = []
        for run in runs:
            variances, axes = _eigen(self._model[run, run])
            axes = axes[:, variances > 1e-8] / np.sqrt(variances[variances > 1e-8])
            if not axes.size:
                found.append(ChiSquare())
                continue
            inflations, turns = _eigen(axes.T @ sandwich[run, run] @ axes)
            axes, inflations = axes @ turns, np.maximum(inflations, 1)
            if binary:
                inflations = _as_in_deviance(inflations)
            if self._serial:
                inflations = np.maximum(
                    inflations, _over_frequency(axes.T @ self._functions[run], errors)
                )
            squares = (scores[run] @ axes) ** 2
            found.append(ChiSquare(float(squares @ (1 / inflations)), len(squares)))
        return found


def partialled(functions: np.ndarray, design: np.ndarray, whitener: np.ndarray) -> np.ndarray:
    fitted = (functions @ design.T @ whitener.T @ whitener) @ design
    return np.subtract(functions, fitted, out=fitted)


def _as_in_deviance(inflations: np.ndarray) -> np.ndarray:
    """A 0/1 target cannot be overdispersed, so there an inflation v is v times the expected number
    of rare coincidences. This is Pearson's statistic over Poisson's deviance for that."""
    excess = np.maximum(inflations - 1, 1e-4)
    return excess**2 / 2 / ((1 + excess) * np.log1p(excess) - excess)


def _over_frequency(functions: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Each score's variance from the spectra, if it is a standard error above white noise's."""
    size = fft.next_fast_len(len(errors), real=True)
    power = np.abs(fft.rfft(np.vstack([errors, functions], dtype=np.float32), size)) ** 2
    variances = 2 / size**2 * (power[1:] @ power[0])
    return np.where(variances > 1 + (8 / len(errors)) ** 0.5, variances, 1)


def _eigen(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (matrix.ravel(), np.ones_like(matrix)) if len(matrix) < 2 else np.linalg.eigh(matrix)
