"""Independent variables that tempt a method into drawing links."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from tegraph.contracts import standardised
from tegraph.errors import check_choice, check_whole
from tegraph.numerics.columns import fading_sums
from tegraph.simulate.system import BURN_IN, System, generator, make_system
from tegraph.simulate.taxa import independent_taxa

_SEASON_STEPS = 24
_TRIAL_STEPS = 50


def null(
    name: str = "white",
    n_variables: int = 10,
    n_steps: int = 1000,
    *,
    n_symbols: int | None = None,
    counts: bool = False,
    seed: int = 0,
) -> System:
    """A system whose true graph is empty.

    Parameters
    ----------
    name : str
        One of `NULLS`. ``"evoked"`` cuts the steps into trials of 50.
    n_symbols : int, optional
        Replace each variable by this many equally common symbols.
    counts : bool
        Replace each variable by Poisson counts, whose log rate is its standardised value.

    Examples
    --------
    >>> null("evoked", 3, 500).data
    <TimeSeries: 3 variables (0, 1, 2), 500 rows, 10 trials>
    """
    check_choice("name", name, NULLS)
    rng = generator(seed, n_variables=n_variables, n_steps=n_steps)
    values = _MAKERS[name](rng, n_steps, n_variables)
    if counts:
        scores = standardised(values.reshape(-1, n_variables)).reshape(values.shape)
        values = rng.poisson(np.exp(np.clip(scores, -4, 4)))
    if n_symbols is not None:
        shares = np.linspace(0, 1, check_whole("n_symbols", n_symbols, 2) + 1)[1:-1]
        edges = np.quantile(values.reshape(-1, n_variables), shares, axis=0)
        values = (values[..., None, :] > edges).sum(axis=-2)
    return make_system(values)


def _white(rng: Generator, n_steps: int, n_variables: int) -> np.ndarray:
    return rng.normal(size=(n_steps, n_variables))


def _red(rng: Generator, n_steps: int, n_variables: int) -> np.ndarray:
    return fading_sums(_white(rng, BURN_IN + n_steps, n_variables), 0.5)[BURN_IN:]


def _smoothed(rng: Generator, n_steps: int, n_variables: int) -> np.ndarray:
    return sliding_window_view(_white(rng, n_steps + 9, n_variables), 10, axis=0).mean(axis=-1)


def _heavy_tails(rng: Generator, n_steps: int, n_variables: int) -> np.ndarray:
    return fading_sums(rng.standard_t(3, (BURN_IN + n_steps, n_variables)), 0.5)[BURN_IN:]


def _random_walk(rng: Generator, n_steps: int, n_variables: int) -> np.ndarray:
    return _white(rng, n_steps, n_variables).cumsum(axis=0)


def _shared_trend(rng: Generator, n_steps: int, n_variables: int) -> np.ndarray:
    return _red(rng, n_steps, n_variables) + np.linspace(0, 5, n_steps)[:, None]


def _shared_season(rng: Generator, n_steps: int, n_variables: int) -> np.ndarray:
    turns = np.arange(n_steps)[:, None] / _SEASON_STEPS + rng.random(n_variables)
    return _red(rng, n_steps, n_variables) + 2 * np.sin(2 * np.pi * turns)


def _shared_volatility(rng: Generator, n_steps: int, n_variables: int) -> np.ndarray:
    log_scale = fading_sums(0.1 * _white(rng, BURN_IN + n_steps, 1), 0.99)[BURN_IN:]
    return _white(rng, n_steps, n_variables) * np.exp(log_scale)


def _evoked(rng: Generator, n_steps: int, n_variables: int) -> np.ndarray:
    since_peak = np.arange(_TRIAL_STEPS)[:, None] - rng.uniform(15, 30, n_variables)
    noise = rng.normal(size=(max(n_steps // _TRIAL_STEPS, 1), _TRIAL_STEPS, n_variables))
    return noise + 3 * np.exp(-((since_peak / 4) ** 2) / 2)


_MAKERS: dict[str, Callable[[Generator, int, int], np.ndarray]] = {
    "white": _white,
    "sparse_taxa": independent_taxa,
    "smoothed": _smoothed,
    "heavy_tails": _heavy_tails,
    "random_walk": _random_walk,
    "shared_trend": _shared_trend,
    "shared_season": _shared_season,
    "shared_volatility": _shared_volatility,
    "evoked": _evoked,
}
NULLS = tuple(_MAKERS)
