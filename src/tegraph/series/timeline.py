"""Rows in time order, one for each time, cut into unbroken runs."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tegraph.errors import InputError, listing
from tegraph.numerics.kinds import column_kinds
from tegraph.series.calendar import local_seconds
from tegraph.series.table import is_one_trial

REPEAT_RULES = ("auto", "mean", "first")

# A regular absence recurs this often, at steps that at most this share of the cycles have.
_FEWEST_ABSENCES, _STRAYS = 5, 0.1
_SPARSEST_CYCLE = 8  # steps of a cycle for each row in it, which bounds the memory
_UNITS = ((86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second"))


@dataclass(frozen=True)
class Timeline:
    values: np.ndarray
    time: pd.Index
    #: Each row's trial, step and age. None stands for one unbroken run.
    places: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None
    moved: bool = False  # whether rows were sorted or merged
    notes: Sequence[str] = ()


def untimed(values: np.ndarray, trial: np.ndarray) -> Timeline:
    """Take the rows of each trial as consecutive steps."""
    if is_one_trial(trial):
        return Timeline(values, pd.RangeIndex(len(trial), name="time"))
    if moved := bool((np.diff(trial) < 0).any()):
        order = np.argsort(trial, kind="stable")
        values, trial = values[order], trial[order]
    age = ages(np.diff(trial) == 0)
    return Timeline(values, pd.Index(age, name="time"), (trial, age, age), moved)


def timed(
    values: np.ndarray, trial: np.ndarray, time: pd.Index, repeats: str, labelled: Container[int]
) -> Timeline:
    """Order the rows by `time`, merge those that share one, and find the gaps."""
    time = _checked(time)
    if is_one_trial(trial) and _evenly_rising(time):
        return Timeline(values, time)
    clock, trial = _as_numbers(time), np.ascontiguousarray(trial)
    notes = []

    turns = np.diff(trial)
    if unsorted := bool(((turns < 0) | ((turns == 0) & (np.diff(clock) < 0))).any()):
        order = np.lexsort((clock, trial))
        if (np.diff(order)[np.diff(trial[order]) == 0] < 0).any():
            notes.append("The rows were put in time order.")
        values, trial, time, clock = values[order], trial[order], time[order], clock[order]

    first = np.r_[True, (np.diff(clock) != 0) | (np.diff(trial) != 0)]
    if not first.all():
        values = values.astype(float, copy=False)
        values, note = _merge_repeats(values, trial, time, first, repeats, labelled)
        trial, time, clock = trial[first], time[first], clock[first]
        notes.append(note)

    within = np.diff(trial) == 0
    intervals = np.diff(clock)
    step = _usual_step(intervals[within])
    follows = within & (np.abs(intervals - step) < step / 2)
    age = ages(follows)
    steps = age if follows.all() else _steps(clock, within, step)
    if n_gaps := int(np.count_nonzero(within & ~follows)):
        shown = _duration(step) if time.dtype.kind in "Mm" else f"{step:g}"
        unless = " unless an analysis bridges them" * bool(regular_gaps(time, trial, steps).any())
        notes.append(
            f"The time step is {shown}, with {n_gaps} gap{'s' * (n_gaps > 1)} that no lag "
            f"spans{unless}: {follows.sum()} of the {len(time)} rows follow the one before."
        )
    return Timeline(values, time, (trial, steps, age), unsorted or not first.all(), notes)


def regular_gaps(time: pd.Index, trial: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Whether each row follows an absence that recurs, such as a night or a weekend.

    Such a gap lacks only steps that nearly every cycle lacks. The cycle is the commonest spacing
    of the gaps, or a week where there are dates.
    """
    within, regular = np.diff(trial) == 0, np.zeros(len(step), dtype=bool)
    after = np.flatnonzero(within & (np.diff(step) > 1)) + 1
    if len(after) < _FEWEST_ABSENCES:
        return regular
    periods = []
    if isinstance(time, pd.DatetimeIndex):
        seconds = local_seconds(time)
        interval = _usual_step(np.diff(seconds)[within & (np.diff(seconds) > 0)])
        if interval <= _UNITS[0][0]:
            step = np.round((seconds - seconds[0]) / interval).astype(np.int64)
            periods.append(round(7 * _UNITS[0][0] / interval))
    spacings, counts = np.unique(np.diff(step[after]), return_counts=True)
    for period in (*periods, int(spacings[counts.argmax()])):
        if not 2 < period <= _SPARSEST_CYCLE * len(step) / _FEWEST_ABSENCES:
            continue
        seen = np.bincount(step % period, minlength=period)
        if seen.max() >= _FEWEST_ABSENCES:
            kept = np.cumsum(seen > _STRAYS * seen.max())
            places = step // period * kept[-1] + kept[step % period]
            regular[after] |= np.diff(places)[after - 1] <= 1
    return regular & (np.count_nonzero(regular) >= max(len(after) / 3, _FEWEST_ABSENCES))


