"""Which links a discovery may consider."""

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np

from tegraph.contracts import TimeSeries
from tegraph.errors import InputError
from tegraph.limits import check_memory

Pairs: TypeAlias = list[list[Hashable]] | None

_BYTES_PER_PAIR = 16


def as_pairs(series: TimeSeries, option: str, links: Any) -> Pairs:
    """A graph, an edge table or a list of links, as [source, target] names of `series`."""
    if links is None:
        return None
    links = getattr(links, "edges", links)
    if {"source", "target"} <= set(getattr(links, "columns", ())):
        links = zip(links["source"], links["target"], strict=True)
    pairs = []
    for link in links:
        if not isinstance(link, tuple | list | np.ndarray) or len(link) != 2:
            raise InputError(
                f"{option} takes a graph or a list of (source, target) pairs; {link!r} is no pair"
            )
        pairs.append([series.names[series.index(name)] for name in link])
    return pairs


def sources_by_target(
    series: TimeSeries,
    sources: list[int],
    targets: list[int],
    allowed: Pairs = None,
    forbidden: Pairs = None,
) -> dict[int, np.ndarray]:
    """The sources that each target may have. Targets that may have none are left out."""
    what = f"weighing {len(sources):,} sources for each of {len(targets):,} targets"
    n_bytes = len(series.names) ** 2 + _BYTES_PER_PAIR * len(sources) * len(targets)
    check_memory(n_bytes, what, "use fewer variables, or run some targets= at a time")
    permitted = np.full((len(series.names),) * 2, allowed is None)
    for pairs, verdict in ((allowed, True), (forbidden, False)):
        for source, target in pairs or ():
            permitted[series.index(target), series.index(source)] = verdict
    np.fill_diagonal(permitted, False)
    pool = np.array(sources, dtype=np.intp)
    return {target: found for target in targets if len(found := pool[permitted[target, pool]])}
