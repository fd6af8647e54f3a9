"""Ordinary structure that can be added to any system, and changes none of its links."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft

from tegraph.errors import InputError, check_choice, collected_warnings
from tegraph.numerics.columns import standardised
from tegraph.series.timeline import ages
from tegraph.series.timeseries import TimeSeries
from tegraph.simulate.system import System, generator

Generator = np.random.Generator
#: From a generator, standardised values shaped (step, column) and a strength, to the data.
_KINDS: dict[str, Callable[[Generator, np.ndarray, float], Any]] = {}
_TRIAL_STEPS = 40


def with_nuisance(system: System, name: str, *, strength: float = 1.0, seed: int = 0) -> System:
    """The same links under one of `NUISANCES`. Some cut the steps into trials, or give them dates.

    Examples
    --------
    >>> from tegraph.simulate import var
    >>> with_nuisance(var(3, 400), "trial_offsets").data
    <TimeSeries: 3 variables (0, 1, 2), 392 rows, 28 trials>
    """
    check_choice("name", name, NUISANCES)
    if not system.data.unbroken:
        raise InputError("a nuisance needs a system of one unbroken run; use one such as var()")
    rng = generator(seed, n_steps=len(system.data)).spawn(1)[0]  # unlike the system's own
    data = disturbed(name, rng, system.data.values, strength)
    return System(as_quiet_series(data, system.data.column_names), system.graph)


def disturbed(name: str, rng: Generator, values: np.ndarray, strength: float) -> Any:
    return _KINDS[name](rng, standardised(values), strength)


def as_quiet_series(data: Any, names: Any) -> TimeSeries:
    with collected_warnings():  # the gaps are meant
        return TimeSeries(data, names=names)


def _kind(function: Callable[[Generator, np.ndarray, float], Any]) -> Any:
    _KINDS[function.__name__.lstrip("_")] = function
    return function


def _trials(values: np.ndarray, length: int = _TRIAL_STEPS) -> np.ndarray:
    length = min(length, len(values))
    return values[: len(values) // length * length].reshape(-1, length, values.shape[1])


def _response(rng: Generator, trials: np.ndarray) -> np.ndarray:
    steps = np.arange(trials.shape[1])[:, None]
    return 2 * np.exp(-(((steps - rng.uniform(8, 30, trials.shape[2])) / 4) ** 2))


def _rhythm(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    """Noise in a band of 8 to 12 Hz, at 250 samples a second."""
    frequencies = fft.rfftfreq(2 * shape[0], 1 / 250)[:, None]
    waves = fft.rfft(rng.normal(size=(2 * shape[0], shape[1])), axis=0)
    return standardised(fft.irfft(waves / (1 + ((frequencies - 10) / 2) ** 8), axis=0)[: shape[0]])


def _routines(rng: Generator, values: np.ndarray, strength: float) -> pd.DataFrame:
    """Hourly rows, over a change of the clocks."""
    times = pd.date_range("2021-03-28", periods=len(values), freq="h", tz="Europe/Berlin")
    times -= pd.Timedelta(hours=len(values) // 2)
    since = (times.hour.to_numpy()[:, None] - rng.integers(6, 10, values.shape[1])) % 24
    shapes = np.where(np.arange(values.shape[1]) % 2, 6 * (since < 10), abs(since - 12))
    return pd.DataFrame(values + strength * shapes, times)


@_kind
def _bad_rows(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    return np.where(rng.random((len(values), 1)) < 0.02, 0, values + 15 * strength)


@_kind
def _level_shift(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    later = np.arange(len(values))[:, None] >= rng.uniform(0.2, 0.8) * len(values)
    return values + 4 * strength * later


@_kind
def _trial_offsets(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    trials = _trials(values, max(int((len(values) / 2) ** 0.5), 1))  # twice as many as their steps
    return trials + strength * rng.normal(size=(len(trials), 1, 1))


@_kind
def _two_subjects(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    halves = np.array_split(_trials(values), 2)
    return np.vstack([half + strength * _response(rng, half) for half in halves])


@_kind
def _summer_time(rng: Generator, values: np.ndarray, strength: float) -> pd.DataFrame:
    return _routines(rng, values, strength)


@_kind
def _slow_waves(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    turns = np.linspace(0, rng.uniform(5, 12), len(values))[:, None] + rng.random(values.shape[1])
    return values + 3 * strength * np.sin(2 * np.pi * turns)


@_kind
def _narrow_band(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    return values + 3 * strength * _rhythm(rng, values.shape)


@_kind
def _twice_summed(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    return values.cumsum(axis=0).cumsum(axis=0)


@_kind
def _drifting_totals(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    return np.cumsum(values + strength, axis=0)


@_kind
def _trading_days(rng: Generator, values: np.ndarray, strength: float) -> pd.DataFrame:
    days = pd.bdate_range("1990-01-01", periods=len(values) + len(values) // 25)
    return pd.DataFrame(values, days.delete(rng.choice(len(days), len(values) // 25, False)))


@_kind
def _clock_in_utc(rng: Generator, values: np.ndarray, strength: float) -> pd.DataFrame:
    """Routines follow the local clock, which the times do not show."""
    return _routines(rng, values, strength).tz_convert(None)


@_kind
def _wandering_season(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    turns = np.cumsum(1 / 30 + 0.01 * rng.normal(size=(len(values), 1)), axis=0)
    return values + 2 * strength * np.sin(2 * np.pi * (turns + rng.random(values.shape[1])))


@_kind
def _recalibration(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    """All sensors drift, and are reset together four times."""
    resets = np.isin(np.arange(len(values)), rng.choice(len(values), min(4, len(values)), False))
    since = ages(~resets[1:])[:, None] / len(values)
    return values + 15 * strength * since * rng.uniform(0.5, 1.5, values.shape[1])


@_kind
def _habituation(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    trials = _trials(values)
    gains = 2 * strength * np.exp(-np.linspace(0, 3, len(trials)))
    return trials + gains[:, None, None] * _response(rng, trials)


@_kind
def _mains_hum(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    """One frequency, at a new phase in each trial."""
    trials = _trials(values)
    turns = np.arange(trials.shape[1])[:, None] / 5 + rng.random((len(trials), 1, 1))
    return trials + strength * np.sin(2 * np.pi * (turns + rng.random(values.shape[1]) / 4))


@_kind
def _stuck_logger(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    """Now and then, the last row is repeated for ten steps."""
    starts = rng.random(len(values)) < 0.01 * strength
    stuck = np.convolve(starts, np.ones(10))[1 : len(values)] > 0
    return values[np.arange(len(values)) - ages(stuck)]


@_kind
def _shared_bursts(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    """Smooth swells of about 60 steps, in every variable at once."""
    onsets = rng.random(len(values)) < 0.005
    swells = np.convolve(onsets, np.hanning(60))[: len(values), None]
    return values + 3 * strength * swells * rng.uniform(0.5, 1.5, values.shape[1])


@_kind
def _gain_change(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    """An amplifier is turned up once, on signals that have a mean."""
    later = np.arange(len(values))[:, None] >= rng.uniform(0.2, 0.8) * len(values)
    return (values + 5) * (1 + strength * later)


@_kind
def _warming_up(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    spans = rng.uniform(0.02, 0.06, values.shape[1]) * len(values)
    return values + 10 * strength * np.exp(-np.arange(len(values))[:, None] / spans)


@_kind
def _month_ends(rng: Generator, values: np.ndarray, strength: float) -> pd.DataFrame:
    """Daily rows, with a rush in the last three days of each month."""
    days = pd.date_range("1990-01-01", periods=len(values))
    rush = (days.days_in_month - days.day < 3)[:, None] * rng.uniform(2, 4, values.shape[1])
    return pd.DataFrame(values + strength * rush, days)


@_kind
def _jittered_response(rng: Generator, values: np.ndarray, strength: float) -> np.ndarray:
    """The whole response comes up to three steps early or late in each trial."""
    response = strength * _response(rng, trials := _trials(values))
    return trials + [np.roll(response, shift, 0) for shift in rng.integers(-3, 4, len(trials))]


NUISANCES = tuple(_KINDS)
