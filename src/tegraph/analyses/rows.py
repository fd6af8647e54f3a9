"""The options that say something about each row: `mask`, and `surrogates`."""

from typing import Any

import numpy as np
import pandas as pd

from tegraph.contracts import Surrogates, TimeSeries
from tegraph.errors import InputError
from tegraph.series.timeseries import as_series


def series_for(data: Any, mask: Any, surrogates: Any) -> TimeSeries:
    """The data as a series, if what was said of their rows by position still holds for it."""
    series = as_series(data)
    for option, values in (("mask", mask), ("surrogates", surrogates)):
        by_time = isinstance(values, pd.Series) and not isinstance(values.index, pd.RangeIndex)
        by_position = not (values is None or callable(values) or by_time)
        if by_position and series is not data and series.moved:
            raise InputError(
                f"the rows had to be sorted or merged, so {option} no longer lines up with them; "
                "give it as a Series indexed by time"
            )
    return series


def as_mask(series: TimeSeries, mask: Any) -> np.ndarray | None:
    if mask is None:
        return None
    flags = _for_each_row(series, "mask", mask)
    if not np.isin(flags, (0, 1)).all():
        raise InputError("mask must hold only True (analyse this step) and False")
    return flags.astype(bool)


def as_surrogates(series: TimeSeries, surrogates: Any) -> Surrogates:
    if surrogates is None or callable(surrogates):
        return Surrogates(make=surrogates)
    labels = _for_each_row(series, "surrogates", surrogates)
    return Surrogates(pd.factorize(labels, use_na_sentinel=False)[0])


def _for_each_row(series: TimeSeries, option: str, values: Any) -> np.ndarray:
    """From a value for each row, for each (trial, step), for each step, or a Series by time."""
    # The rows may have been sorted or merged since the user saw them.
    if isinstance(values, pd.Series) and values.index.is_unique:
        for index in (series.row_index(), series.time):
            if index.nlevels == values.index.nlevels and index.isin(values.index).all():
                by_position = isinstance(values.index, pd.RangeIndex) and len(values) == len(series)
                return np.asarray(values if by_position else values.reindex(index))
    ragged = isinstance(values, list | tuple) and len(values) and np.ndim(values[0]) == 1
    flat = np.concatenate(values) if ragged else np.asarray(values).ravel()
    if len(flat) == len(series):
        return flat
    if np.ndim(values if not ragged else [[]]) == 1 and len(flat) == series.step.max() + 1:
        return flat[series.step]
    raise InputError(
        f"{option} has {len(flat)} values for {len(series)} rows; give one for each row, or one "
        "for each step of a trial"
    )
