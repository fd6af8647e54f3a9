"""One target's result, on its way from a pruner to the graph."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from tegraph.contracts import Embedding, Estimates, Link, Query, Selection, Task


@dataclass(frozen=True)
class Pruned:
    """A target's selection, with the task that it answered, and any answer to `measure` so far."""

    task: Task
    selection: Selection
    measured: Estimates | None = None

    @property
    def history(self) -> tuple[int, ...]:
        offered = self.task.embedding.lag(self.task.past).tolist()
        return tuple(sorted({1, *(self.selection.history or offered)}))

    @property
    def past(self) -> np.ndarray:
        return self.task.embedding.terms(self.task.target, self.history)

    @property
    def measure(self) -> Query:
        """Each link given the target's past and its other parents."""
        task, parents = self.task, link_terms(self.task.embedding, self.selection.links)
        given = np.concatenate([task.given, self.past, *parents])
        return Query(parents, task.embedding.terms(task.target, 0), given)

    def keeping(self, keep: Callable[[Link], bool]) -> "Pruned":
        """With only the arrows to `keep`. The others become near misses."""
        links, terms = self.selection.links, self.task.embedding.terms
        if not (lost := [link for link in links if not keep(link)]):
            return self
        misses = {int(terms(k.source, k.lags[0])[0]): k.pvalue for k in lost}
        kept, misses = list(filter(keep, links)), {**self.selection.misses, **misses}
        return Pruned(self.task, replace(self.selection, links=kept, misses=misses))

    def with_links(self, links: Iterable[Link]) -> "Pruned":
        """With these arrows in place of its own."""
        return Pruned(self.task, replace(self.selection, links=list(links)))

    def with_arrow_at_lag_0(self, source: int, pvalue: float) -> "Pruned":
        """It joins any lagged arrow from `source`, and the two get the smaller p-value."""
        links = {link.source: link for link in self.selection.links}
        old = links.get(source, Link(source, (), 1.0))
        links[source] = Link(source, tuple(sorted({0, *old.lags})), min(old.pvalue, pvalue))
        return self.with_links(links.values())

    def with_pairs(self, pairs: Iterable[Link]) -> "Pruned":
        """With these undirected links in place of its own."""
        return replace(self, selection=replace(self.selection, undirected=list(pairs)))

    def below(self, lagged: float, within: float | None = None) -> "Pruned":
        """With only the links whose p-value passes. `within` is for lag 0 and for pairs."""
        within, pairs = lagged if within is None else within, self.selection.undirected
        result = self.keeping(lambda k: k.pvalue <= (within if 0 in k.lags else lagged))
        return result.with_pairs(k for k in pairs if k.pvalue <= within) if pairs else result


def link_terms(embedding: Embedding, links: Iterable[Link]) -> list[list[int]]:
    """The terms of each link."""
    return [embedding.terms(link.source, link.lags).tolist() for link in links]