def _evenly_rising(time: pd.Index) -> bool:
    ticks = time.asi8 if time.dtype.kind in "Mm" else time.to_numpy()
    intervals = np.diff(ticks)
    return len(ticks) > 1 and ticks[1] > ticks[0] and bool((intervals == intervals[0]).all())


def _steps(clock: np.ndarray, within: np.ndarray, step: float) -> np.ndarray:
    """Each row's place in its trial. Trials that all overlap in time count from one origin."""
    firsts, lasts = np.flatnonzero(np.r_[True, ~within]), np.flatnonzero(np.r_[~within, True])
    trial = np.cumsum(np.r_[0, ~within])
    strides = np.clip(np.round(np.diff(clock) / step), 1, 2**31) * within
    steps = np.cumsum(np.r_[0, strides]).astype(np.int64)
    steps -= steps[firsts][trial]
    if clock[firsts].max() <= clock[lasts].min():
        steps += np.round((clock[firsts] - clock.min()) / step).astype(np.int64)[trial]
    return steps


def _checked(time: pd.Index) -> pd.Index:
    name = "time" if time.name is None else time.name
    unknown = time.isna() if time.dtype.kind != "f" else ~np.isfinite(_as_numbers(time))
    if unknown.any():
        raise InputError(
            f"{name!r} has no time in row {unknown.argmax()} (counting from 0); "
            "fill it in, or drop the row"
        )
    return time.copy(name=name, deep=True)  # it may be a view of the caller's array


def elapsed(times: pd.Index | pd.Series) -> pd.Index | pd.Series:
    """Dates and durations as seconds since the earliest, and numbers as they are."""
    return (times - times.min()) / pd.Timedelta(seconds=1) if times.dtype.kind in "Mm" else times


def _as_numbers(time: pd.Index) -> np.ndarray:
    # Whole numbers stay exact: a float cannot tell neighbouring epoch nanoseconds apart.
    return elapsed(time).to_numpy(dtype=float if time.dtype.kind in "fMm" else np.int64)


def _merge_repeats(
    values: np.ndarray,
    trial: np.ndarray,
    time: pd.Index,
    first: np.ndarray,
    rule: str,
    labelled: Container[int],
) -> tuple[np.ndarray, str]:
    moment = np.cumsum(first) - 1
    is_repeated = np.bincount(moment) > 1
    repeated = time[first][is_repeated]
    shown = listing(repeated.astype(str) if time.dtype.kind in "Mm" else repeated.tolist())
    # Two subjects under one label spoil only their own trial, which the total would not show.
    n_repeated, n_times = np.bincount(trial[first], is_repeated), np.bincount(trial[first])
    in_one = (n_repeated > np.maximum(2, n_times / 2)).any()
    n_lost = np.count_nonzero(~first)
    in_all = len(repeated) > max(2, first.sum() / 2) or n_lost > max(4, len(first) / 2)
    if rule == "auto" and (in_one or in_all):
        where = " within one trial" * bool(trial.any())
        raise InputError(
            f"most rows share their {time.name!r} with another{where} ({shown}); tell any "
            "subjects apart in a column called 'subject', or pass repeats='mean' if the rows are "
            "replicates"
        )
    grouped = pd.DataFrame(values, copy=False).groupby(moment)
    merged = np.array(grouped.first(), order="C")
    done = "the first value was kept"
    if rule != "first":
        kinds = np.array(column_kinds(values, labelled))
        measured, symbols = np.isin(kinds, ("real", "sparse")), kinds == "symbol"
        merged[:, measured] = grouped.mean().to_numpy()[:, measured]
        # The mean of two symbols would be a symbol that never occurred.
        merged[:, symbols] = grouped.quantile(interpolation="higher").to_numpy()[:, symbols]
        done = "measurements took their mean, symbols their upper median, and labels their first"
    return merged, f"Where {time.name!r} repeats ({shown}), {done}."


def _usual_step(intervals: np.ndarray) -> float:
    """The commonest interval, counting those within half of each other as one (months, jitter)."""
    if not len(intervals):
        return 1.0
    if intervals.max() <= 1.49 * intervals.min():
        return float(np.median(intervals))
    ordered = np.sort(intervals)
    ends = np.searchsorted(ordered, 1.49 * ordered, side="right")
    start = np.argmax(ends - np.arange(len(ordered)))
    return float(np.median(ordered[start : ends[start]]))


def _duration(seconds: float) -> str:
    size, unit = next((u for u in _UNITS if seconds >= u[0]), _UNITS[-1])
    return f"{seconds / size:g} {unit}{'s' * (seconds != size)}"


def ages(follows: np.ndarray) -> np.ndarray:
    rows = np.arange(len(follows) + 1)
    return rows - np.maximum.accumulate(np.where(np.r_[False, follows], 0, rows))


def cut(age: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The ages with a gap before each of `rows`, which may be one past the last."""
    follows = np.r_[age > 0, False]
    follows[rows] = False
    return ages(follows[1:-1])
