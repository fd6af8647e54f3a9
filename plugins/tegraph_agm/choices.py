"""The automatic choices: an observation model for each column, and whether to be recurrent."""

import math

import numpy as np
import torch
from scipy.special import gammaln, ndtri

from tegraph import TimeSeries
from tegraph.contracts import Embedding
from tegraph_agm.devices import isolated
from tegraph_agm.linear import unexplained
from tegraph_agm.observations import is_count
from tegraph_agm.warping import skewed, warped

# A column of so few levels is categorical, unless its top level is this rare, as in a count's tail.
_FEW_LEVELS, _RARE = 4, 0.02
_MISFIT_OF_COUNTS = 0.02  # nats a sample that a count model may lose against the histogram
# Bounds on the Fano factor, which is 1 for Poisson counts. No count model here goes below 1.
_UNDERDISPERSED, _OVERDISPERSED = 0.6, 1.2
_LARGE_COUNT = 20  # from here a Poisson distribution is close to normal
_NATS_TO_SWITCH = 5  # a likelihood ratio of about 150, so that chance seldom picks Laplace
_MOST_COMPONENTS = 32  # bounds the number of correlations in the test for memory
_FALSE_MEMORY_RATE = 1e-3  # its family-wise level: low, as a recurrent model is much slower


def observations(series: TimeSeries, variable: int) -> dict[int, str]:
    """The name of the model for each varying column. A variable's numbers share one."""
    varying = [int(c) for c in series.columns[variable] if series.kinds[c] != "constant"]
    chosen = dict.fromkeys(varying, "categorical")
    numeric = [column for column in varying if column not in series.labels]
    counts = [column for column in numeric if is_count(series.values[:, column])]
    measured = [c for c in numeric if c not in counts and series.kinds[c] != "symbol"]
    symbols = all(series.kinds[column] == "symbol" for column in counts)
    if counts and (not symbols or _symbols_are_counts(series.values[:, counts])):
        if name := _for_counts(series, counts):
            chosen |= dict.fromkeys(counts, name)
        else:
            measured += [column for column in counts if series.kinds[column] != "symbol"]
    if measured:
        chosen |= dict.fromkeys(measured, _for_measurements(series, measured))
    return chosen


def has_memory(embedding: Embedding, memory: int) -> bool:
    """Whether the residuals of a VAR(1) correlate with any lag from 2 to `memory`.

    A Bonferroni test on principal components, with heteroscedasticity-robust standard errors.
    """
    series = embedding.series
    rows = np.flatnonzero(series.age >= 1)
    values = standardised(embedding.numeric[0].T)
    if 2 * len(values) > len(rows):
        return False
    innovations = np.zeros_like(values)
    innovations[:, rows] = unexplained(values[:, rows], values[:, rows - 1], ridge=1e-6)

    both = map(torch.from_numpy, (innovations, values))
    residuals, past = (_leading(part, _MOST_COMPONENTS) for part in both)
    limit = -ndtri(_FALSE_MEMORY_RATE / (2 * len(residuals) * len(past) * memory))
    for lag in range(2, min(memory, int(series.age.max())) + 1):
        later = residuals[:, lag:] * torch.from_numpy(series.age[lag:] >= lag)
        earlier = past[:, :-lag]
        errors = (later.square() @ earlier.square().T).sqrt()
        if ((later @ earlier.T).abs() > limit * errors).any():
            return True
    return False


def standardised(columns: np.ndarray, least_spread: float = 0) -> np.ndarray:
    """Rows of `columns` at mean 0 and variance 1, in float32, with 0 for what is missing."""
    mean, spread = moments(columns)
    scaled = (columns - mean) / np.maximum(spread, max(least_spread, 1e-300))
    return np.nan_to_num(scaled.astype(np.float32, order="C"), copy=False)


