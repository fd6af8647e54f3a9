"""The objects of xarray and MNE, recognised without importing either."""

from typing import Any

import numpy as np
import pandas as pd

from tegraph.errors import InputError, listing
from tegraph.limits import check_size
from tegraph.series.table import Table

_TIME_AXES = ("time", "times", "t", "date", "day", "step")
_TRIAL_AXES = ("trial", "trials", "epoch", "epochs", "subject", "member", "replicate")


def is_foreign(values: Any) -> bool:
    return _library(values) is not None


def foreign_table(values: Any) -> Table:
    return _from_xarray(values) if _library(values) == "xarray" else _from_mne(values)


def _library(values: Any) -> str | None:
    homes = {kind.__module__.partition(".")[0] for kind in type(values).__mro__}
    return next(iter(homes & {"xarray", "mne"}), None)


def _stacked(array: np.ndarray, names: list, times: pd.Index | None) -> Table:
    """`array` is (trial, time, column)."""
    n_trials, n_steps, _ = array.shape
    columns = pd.Index(names, dtype=object, tupleize_cols=False)
    frame = pd.DataFrame(array.reshape(n_trials * n_steps, len(names)), columns=columns)
    time = None if times is None else times[np.tile(np.arange(n_steps), n_trials)]
    return Table(frame, np.repeat(np.arange(n_trials), n_steps), time=time)


def _from_mne(recording: Any) -> Table:
    if not hasattr(recording, "get_data") or not hasattr(recording, "ch_names"):
        raise InputError(f"{type(recording).__name__} is no recording; pass Raw, Epochs or Evoked")
    kinds = dict(zip(recording.ch_names, recording.get_channel_types(), strict=True))
    unused = [name for name in kinds if kinds[name] == "stim" or name in recording.info["bads"]]
    if not (names := [name for name in kinds if name not in unused]):
        raise InputError("every channel is bad or a trigger; pass a recording with others")
    continuous = hasattr(recording, "n_times")
    check_size(len(recording.times) * len(getattr(recording, "events", [0])), len(names))
    options = {"reject_by_annotation": "NaN", "verbose": False} if continuous else {}
    array = recording.get_data(picks=[recording.ch_names.index(n) for n in names], **options)
    if array.ndim > 3 or hasattr(recording, "freqs"):
        raise InputError("a time-frequency result has too many axes; pass one band as an array")
    array = array if array.ndim == 3 else array[np.newaxis]
    table = _stacked(array.transpose(0, 2, 1), names, pd.Index(recording.times, name="time"))
    if unused:
        table.notes.append(f"Left out, as bad or trigger channels: {listing(unused)}.")
    return table


def _from_xarray(data: Any) -> Table:
    time, trial = _time_axis(data), next(iter(_axes_called(data, _TRIAL_AXES)), None)
    if not hasattr(data, "data_vars"):
        return _from_data_array(data, time, trial)
    timed = [name for name, array in data.data_vars.items() if time in array.dims]
    if not timed:
        raise InputError(f"no variable of the Dataset runs along {time!r}; pass one that does")
    frames, groups = [], []
    for name in timed:
        array = data[name]
        if trial is not None and trial not in array.dims:
            array = array.expand_dims({trial: data.sizes[trial]})
        table = _from_data_array(array, time, trial)
        is_vector = array.ndim > 1 + (trial is not None)
        frames.append(
            table.frame.rename(columns=f"{name}[{{}}]".format) if is_vector else table.frame
        )
        groups += [name] * table.frame.shape[1]
    table.frame, table.groups = pd.concat(frames, axis=1), groups
    if untimed := [name for name in data.data_vars if name not in timed]:
        table.notes.append(f"Left out, as they do not run along {time!r}: {listing(untimed)}.")
    return table


def _axes_called(data: Any, names: tuple[str, ...]) -> list:
    return [axis for axis in data.dims if str(axis).lower() in names]


def _time_axis(data: Any) -> Any:
    dated = [axis for axis in data.dims if data[axis].dtype.kind in "Mm"]
    found = _axes_called(data, _TIME_AXES) or dated or list(data.dims)
    if len(found) != 1:
        raise InputError(
            f"it is unclear which of the dimensions {listing(data.dims)} is time; rename that one "
            "to 'time', and any of trials to 'trial'"
        )
    return found[0]


def _from_data_array(array: Any, time: Any, trial: Any) -> Table:
    others = [axis for axis in array.dims if axis not in (time, trial)]
    n_trials, n_steps = array.sizes.get(trial, 1), array.sizes[time]
    check_size(n_trials * n_steps, array.size // max(1, n_trials * n_steps))
    labels = [array[axis].to_numpy().tolist() for axis in others]
    if len(labels) > 1:
        names = pd.MultiIndex.from_product(labels).tolist()
    else:
        names = labels[0] if labels else [0 if array.name is None else array.name]
    values = array.transpose(*([] if trial is None else [trial]), time, *others).to_numpy()
    times = array.indexes.get(time)
    if times is not None and hasattr(times, "calendar"):
        # A climate model's calendar may have dates, such as 30 February, that pandas has not.
        times = pd.Index(times - times[0], name=time)
    return _stacked(values.reshape(n_trials, n_steps, len(names)), names, times)
