"""A delimited text file as a `TimeSeries`."""

import re
from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tegraph.errors import InputError, listing, suggestion, warn
from tegraph.files import cells
from tegraph.files.delimited import read_cells
from tegraph.series.timeseries import TimeSeries

# A capital T is as often a temperature.
_TIME_NAME = re.compile(
    r"(t|(?i:time(stamp|step|point)?|date(time)?|step|day|week|year)s?)( *[(\[].*)?"
)
_ROWS_THAT_PROVE_A_COUNTER = 10
_TRIAL_NAME = re.compile("trial|subject|epoch|replicate", re.IGNORECASE)


def read(
    path: str | PathLike,
    *,
    time: Any = None,
    trial: Any = None,
    drop: Sequence[Hashable] = (),
    groups: Mapping[Hashable, Any] | None = None,
    missing: Sequence[str | float] = (),
    repeats: str = "auto",
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    encoding: str = "utf-8-sig",
) -> TimeSeries:
    """Read a CSV or similar table, with a row for each time and a column for each variable.

    Parameters
    ----------
    time : name or False, optional
        The column of times. By default it is recognised by its name or its dates. ``False``
        takes the rows as consecutive steps.
    trial : name or False, optional
        The column that says which trial or subject a row belongs to. By default it is
        recognised by its name.
    drop : list of names
        Columns to leave out.
    groups : dict, optional
        Variables of several columns, such as ``{"V1": "v1_*", "gaze": ["x", "y"]}``. A ``*``
        stands for any text. Other columns stay variables of their own.
    missing : list
        Marks for a missing value, besides an empty cell, ``NA``, ``NaN`` and the like.
    repeats : {"auto", "mean", "first"}
        As for `TimeSeries`.
    header : int, optional
        The line that holds the names, counting from 1, or 0 for none.
    separator, decimal, date_format : str, optional
        For a file that does not make them clear, such as ``";"``, ``","`` and ``"%d/%m/%Y"``.
    encoding : str
        The file's text encoding.
    """
    marks = [str(mark) for mark in _listed(missing)]
    frame, layout = read_cells(Path(path).expanduser(), encoding, separator, decimal, header, marks)
    frame = frame.drop(columns=[_column(frame, name) for name in _listed(drop)])
    notes = list(layout.notes)

    trial = _find_trial(frame, notes) if trial is None else _column(frame, trial)
    time = _find_time(frame, notes) if time is None else _column(frame, time)
    if time is trial is False:
        # Without times, an empty row amid the data may be a step that was not observed.
        frame = frame.loc[frame.first_valid_index() : frame.last_valid_index()]
    else:
        frame = frame.dropna(how="all")
    if frame.empty:
        raise InputError(f"{path} has no rows of data; check that it was saved whole")
    if time is not False and trial is not False and time == trial:
        raise InputError(f"{time!r} cannot be both time and trial; name two columns")

    index = _row_index(frame, time, trial, layout.decimal, date_format)
    frame = frame.drop(columns=[name for name in (time, trial) if name is not False])
    frame = _variables(frame, layout.decimal, notes)
    if notes:
        warn(" ".join(notes))
    labels = None if groups is None else _group_labels(frame, groups)
    series = TimeSeries(frame.set_axis(index), groups=labels, repeats=repeats)
    series.notes = (*notes, *series.notes)
    return series


def _listed(items: Any) -> list:
    return list(items) if pd.api.types.is_list_like(items) else [items]


def _column(frame: pd.DataFrame, name: Any) -> Any:
    """The column that `name` means, whatever its letter case."""
    if name is False or name in frame.columns:
        return name
    alike = [column for column in frame if str(column).lower() == str(name).strip().lower()]
    if len(alike) != 1:
        raise InputError(f"the file has no column {name!r}; {suggestion(name, list(frame))}")
    return alike[0]


