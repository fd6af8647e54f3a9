"""Tables with a row for each single value, or for each spike."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tegraph.errors import InputError, listing
from tegraph.limits import check_size
from tegraph.reading.roles import trial_labels
from tegraph.reading.sheet import Options, Sheet, numbered_rows
from tegraph.series import cells, names
from tegraph.series.encoding import of_kind
from tegraph.series.spikes import count_spikes
from tegraph.series.tables import plain_names
from tegraph.series.time_columns import is_evenly_spaced, repeats

_SAMPLES_HINT = " (whole numbers, perhaps samples: at 30 kHz, bin_width=300 is 10 ms)"


def row_keys(sheet: Sheet, within: np.ndarray | None = None) -> pd.MultiIndex:
    """Each row's trial, its time, and how many earlier rows have both (and the same `within`)."""
    none = np.zeros(len(sheet.frame), dtype=int)
    trials = none if sheet.trials is None else sheet.trials
    times = none if sheet.times is None else sheet.times
    keys = [sheet.trial_codes(), np.asarray(times), none if within is None else within]
    earlier = pd.Series(none).groupby(keys, sort=False).cumcount()
    return pd.MultiIndex.from_arrays([trials, times, earlier])


def take_keys(sheet: Sheet, keys: pd.MultiIndex) -> None:
    """Give the sheet the trials and times in `keys`, where it has such things."""
    if sheet.trials is not None:
        sheet.trials = np.asarray(keys.get_level_values(0))
    if sheet.times is not None:
        sheet.times = keys.get_level_values(1).rename(sheet.times.name)


def widen(sheet: Sheet, column: Hashable) -> None:
    """Make a column for each name in `column`."""
    codes, labels = _variable_codes(sheet.frame[column], sort=False)
    sheet.remove([column])
    if len(named := names.called(names.VALUE, sheet.frame)) == 1:
        sheet.leave_out([name for name in sheet.frame if name not in named], "beside the values")
    sheet.leave_out([name for name in sheet.aside if name in sheet.frame], "beside the values")
    sheet.parse_text()
    sheet.leave_out(of_kind(sheet.frame, "OMm"), "beside the values")
    measures = sheet.frame.columns.tolist()

    rows, keys = row_keys(sheet, codes).factorize()
    check_size(len(keys), len(labels) * len(measures))
    values = np.full((len(keys), len(labels), len(measures)), np.nan)
    values[rows, codes] = sheet.frame.to_numpy(float, na_value=np.nan)
    if len(measures) != 1:
        labels = [f"{label}.{measure}" for label in labels for measure in measures]
    sheet.notes.append(f"Each name in {column!r} became a variable.")
    if absent := len(keys) * values.shape[1] - len(rows):
        sheet.notes.append(f"{absent:,} values have no row, and are taken as missing.")
    sheet.frame = numbered_rows(pd.DataFrame(values.reshape(len(keys), -1), columns=labels))
    take_keys(sheet, keys)


def _variable_codes(column: pd.Series, *, sort: bool) -> tuple[np.ndarray, list]:
    cells.refuse(column, column.isna(), "and every row needs a name there; fill it in")
    codes, distinct = pd.factorize(column, sort=sort)
    whole = distinct.dtype.kind == "f" and (distinct == distinct.round()).all()
    return codes, plain_names((distinct.astype(np.int64) if whole else distinct).tolist())


def check_not_spikes(sheet: Sheet) -> None:
    """A unit's number is no measurement."""
    units = names.called(names.NEURON, sheet.frame) if sheet.frame.shape[1] <= 3 else []
    others = [name for name in sheet.frame if name not in units] if units else []
    timed = names.called(names.SPIKE_TIME, others)
    if timed and len(timed) + len(names.called(names.TRIAL, others)) == len(others):
        # A count of cells, or a channel's reading, comes once at each step of a clock.
        times = cells.as_numbers(sheet.frame[timed[0]], sheet.decimal)
        clocked = times.dtype.kind not in "iuf" or is_evenly_spaced(times.to_numpy(float))
        clocked = clocked and not sheet.frame.duplicated(others).any()
        if clocked or sheet.frame[units[0]].is_unique:
            return
        whole = sheet.frame[timed[0]].dtype.kind in "iu"
        raise InputError(
            f"{timed[0]!r} and {units[0]!r} look like a list of spikes; pass bin_width= to count "
            f"them in bins, in the unit of the times{_SAMPLES_HINT * whole}"
        )


def bin_spikes(sheet: Sheet, options: Options) -> None:
    """Count a list of (time, unit), or a column of times for each unit, in bins."""
    frame = sheet.frame.dropna(how="all")
    trial = _chosen(frame, options.trial, names.TRIAL)
    given = None if options.names_from is None else [options.names_from]
    unit = _chosen(frame, given, names.NEURON)[:1]
    time = _chosen(frame, options.time, names.SPIKE_TIME)
    trials = trial_labels(frame, trial).codes if trial else np.zeros(len(frame), dtype=int)
    spare = [name for name in frame if name not in (*trial, *unit, *time)]

    if unit and len(time) == 1:
        width = options.bin_width
        if frame[time[0]].dtype.kind in "iu" and isinstance(width, Real) and 0 < float(width) < 1:
            raise InputError(
                f"a bin of {width} is finer than the times; raise bin_width, which is in their "
                f"unit{_SAMPLES_HINT}"
            )
        units, labels = _variable_codes(frame[unit[0]], sort=True)
        times = _spike_times(frame[time[0]], sheet.decimal)
        cells.refuse(frame[time[0]], np.isnan(times), "and every spike needs a time; fill it in")
        sheet.leave_out(spare, "beside the spike times")
    else:
        labels = [name for name in frame if name not in (*trial, "")]
        columns = [_spike_times(frame[name], sheet.decimal) for name in labels]
        if not labels or any(repeats(pd.Series(column)) for column in columns):
            raise InputError(
                f"{listing(labels)} are not all lists of spike times; name the column of times "
                "with time= and that of units with names_from="
            )
        rows, units = np.nonzero(~np.isnan(stacked := np.column_stack(columns)))
        times, trials = stacked[rows, units], trials[rows]
        sheet.notes.append("Each column is taken as the spike times of one unit.")
    table = count_spikes(times, units, trials, labels, options.bin_width)
    sheet.frame, sheet.times = numbered_rows(table.frame), table.time
    sheet.trials = table.trial if trial else None
    sheet.notes += table.notes


def _chosen(frame: pd.DataFrame, given: list | None, pattern: Any) -> list:
    return names.called(pattern, frame) if given is None else names.each(frame.columns, given)


def _spike_times(column: pd.Series, decimal: str) -> np.ndarray:
    numbers = cells.as_numbers(column, decimal)
    if numbers.dtype.kind not in "iuf":
        numbers = pd.Series(np.nan, column.index)
    times = numbers.to_numpy(float, na_value=np.nan)
    cells.refuse_as_no_number(column, ~np.isfinite(times) & column.notna())
    return times
