"""Filters that the columns have been through: a second summing, a smoothing, a band-pass.

Behind one, a target's own past foretells nearly all of it, and no single lag of a source adds
enough to pass. Undoing the same causal filter in every column changes no linear link and no lag
(Barnett and Seth 2011).
"""

import numpy as np
from numpy.polynomial.legendre import legvander

from tegraph.adjusting.bad_rows import measured
from tegraph.adjusting.reach import Reach
from tegraph.contracts.nuisance import Nuisance
from tegraph.errors import listing
from tegraph.numerics.algebra import orthonormal
from tegraph.numerics.columns import products, standardised
from tegraph.series.timeseries import TimeSeries

PREWHITENED = "Prewhitened"  # starts the note
_FEWEST_ROWS = 100
# Under a unit root, n times 1 less the AR(1) coefficient about a parabola is seldom above this.
_DICKEY_FULLER, _LEAST_PERSISTENCE = 45, 0.8
# A system's own dynamics take a few lags. A filter leaves this many nats a row to further ones,
# and one autoregression for all columns gains most of that.
_OWN_LAGS, _LEAST_GAIN, _SHARE_IN_COMMON = 4, 0.07, 0.7
_MOST_MEMORY = 0.25  # as an AR(1) coefficient. More brings back what is left of the filter.
_MOST_LOST = 0.1  # of the values, as each missing one takes all that the filter reaches with it
_MOST_ROWS, _MOST_COLUMNS = 20_000, 16


def differenced(series: TimeSeries) -> TimeSeries:
    """With the changes of any column that is a sum of sums. The first row then has none."""
    if len(series) < _FEWEST_ROWS or not (series.unbroken and len(columns := measured(series))):
        return series
    # A smooth wave has persistent changes too, but it comes back: this is under two cycles.
    ends = standardised(series.values[:: len(series) // _FEWEST_ROWS, columns])
    columns = columns[np.diff(ends, axis=0).std(axis=0) * len(ends) < 4 * np.pi]
    limit = max(1 - _DICKEY_FULLER / len(series), _LEAST_PERSISTENCE)
    columns = columns[[_persistence(series.values[:, [c]])[0] > limit for c in columns]]
    if not len(columns):
        return series
    values = series.values.copy()
    values[1:, columns] = np.diff(values[:, columns], axis=0)
    values[0, columns] = values[1, columns]
    names = listing([series.column_names[column] for column in columns], most=3)
    note = f"Taken as changes, since even those have a unit root: {names}."
    return series.with_values(values, [note]).cut_at([1])


def _persistence(values: np.ndarray) -> np.ndarray:
    """The AR(1) coefficient of each column's changes, about a parabola. 0 if there is no noise."""
    changes = standardised(np.diff(values, axis=0))
    basis = orthonormal(legvander(np.linspace(-1, 1, len(changes)), 2))
    changes -= basis @ (basis.T @ changes)
    steps, squares = np.diff(changes, axis=0), products(changes, changes)
    return (1 - products(steps, steps) / 2 / (squares + 1e-300)) * (squares > 1e-9 * len(changes))


def shared_filter(series: TimeSeries, reach: Reach, nuisance: Nuisance) -> tuple[float, ...]:
    """The weights by lag that undo a filter in all columns, or none."""
    if len(measured(series)) < series.values.shape[1] or reach.horizon <= 2 * _OWN_LAGS:
        return ()
    gains, orders = reach.gains_beyond(_OWN_LAGS)
    if not len(gains) or np.quantile(gains, 0.2) < _LEAST_GAIN or reach.has_curved_links():
        return ()
    rows, order = reach.survey.rows, int(orders.max())
    if np.isnan(series.values).mean() * order > _MOST_LOST:
        return ()
    values = standardised(series.values[rows][:, :: series.values.shape[1] // _MOST_COLUMNS + 1])
    basis = orthonormal(standardised(nuisance.columns[rows]))
    values = standardised(values - basis @ (basis.T @ values))
    ends = np.flatnonzero(reach.survey.age >= order)
    ends = ends[:: len(ends) * values.shape[1] // _MOST_ROWS + 1]
    windows = values[ends[:, None] - np.r_[1 : order + 1, 0]].swapaxes(1, 2).reshape(-1, order + 1)
    # The normal equations would square a condition number that is already large.
    factor = np.asarray(np.linalg.qr(windows, mode="r"))
    squares = np.cumsum(factor[::-1, -1] ** 2)[::-1]
    if np.log(squares[_OWN_LAGS] / squares[-1]) / 2 < _SHARE_IN_COMMON * gains.mean():
        return ()
    slopes = np.linalg.lstsq(factor[:-1, :-1], factor[:-1, -1], rcond=1e-9)[0]
    # Some of the memory is the system's own. Left in, it keeps a link's evidence at one lag.
    memory = np.clip(slopes[0], 0, _MOST_MEMORY) ** np.arange(_OWN_LAGS + 1)
    return tuple(np.convolve(np.r_[1, -slopes], memory).tolist())


def unfiltered(series: TimeSeries, weights: tuple[float, ...]) -> tuple[TimeSeries, np.ndarray]:
    """The series through these `weights`, and which rows have the past that they need."""
    order, scaled = len(weights) - 1, standardised(series.values)
    scaled[np.isnan(series.values)] = np.nan
    values, whole = np.zeros_like(scaled), series.age >= order
    for lag, weight in enumerate(weights):
        values[order:] += weight * scaled[order - lag : len(scaled) - lag]
    values[~whole] = 0
    note = (
        f"{PREWHITENED}: every column shows the same filter or rhythm, which hides links. An "
        f"inverse filter of {order} lags undid it as far as it could. If the data were filtered, "
        "the unfiltered ones show more."
    )
    return series.with_values(values, [note]).with_ages((series.age - order).clip(0)), whole