def _group_labels(frame: pd.DataFrame, groups: Mapping[Hashable, Any]) -> list[Hashable]:
    if not isinstance(groups, Mapping):
        raise InputError("groups must be a dict from each variable's name to its columns")
    labels: dict[Hashable, Hashable] = {}
    for group, members in groups.items():
        for column in (found for member in _listed(members) for found in _matching(frame, member)):
            if labels.setdefault(column, group) != group:
                raise InputError(f"{column!r} is in both {labels[column]!r} and {group!r}; choose")
    if taken := [group for group in groups if group in frame and group not in labels]:
        raise InputError(f"{listing(taken)} is also a column outside the group; rename the group")
    return [labels.get(column, column) for column in frame]


def _matching(frame: pd.DataFrame, pattern: Any) -> list:
    if pattern in frame or "*" not in str(pattern):
        return [_column(frame, pattern)]
    expression = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE)
    if not (found := [column for column in frame if expression.fullmatch(str(column))]):
        raise InputError(f"no column matches {pattern!r}; the file has {listing(frame)}")
    return found


def _find_trial(frame: pd.DataFrame, notes: list[str]) -> Any:
    found = [name for name in frame if _TRIAL_NAME.fullmatch(str(name))]
    repeating = [name for name in found if frame[name].nunique() <= frame[name].count() / 2]
    return _only(repeating, "trial", notes)


def _find_time(frame: pd.DataFrame, notes: list[str]) -> Any:
    found = [name for name in frame if _TIME_NAME.fullmatch(str(name))]
    for name, dtype in frame.dtypes.items() if not found else ():
        if dtype.kind == "O" and cells.are_dates(frame[name].dropna()):
            found.append(name)
    if not found and "" in frame and frame[""].dtype.kind in "if":
        # An exported index keeps the holes where rows were filtered out.
        found = [""] if (frame[""].dropna().diff().iloc[1:] > 0).all() else []
    return _only(found, "time", notes)


def _only(found: list, role: str, notes: list[str]) -> Any:
    if len(found) > 1:
        raise InputError(
            f"{listing(found)} could each be the {role}; name one with {role}=, and leave out "
            "the others with drop="
        )
    if found and found[0] != "":
        notes.append(f"{found[0]!r} is taken as the {role}.")
    return found[0] if found else False


def _row_index(
    frame: pd.DataFrame, time: Any, trial: Any, decimal: str, date_format: str | None
) -> pd.Index:
    times = None if time is False else cells.as_times(frame[time], decimal, date_format)
    if trial is False:
        return pd.RangeIndex(len(frame)) if times is None else pd.Index(times, name=time or "time")
    trials = frame[trial]
    cells.refuse(trials, trials.isna(), "and every row needs a trial; fill it in")
    if times is None:
        times = trials.groupby(trials).cumcount()
    return pd.MultiIndex.from_arrays([trials, times], names=["trial", time or "time"])


def _variables(frame: pd.DataFrame, decimal: str, notes: list[str]) -> pd.DataFrame:
    """The columns as numbers or labels, without those that only number the rows."""
    if "" in frame:
        notes.append("Left out, as row labels: the unnamed first column.")
        frame = frame.drop(columns="")
    plain = frame.select_dtypes("number")
    doubtful = {*frame.columns.difference(plain.columns), *plain.columns[np.isinf(plain).any()]}
    for name in [name for name in frame if name in doubtful]:
        frame[name] = cells.as_values(frame[name], decimal)
    if len(frame) >= _ROWS_THAT_PROVE_A_COUNTER:
        numbers = frame.select_dtypes("number")
        rising = numbers.columns[(np.diff(numbers.iloc[:3], axis=0) == 1).all(axis=0)]
        if counters := [name for name in rising if (np.diff(frame[name]) == 1).all()]:
            notes.append(f"Left out, as it only counts the rows: {listing(counters)}.")
            frame = frame.drop(columns=counters)
    return frame
