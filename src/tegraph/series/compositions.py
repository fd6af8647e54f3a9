"""Transforms for tables of counts whose totals are an accident of sequencing."""

from numbers import Real
from typing import Any

import numpy as np

from tegraph.errors import InputError, check_choice, listing
from tegraph.series.timeseries import TimeSeries, as_series

TRANSFORMS = ("counts", "relative", "clr")


def compositional(
    data: Any,
    transform: str = "counts",
    *,
    min_prevalence: float = 0.0,
    pseudocount: float = 0.5,
    exclude: Any = (),
) -> TimeSeries:
    """Turn counts into shares, or leave rare taxa out of the tests.

    Parameters
    ----------
    data
        A `TimeSeries`, or anything that it takes.
    transform : {"counts", "relative", "clr"}
        ``"relative"`` divides by each row's total. ``"clr"``, the centred log-ratio, takes the
        log of each count over the geometric mean of the taxa that are kept.
    min_prevalence : float
        Taxa present in a smaller share of the rows are emptied, and so stay as isolated nodes.
    pseudocount : float
        What ``"clr"`` adds to every count.
    exclude : name or list of names
        Variables that are not taxa. They are left as they are, as are columns of labels.

    Examples
    --------
    >>> compositional({"a": [1, 6, 0], "b": [3, 2, 5]}, "relative").values.tolist()
    [[0.25, 0.75], [0.75, 0.25], [0.0, 1.0]]
    """
    check_choice("transform", transform, TRANSFORMS)
    if not isinstance(min_prevalence, Real) or not 0 <= float(min_prevalence) <= 1:
        raise InputError(f"min_prevalence must be a share from 0 to 1, not {min_prevalence!r}")
    if not isinstance(pseudocount, Real) or not 0 < float(pseudocount) < np.inf:
        raise InputError(f"pseudocount must be a number above 0, not {pseudocount!r}")
    series = as_series(data, exclude)
    taxa = ~np.isnan(series.values).all(axis=0)
    taxa[[*series.labels, *(c for v in series.indices(exclude) for c in series.columns[v])]] = False
    counts = series.values[:, taxa]
    if (negative := (counts < 0).any(axis=0)).any():
        names = [series.column_names[column] for column in np.flatnonzero(taxa)[negative]]
        raise InputError(
            f"{listing(names)} has negative values, and so is no taxon; pass it in exclude="
        )

    rare = (counts > 0).sum(axis=0) < min_prevalence * (~np.isnan(counts)).sum(axis=0)
    if rare.all():
        raise InputError("no taxon is left; lower min_prevalence, or exclude fewer columns")
    if transform != "counts":
        # A row with a missing count, or with no reads, has no shares.
        totals = counts.sum(axis=1, keepdims=True)
        counts = np.where(totals > 0, counts, np.nan)
        if transform == "relative":
            counts /= totals
        else:
            counts = np.log(counts + pseudocount)
            counts -= counts[:, ~rare].mean(axis=1, keepdims=True)
    counts[:, rare] = np.nan
    values = series.values.copy()
    values[:, taxa] = counts
    done = {"relative": "Counts became shares.", "clr": "Counts became centred log-ratios."}
    notes = [done[transform]] if transform in done else []
    if rare.any():
        notes += [f"Emptied {rare.sum()} taxa present in under {min_prevalence:.3g} of the rows."]
    return series.with_values(values, notes)
