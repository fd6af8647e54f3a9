"""Spike times as counts in bins."""

import math
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tegraph.errors import InputError
from tegraph.limits import check_size
from tegraph.series.table import Table

# 0.3 / 0.1 falls just short of 3, yet a spike at 0.3 belongs to the bin that starts there.
_ROUNDING = 1e-7


def spike_table(spikes: Any, bin_width: float, start: float | None, stop: float | None) -> Table:
    """`spikes` is a dict or list of each unit's times, or a list of dicts for trials."""
    if not isinstance(spikes, Mapping | Sequence | np.ndarray) or isinstance(spikes, str):
        raise InputError("spikes must be a dict of each unit's times, or a list of such dicts")
    if isinstance(spikes, Mapping):
        spikes = [spikes]
    elif not all(isinstance(trial, Mapping) for trial in spikes):
        spikes = [dict(enumerate(spikes))]
    units = {unit: at for at, unit in enumerate(dict.fromkeys(u for t in spikes for u in t))}
    trains = [
        (_train(unit, times), units[unit], number)
        for number, trial in enumerate(spikes)
        for unit, times in trial.items()
    ]
    if not trains:
        raise InputError("there are no units; pass a dict of each unit's spike times")
    times, unit, trial = zip(*trains, strict=True)
    lengths = [len(train) for train in times]
    events = np.concatenate(times), np.repeat(unit, lengths), np.repeat(trial, lengths)
    return count_spikes(*events, list(units), bin_width, start, stop, n_trials=len(spikes))


def _train(unit: Hashable, times: Any) -> np.ndarray:
    try:
        train = np.asarray(times, dtype=float)
    except (TypeError, ValueError):
        train = np.array(np.nan)
    if train.ndim != 1 or not np.isfinite(train).all():
        raise InputError(f"the spike times of {unit!r} must be one list of finite numbers")
    return train


def count_spikes(
    times: np.ndarray,
    units: np.ndarray,
    trials: np.ndarray,
    names: list[Hashable],
    bin_width: Any,
    start: float | None = None,
    stop: float | None = None,
    *,
    n_trials: int | None = None,
) -> Table:
    """`units` and `trials` number each spike's unit and trial from 0."""
    for option, value in (("bin_width", bin_width), ("start", start or 0), ("stop", stop or 0)):
        if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"{option} must be a number, in the unit of the times, not {value!r}")
    if bin_width <= 0:
        raise InputError(f"bin_width must be above 0, not {bin_width!r}")
    origin = start or 0.0
    with np.errstate(over="ignore"):
        bins = np.floor((times - origin) / bin_width + _ROUNDING)
    low = -np.inf if start is None else 0.0
    high = np.inf if stop is None else np.ceil((stop - origin) / bin_width - _ROUNDING) - 1
    inside = (low <= bins) & (bins <= high)
    if not inside.any():
        raise InputError("there are no spikes to count; check the times, and any start and stop")
    bins, units, trials = bins[inside], units[inside], trials[inside].astype(np.int64)

    first, last = _windows(bins, trials, n_trials or trials.max() + 1, low, high)
    if not max(-first.min(), last.max()) < 2**53:
        raise InputError(f"bin_width={bin_width} is too small for these times; raise it")
    lengths = (last - first + 1).astype(np.int64)
    n_rows = sum(lengths.tolist())
    check_size(n_rows, len(names), "raise bin_width, which is in the unit of the spike times")

    shifts = np.cumsum(lengths) - lengths - first.astype(np.int64)
    cells = (bins.astype(np.int64) + shifts[trials]) * len(names) + units
    filled, tallies = np.unique(cells, return_counts=True)
    counts = np.zeros((n_rows, len(names)), np.min_scalar_type(-tallies.max() - 1))
    counts.flat[filled] = tallies
    trial = np.repeat(np.arange(len(lengths)), lengths)
    time = pd.Index(origin + (np.arange(n_rows) - shifts[trial]) * bin_width, name="time")
    frame = pd.DataFrame(counts, columns=pd.Index(names, dtype=object, tupleize_cols=False))
    outside = np.count_nonzero(~inside)
    notes = [f"Left out, as outside start and stop: {outside:,} spikes."] if outside else []
    return Table(frame, trial, time=time, notes=notes)


def _windows(
    bins: np.ndarray, trials: np.ndarray, n_trials: int, low: float, high: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's first and last bin: the same for all, unless they share one running clock."""
    spans = pd.Series(bins).groupby(trials).agg(["min", "max"]).to_numpy()
    ordered = spans[np.argsort(spans[:, 0])]
    unbounded = np.isinf(low) and np.isinf(high)
    if unbounded and len(spans) == n_trials and (ordered[1:, 0] > ordered[:-1, 1]).all():
        return spans[:, 0], spans[:, 1]
    first, last = bins.min() if np.isinf(low) else low, bins.max() if np.isinf(high) else high
    return np.full(n_trials, first), np.full(n_trials, last)
