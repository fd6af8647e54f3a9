"""The lags and nuisance terms of an analysis, settled from the data where they are left open."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np

from tegraph.adjusting.filters import shared_filter
from tegraph.adjusting.nuisance import find_nuisance
from tegraph.adjusting.reach import Reach as DataReach
from tegraph.adjusting.survey import Survey
from tegraph.contracts import Embedding
from tegraph.contracts.nuisance import Nuisance
from tegraph.errors import InputError, TooFewSamples, check_whole
from tegraph.limits import FURTHEST_LAG
from tegraph.series.timeseries import TimeSeries

Reach: TypeAlias = int | Literal["auto"]
Lags: TypeAlias = int | Iterable[int] | None

# A family-wise level, lenient since growing series so often act through their changes.
_ANY_SIGN = 0.2


@dataclass(frozen=True)
class Plan:
    """What one look at the data decided.

    Attributes
    ----------
    sources : sequence of int
        The lags of the sources.
    history : int
        The furthest own lag of any variable.
    memories : dict or None
        Where `history` was chosen: the own lags of those that have several, by importance.
    n_searches : float
        How many times more lags were looked through than are in `sources`.
    reach : callable or None
        Where the estimator finds its own lags: gives the scan that shows each link's delay.
    scales : tuple of str
        The notes on what was done to the series itself: to its scales, rows and gaps.
    """

    sources: Sequence[int]
    history: int
    memories: dict[int, list[int]] | None = None
    n_searches: float = 1.0
    nuisance: Nuisance | None = None
    reach: Callable[[], DataReach] | None = None
    scales: tuple[str, ...] = ()


def left_open(max_lag: Reach, lags: Lags, history: Reach) -> bool:
    """Whether the user has set no limit on how far back to look."""
    return lags is None and bool(max_lag == history == "auto")


def stated_lags(max_lag: Reach, lags: Lags, history: Reach) -> Plan:
    """The options as they stand, with 1 for "auto"."""
    if lags is None:
        return Plan(range(1, _reach("max_lag", max_lag) + 1), _reach("history", history))
    if max_lag != "auto":
        raise InputError("max_lag and lags both set the source's lags; pass only one")
    listed: Any = list(islice(lags, FURTHEST_LAG + 1)) if isinstance(lags, Iterable) else [lags]
    if not listed or not all(isinstance(lag, Integral) and int(lag) >= 1 for lag in listed):
        raise InputError(f"lags must be whole numbers of at least 1, such as [2, 3], not {lags!r}")
    _reach("lags", max(listed))
    return Plan(sorted({int(lag) for lag in listed}), _reach("history", history))


def make_plan(
    series: TimeSeries,
    stated: Plan,
    *,
    table: TimeSeries,
    mask: np.ndarray | None,
    adjust: bool,
    open_sources: bool,
    open_history: bool,
    with_delays: bool,
    targets: Collection[int],
    every_lag: bool,
    may_whiten: bool,
) -> Plan:
    """Settle what `stated` leaves open, on one survey of the data, made only if it is needed.

    With `every_lag`, sources get all lags up to the furthest that acts. With `may_whiten`, a
    plan may hold only a `Nuisance.whitening`, and is then to be made again after that.
    """
    _check_length(series, stated, mask)
    survey = cache(lambda: Survey(Embedding(series, [], mask=mask)))
    nuisance = stated.nuisance
    if nuisance is None and adjust:
        nuisance = find_nuisance(survey(), table, len(series.names))
    elif nuisance and (open_sources or open_history or with_delays):
        survey().allow_for(nuisance)
    look = cache(lambda: DataReach(survey()))
    if may_whiten and nuisance and (weights := shared_filter(series, look(), nuisance)):
        return replace(stated, nuisance=replace(nuisance, whitening=weights))
    plan = replace(stated, nuisance=nuisance, reach=look if with_delays else None)
    if open_sources and (sources := look().source_lags(targets)) != [1]:
        lags = range(1, sources[-1] + 1) if every_lag else sources
        plan = replace(plan, sources=lags, n_searches=look().horizon / len(lags))
    elif open_sources and nuisance and nuisance.growing:
        # Two lags hold a series' last change and its level: the error-correction form.
        plan = replace(plan, sources=DataReach(survey(), 2, _ANY_SIGN).source_lags(targets))
    if open_history:
        memories = {v: own for v, own in look().histories().items() if v in targets}
        plan = replace(plan, history=max(map(len, memories.values()), default=1), memories=memories)
    return plan


def _check_length(series: TimeSeries, plan: Plan, mask: np.ndarray | None) -> None:
    depth, needed = max(plan.sources[-1], plan.history), len(plan.sources) + plan.history + 2
    usable = max(len(series) - depth, 0) if series.unbroken else int((series.age >= depth).sum())
    if usable < needed:
        raise TooFewSamples(
            f"lags up to {depth} need {needed} samples, as from {depth + needed} unbroken steps, "
            f"but the data give {usable} (their longest unbroken run has {series.age.max() + 1} "
            "steps); lower max_lag and history, or use more data"
        )
    if mask is not None and (usable := int((series.age[mask] >= depth).sum())) < needed:
        raise TooFewSamples(
            f"the mask leaves {usable} usable steps, and {needed} are needed; widen it"
        )


def _reach(option: str, value: Reach) -> int:
    if isinstance(value, str) and value == "auto":
        return 1
    if check_whole(option, value, 1) > FURTHEST_LAG:
        raise InputError(
            f"{option} reaches too far, as the limit is {FURTHEST_LAG:,} steps; lower it, or "
            "take the data at a coarser step"
        )
    return int(value)
