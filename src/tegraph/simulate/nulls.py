"""Null systems: independent variables with properties that often give false links."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from tegraph.errors import check_choice, check_whole
from tegraph.numerics.columns import fading_sums, standardised
from tegraph.simulate.nuisances import NUISANCES, as_quiet_series, disturbed
from tegraph.simulate.system import BURN_IN, System, generator, make_system
from tegraph.simulate.taxa import independent_taxa

NULLS = (
    *("white", "sparse_taxa", "smoothed", "heavy_tails", "random_walk"),
    *("shared_trend", "shared_season", "shared_volatility", "evoked"),
)

_SEASON_STEPS = 24
_TRIAL_STEPS = 50


def null(
    name: str = "white",
    n_variables: int = 10,
    n_steps: int = 1000,
    *,
    n_symbols: int | None = None,
    counts: bool = False,
    strength: float = 1.0,
    seed: int = 0,
) -> System:
    """A system whose true graph is empty.

    Parameters
    ----------
    name : str
        One of `NULLS`, of which ``"evoked"`` cuts the steps into trials of 50. Or one of
        `NUISANCES`, which is added to autoregressions at this `strength`.
    n_symbols : int, optional
        Replace each variable by this many equally common symbols.
    counts : bool
        Replace each variable by Poisson counts, whose log rate is its standardised value.

    Examples
    --------
    >>> null("evoked", 3, 500).data
    <TimeSeries: 3 variables (0, 1, 2), 500 rows, 10 trials>
    """
    check_choice("name", name, NULLS + NUISANCES)
    rng = generator(seed, n_variables=n_variables, n_steps=n_steps)
    data: Any = _null_values(name, rng, n_steps, n_variables)
    data = disturbed(name, rng, data, strength) if name in NUISANCES else data
    values = np.asarray(data)
    if counts:
        scores = standardised(values.reshape(-1, n_variables)).reshape(values.shape)
        values = rng.poisson(np.exp(np.clip(scores, -4, 4)))
    if n_symbols is not None:
        shares = np.linspace(0, 1, check_whole("n_symbols", n_symbols, 2) + 1)[1:-1]
        edges = np.quantile(values.reshape(-1, n_variables), shares, axis=0)
        values = (values[..., None, :] > edges).sum(axis=-2)
    if isinstance(data, pd.DataFrame):
        return make_system(as_quiet_series(pd.DataFrame(values, data.index), None))
    return make_system(values)


def _null_values(name: str, rng: np.random.Generator, n_steps: int, n_variables: int) -> np.ndarray:
    shape, longer = (n_steps, n_variables), (BURN_IN + n_steps, n_variables)
    match name:
        case "sparse_taxa":
            return independent_taxa(rng, *shape)
        case "smoothed":
            noise = rng.normal(size=(n_steps + 9, n_variables))
            return sliding_window_view(noise, 10, axis=0).mean(axis=-1)
        case "heavy_tails":
            return _ar1(rng.standard_t(3, longer))
        case "random_walk":
            return rng.normal(size=shape).cumsum(axis=0)
        case "shared_trend":
            return _ar1(rng.normal(size=longer)) + np.linspace(0, 5, n_steps)[:, None]
        case "shared_season":
            turns = np.arange(n_steps)[:, None] / _SEASON_STEPS + rng.random(n_variables)
            return _ar1(rng.normal(size=longer)) + 2 * np.sin(2 * np.pi * turns)
        case "shared_volatility":
            log_scale = _ar1(0.1 * rng.normal(size=(BURN_IN + n_steps, 1)), 0.99)
            return rng.normal(size=shape) * np.exp(log_scale)
        case "evoked":
            since_peak = np.arange(_TRIAL_STEPS)[:, None] - rng.uniform(15, 30, n_variables)
            noise = rng.normal(size=(max(n_steps // _TRIAL_STEPS, 1), _TRIAL_STEPS, n_variables))
            return noise + 3 * np.exp(-((since_peak / 4) ** 2) / 2)
    return _ar1(rng.normal(size=longer)) if name in NUISANCES else rng.normal(size=shape)


def _ar1(innovations: np.ndarray, coefficient: float = 0.5) -> np.ndarray:
    return fading_sums(innovations, coefficient)[BURN_IN:]
