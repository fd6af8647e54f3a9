"""Which columns say when a row was observed, in which trial, and of which variable."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from tegraph.errors import InputError, listing
from tegraph.reading.sheet import Options, Sheet
from tegraph.series import cells, dates, names, time_columns
from tegraph.series.encoding import of_kind
from tegraph.series.frame_times import taken_as
from tegraph.series.time_columns import combination_codes, repeats

_LABELS_PAIRED = 6


@dataclass(frozen=True)
class Roles:
    time: list
    trial: list
    variable: Any = None

    @property
    def keys(self) -> list:
        """The columns that tell apart rows of the same time."""
        return [*self.trial, *([] if self.variable is None else [self.variable])]


def find_roles(sheet: Sheet, options: Options) -> Roles:
    frame = sheet.frame
    time = names.each(frame.columns, options.time or [])
    trial = names.each(frame.columns, options.trial or [])
    variable = None
    if options.names_from is not None and not sheet.names_given:
        variable = names.one(frame.columns, options.names_from)
    if clash := [name for name in time if name in (*trial, variable)]:
        raise InputError(f"{clash[0]!r} cannot be both time and trial; name two columns")
    taken = [*time, *trial, variable]
    for name in dict.fromkeys([*trial, variable, *names.called(names.ROW_LABEL, frame)]):
        if name is not None and name not in time and _heads_runs(frame[name]):
            frame[name] = frame[name].ffill()
    if options.trial is None and sheet.trials is None:
        named = names.called(names.TRIAL, frame)
        trial = [name for name in named if name not in taken and repeats(frame[name])]
    if variable is None:
        variable = _find_variable(frame, taken)
    if options.time is None and sheet.times is None:
        time = _find_time(sheet, Roles(time, trial, variable).keys)
    return Roles(time, trial, variable)


def assign(sheet: Sheet, roles: Roles, options: Options) -> None:
    """Set the sheet's times and trials, and take their columns out of it."""
    if options.time == []:
        sheet.times = None
    if roles.time:
        times = dates.as_times(sheet.frame[roles.time], sheet.decimal, options.date_format)
        label = roles.time[0] if len(roles.time) == 1 and roles.time[0] != "" else "time"
        sheet.times = pd.Index(times, name=label)
    if options.trial is None and sheet.trials is None:
        roles = replace(roles, trial=[*roles.trial, *_identified_trials(sheet, roles)])
    if options.repeats == "auto" and roles.time:
        _check_repeats(sheet, roles)
    if options.time is None and len(roles.time) == 1:
        _check_is_time(sheet, roles)
    if roles.trial:
        sheet.trials = trial_labels(sheet.frame, roles.trial)
        if subjects := names.called(names.SUBJECT, roles.trial):
            sheet.subject_of = itemgetter(slice(at := roles.trial.index(subjects[0]), at + 1))
    if len(roles.time) == 1 and dates.time_kind(sheet.frame[roles.time[0]]) == "clock":
        clock = sheet.times
        sheet.times = time_columns.past_midnight(clock, combination_codes(sheet.frame, roles.keys))
        if sheet.times is not clock:
            sheet.notes.append("Where the time of day starts again, a new day is taken to begin.")
    if options.trial is None and roles.trial:
        sheet.notes.append(taken_as("trial", roles.trial))
    if options.time is None and roles.time:
        sheet.notes.append(taken_as("time", roles.time))
    sheet.remove([*roles.time, *roles.trial])


def trial_labels(frame: pd.DataFrame, columns: list) -> pd.Categorical:
    """Labels that are the same for one trial in every file."""
    for name in columns:
        cells.refuse(frame[name], frame[name].isna(), "and every row needs a trial; fill it in")
    codes = combination_codes(frame, columns)
    firsts = frame[columns].iloc[np.flatnonzero(~pd.Index(codes).duplicated())]
    spelt = (cells.as_names(column) for _, column in firsts.items())
    labels = pd.Index(list(zip(*spelt, strict=True)), tupleize_cols=False)
    return pd.Categorical.from_codes(codes, labels)


def _heads_runs(column: pd.Series) -> bool:
    """Whether a label is written only on its first row, as when merged cells are saved as text."""
    written = column.notna().to_numpy()
    return bool(written[0] and written.mean() <= 0.5)


