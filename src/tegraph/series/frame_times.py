"""The times of data in memory: as the caller gives them, or as the index or the columns do."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from tegraph.errors import InputError, left_out, listing, suggestion
from tegraph.series import dates, names, time_columns
from tegraph.series.encoding import has_too_many_labels, of_kind
from tegraph.series.table import Table, one_trial

_HINTS = re.compile(
    "|".join(p.pattern for p in (names.TIME, names.MAYBE_TIME, names.DATE, names.CALENDAR["year"])),
    re.IGNORECASE,
)
_NUMBERED = re.compile(rf"{dates.NUMBERED_TIME}|^-?[\d.]+$")


def index_times(index: pd.Index) -> pd.Index | None:
    """A frame's index, if it holds times."""
    if index.dtype.kind in "Mm" or isinstance(index, pd.PeriodIndex):
        return index
    if index.dtype.kind not in "iuf":
        numbered = len(index) and _NUMBERED.match(str(index[0]))
        named = numbered and names.TIME.fullmatch(str(index.name))
        return index if named or dates.time_kind(pd.Series(index)) else None
    if index.name is not None:
        return index
    if index.is_monotonic_increasing:
        # It keeps the holes that dropna() or a filter left.
        return index if index.is_unique and not isinstance(index, pd.RangeIndex) else None
    # Otherwise it is a trace of the user's own sorting, unless it is years.
    runs = one_trial(len(index))
    return index if time_columns.counts_years(pd.Series(index), lambda: runs) else None


def only_counts_rows(index: pd.Index) -> bool:
    return isinstance(index, pd.RangeIndex) and index_times(index) is None


def parsed_times(times: pd.Index, runs: np.ndarray, date_format: str | None = None) -> pd.Index:
    """Numbers, dates or durations, from these or from text."""
    kind = times.dtype.kind
    if kind in "Mm" or (kind in "iuf" and not dates.in_calendar(times.min())):
        return times
    name = "time" if times.name is None else times.name
    return _times_in(pd.DataFrame({name: times}), [name], date_format, runs)


def take_time(table: Table, time: Any, date_format: str | None, keep: Collection) -> None:
    """Set `table.time`, and take its columns out of the variables unless they are in `keep`."""
    frame = table.frame
    texts = isinstance(time, list) and bool(time) and all(isinstance(name, str) for name in time)
    several = texts and all(name in frame for name in time)
    if time is False or (isinstance(time, str) and time == "none" and time not in frame):
        table.time = None
    elif time is None:
        _recognise(table, date_format, keep)
    elif several or (pd.api.types.is_hashable(time) and time in frame):
        columns = time if several else [time]
        table.time = _times_in(frame, columns, date_format, table.trial)
        _remove(table, columns, keep)
    elif pd.api.types.is_list_like(time):
        table.time = _times_of_rows(time, table.trial)
    elif table.time is None or table.time.name != time:
        raise InputError(f"there is no time column {time!r}; {suggestion(time, list(frame))}")
    if table.time is not None:
        table.time = parsed_times(table.time, table.trial, date_format)
    if not table.oriented and (suspects := of_kind(frame := table.frame, "OM")):
        kinds = dates.time_kinds(frame[suspects])
        others = [n for n, kind in kinds.items() if kind == "date" and not _is_label(frame[n])]
        _remove(table, others, ())
        table.notes += left_out(others, "as times or dates")


def _is_label(column: pd.Series) -> bool:
    """Such as the date of a batch, which text can stand for as well as any name."""
    return column.dtype.kind == "O" and not has_too_many_labels(column.nunique(), column.count())


