"""Which links a discovery may consider."""

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np

from tegraph.contracts import TimeSeries
from tegraph.errors import InputError

Pairs: TypeAlias = list[list[Hashable]] | None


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
    size = len(series.names)
    named: dict[int, dict[int, bool]] = {}
    for pairs, verdict in ((allowed, True), (forbidden, False)):
        for source, target in pairs or ():
            named.setdefault(series.index(target), {})[series.index(source)] = verdict
    pool, found = np.array(sources, dtype=np.int32), {}
    for target in targets:
        permitted = np.full(size, allowed is None)
        verdicts = named.get(target, {}) | {target: False}
        permitted[list(verdicts)] = list(verdicts.values())
        found[target] = pool[permitted[pool]]
    return {target: own for target, own in found.items() if len(own)}
