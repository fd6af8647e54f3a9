"""Times as the local calendar has them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

_DAY = 86_400
_MOST_SLOTS = 366  # finer steps are summed, which is enough to find how fast a season changes


def local_seconds(times: pd.DatetimeIndex) -> np.ndarray:
    """On the wall clock, from a midnight before a Monday."""
    return ((times.tz_localize(None) - pd.Timestamp("1970-01-05")) / pd.Timedelta("1s")).to_numpy()


def cycles_of(times: pd.Index) -> Iterator[tuple[str, np.ndarray, np.ndarray, int]]:
    """For each cycle of the calendar that spans several steps: its name, each row's cycle and its
    phase from 0 to 1, and the number of steps in one."""
    if not isinstance(times, pd.DatetimeIndex):
        return
    seconds = local_seconds(times)
    step, span = float(np.median(np.abs(np.diff(seconds[:10_000])))), np.ptp(seconds)

    def slots(days: float) -> int:
        return min(round(days * _DAY / step), _MOST_SLOTS) if span > 2 * days * _DAY else 0

    if not step:
        return
    for name, days in ("day", 1), ("week", 7):
        if slots(days) >= 3:
            cycle, phase = np.divmod(seconds / (days * _DAY), 1)
            yield name, cycle, phase, slots(days)
    if step <= _DAY and slots(31):
        # Its second half counts back from its end, so that last days fall together.
        day = np.where(times.day <= 15, times.day, times.day + 31 - times.days_in_month)
        yield "month", times.month.to_numpy(), (day - 1) / 31, 31
    if slots(365.25) >= 3:
        monthly = step > 27 * _DAY
        phase = (times.month - 1) / 12 if monthly else (times.day_of_year - 1) / 366
        yield "year", times.year.to_numpy(), phase.to_numpy(), slots(365.25)
