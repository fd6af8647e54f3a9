"""Information shared with more neighbours than an estimator can take at once.

The neighbours are first reduced to a leave-one-out ridge forecast of the variable. By the data
processing inequality the estimate is a lower bound, and a close one where their effects add up.
"""

from typing import NamedTuple

import numpy as np

from tegraph.contracts import Embedding, Prepared, Query, Terms
from tegraph.numerics.columns import standardised
from tegraph.series.timeseries import TimeSeries
from tegraph.significance.intervals import Uncertain

# Penalties per sample on standardised inputs, from almost none to almost the mean alone.
_RIDGES = 10.0 ** np.arange(-4, 1.5, 0.5)
# Each level costs a column, so a variable with more levels than this is taken as a number.
_MOST_LEVELS = 8
# With fewer rows, leave-one-out errors are too noisy to choose a penalty.
_FEWEST_ROWS = 30
# Standardised inputs are clipped here, so that no outlier has most of the leverage.
_MOST_DEVIATIONS = 4
# A forecast needs n R² above this, which one useless input reaches under 1% of the time (χ²₁).
_LEAST_SCORE = 8


class Part(NamedTuple):
    """One term of a chain rule: what `many` tell about `one`, beyond `given`."""

    one: Terms
    many: Terms
    given: Terms


def pooled_information(prepared: Prepared, parts: list[Part]) -> Uncertain | None:
    """The sum over `parts`, or None if nothing can be forecast."""
    found = [estimate for part in parts if (estimate := _estimate(prepared, part))]
    if not found:
        return None
    values, n_samples, errors, dofs = np.transpose(found)
    return Uncertain(values.sum(), int(n_samples.min()), np.hypot.reduce(errors), int(dofs.min()))


def _estimate(prepared: Prepared, part: Part) -> Uncertain | None:
    embedding = prepared.embedding
    rows = embedding.complete_rows(*part)
    if len(rows) < _FEWEST_ROWS:
        return None
    one, many, given = (embedding.sample(terms, rows) for terms in part)
    levels, codes = np.unique(one, axis=0, return_inverse=True)
    classed = len(levels) <= _MOST_LEVELS
    wanted = np.eye(len(levels))[codes.ravel()] if classed else _features(one)
    known = np.hstack([_features(given), standardised(embedding.nuisance.columns[rows])])
    before = _forecast(wanted, known, classed)
    after = _forecast(wanted, np.hstack([known, _features(many)]), classed)
    if after is None:
        return None

    columns = {"after": after, "one": codes.ravel() if classed else one}
    series = TimeSeries(columns | ({} if before is None else {"before": before}))
    pooled = prepared.method.prepare(Embedding(series, [], seed=embedding.seed))
    roles = [0], [1], [2] * (before is not None)
    ((_, value, _, enough),) = pooled.estimate([Query([roles[0]], *roles[1:])])
    if not enough[0]:
        return None
    return Uncertain(max(value[0], 0), len(rows), *pooled.standard_error(*roles))


def _features(values: np.ndarray) -> np.ndarray:
    """An indicator for each level of a column that has few; otherwise its value and its modulus."""
    parts = [values[:, :0]]
    for column in standardised(values).T[:, :, None]:
        levels = np.unique(column)
        clipped = column.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        few = len(levels) <= _MOST_LEVELS
        parts.append(column == levels if few else np.hstack([clipped, np.abs(clipped)]))
    return standardised(np.hstack(parts).astype(float))


def _forecast(wanted: np.ndarray, inputs: np.ndarray, classed: bool) -> np.ndarray | None:
    """Leave-one-out ridge forecasts, or None if they do not beat the mean.

    Of classes, the forecast is the likeliest and whether its lead is above the median.
    """
    if not inputs.size:
        return None
    axes, sizes, _ = np.linalg.svd(inputs, full_matrices=False)
    centred = wanted - wanted.mean(axis=0)
    along, forecasts = axes.T @ centred, []
    for ridge in _RIDGES * len(inputs):
        kept = sizes**2 / (sizes**2 + ridge)
        leverage = (axes**2 @ kept)[:, None]
        forecasts.append((axes @ (kept[:, None] * along) - leverage * centred) / (1 - leverage))
    best = min(forecasts, key=lambda forecast: ((centred - forecast) ** 2).sum())
    needed = (1 - _LEAST_SCORE / len(best)) * (centred**2).sum(axis=0)
    useful = ((centred - best) ** 2).sum(axis=0) < needed
    if not useful.any():
        return None
    if not classed:
        return best[:, useful]
    chances = best + wanted.mean(axis=0)
    lead = np.diff(np.sort(chances, axis=1)[:, -2:], axis=1)[:, 0]
    return 2 * chances.argmax(axis=1) + (lead > np.median(lead))
