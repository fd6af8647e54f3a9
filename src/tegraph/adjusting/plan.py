"""The lag options, checked, and settled from the data where they are "auto"."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any, Literal, TypeAlias

from tegraph.adjusting.reach import Reach as DataReach
from tegraph.errors import InputError, check_whole
from tegraph.limits import FURTHEST_LAG

Reach: TypeAlias = int | Literal["auto"]
Lags: TypeAlias = int | Iterable[int] | None


@dataclass(frozen=True)
class LagPlan:
    """The lags in use.

    Attributes
    ----------
    history : int
        The furthest own lag of any variable.
    memories : dict or None
        Where `history` was chosen: the own lags of those that have several, by importance.
    n_searches : float
        How many times more lags were looked through than are in `sources`.
    """

    sources: Sequence[int]
    history: int
    memories: dict[int, list[int]] | None = None
    n_searches: float = 1.0


def left_open(max_lag: Reach, lags: Lags, history: Reach) -> bool:
    """Whether the user has set no limit on how far back to look."""
    return lags is None and bool(max_lag == history == "auto")


def stated_lags(max_lag: Reach, lags: Lags, history: Reach) -> LagPlan:
    """The options as they stand, with 1 for "auto"."""
    if lags is None:
        return LagPlan(range(1, _reach("max_lag", max_lag) + 1), _reach("history", history))
    if max_lag != "auto":
        raise InputError("max_lag and lags both set the source's lags; pass only one")
    listed: Any = list(islice(lags, FURTHEST_LAG + 1)) if isinstance(lags, Iterable) else [lags]
    if not listed or not all(isinstance(lag, Integral) and int(lag) >= 1 for lag in listed):
        raise InputError(f"lags must be whole numbers of at least 1, such as [2, 3], not {lags!r}")
    _reach("lags", max(listed))
    return LagPlan(sorted({int(lag) for lag in listed}), _reach("history", history))


def chosen_lags(
    stated: LagPlan,
    look: Callable[[], DataReach],
    *,
    open_sources: bool,
    open_history: bool,
    targets: Collection[int],
    every_lag: bool,
) -> LagPlan:
    """Settle what is open. With `every_lag`, sources get all lags up to the furthest that acts."""
    if not (open_sources or open_history):
        return stated
    reach, sources, n_searches = look(), stated.sources, 1.0
    if open_sources and (sources := reach.source_lags(targets)) != [1]:
        sources = range(1, sources[-1] + 1) if every_lag else sources
        n_searches = reach.horizon / len(sources)
    if not open_history:
        return LagPlan(sources, stated.history, None, n_searches)
    memories = {v: lags for v, lags in reach.histories().items() if v in targets}
    return LagPlan(sources, max(map(len, memories.values()), default=1), memories, n_searches)


def _reach(option: str, value: Reach) -> int:
    if isinstance(value, str) and value == "auto":
        return 1
    if check_whole(option, value, 1) > FURTHEST_LAG:
        raise InputError(
            f"{option} reaches too far, as the limit is {FURTHEST_LAG:,} steps; lower it, or "
            "take the data at a coarser step"
        )
    return int(value)
