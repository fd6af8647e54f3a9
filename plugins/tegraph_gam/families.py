"""Fitting one column by maximum likelihood, with its nonlinear functions chosen stepwise."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, gammaln

from tegraph_gam.regression import ROUNDING, forward_selection, solved, whitener

# The χ² at which a function enters the mean. It is low, since one that is wrongly left out can
# make a false link, while a needless one costs only a degree of freedom.
_ENTRY = 4
# E[χ²₁; χ²₁ > 4]: what each function on offer adds to twice the log-likelihood by chance.
_OPTIMISM = 0.26
# For the variance, a needless function adds noise to every weight. This is p = 0.0005.
_VARIANCE_ENTRY = 12
# The standard deviation stays within e² of its usual value, so that a few rows never decide a fit.
_MOST_LOG_SCALE = 2
_ROWS_PER_FUNCTION = 8
_MOST_STEPS = 30
# A weak prior, sd 30 on a standardised coefficient, keeps a perfect forecast finite.
_RIDGE = 1e-3
_MOST_LOG_RATE = 30


@dataclass(frozen=True)
class Fit:
    """A fitted forecaster of one column. Arrays have a last axis of rows.

    Attributes
    ----------
    design : ndarray
        The functions that it uses, times `roots`.
    roots, errors : ndarray
        The square roots of the working weights, and the Pearson residuals.
    log_likelihoods : ndarray
    optimism : float
        How much their sum is expected to gain from fitting noise.
    n_fixed : int
        How many of the functions, from the first, are linear.
    used, slopes : ndarray
        Their places among those on offer, and their coefficients.
    noise_design, noise_gram : ndarray, optional
        Where there is a model of the variance: what a test of that has to allow for.
    curvature : float
        Twice the log-likelihood that nonlinear functions add to a Gaussian mean, beyond chance.
    """

    design: np.ndarray
    roots: np.ndarray
    errors: np.ndarray
    log_likelihoods: np.ndarray
    optimism: float
    n_fixed: int
    used: np.ndarray
    slopes: np.ndarray
    noise_design: np.ndarray | None = None
    noise_gram: np.ndarray | None = None
    curvature: float = 0.0
    binary: bool = False

    @cached_property
    def whitener(self) -> np.ndarray:
        return whitener(self.design @ self.design.T)

    @property
    def exact(self) -> bool:
        return not self.errors.any()


def gaussian(response: np.ndarray, functions: np.ndarray, n_fixed: int, n_smooth: int) -> Fit:
    """Least squares, weighted by a log-linear model of the standard deviation if one is needed.

    The first `n_fixed` functions are always used. Tests of the noise allow for `n_smooth` or more.
    """
    n_rows, gram = len(response), functions @ functions.T
    most = max(n_rows // _ROWS_PER_FUNCTION - n_fixed, 0)

    def least_squares(design: np.ndarray, gram: np.ndarray, wanted: np.ndarray) -> tuple:
        scores, spread = design @ wanted, (wanted @ wanted, n_rows)
        used = forward_selection(gram, scores, n_fixed, entry=_ENTRY, most=most, spread=spread)
        design = design[used]
        slopes = solved(gram[np.ix_(used, used)], scores[used])
        return design, wanted - slopes @ design, used, slopes

    design, residuals, used, slopes = least_squares(functions, gram, response)
    roots, in_variance = np.ones(n_rows), np.zeros(1, dtype=int)
    exact = residuals @ residuals <= ROUNDING * n_rows
    curvature = 0.0
    if not exact:
        lines = functions[:n_fixed]
        linear = response - solved(gram[:n_fixed, :n_fixed], lines @ response) @ lines
        gained = n_rows * np.log(linear @ linear / (residuals @ residuals))
        curvature = max(float(gained) - _ENTRY * (len(used) - n_fixed), 0)
        log_scales, in_variance = _log_scales(np.abs(residuals), functions, gram, most)
        if len(in_variance) > 1:
            weighted = functions * (roots := np.exp(-log_scales))
            design, residuals, used, slopes = least_squares(
                weighted, weighted @ weighted.T, response * roots
            )
    squares = max(residuals @ residuals, ROUNDING * n_rows)
    log_likelihoods = np.log(roots) - np.log(squares / n_rows) / 2
    log_likelihoods -= residuals**2 * (n_rows / squares / 2) - (residuals @ residuals / squares / 2)
    scale = (squares / max(n_rows - len(design), 1)) ** 0.5
    # Each parameter gains more in a small sample, as in the corrected AIC.
    count = n_fixed + _OPTIMISM * (len(functions) - n_fixed) * bool(most)
    optimism = -n_rows / 2 * np.log1p(-min(count, n_rows - 2) / n_rows)
    # A proxy of a parent would pass for a source wherever the parent's own effect is left out.
    ample = len(functions) * _ROWS_PER_FUNCTION <= n_rows
    allowed_for = slice(None) if ample else np.unique(np.r_[:n_smooth, in_variance, used])
    errors = residuals / scale * (not exact)
    return Fit(
        design / scale,
        roots / scale,
        errors,
        log_likelihoods,
        optimism,
        n_fixed,
        used,
        slopes,
        functions[allowed_for],
        gram[allowed_for][:, allowed_for],
        curvature,
    )


def _log_scales(
    sizes: np.ndarray, functions: np.ndarray, gram: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """A gamma regression of absolute residuals, which outliers sway less than squared ones."""
    ratios = sizes / sizes.mean()
    spread = ratios @ ratios, len(sizes)
    used = forward_selection(
        gram, functions @ ratios, 1, entry=_VARIANCE_ENTRY, most=most, spread=spread
    )
    if len(used) == 1:
        return np.zeros(len(sizes)), used
    # The floor keeps rows that are forecast almost exactly from pulling the fit without limit.
    family, design = _Gamma(np.maximum(ratios, np.exp(-_MOST_LOG_SCALE))), functions[used]
    logs = _maximised(family, design, np.zeros(len(used)), enough=1) @ design
    return logs.clip(-_MOST_LOG_SCALE, _MOST_LOG_SCALE), used


@dataclass(frozen=True)
class _Gamma:
    response: np.ndarray

    def at(self, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ratios = self.response * np.exp(-np.maximum(logs, -_MOST_LOG_RATE))
        return -logs - ratios, ratios - 1, (ratios + 1) / 2


@dataclass(frozen=True)
class Bernoulli:
    response: np.ndarray

    def start(self) -> float:
        share = (self.response.sum() + 0.5) / (len(self.response) + 1)
        return float(np.log(share / (1 - share)))

    def at(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's log-likelihood, its derivative, and its Fisher information."""
        chances, signed = expit(logits), np.where(self.response, logits, -logits)
        logs = np.minimum(signed, 0) - np.log1p(np.exp(-np.abs(logits)))
        return logs, self.response - chances, chances * (1 - chances) + 1e-12

    def tuned(self, logits: np.ndarray) -> "Bernoulli":
        return self

    def constants(self) -> float:
        return 0.0


