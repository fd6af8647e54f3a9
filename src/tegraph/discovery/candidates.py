"""Which links a discovery may consider."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from tegraph.errors import InputError
from tegraph.series.timeseries import TimeSeries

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


class Candidates(Mapping[int, np.ndarray]):
    """The sources that each target may have, if any. All together they would fill much memory."""

    def __init__(
        self,
        series: TimeSeries,
        sources: list[int],
        targets: list[int],
        allowed: Pairs = None,
        forbidden: Pairs = None,
    ) -> None:
        self._pool, self._usual = np.array(sources, dtype=np.intp), allowed is None
        self._size = len(series.names)
        self._verdicts: dict[int, dict[int, bool]] = {target: {} for target in targets}
        self._stated = {
            (series.index(source), series.index(target)): verdict
            for pairs, verdict in ((allowed, True), (forbidden, False))
            for source, target in pairs or ()
        }
        for (source, target), verdict in self._stated.items():
            self._verdicts.get(target, {})[source] = verdict
        self._verdicts = {t: verdicts for t, verdicts in self._verdicts.items() if len(self[t])}

    def __getitem__(self, target: int) -> np.ndarray:
        permitted = np.full(self._size, self._usual)
        verdicts = self._verdicts[target] | {target: False}
        permitted[list(verdicts)] = list(verdicts.values())
        return self._pool[permitted[self._pool]]

    def permits(self, source: int, target: int) -> bool:
        return target in self._verdicts and source in self[target]

    def direction(self, a: int, b: int) -> int:
        """+1 if `allowed` and `forbidden` leave only a → b, −1 if only b → a, and else 0."""
        forward, back = (self._stated.get(link, self._usual) for link in ((a, b), (b, a)))
        return forward - back

    def n_pairs(self, among: list[int]) -> int:
        """How many unordered pairs of these variables may be linked."""
        targets, inside = [v for v in among if v in self._verdicts], np.zeros(self._size, bool)
        inside[among] = True
        permitted = np.zeros((len(targets), self._size), dtype=bool)
        for row, target in zip(permitted, targets, strict=True):
            row[self[target]] = True
        permitted &= inside
        both_ways = permitted[:, targets] & permitted[:, targets].T
        return int(np.count_nonzero(permitted) - np.count_nonzero(both_ways) // 2)

    def unlimited(self, targets: list[int]) -> dict[int, np.ndarray]:
        """Every source, for other targets."""
        return {target: self._pool[self._pool != target] for target in targets}

    def __iter__(self) -> Iterator[int]:
        return iter(self._verdicts)

    def __len__(self) -> int:
        return len(self._verdicts)
