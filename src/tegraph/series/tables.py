"""Every accepted form of input, brought to one table with its trials stacked."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tegraph.errors import InputError, left_out, listing
from tegraph.limits import check_size
from tegraph.series import names
from tegraph.series.encoding import FEW_COLUMNS
from tegraph.series.frame_times import index_times
from tegraph.series.labelled_arrays import from_xarray
from tegraph.series.recordings import from_mne
from tegraph.series.table import Table, one_trial, stacked_trials


def as_table(values: Any, keep: Collection = ()) -> Table:
    """`keep` names channels of a recording that stay, whatever their type."""
    if isinstance(values, Table):
        return values
    if library := _library(values):
        return from_xarray(values) if library == "xarray" else from_mne(values, keep)
    if isinstance(values, pd.Series | pd.DataFrame):
        return _from_frame(values.to_frame() if values.ndim == 1 else values)
    if isinstance(values, Mapping):
        return _from_mapping(values)
    if isinstance(values, list | tuple) and values and _is_trial(values[0]):
        return _stack([as_table(trial, keep) for trial in values])
    return _from_array(values)


def plain_names(names: Sequence[Any], *, distinct: bool = True) -> list[Hashable]:
    """Names as built-in types, which every export can keep."""
    plain = [_plain_name(name) for name in names]
    if distinct and len(set(plain)) < len(plain):
        repeated = [name for name, count in Counter(plain).items() if count > 1]
        raise InputError(f"more than one column is called {listing(repeated)}; rename them")
    return plain


def _plain_name(name: Any) -> Hashable:
    if isinstance(name, np.generic):
        name = name.item()
    if isinstance(name, tuple):
        return tuple(_plain_name(part) for part in name)
    if isinstance(name, str | int) or (isinstance(name, float) and np.isfinite(name)):
        return name
    raise InputError(f"{name!r} cannot name a variable; use text, a number or a tuple of these")


def _library(values: Any) -> str | None:
    """The objects of xarray and MNE are recognised without importing either."""
    homes = {kind.__module__.partition(".")[0] for kind in type(values).__mro__}
    return next(iter(homes & {"xarray", "mne"}), None)


def _is_trial(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and np.ndim(item[0]) > 0
    if _library(item) and getattr(item, "ndim", None) != 1:
        return True
    if np.ndim(item) == 1:
        raise InputError(
            "a list of 1-D arrays could be variables or trials; pass a dict of name to array "
            "for variables, or a list of (time, column) arrays for trials"
        )
    return isinstance(item, Mapping) or np.ndim(item) > 1


def _as_array(values: Any, what: str) -> np.ndarray:
    if np.ma.isMaskedArray(values):
        return np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"the rows of {what} differ in length; fill them out with NaN") from None
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        # NumPy would turn the numbers and NaN beside any text into text as well.
        return np.asarray(values, dtype=object)
    return array


def _from_array(values: Any) -> Table:
    array = _as_array(values, "the data")
    if array.ndim not in (1, 2, 3):
        raise InputError(
            "the data must be shaped (time, column) or (trial, time, column), not "
            f"{array.shape or type(values).__name__}; to open a file, use tegraph.read"
        )
    if array.ndim == 3:
        check_size(len(array) * array.shape[1], array.shape[2])
        return stacked_trials(array, range(array.shape[2]))
    check_size(len(array), array.shape[1] if array.ndim == 2 else 1)
    return Table(pd.DataFrame(array, copy=False), one_trial(len(array)))


def _from_frame(frame: pd.DataFrame) -> Table:
    index, trial = frame.index, one_trial(len(frame))
    if index.nlevels > 1:
        if all(any(p.fullmatch(str(n)) for p in names.CALENDAR.values()) for n in index.names):
            return _from_frame(frame.reset_index())
        if len(names.called(names.TRIAL, index.names[:-1])) < index.nlevels - 1:
            raise InputError(
                "an index of several levels must be (trial, time), with the first named 'trial'; "
                "rename it, or pass a list with one table for each trial"
            )
        trial = pd.factorize(index.droplevel(-1))[0]
        table = Table(frame.reset_index(drop=True), trial, time=index.get_level_values(-1))
        if subjects := names.called(names.SUBJECT, index.names[:-1]):
            table.subject = pd.factorize(index.get_level_values(subjects[0]))[0]
        return table
    if index.dtype.kind == "O" and names.are_taxa(index) and not names.are_taxa(frame.columns):
        numbers = frame.select_dtypes(["number", "bool"])
        table = _from_frame(numbers.T)
        table.notes.append("The rows are labelled as taxa, so each is taken as a variable.")
        texts = frame.columns.difference(numbers.columns, sort=False).tolist()
        table.notes += left_out(texts, "as text about the variables")
        return table
    frame = frame.copy(deep=False)  # before pandas 3, reset_index copies every cell
    frame.index = pd.RangeIndex(len(frame))
    return Table(frame, trial, time=index_times(index))


def _from_mapping(variables: Mapping[Any, Any]) -> Table:
    columns: dict[Hashable, Any] = {}
    groups: list[Hashable] = []
    for name, entry in variables.items():
        array = entry.array if isinstance(entry, pd.Series) else _as_array(entry, repr(name))
        if array.ndim == 1:
            columns[name] = array
        elif array.ndim == 2 and array.shape[1]:
            columns |= {f"{name}[{index}]": column for index, column in enumerate(array.T)}
        else:
            raise InputError(
                f"{name!r} must be shaped (time,) or (time, column), not {array.shape}; "
                "for trials, pass a list of dicts"
            )
        groups += [name] * (1 if array.ndim == 1 else array.shape[1])
        if len(array) != len(variables[groups[0]]):
            raise InputError(
                f"{name!r} has {len(array)} steps and {groups[0]!r} has "
                f"{len(variables[groups[0]])}; fill out the shorter with NaN"
            )
    if len(columns) < len(groups):
        raise InputError("a variable is named like a column of a vector variable; rename it")
    indexes = [entry.index for entry in variables.values() if isinstance(entry, pd.Series)]
    if any(not index.equals(indexes[0]) for index in indexes):
        raise InputError("the Series have different indexes; align them in one DataFrame first")
    index = indexes[0] if indexes else None
    table = _from_frame(pd.DataFrame(columns, index, copy=len(columns) > FEW_COLUMNS))
    table.groups = None if groups == list(columns) else groups
    return table


def _stack(trials: list[Table]) -> Table:
    first = trials[0]
    for number, trial in enumerate(trials):
        if set(trial.frame.columns) != set(first.frame.columns):
            odd = first.frame.columns.symmetric_difference(trial.frame.columns, sort=False)
            raise InputError(
                f"trials 0 and {number} differ in the columns {listing(odd)}; "
                "give every trial the same columns"
            )
    starts = np.cumsum([0] + [trial.trial.max(initial=0) + 1 for trial in trials])
    table = Table(
        pd.concat([trial.frame for trial in trials], ignore_index=True),
        np.concatenate([trial.trial + start for trial, start in zip(trials, starts, strict=False)]),
        first.groups,
        notes=list(dict.fromkeys(note for trial in trials for note in trial.notes)),
    )
    if starts[-1] > len(trials):  # each item has trials of its own
        table.subject = np.repeat(np.arange(len(trials)), [len(trial.frame) for trial in trials])
    if any(trial.time is not None for trial in trials):
        times = [trial.frame.index if trial.time is None else trial.time for trial in trials]
        table.time = times[0].append(times[1:])
    if len(known := [t.starts for t in trials if t.starts is not None]) == len(trials):
        table.starts = np.concatenate(known)
    return table