def moments(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each row, safe from overflow, as columns."""
    unit = np.maximum(np.nanmax(np.abs(columns), axis=1, keepdims=True), 1e-300)
    scaled = columns / unit
    mean, spread = (np.nanmean, np.nanstd) if np.isnan(scaled).any() else (np.mean, np.std)
    return mean(scaled, axis=1, keepdims=True) * unit, spread(scaled, axis=1, keepdims=True) * unit


@isolated()
def principal(columns: np.ndarray, count: int) -> np.ndarray:
    """The leading principal components of standardised rows."""
    return standardised(_leading(torch.from_numpy(columns), count).numpy())


def _leading(columns: torch.Tensor, count: int) -> torch.Tensor:
    if len(columns) <= count:
        return columns
    variances, axes = torch.linalg.eigh((columns @ columns.T).double())
    # An axis without variance is only rounding error.
    return axes[:, variances > 1e-5 * variances[-1]][:, -count:].flip(1).T.float() @ columns


def _symbols_are_counts(values: np.ndarray) -> bool:
    """Whether a negative binomial, fitted by moments, is near the histogram in KL divergence."""
    misfits = []
    for column in values.T:
        levels, tally = np.unique(column[~np.isnan(column)], return_counts=True)
        shares = tally / tally.sum()
        has_tail = len(levels) > 2 and shares[-1] < _RARE
        if values.shape[1] == 1 and len(levels) <= _FEW_LEVELS and not has_tail:
            return False
        mean = shares @ levels
        shape = mean**2 / max(shares @ (levels - mean) ** 2 - mean, 1e-6 * mean**2)
        fitted = gammaln(levels + shape) - gammaln(shape) - gammaln(levels + 1)
        fitted -= shape * math.log1p(mean / shape) + levels * math.log1p(shape / mean)
        misfits.append(shares @ (np.log(shares) - fitted) - len(levels) / tally.sum())
    return bool(np.mean(misfits) < _MISFIT_OF_COUNTS)


def _for_counts(series: TimeSeries, columns: list[int]) -> str | None:
    """None for whole numbers that vary as rounded measurements do."""
    values = series.values[:, columns].T
    mean, spread = moments(values)
    if np.nanmin(values) >= _LARGE_COUNT and (spread < mean / 3).all():
        return None
    residuals, n_rows = _ar1_residuals(series, values)
    residual_variance = np.square(residuals).sum(axis=1) / n_rows * spread[:, 0] ** 2
    dispersion = np.average(residual_variance / mean[:, 0], weights=np.minimum(mean[:, 0], 1))
    if dispersion < _UNDERDISPERSED:
        return None
    margin = 3 * math.sqrt(2 / n_rows.sum())  # three standard errors of a variance ratio
    return "negative-binomial" if dispersion > _OVERDISPERSED + margin else "poisson"


def _for_measurements(series: TimeSeries, columns: list[int]) -> str:
    if all(skewed(series, column) for column in columns):
        return "gaussian"
    residuals, n_rows = _ar1_residuals(series, np.stack([warped(series, c) for c in columns]))
    spread = np.sqrt(np.square(residuals).sum(axis=1) / n_rows) + 1e-6
    deviation = np.abs(residuals).sum(axis=1) / n_rows + 1e-6
    # The log-likelihood ratio of Laplace to Gaussian residuals.
    gain = n_rows @ np.log(spread * math.sqrt(2 * math.pi * math.e) / (2 * math.e * deviation))
    return "laplace" if gain > _NATS_TO_SWITCH else "gaussian"


def _ar1_residuals(series: TimeSeries, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The AR(1) residuals of each standardised column, and how many it has."""
    known = ~np.isnan(values[:, 1:] + values[:, :-1]) & (series.age[1:] >= 1)
    values = standardised(values)
    now, before = values[:, 1:] * known, values[:, :-1] * known
    slopes = (now * before).sum(axis=1) / np.maximum(np.square(before).sum(axis=1), 1e-12)
    return now - slopes[:, None] * before, np.maximum(known.sum(axis=1), 1)
