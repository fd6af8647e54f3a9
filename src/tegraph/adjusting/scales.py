"""The scale of each measured column, and values too extreme to be on it."""

from collections.abc import Hashable

import numpy as np

from tegraph.errors import listing
from tegraph.series.timeseries import TimeSeries

_FEWEST_ROWS, _MOST_ROWS = 30, 5000  # a likelihood per row is clear enough from these
# So that the errors of a smooth series are noise, and not its speed.
_ORDER = 2
# A transform has to gain this many nats in all, and for each row, since the estimates of a system
# that is linear as measured are best left as they are.
_LEAST_GAIN, _LEAST_GAIN_PER_ROW = 6, 0.01
# Over a narrower range than this, the logarithm is all but a straight line.
_LEAST_RANGE = 1.3
# An outlier lies this many standard deviations out, and holds this share of the squares of all
# nearer values together, so that it would hide a fifth of any link by itself.
_LEAST_DEVIATIONS, _SHARE_OF_SQUARES = 6, 0.25
_MOST_OUTLIERS = 0.01  # of the rows. More are a part of the distribution.


def rescaled(series: TimeSeries) -> tuple[TimeSeries, frozenset[Hashable]]:
    """The series with Box–Cox transforms and without gross outliers, and the columns now in logs.

    TE is the same on any monotonic scale, but a model of it fits only on some.
    """
    measured = [at for at, kind in enumerate(series.kinds) if kind == "real"]
    if not measured or len(series) < _FEWEST_ROWS:
        return series, frozenset()
    values, changed = series.values, dict[int, np.ndarray]()
    done: dict[str, list] = {"logarithms": [], "square roots": [], "outliers": []}
    lows, highs = np.fmin.reduce(values), np.fmax.reduce(values)
    # One pass over the table spares most columns a closer look.
    means, spreads = _moments(values)
    extreme = np.maximum(highs - means, means - lows) > spreads * min(0.3 * len(values) ** 0.5, 9)
    for at in measured:
        positive = lows[at] >= 0 and highs[at] > _LEAST_RANGE * lows[at]
        if not (positive or extreme[at]) or series.counted[at]:
            continue
        column = values[:, at]
        if positive and (name := _preferred(column, series.age)):
            changed[at] = column = _transformed(column, name)
            done[name].append(series.column_names[at])
        if len(rows := _outliers(column)):
            changed[at] = column = column.copy()
            column[rows] = np.nan
            done["outliers"].append(series.column_names[at])
    if not changed:
        return series, frozenset()
    values = values.copy()
    for at, column in changed.items():
        values[:, at] = column
    notes = [
        f"Taken as {name}, which the likelihood prefers: {listing(done[name], most=3)}."
        for name in ("logarithms", "square roots")
        if done[name]
    ]
    if done["outliers"]:
        notes.append(f"Gross outliers count as missing in: {listing(done['outliers'], most=3)}.")
    return series.with_values(values, notes), frozenset(done["logarithms"])


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation. Where these fail, 0, so that it is looked at."""
    with np.errstate(all="ignore"):
        means = np.ones(len(values)) @ values / len(values)
        spreads = np.sqrt(np.einsum("ij,ij->j", values, values) / len(values) - means**2)
    return np.nan_to_num(means), np.nan_to_num(spreads, posinf=0)


def _transformed(column: np.ndarray, name: str) -> np.ndarray:
    if name == "square roots":
        return np.sqrt(column)
    # Zero is taken as just under the detection limit.
    return np.log(np.maximum(column, column[column > 0].min() / 2))


def _preferred(column: np.ndarray, age: np.ndarray) -> str | None:
    """By the likelihood of an autoregression with Laplace errors, and the Jacobian.

    That also prefers logs for a linear process with skewed noise, so the likelihood under the
    errors' own distribution must not speak against it.
    """
    usable = column > 0
    usable[_outliers(_transformed(column, "logarithms"))] = False
    windows = np.flatnonzero(age >= _ORDER)[:: len(age) // _MOST_ROWS + 1, None] - range(_ORDER + 1)
    if len(windows := windows[usable[windows].all(axis=1)]) < _FEWEST_ROWS:
        return None
    table = column[windows] / np.median(column[windows[:, 0]])
    log_mean, plain = np.log(table[:, 0]).mean(), _log_likelihoods(table)
    gains = {
        "logarithms": _log_likelihoods(np.log(table)) - log_mean - plain,
        "square roots": _log_likelihoods(2 * np.sqrt(table)) - log_mean / 2 - plain,
    }
    name = max(gains, key=lambda name: gains[name][0])
    clear = gains[name][0] > max(_LEAST_GAIN / len(table), _LEAST_GAIN_PER_ROW)
    # Logs are the natural scale for a tie. A square root has to win on both counts.
    needed = (1 if name == "square roots" else -1) / len(table) ** 0.5
    return name if clear and gains[name][1] > needed else None


def _log_likelihoods(table: np.ndarray) -> np.ndarray:
    """Of the first column given the rest, for each row and up to a constant: with Laplace errors,
    and by Vasicek's estimate of their entropy."""
    table = table - table.mean(axis=0)
    errors = np.sort(
        table[:, 0] - table[:, 1:] @ np.linalg.lstsq(table[:, 1:], table[:, 0], rcond=None)[0]
    )
    span, size = int(len(errors) ** 0.5), np.abs(errors - errors[len(errors) // 2]).mean() + 1e-12
    return -np.array([np.log(size), np.log(errors[span:] - errors[:-span] + 1e-9 * size).mean()])


def _outliers(column: np.ndarray) -> np.ndarray:
    known = np.flatnonzero(~np.isnan(column))
    if len(known) < _FEWEST_ROWS:
        return known[:0]
    deviations = np.abs(column[known] - np.median(column[known]))
    n_most = max(int(_MOST_OUTLIERS * len(known)), 2)
    furthest = np.argsort(-deviations)[:n_most]
    squares = (deviations / (deviations[furthest[-1]] + 1e-300)) ** 2
    own = squares[furthest]
    squares[furthest] = 0
    nearer = squares.sum() + np.r_[np.cumsum(own[:0:-1])[::-1], 0]
    gross = own > nearer * max(_SHARE_OF_SQUARES, _LEAST_DEVIATIONS**2 / len(known))
    return known[furthest[: np.flatnonzero(gross).max(initial=-1) + 1]]
