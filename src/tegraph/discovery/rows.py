"""The options that say something about each row: `mask`, and `surrogates`."""

from typing import Any

import numpy as np
import pandas as pd

from tegraph.contracts import Embedding, Terms
from tegraph.contracts.surrogates import Surrogates
from tegraph.errors import InputError, TooFewSamples, listing
from tegraph.series.frame_times import index_times, only_counts_rows, parsed_times
from tegraph.series.timeseries import TimeSeries, as_series

# A random shift may be 0 by chance, but not this often in a row.
_TRIES_OF_A_FUNCTION = 10


def series_for(data: Any, mask: Any, surrogates: Any, *named: Any) -> TimeSeries:
    """The data as a series, if what was said of their rows by position still holds for it.

    `named` are the options that name variables.
    """
    series = as_series(data, *named)
    for option, values in (("mask", mask), ("surrogates", surrogates)):
        by_time = isinstance(values, pd.Series) and not only_counts_rows(values.index)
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


def check_surrogates(embedding: Embedding) -> None:
    """Surrogates that equal the data would give every link a p-value of 1."""
    surrogates = embedding.surrogates
    if surrogates.blocks is not None and not surrogates.can_exchange(embedding.rows):
        raise TooFewSamples(
            "surrogates gives nearly every analysed row a label of its own, which leaves nothing "
            "to swap; give the same label to rows that may be exchanged, such as those of a trial"
        )
    if not surrogates.make:
        return
    series, rng = embedding.series, np.random.default_rng(embedding.seed)
    varying = [
        v for v, (first, *_) in enumerate(series.columns) if series.kinds[first] != "constant"
    ]
    terms, rows = embedding.terms(varying[:1], 0), embedding.rows
    made = (embedding.own_surrogate(terms, rows, rng) for _ in range(_TRIES_OF_A_FUNCTION))
    if varying and all(np.array_equal(m, embedding.sample(terms, rows), True) for m in made):
        raise InputError(
            "the surrogates function returns its input unchanged; return a rearranged copy, such "
            "as rng.permutation(values)"
        )


def check_source_can_move(embedding: Embedding, source: Terms, rows: np.ndarray) -> None:
    """Exchanging equal values changes nothing either."""
    if (blocks := embedding.surrogates.blocks) is None:
        return
    values = embedding.sample(source, rows)
    _, firsts, places = np.unique(blocks[rows], return_index=True, return_inverse=True)
    if (values == values[firsts[places]]).all() and (values != values[0]).any():
        raise InputError(
            f"{listing(embedding.names(source))} is constant within each label of surrogates, "
            "which leaves nothing to swap; use labels within which it varies"
        )


def _for_each_row(series: TimeSeries, option: str, values: Any) -> np.ndarray:
    """From a value for each row, for each (trial, step), for each step, or a Series by time."""
    # The rows may have been sorted or merged since the user saw them.
    if isinstance(values, pd.Series) and values.index.is_unique:
        if values.index.nlevels == 1 and index_times(values.index) is not None:
            values = values.set_axis(parsed_times(values.index, np.zeros(len(values), int)))
        for index in (series.row_index(), series.time):
            if index.nlevels == values.index.nlevels and index.isin(values.index).all():
                by_position = only_counts_rows(values.index) and len(values) == len(series)
                return np.asarray(values if by_position else values.reindex(index))
    if series.moved and isinstance(values, pd.Series) and not only_counts_rows(values.index):
        raise InputError(
            f"the rows had to be sorted or merged, and the index of {option} does not give each "
            "of their times once; index it by time, or by (trial, time)"
        )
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
