"""Gaps in which the process stands still, as a market does over a weekend or a holiday."""

import numpy as np
from scipy.special import ndtri

from tegraph.numerics.columns import products, standardised
from tegraph.series.timeline import ages
from tegraph.series.timeseries import TimeSeries

_FEWEST_GAPS, _MOST_COLUMNS, _MOST_ROWS = 5, 32, 2**17
_LONGEST_HOLIDAY = 5  # times the regular absence
# How much worse a one-step forecast may do across a gap: in its squared error, and in the share of
# it that comes true. Beyond these, the difference also has to be significant.
_MOST_ERROR, _LEAST_SLOPE, _SIGNIFICANT = 1.5, 0.8, 2.5
_OTHER = 0.3  # a correlation with the last row that the forecast leaves


def bridged(series: TimeSeries) -> TimeSeries:
    """With lags that span the regular absences, if dependence across them is that of one step."""
    if series.unbroken or not (regular := series.regular_gaps).any():
        return series
    follows, strides = series.age > 0, np.diff(series.step, prepend=0)
    if not _as_one_step(series, follows, regular):
        return series
    holidays = ~follows & ~regular & (np.diff(series.trial, prepend=-1) == 0)
    holidays &= strides <= _LONGEST_HOLIDAY * strides[regular].min()
    holidays &= np.count_nonzero(holidays) < _FEWEST_GAPS or _as_one_step(series, follows, holidays)
    note = f"Lags span {regular.sum():,} regular gaps, such as weekends"
    note += f", and {holidays.sum():,} other short ones" * bool(holidays.any())
    note += ": the dependence across them is that of one step."
    return series.with_ages(ages((follows | regular | holidays)[1:]), [note])


def _as_one_step(series: TimeSeries, follows: np.ndarray, across: np.ndarray) -> bool:
    """Whether a VAR(1) of the rows that follow on forecasts as well those `across` a gap."""
    values = series.values[:_MOST_ROWS, :: series.values.shape[1] // _MOST_COLUMNS + 1]
    values = standardised(values)
    inside, across = (np.flatnonzero(own[:_MOST_ROWS]) for own in (follows, across))
    if len(across) < _FEWEST_GAPS:
        return False
    if len(inside) < 10 * values.shape[1]:  # too few rows to fit that many columns
        values = values[:, : max(len(inside) // 10, 1)]
    before = np.column_stack([np.ones(len(values)), np.roll(values, 1, axis=0)])
    forecasts = before @ np.linalg.lstsq(before[inside], values[inside], rcond=1e-6)[0]
    errors = values - forecasts
    spreads = errors[inside].std(axis=0) + 1e-9
    # The first step back may have a level of its own, which is a season and not a dependence.
    errors, forecasts = (
        (own[across] - own[across].mean(0)) / spreads for own in (errors, forecasts)
    )
    sizes = np.square(errors).mean(axis=1)
    wider = sizes.mean() > max(_MOST_ERROR, 1 + _SIGNIFICANT * (2 / errors.size) ** 0.5)
    shortfalls, expected = -products(errors.T, forecasts.T), np.square(forecasts).sum()
    by_chance = _SIGNIFICANT * np.linalg.norm(shortfalls - shortfalls.mean())
    overfitted = errors.size * values.shape[1] / len(inside)  # of the forecasts' sum of squares
    shortfall, expected = shortfalls.sum() - overfitted, expected - overfitted
    # Any dependence that shows only across the gaps, by a score test of each pair.
    last = standardised(before[across, 1:])
    sums = errors.T @ last
    scores = sums / np.sqrt(errors.T**2 @ last**2 + 1e-9)
    other = (np.abs(scores) > -ndtri(0.001 / sums.size)) & (np.abs(sums) > _OTHER * len(across))
    return not (wider or other.any() or shortfall > max((1 - _LEAST_SLOPE) * expected, by_chance))