@dataclass(frozen=True)
class NegativeBinomial:
    """The variance is mean + `dispersion` × mean². At 0 this is Poisson's distribution."""

    response: np.ndarray
    dispersion: float = 0.0

    def start(self) -> float:
        return float(np.log((self.response.sum() + 0.5) / len(self.response)))

    def at(self, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        means, counts = np.exp(np.minimum(logs, _MOST_LOG_RATE)), self.response
        if not self.dispersion:
            return counts * logs - means, counts - means, means + 1e-12
        ratios = 1 + self.dispersion * means
        kernel = counts * logs - (counts + 1 / self.dispersion) * np.log(ratios)
        return kernel, (counts - means) / ratios, means / ratios + 1e-12

    def tuned(self, logs: np.ndarray) -> "NegativeBinomial":
        """With the dispersion that the moments give, or 0 within two standard errors of that."""
        means = np.exp(np.minimum(logs, _MOST_LOG_RATE))
        excess, dispersion = (self.response - means) ** 2 - self.response, 0.0
        if excess.sum() > 2 * (2 * means @ means) ** 0.5:
            for _ in range(4):
                weights = (1 + dispersion * means) ** -2
                dispersion = max(weights @ excess / (weights @ means**2), 0)
        return replace(self, dispersion=float(dispersion))

    def constants(self) -> np.ndarray | float:
        """The part of the log-likelihood that depends on the dispersion and not on the mean."""
        if not self.dispersion:
            return 0.0
        size, counts = 1 / self.dispersion, self.response
        return gammaln(counts + size) - gammaln(size) - counts * np.log(size)


def generalised(family: Bernoulli | NegativeBinomial, functions: np.ndarray, n_fixed: int) -> Fit:
    """Fit the first `n_fixed` functions, then again with those whose score tests pass."""
    n_rows, design = len(family.response), functions[:n_fixed]
    # The fit to the mean alone overstates the dispersion, which makes the first steps safe.
    family = family.tuned(np.full(n_rows, family.start()))
    slopes = _maximised(family, design, np.r_[family.start(), np.zeros(n_fixed - 1)])
    family, used = family.tuned(slopes @ design), np.arange(n_fixed)
    most = min(n_rows, 2 * int(np.count_nonzero(family.response))) // _ROWS_PER_FUNCTION - n_fixed
    if most > 0 and len(functions) > n_fixed:
        _, scores, weights = family.at(slopes @ design)
        weighted = functions * np.sqrt(weights)
        gram, scores = weighted @ weighted.T, functions @ scores
        used = forward_selection(gram, scores, n_fixed, entry=_ENTRY, most=most)
        design = functions[used]
    slopes = _maximised(family, design, np.r_[slopes, np.zeros(len(design) - n_fixed)])
    logs, scores, weights = family.at(slopes @ design)
    roots, count = np.sqrt(weights), n_fixed + _OPTIMISM * (len(functions) - n_fixed) * (most > 0)
    return Fit(
        design * roots,
        roots,
        scores / roots,
        logs + family.constants(),
        count / 2,
        n_fixed,
        used,
        slopes,
        binary=isinstance(family, Bernoulli),
    )


def _maximised(
    family: Bernoulli | NegativeBinomial | _Gamma,
    design: np.ndarray,
    slopes: np.ndarray,
    enough: float = 0.01,
) -> np.ndarray:
    """Newton's method, with a step halved until it gains. The last gains under `enough` in χ²."""
    logs, scores, weights = family.at(slopes @ design)
    for _ in range(_MOST_STEPS):
        weighted, gradient = design * np.sqrt(weights), design @ scores - _RIDGE * slopes
        step = solved(weighted @ weighted.T + _RIDGE * np.eye(len(slopes)), gradient)
        if (expected := step @ gradient) < enough:
            return slopes + step
        before = logs.sum() - _RIDGE / 2 * slopes @ slopes
        for _ in range(_MOST_STEPS):
            logs, scores, weights = family.at((tried := slopes + step) @ design)
            if logs.sum() - _RIDGE / 2 * tried @ tried >= before - 1e-9 * expected:
                break
            step /= 2
        slopes = tried
    return slopes
