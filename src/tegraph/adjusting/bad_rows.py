"""Rows that are no part of the process: faults in many columns at once, and copies."""

import numpy as np
from scipy.special import bdtrc, ndtri, pdtrc

from tegraph.adjusting.survey import FALSE_ALARMS
from tegraph.series.timeseries import TimeSeries

_FEWEST_ROWS, _MOST_COLUMNS, _ROWS_SAMPLED = 30, 32, 4096
_LONGEST_FAULT, _MOST_FAULTS = 32, 0.15  # in steps, and as a share of the rows
_LEAST_DEVIATIONS = 2.3  # of the middle column. Five independent ones reach it once in 10,000.
_LEAST_RETURNS = 0.3  # of such leaps
_LAGS_OF_A_CAUSE = 8
_SHORTEST_COPY, _N_PROBES = 16, 16


def measured(series: TimeSeries) -> np.ndarray:
    """The columns of real numbers."""
    return np.flatnonzero((np.array(series.kinds) == "real") & ~series.counted)


def wild_rows(series: TimeSeries) -> np.ndarray:
    """The rows between a leap in most columns at once, and the leap back."""
    columns, none = measured(series), np.zeros(0, dtype=int)
    if len(columns) < 2 or len(series) < _FEWEST_ROWS:
        return none
    columns = columns[:: (len(columns) - 1) // _MOST_COLUMNS + 1]
    leaps = np.empty((len(columns), len(series) - 1), np.float32)
    for into, column in zip(leaps, columns, strict=True):
        into[:] = _scaled_changes(series.values[:, column])
    leaps *= series.unbroken or series.age[1:] > 0
    n_needed, sizes = max((len(columns) + 1) // 2, 2), np.abs(leaps)
    # Columns that move together leap together, so the limit is set by the data.
    sample = np.sort(sizes[:, :: len(series) // _ROWS_SAMPLED + 1], axis=0)[-n_needed]
    middle, high = np.quantile(sample, [0.4, 0.8])
    large = sizes > max(middle + 4.5 * (high - middle), _LEAST_DEVIATIONS)
    together = large.sum(axis=0, dtype=np.int8) >= n_needed
    stretches = _stretches(leaps, np.flatnonzero(together))
    rows = np.array([row for first, last in stretches for row in range(first + 1, last + 1)], int)
    # Where most such leaps never come back, they are the process's own, as floods are.
    typical = 2 * len(stretches) >= _LEAST_RETURNS * np.count_nonzero(together)
    if not (typical and 0 < len(rows) <= _MOST_FAULTS * len(series)):
        return none
    # Heavy tails meet by chance.
    rate = np.count_nonzero(large & ~together) / large.size
    by_chance = len(series) / 4 * bdtrc(n_needed - 1, len(columns), rate)
    firsts = np.array([first for first, _ in stretches])
    unlikely = pdtrc(len(stretches) - 1, by_chance) < 10 * FALSE_ALARMS
    return rows if unlikely and not _have_a_cause(series, firsts, rows) else none


def _scaled_changes(column: np.ndarray) -> np.ndarray:
    """In robust standard deviations, with 0 where there is none."""
    changes = np.diff(column)
    sample = changes[:: len(changes) // _ROWS_SAMPLED + 1]
    if not len(sample := np.sort(sample[~np.isnan(sample)])):
        return np.zeros(len(changes))
    low, middle, high = sample[[len(sample) // 4, len(sample) // 2, -1 - len(sample) // 4]]
    scale = 2 * ndtri(0.75) / (high - low) if high > low else 0
    return np.clip(np.where(np.isnan(changes), 0, changes - middle) * scale, -1e9, 1e9)


def _stretches(leaps: np.ndarray, places: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of leaps, of which the second undoes the first and any between."""
    found, done = [], -1
    for at, first in enumerate(places.tolist()):
        own = leaps[:, first]
        later = places[at + 1 : np.searchsorted(places, first + _LONGEST_FAULT, "right")]
        if first > done and len(later):
            left = own[:, None] + np.cumsum(leaps[:, later], axis=1)
            sudden = np.square(leaps[:, later]).sum(axis=0) > own @ own / 3  # unlike a flood's end
            if len(back := later[sudden & (np.square(left).sum(axis=0) < own @ own / 3)]):
                found.append((first, done := int(back[0])))
    return found


def _have_a_cause(series: TimeSeries, firsts: np.ndarray, rows: np.ndarray) -> bool:
    """Whether one column is extreme a fixed time before most of them: they are then its effect."""
    before = (firsts[:, None] - np.arange(_LAGS_OF_A_CAUSE)).clip(0)
    sound = ~np.isin(before, rows)
    for column in np.nan_to_num(series.values).T:
        deviations = np.abs(column - np.median(column))
        limit = np.quantile(deviations, 1 - min(4 * len(firsts) / len(column), 0.5))
        extreme = (deviations >= limit) & (deviations > 0)
        counts = (extreme[before] & sound).sum(axis=0).max()
        chance = bdtrc(counts - 1, len(firsts), extreme.mean()) * series.values.shape[1]
        if counts > len(firsts) / 2 and chance < FALSE_ALARMS / _LAGS_OF_A_CAUSE:
            return True
    return False


def copied_rows(series: TimeSeries) -> np.ndarray:
    """Long stretches that repeat earlier rows exactly, as when a table is appended to itself."""
    none = np.zeros(0, dtype=int)
    if len(series) < 2 * _SHORTEST_COPY or "real" not in series.kinds:
        return none
    # A few rows tell most tables from one that is copied in any large part.
    line = np.ascontiguousarray(series.values[:, series.kinds.index("real")])
    probes = line[np.linspace(0, len(line) - 1, _N_PROBES).astype(int)]
    if not any(np.count_nonzero(line == probe) > 1 for probe in probes):
        return none
    cells = np.ascontiguousarray(series.values).view(np.uint64)
    keys = (cells ^ cells >> 32) @ np.random.default_rng(0).integers(
        2**63, size=cells.shape[1], dtype=np.uint64
    )
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    if len(firsts) < 2 * _SHORTEST_COPY:  # a short cycle, such as a settled map's
        return none
    origins = firsts[places]
    runs = np.cumsum(np.r_[0, np.diff(origins) != 1])
    copied = origins < np.arange(len(origins))
    # A copy of rows that are not all distinct has breaks in its run, but is still a copy.
    stretches = np.cumsum(np.r_[0, copied[1:] != copied[:-1]])
    proven = stretches[copied & (np.bincount(runs)[runs] >= _SHORTEST_COPY)]
    return np.flatnonzero(np.isin(stretches, proven))