def _find_variable(frame: pd.DataFrame, taken: list) -> Any:
    """In a tidy table, one column names the variable and another holds its value."""
    if len(names.called(names.VALUE, frame)) != 1:
        return None
    found = [name for name in names.called(names.VARIABLE, frame) if name not in taken]
    found = [n for n in found if frame[n].dtype.kind == "O" or names.IDENTIFIER.fullmatch(n)]
    return next((name for name in found if repeats(frame[name])), None)


def _find_time(sheet: Sheet, keys: list) -> list:
    frame = sheet.frame
    free = [name for name in sheet.aside or frame.columns.tolist() if name not in keys]
    runs = cache(
        lambda: combination_codes(frame, keys) if sheet.trials is None else sheet.trial_codes()
    )
    return time_columns.TimeSearch(frame, free, runs, sheet.decimal).find()


def _crowded(sheet: Sheet, keys: list) -> bool:
    """Whether many rows share both their time and their `keys`."""
    times = sheet.times
    if times is None or (times.is_monotonic_increasing and times.is_unique):
        return False
    runs, clock = combination_codes(sheet.frame, keys) + sheet.trial_codes(), times.to_numpy()
    if (np.diff(runs) >= 0).all() and ((clock[1:] > clock[:-1]) | (np.diff(runs) > 0)).all():
        return False
    moments, distinct = pd.factorize(times)
    return pd.Index(runs * len(distinct) + moments).duplicated().mean() > 0.25


def _identified_trials(sheet: Sheet, roles: Roles) -> list:
    """An ID such as `station_id` marks trials if it tells apart rows of the same time."""
    frame, keys = sheet.frame, roles.keys
    for name in names.called(names.IDENTIFIER, frame):
        if name in (*keys, *roles.time) or not repeats(frame[name]):
            continue
        if sheet.times is None and (np.diff(combination_codes(frame, [*keys, name])) >= 0).all():
            return [name]
        if _crowded(sheet, keys) and not _crowded(sheet, [*keys, name]):
            return [name]
    return []


def _check_repeats(sheet: Sheet, roles: Roles) -> None:
    """Name the column that would tell apart rows of the same time, before they are merged."""
    keys = roles.keys
    if not _crowded(sheet, keys):
        return
    # Labels are filled in only to try them, so on a copy.
    sheet = replace(sheet, frame=sheet.frame.copy(deep=False))
    frame, labels = sheet.frame, []
    for name in [*of_kind(frame, "O"), *of_kind(frame, "iu")[:3], *of_kind(frame, "f")[:3]]:
        if name in (*keys, *roles.time):
            continue
        text = frame[name].dtype.kind == "O"
        if text and _heads_runs(frame[name]):
            frame[name] = frame[name].ffill()
        if (text or frame[name].nunique() ** 2 <= len(frame)) and repeats(frame[name]):
            labels += [name] * bool(frame[name].notna().all())
    for own in (*combinations(labels, 1), *combinations(labels[:_LABELS_PAIRED], 2)):
        if not _crowded(sheet, [*keys, *own]):
            trial = ",".join(map(str, [*roles.trial, *own]))
            wide = f"names_from={own[0]!r} if they are separate variables, " * (len(own) == 1)
            raise InputError(
                f"rows share their times and differ in {listing(own)}; pass trial={trial!r} if "
                f"they are separate series, {wide}or repeats='mean' if they are replicates"
            )


def _check_is_time(sheet: Sheet, roles: Roles) -> None:
    """A column called time may be a reaction time, by which the rows must not be sorted."""
    times = pd.Series(sheet.times)
    head = times[: cells.CELLS_SAMPLED]
    if head.dtype.kind not in "iuf" or head.nunique() < time_columns.TIMES_THAT_SHOW_A_STEP:
        return
    steps = head.groupby(combination_codes(sheet.frame[: len(head)], roles.keys)).diff()
    if min((steps > 0).mean(), (steps < 0).mean()) < 0.25:
        return
    if not time_columns.is_evenly_spaced(times.to_numpy(float)):
        raise InputError(
            f"{head.name!r} is neither in order nor evenly spaced; pass time={head.name!r} if it "
            "is the time, or time='none' if it is a measurement"
        )