def _recognise(table: Table, date_format: str | None, keep: Collection) -> None:
    """Find the time among the columns, as in a file, unless the index is plainly it."""
    frame, index = table.frame, table.time
    if table.oriented or frame.empty:
        return
    if index is not None and (index.dtype.kind not in "iuf" or _HINTS.fullmatch(str(index.name))):
        return
    if all(dtype.kind in "biuf" for dtype in frame.dtypes.tolist()):
        # Names and the first cell rule out most tables of numbers, which saves the search.
        text = [name for name in frame.columns.tolist() if isinstance(name, str)]
        if not text or not (any(map(_HINTS.fullmatch, text)) or dates.in_calendar(frame.iat[0, 0])):
            return

    frame = _without_periods(frame)
    labels, within = _subjects(table)
    free = [name for name in frame if name not in labels]
    if not (columns := time_columns.TimeSearch(frame, free, lambda: within, strict=True).find()):
        return
    times = _times_in(frame, columns, date_format, within)
    typed = frame[columns[0]].dtype.kind in "Mm"
    if not typed and not time_columns.orders_rows(pd.Series(times), within):
        return
    if not typed or len(columns) > 1:
        table.notes.append(taken_as("time", columns))
    table.time = times
    _remove(table, columns, keep)


def take_subjects(table: Table, keep: Collection) -> None:
    """A column such as `subject` gives the trials where it tells apart rows of the same time."""
    if table.oriented or table.time is None:
        return
    labels, within = _subjects(table)

    def n_repeats(trial: np.ndarray) -> int:
        return int(pd.DataFrame({"trial": trial, "time": table.time}).duplicated().sum())

    if labels and n_repeats(within) < n_repeats(table.trial):
        table.trial = within
        if subjects := names.called(names.SUBJECT, labels):
            table.subject = time_columns.combination_codes(table.frame, subjects)
        table.notes.append(taken_as("trial", labels))
        _remove(table, labels, keep)


def _subjects(table: Table) -> tuple[list, np.ndarray]:
    """The columns that are named like trials, and each row's trial if they counted."""
    frame = table.frame
    labels = [n for n in names.called(names.TRIAL, frame) if time_columns.repeats(frame[n])]
    if not labels:
        return labels, table.trial
    codes = time_columns.combination_codes(frame, labels)
    return labels, pd.factorize(table.trial * (codes.max() + 1) + codes)[0]


def taken_as(role: str, columns: list) -> str:
    shown = "The unnamed first column" if columns == [""] else listing(columns)
    return f"{shown} {'is' if len(columns) == 1 else 'together are'} taken as the {role}."


def _without_periods(frame: pd.DataFrame) -> pd.DataFrame:
    periods = [name for name, kind in frame.dtypes.items() if isinstance(kind, pd.PeriodDtype)]
    frame = frame.copy(deep=False)
    for name in periods:
        frame[name] = frame[name].dt.to_timestamp()
    return frame


def _times_in(
    frame: pd.DataFrame, columns: list, date_format: str | None, runs: np.ndarray
) -> pd.Index:
    parts = _without_periods(frame[columns]).rename_axis("row")
    times, kind = parts.iloc[:, 0], dates.time_kind(parts.iloc[:, 0])
    written = times.dtype.kind not in "Mm" and (kind or date_format or times.dtype.kind == "O")
    if written or len(columns) > 1:
        times = dates.as_times(parts, ".", date_format)
    index = pd.Index(times).rename(columns[0] if len(columns) == 1 else "time")
    return time_columns.past_midnight(index, runs) if written and kind == "clock" else index


def _remove(table: Table, columns: list, keep: Collection) -> None:
    frame = table.frame
    gone = [n for n in columns if n not in keep or dates.time_kind(frame[n]) in ("date", "clock")]
    stays = ~frame.columns.isin(gone)
    if table.groups:
        table.groups = [group for group, kept in zip(table.groups, stays, strict=True) if kept]
    table.frame = frame.drop(columns=gone)


def _times_of_rows(time: Any, trial: np.ndarray) -> pd.Index:
    nested = len(time) > 0 and pd.api.types.is_list_like(next(iter(time)))
    times = pd.Index(np.concatenate(list(time))) if nested else pd.Index(time)
    lengths = np.bincount(trial)
    if len(times) == len(trial):
        return times
    if (lengths == len(times)).all():
        return times[np.tile(np.arange(len(times)), len(lengths))]
    raise InputError(f"time has {len(times)} values for {len(trial)} rows; give one for each row")
