"""Which columns of a table are its time, whether it comes from a file or from memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tegraph.errors import InputError, listing
from tegraph.series import cells, dates, names
from tegraph.series.timeline import elapsed

TIMES_THAT_SHOW_A_STEP = 10

# Of the steps between rows. The rest may be gaps, repeats or a change of the clocks.
_MOST = 0.75


@dataclass
class TimeSearch:
    """The ways to find the time among the columns `free`.

    `runs` gives a number for each row's trial. With `strict`, a name alone is not enough.
    """

    frame: pd.DataFrame
    free: list
    runs: Callable[[], np.ndarray]
    decimal: str = "."
    strict: bool = False

    def __post_init__(self) -> None:
        frame, free = self.frame, self.free
        self.kinds = dates.time_kinds(frame if len(free) == frame.shape[1] else frame[free])
        self.named = names.called(names.TIME, free)
        self._likely = [n for n in names.called(names.MAYBE_TIME, free) if n not in self.named]
        self.parts = {u: name for u, name in dates.calendar_parts(frame).items() if name in free}

    def find(self) -> list:
        """The column that holds the time, or its parts, by the surest way that finds any."""
        return self.by_calendar() or self.by_name() or self.by_values()

    def by_calendar(self) -> list:
        """A date or its parts, with any time of day."""
        if not (day := self._day()):
            return []
        clocks = self._of_kind("clock")
        within_day = _chain(self.parts, ("hour", "minute", "second"))
        coarse = day[-1] in map(self.parts.get, ("quarter", "month", "week"))
        if coarse or not (clocks or within_day) or _has_clock(self.frame[day[0]]):
            return day
        clock = names.called(names.CLOCK, clocks)[:1]
        return day + (clock or (within_day or self._only(clocks) if self._several_in(day) else []))

    def by_name(self) -> list:
        named, clocks = self.named, self._of_kind("clock")
        if found := self._choose([name for name in named if name in clocks] or named or clocks):
            return found
        frame, ticks = self.frame, self._compound_ticks
        ordered = [
            name
            for name in self._likely
            if (direction := _direction(self._numbers(name), self.runs()))
            and (name not in ticks or (direction > 0 and (ticks[name] or not self.strict)))
        ]
        counts = (n for n in self._of_kind("count") if frame[n].nunique() ** 2 > len(frame))
        return self._choose(ordered or list(counts))

    def by_values(self) -> list:
        """A leading column that moves like a clock. One that counts down is asked about."""
        frame, free, ticks = self.frame, self.free, self._compound_ticks
        first = free[0] if free and not names.IDENTIFIER.fullmatch(str(free[0])) else None
        leading = free[: 1 + (first == "")] * (first is not None)
        if found := [name for name in leading if counts_years(frame[name], self.runs)]:
            return found[-1:]
        if not self.strict:
            # An exported index keeps the holes where rows were filtered out.
            if "" in free and _direction(self._numbers(""), self.runs()) > 0:
                return [""]
            if first not in (None, "") and (tick := _tick(frame[first], self.runs())):
                if tick > 0:
                    return [first]
                ticks = ticks | {first: tick}
        if falling := [name for name, tick in ticks.items() if tick < 0]:
            raise InputError(
                f"{falling[0]!r} counts down, so the rows may be newest first; pass "
                f"time={falling[0]!r} if it is the time, or time='none' if they are in order"
            )
        return []

    def _day(self) -> list:
        parts = self.parts
        if dated := self._of_kind("date"):
            return self._only([name for name in dated if name in self.named] or dated)
        if "year" not in parts:
            return []
        if "day" in parts and names.DAY_OF_YEAR.fullmatch(parts["day"]):
            return [parts["year"], parts["day"]]
        if "month" in parts:
            return _chain(parts, ("year", "month", "day"))
        # With one row a year, a week is a measurement, such as that of first flowering.
        found = [parts["year"], parts.get("week", parts.get("quarter"))]
        return found if found[1] and self._several_in(found[:1]) else []

    @cached_property
    def _compound_ticks(self) -> dict:
        """The `_tick` of each column with a name such as `days_left`."""
        compound = (name for name in self._likely if not names.PLAIN_TIME.fullmatch(name))
        return {name: _tick(self._numbers(name), self.runs()) for name in compound}

    def _choose(self, found: list) -> list:
        if self.strict:
            return [name for name in found if name in self.kinds or self._orders(name)][:1]
        return self._only(found)

    def _only(self, found: list) -> list:
        if len(found) < 2:
            return found
        if distinct := [n for n in found if not self._several_in([n]) or self._orders(n)]:
            remedy = f"name one, as in time={distinct[0]!r}"
        elif set(found) <= {*self.parts.values()} - {self.parts.get("week")}:
            remedy = f"pass time={found!r} if they are its parts"
        else:
            remedy = "none tells the rows apart, so pass time='none' if they are in order"
        raise InputError(f"{listing(found)} could each be the time; {remedy}")

    def _of_kind(self, kind: str) -> list:
        return [name for name, own in self.kinds.items() if own == kind]

    def _numbers(self, name: str) -> pd.Series:
        return cells.as_numbers(self.frame[name], self.decimal)

    def _orders(self, name: str) -> bool:
        return orders_rows(self._numbers(name), self.runs())

    def _several_in(self, columns: list) -> bool:
        codes = combination_codes(self.frame, columns)
        return bool(pd.Index(self.runs() * (codes.max() + 1) + codes).has_duplicates)


def orders_rows(times: pd.Series, runs: np.ndarray) -> bool:
    """Whether these are the rows' times, and not a measurement such as a reaction time."""
    if times.dtype.kind not in "iufMm" or times.isna().all():
        return False
    clock = _as_floats(times)
    steps = _steps(clock, runs)
    n_rises, n_falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if n_falls > _MOST * (n_rises + n_falls):
        return True
    if pd.DataFrame({"run": runs, "time": clock}).duplicated().mean() > 1 - _MOST:
        return False
    return bool(n_rises and (not n_falls or is_evenly_spaced(clock)))


