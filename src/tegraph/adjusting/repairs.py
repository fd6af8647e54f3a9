"""What ``adjust=True`` does to the series itself, before anything is conditioned on."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from tegraph.adjusting.absences import bridged
from tegraph.adjusting.bad_rows import copied_rows, measured, wild_rows
from tegraph.adjusting.filters import differenced
from tegraph.adjusting.levels import levelled
from tegraph.adjusting.scales import rescaled
from tegraph.errors import counted
from tegraph.series.timeseries import TimeSeries


class Repaired(NamedTuple):
    """`usable` marks the rows to analyse, unless all are. `logged` columns are now in logs."""

    series: TimeSeries
    usable: np.ndarray | None = None
    logged: frozenset[Hashable] = frozenset()


def repaired(series: TimeSeries, *, any_scale: bool) -> Repaired:
    """Values change only for estimators that take `any_scale`."""
    logged, usable = frozenset[Hashable](), np.ones(len(series), dtype=bool)
    if len(copies := copied_rows(series)):
        note = f"Left out: {counted(len(copies), 'row')} in exact copies of earlier stretches."
        series, usable[copies] = series.cut_at(np.r_[copies, copies + 1], [note]), False
    if len(wild := wild_rows(series)):
        note = f"Left out: {counted(len(wild), 'row')} in which most columns are wild at once."
        values, cells = series.values.copy(), np.ix_(wild, measured(series))
        # No estimate uses them, but a column's scale and knots come from all its rows.
        kept = np.setdiff1d(np.arange(len(series)), wild)
        values[cells] = values[np.ix_(kept[np.searchsorted(kept, wild) - 1], measured(series))]
        series, usable[wild] = series.with_values(values, [note]), False
    series = bridged(series)
    if len(wild):
        series = series.cut_at(np.r_[wild, wild + 1])
    if any_scale:
        series, logged = rescaled(series)
        series = levelled(differenced(series))
    return Repaired(series, None if usable.all() else usable, logged)
