"""Which columns say when a row was observed, in which trial, and of which variable."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tegraph.errors import InputError, listing
from tegraph.reading import cells, dates, names
from tegraph.reading.sheet import Options, Sheet, of_kind

_TIMES_THAT_SHOW_A_STEP = 10


@dataclass(frozen=True)
class Roles:
    time: list
    trial: list
    variable: Any = None


def find_roles(sheet: Sheet, options: Options) -> Roles:
    frame = sheet.frame
    time, trial = (
        names.each(frame.columns, given or []) for given in (options.time, options.trial)
    )
    variable = None
    if options.names_from is not None and not sheet.names_given:
        variable = names.one(frame.columns, options.names_from)
    if clash := [name for name in time if name in (*trial, variable)]:
        raise InputError(f"{clash[0]!r} cannot be both time and trial; name two columns")
    taken = [*time, *trial, variable]
    if options.trial is None and sheet.trials is None:
        trial = [
            n for n in names.called(names.TRIAL, frame) if n not in taken and repeats(frame[n])
        ]
    if variable is None:
        variable = _find_variable(frame, taken)
    if options.time is None and sheet.times is None:
        time = _find_time(sheet, _keys(Roles(time, trial, variable)))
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
    if len(roles.time) == 1 and dates.time_kind(sheet.frame[roles.time[0]]) == "clock":
        _pass_midnight(sheet, roles)
    for role, found, given in (
        ("trial", roles.trial, options.trial),
        ("time", roles.time, options.time),
    ):
        if given is None and found:
            shown = "The unnamed first column" if found == [""] else listing(found)
            verb = "is" if len(found) == 1 else "together are"
            sheet.notes.append(f"{shown} {verb} taken as the {role}.")
    sheet.remove([*roles.time, *roles.trial])


def trial_labels(frame: pd.DataFrame, columns: list) -> pd.Categorical:
    """Labels that are the same for one trial in every file."""
    for name in columns:
        cells.refuse(frame[name], frame[name].isna(), "and every row needs a trial; fill it in")
    codes = _codes(frame, columns)
    firsts = frame[columns].iloc[np.flatnonzero(~pd.Index(codes).duplicated())]
    labels = pd.Index(list(firsts.itertuples(index=False, name=None)), tupleize_cols=False)
    return pd.Categorical.from_codes(codes, labels)


def repeats(column: pd.Series) -> bool:
    return 0 < column.nunique() <= column.count() / 2


def _codes(frame: pd.DataFrame, columns: list) -> np.ndarray:
    """A number for each combination of values, in order of appearance."""
    codes = np.zeros(len(frame), dtype=np.int64)
    for name in columns:
        own, distinct = pd.factorize(frame[name], use_na_sentinel=False)
        codes = pd.factorize(codes * len(distinct) + own)[0] if codes.any() else own
    return codes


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
    named = names.called(names.TIME, free)
    kinds = dates.time_kinds(frame[sheet.aside] if sheet.aside else frame)
    kinds = {name: kind for name, kind in kinds.items() if name not in keys}
    dated = [name for name, kind in kinds.items() if kind == "date"]
    clocks = [name for name, kind in kinds.items() if kind == "clock"]
    parts = {unit: name for unit, name in dates.calendar_parts(frame).items() if name in free}
    within_day = _chain(parts, ("hour", "minute", "second"))

    if dated:
        day = _only([name for name in dated if name in named] or dated)
    elif "year" in parts and "day" in parts and names.DAY_OF_YEAR.fullmatch(parts["day"]):
        day = [parts["year"], parts["day"]]
    elif "year" in parts and "month" in parts:
        day = _chain(parts, ("year", "month", "day"))
    elif "year" in parts and (within_year := parts.get("week", parts.get("quarter"))):
        # With one row a year, a week is a measurement, such as that of first flowering.
        several_a_year = pd.Index(_codes(frame, [*keys, parts["year"]])).has_duplicates
        day = [parts["year"], within_year] * several_a_year
    else:
        day = []
    if day:
        coarse = day[-1] in map(parts.get, ("quarter", "month", "week"))
        if coarse or not (clocks or within_day) or _has_clock(frame[day[0]]):
            return day
        clock = names.called(names.CLOCK, clocks)[:1]
        several_a_day = pd.Index(_codes(frame, [*keys, *day])).has_duplicates
        return day + (clock or (within_day or _only(clocks) if several_a_day else []))

    if found := [name for name in named if name in clocks] or named or clocks:
        return _only(found)
    likely = [*names.called(names.MAYBE_TIME, free), *([""] if "" in free else [])]
    runs = _codes(frame, keys) if sheet.trials is None else sheet.trial_codes()
    rising = [name for name in likely if _rises(cells.as_numbers(frame[name], sheet.decimal), runs)]
    # An exported index keeps the holes where rows were filtered out.
    found = [name for name in rising if name != ""] or rising
    return _only(found or [name for name in free[:1] if _ticks(frame[name], runs)])


def _ticks(column: pd.Series, runs: np.ndarray) -> bool:
    """Whether a column rises like a clock: by one step, but for rounding and a few gaps."""
    if names.IDENTIFIER.fullmatch(str(column.name)) or len(column) < _TIMES_THAT_SHOW_A_STEP:
        return False
    head = column[: cells.CELLS_SAMPLED]
    if not _rises(head, runs[: len(head)]) or not _rises(column, runs):
        return False
    steps = head.groupby(runs[: len(head)]).diff().dropna()
    return bool(np.isclose(steps, steps.median(), rtol=0.05, atol=0).mean() > 0.75)


def _chain(parts: dict[str, str], units: tuple[str, ...]) -> list[str]:
    """The columns for `units`, up to the first that has none."""
    present = next((at for at, unit in enumerate(units) if unit not in parts), len(units))
    return [parts[unit] for unit in units[:present]]


def _has_clock(column: pd.Series) -> bool:
    head = column[:100].dropna()
    if column.dtype.kind == "M":
        return bool((head != head.dt.normalize()).any())
    return bool(head.astype(str).str.contains(":").any())


def _rises(numbers: pd.Series, runs: np.ndarray) -> bool:
    if numbers.dtype.kind not in "iuf" or numbers.isna().any():
        return False
    numbers = numbers.astype(float)  # unsigned differences would never fall
    steps = (numbers.groupby(runs) if runs.any() else numbers).diff().dropna()
    return len(steps) > 0 and bool((steps >= 0).all() and (steps > 0).mean() > 0.9)


def _only(found: list) -> list:
    if len(found) > 1:
        raise InputError(
            f"{listing(found)} could each be the time; name one with time=, or several if they "
            "are its parts"
        )
    return found


def _crowded(sheet: Sheet, keys: list) -> bool:
    """Whether many rows share both their time and their `keys`."""
    times = sheet.times
    if times is None or (times.is_monotonic_increasing and times.is_unique):
        return False
    runs, clock = _codes(sheet.frame, keys) + sheet.trial_codes(), times.to_numpy()
    if (np.diff(runs) >= 0).all() and ((clock[1:] > clock[:-1]) | (np.diff(runs) > 0)).all():
        return False
    moments, distinct = pd.factorize(times)
    return pd.Index(runs * len(distinct) + moments).duplicated().mean() > 0.25


def _keys(roles: Roles) -> list:
    return [*roles.trial, *([] if roles.variable is None else [roles.variable])]


def _identified_trials(sheet: Sheet, roles: Roles) -> list:
    """An ID such as `station_id` marks trials if it tells apart rows of the same time."""
    frame, keys = sheet.frame, _keys(roles)
    for name in names.called(names.IDENTIFIER, frame):
        if name in (*keys, *roles.time) or not repeats(frame[name]):
            continue
        if sheet.times is None and (np.diff(_codes(frame, [*keys, name])) >= 0).all():
            return [name]
        if _crowded(sheet, keys) and not _crowded(sheet, [*keys, name]):
            return [name]
    return []


def _check_repeats(sheet: Sheet, roles: Roles) -> None:
    """Name the column that would tell apart rows of the same time, before they are merged."""
    keys = _keys(roles)
    if not _crowded(sheet, keys):
        return
    labels = [*of_kind(sheet.frame, "O"), *of_kind(sheet.frame, "iu")[:3]]
    for name in (name for name in labels if name not in (*keys, *roles.time)):
        column = sheet.frame[name]
        few = column.dtype.kind == "O" or column.nunique() ** 2 <= len(column)
        if few and repeats(column) and not _crowded(sheet, [*keys, name]):
            trial = ",".join(map(str, [*roles.trial, name]))
            raise InputError(
                f"rows share their times and differ in {name!r}; pass trial={trial!r} if they are "
                f"separate series, names_from={name!r} if they are separate variables, or "
                "repeats='mean' if they are replicates"
            )


def _check_is_time(sheet: Sheet, roles: Roles) -> None:
    """A column called time may be a reaction time, by which the rows must not be sorted."""
    times = pd.Series(sheet.times)
    head = times[: cells.CELLS_SAMPLED]
    if head.dtype.kind not in "iuf" or head.nunique() < _TIMES_THAT_SHOW_A_STEP:
        return
    steps = head.groupby(_codes(sheet.frame[: len(head)], _keys(roles))).diff()
    if min((steps > 0).mean(), (steps < 0).mean()) < 0.25:
        return
    intervals = np.diff(np.unique(times))
    if (np.abs(intervals / np.median(intervals) - 1) < 0.5).mean() < 0.5:
        raise InputError(
            f"{head.name!r} is neither in order nor evenly spaced; pass time={head.name!r} if it "
            "is the time, or time='none' if it is a measurement"
        )


def _pass_midnight(sheet: Sheet, roles: Roles) -> None:
    """Times of day alone would otherwise be sorted into a single day."""
    times = pd.Series(sheet.times)
    runs = _codes(sheet.frame, _keys(roles))
    steps = times.groupby(runs).diff()
    falls = steps < pd.Timedelta(0)
    if falls.any() and (steps[falls] < pd.Timedelta(hours=-12)).all():
        days = pd.to_timedelta(falls.groupby(runs).cumsum(), unit="D")
        sheet.times = pd.Index(times + days, name=times.name)
        sheet.notes.append("Where the time of day starts again, a new day is taken to begin.")
