"""xarray's DataArray and Dataset, read by the names of their dimensions."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from tegraph.errors import InputError, left_out, listing
from tegraph.limits import check_size
from tegraph.series.names import SUBJECT, TRIAL, called
from tegraph.series.table import Table, stacked_trials

_TIME_AXES = re.compile("times?|t|date|day|step|year", re.IGNORECASE)
_SUBJECT_AXES = re.compile(f"({SUBJECT.pattern})s?", re.IGNORECASE)
_TRIAL_AXES = re.compile(f"({TRIAL.pattern}|member|run|realization)s?", re.IGNORECASE)
_BOUNDS = re.compile(".*_(bnds|bounds)")


def from_xarray(data: Any) -> Table:
    time = _time_axis(data)
    trials = [axis for axis in data.dims if axis != time and _holds_trials(data, axis)]
    if not hasattr(data, "data_vars"):
        return _from_data_array(data, time, trials)
    # In the CF conventions, a variable such as time_bnds gives the ends of each time step.
    declared = (data[time].attrs | data[time].encoding).get("bounds")
    bounds = [name for name in data.data_vars if name == declared or _BOUNDS.fullmatch(str(name))]
    data = data.drop_vars(bounds)
    timed = [name for name, array in data.data_vars.items() if time in array.dims]
    if not timed:
        raise InputError(f"no variable of the Dataset runs along {time!r}; pass one that does")
    frames, groups = [], []
    for name in timed:
        array = data[name]
        array = array.expand_dims({a: data.sizes[a] for a in trials if a not in array.dims})
        table = _from_data_array(array, time, trials)
        is_vector, frame = array.ndim > 1 + len(trials), table.frame
        frames.append(frame.rename(columns=f"{name}[{{}}]".format) if is_vector else frame)
        groups += [name] * table.frame.shape[1]
    table.frame, table.groups = pd.concat(frames, axis=1), groups
    untimed = [name for name in data.data_vars if name not in timed]
    table.notes += left_out(untimed, f"as they do not run along {time!r}")
    table.notes += left_out(bounds, "as the bounds of a coordinate")
    return table


def _holds_trials(data: Any, axis: Any) -> bool:
    """Also an axis that was stacked from several, such as subject and trial."""
    levels = data.indexes[axis].names if axis in data.indexes else [axis]
    return bool(called(_TRIAL_AXES, [axis])) or called(_TRIAL_AXES, levels) == list(levels)


def _time_axis(data: Any) -> Any:
    dated = [axis for axis in data.dims if data[axis].dtype.kind in "Mm"]
    along = [data[n].dims[0] for n in called(_TIME_AXES, list(data.coords)) if data[n].ndim == 1]
    found = called(_TIME_AXES, list(data.dims)) or dated or along or list(data.dims)
    if len(found) > 1 and "time" in found:
        return "time"
    if len(found) != 1:
        raise InputError(
            f"it is unclear which of the dimensions {listing(data.dims)} is time; rename that one "
            "to 'time', and any of trials to 'trial'"
        )
    return found[0]


def _from_data_array(array: Any, time: Any, trials: list) -> Table:
    others = [axis for axis in array.dims if axis not in (time, *trials)]
    n_trials, n_steps = math.prod(array.sizes[axis] for axis in trials), array.sizes[time]
    check_size(n_trials * n_steps, array.size // max(1, n_trials * n_steps))
    labels = [array[axis].to_numpy().tolist() for axis in others]
    if len(labels) > 1:
        names = pd.MultiIndex.from_product(labels).tolist()
    else:
        names = labels[0] if labels else [0 if array.name is None else array.name]
    values = array.transpose(*trials, time, *others).to_numpy()
    along = [name for name, coordinate in array.coords.items() if coordinate.dims == (time,)]
    clock = next(iter(called(_TIME_AXES, along)), time)
    times = array.indexes.get(clock)
    if times is None or times.nlevels > 1:
        times = pd.Index(array[clock].to_numpy(), name=clock) if clock != time else None
    if times is not None and hasattr(times, "calendar"):
        # A climate model's calendar may have dates, such as 30 February, that pandas has not.
        times = pd.Index(times - times[0], name=time)
    table = stacked_trials(values.reshape(n_trials, n_steps, len(names)), names, times)
    if subjects := called(_SUBJECT_AXES, trials):
        places = np.unravel_index(table.trial, [array.sizes[axis] for axis in trials])
        table.subject = places[trials.index(subjects[0])]
    for name in called(_TRIAL_AXES, along):
        own = np.tile(pd.factorize(array[name].to_numpy(), use_na_sentinel=False)[0], n_trials)
        table.trial = pd.factorize(table.trial * n_steps + own)[0]
    return table