def is_evenly_spaced(times: np.ndarray) -> bool:
    """Whether, once sorted, most intervals are about the same."""
    intervals = np.diff(np.unique(times[~np.isnan(times)]))
    if len(intervals) + 1 < TIMES_THAT_SHOW_A_STEP:
        return False
    return bool((np.abs(intervals / np.median(intervals) - 1) < 0.5).mean() >= 0.5)


def counts_years(column: pd.Series, runs: Callable[[], np.ndarray]) -> bool:
    """Whether a column goes through calendar years, in either direction."""
    if not dates.are_years(column):
        return False
    one_by_one = len(column) > 2 and set(np.diff(_as_floats(column))) in ({1}, {-1})
    return one_by_one or bool(_tick(column, runs()))


def past_midnight(times: pd.Index, runs: np.ndarray) -> pd.Index:
    """Times of day alone would otherwise be sorted into a single day."""
    steps = pd.Series(times).groupby(runs).diff() / pd.Timedelta(hours=12)
    # In a table that is newest first, the time of day jumps up at midnight.
    for sign in (1, -1) if (steps > 0).sum() >= (steps < 0).sum() else (-1, 1):
        wraps = sign * steps < 0
        if wraps.any() and (steps[wraps].abs() > 1).all():
            days = sign * wraps.groupby(runs).cumsum()
            days -= days.groupby(runs).transform("min")
            return pd.Index(times + pd.to_timedelta(days.to_numpy(), unit="D"), name=times.name)
        if not wraps.any():
            break
    return times


def combination_codes(frame: pd.DataFrame, columns: list) -> np.ndarray:
    """A number for each combination of values, in order of appearance."""
    codes = np.zeros(len(frame), dtype=np.int64)
    for name in columns:
        own, distinct = pd.factorize(frame[name], use_na_sentinel=False)
        codes = pd.factorize(codes * len(distinct) + own)[0] if codes.any() else own
    return codes


def repeats(column: pd.Series) -> bool:
    return 0 < column.nunique() <= column.count() / 2


def _as_floats(times: pd.Series) -> np.ndarray:
    return elapsed(times).to_numpy(float, na_value=np.nan)


def _steps(values: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """From each row to the next of its run."""
    if not runs.any():
        return np.diff(values)
    order = np.argsort(runs, kind="stable")
    return np.diff(values[order])[np.diff(runs[order]) == 0]


def _direction(numbers: pd.Series, runs: np.ndarray) -> int:
    """1 if the numbers rise from row to row, -1 if they fall, and otherwise 0."""
    if numbers.dtype.kind not in "iuf" or numbers.isna().any():
        return 0
    with np.errstate(invalid="ignore"):
        steps = _steps(_as_floats(numbers), runs)
    for sign in (1, -1) if len(steps) else ():
        if (sign * steps >= 0).all() and (sign * steps > 0).mean() > 0.9:
            return sign
    return 0


def _tick(column: pd.Series, runs: np.ndarray) -> int:
    """The `_direction` of a column that moves like a clock: by one step, but for a few gaps."""
    head = column[: cells.CELLS_SAMPLED]
    if len(head) < TIMES_THAT_SHOW_A_STEP or not _direction(head, runs[: len(head)]):
        return 0
    steps = _steps(_as_floats(head), runs[: len(head)])
    even = np.isclose(steps, np.median(steps), rtol=0.05, atol=0).mean() > _MOST
    return _direction(column, runs) if even else 0


def _chain(parts: dict[str, str], units: tuple[str, ...]) -> list[str]:
    """The columns for `units`, up to the first that has none."""
    present = next((at for at, unit in enumerate(units) if unit not in parts), len(units))
    return [parts[unit] for unit in units[:present]]


def _has_clock(column: pd.Series) -> bool:
    head = column[:100].dropna()
    if column.dtype.kind == "M":
        return bool((head != head.dt.normalize()).any())
    return bool(head.astype(str).str.contains(":").any())
