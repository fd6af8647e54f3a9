"""The pruner contract: from a target's candidate terms to the links that it keeps."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tegraph.contracts.component import Component, Workers
from tegraph.contracts.embedding import Embedding, Terms
from tegraph.contracts.estimator import Prepared
from tegraph.contracts.query import Query
from tegraph.contracts.search import Search
from tegraph.numerics.pvalues import Level, sidak

_FAILING_IN_TURN = 6


@dataclass(frozen=True)
class Link:
    """A source variable, its lags (0 is the same step), and its p-value within `Task.family`."""

    source: int
    lags: tuple[int, ...]
    pvalue: float


@dataclass(frozen=True)
class Selection:
    """What a pruner keeps for one target.

    Attributes
    ----------
    history : tuple of int, optional
        The lags of the target's own past that matter. By default, all that were offered.
    doubt : str
        Something that the user should be warned of. Targets with the same text share a warning.
    misses : mapping
        The p-values of terms that came near, as in `Search.misses`.
    undirected : sequence of Link
        Variables that depend on the target where the data show no direction. A pair that both its
        ends report gets the larger p-value.
    """

    target: int
    links: Sequence[Link]
    history: tuple[int, ...] | None = None
    doubt: str = ""
    misses: Mapping[int, float] = field(default_factory=dict)
    undirected: Sequence[Link] = ()


@dataclass(frozen=True)
class Task:
    """One target's share of a discovery. It can be pickled and run anywhere.

    Attributes
    ----------
    target : int
        The variable's position in the series.
    past : ndarray
        The target's own terms, nearest first. The first is always conditioned on.
    given : ndarray
        Other terms that are always conditioned on.
    candidates : ndarray
        The lagged terms to choose from.
    family : ndarray
        The terms that p-values allow for: the candidates, those an earlier pruner removed, and
        under `Pruner.same_step` those at lag 0.
    seed : tuple of int
        This task's own stream of random numbers.
    screened_at : float
        The best p-value with which an earlier pruner kept several candidates, or else 0.
    kept_present : ndarray, optional
        What an earlier `Pruner.same_step` left of `present`.
    """

    prepared: Prepared
    target: int
    past: np.ndarray
    given: np.ndarray
    candidates: np.ndarray
    family: np.ndarray
    level: Level
    seed: tuple[int, ...]
    screened_at: float = 0.0
    kept_present: np.ndarray | None = None

    @property
    def embedding(self) -> Embedding:
        return self.prepared.embedding

    @property
    def present(self) -> np.ndarray:
        """The terms at lag 0 to choose from: those of the target's permitted sources."""
        if self.kept_present is not None:
            return self.kept_present
        return self.embedding.terms(np.unique(self.embedding.variable(self.family)), 0)

    def search(self, terms: Terms) -> Search:
        """Start a search that is conditioned on `given` and `terms`."""
        present = self.embedding.terms(self.target, 0)
        rng = np.random.default_rng(self.seed)
        return self.prepared.search(present, [*self.given, *terms], rng)

    def query(self, candidates: np.ndarray, terms: Terms) -> Query:
        """What scoring `candidates` in ``search(terms)`` asks."""
        return Query(
            candidates[:, None], self.embedding.terms(self.target, 0), [*self.given, *terms]
        )

    def confirm(self, search: Search, terms: list[int]) -> dict[int, float]:
        """Test each of a search's `terms` given the rest, and drop the worst until all pass."""
        while terms:
            pvalues = {term: search.test([term], self.level, self.family) for term in terms}
            ranked = sorted(terms, key=lambda term: -pvalues[term])
            if not (n_failing := sum(pvalues[term] > self.level.alpha for term in terms)):
                return pvalues
            # One at a time, as two may fail only beside each other, unless that would take long.
            worst = ranked[: max(n_failing - _FAILING_IN_TURN, 1)]
            for term in worst:
                search.drop(term)
                search.misses[term] = pvalues[term]
            terms = [term for term in terms if term not in worst]
        return {}

    def links(self, pvalues: dict[int, float], entered_at: float = 0.0) -> list[Link]:
        """Join terms into a link for each source, with the p-value of its best term.

        Terms selected together by chance look stronger when each is tested given the rest. So a
        p-value below the best with which any term was selected (`entered_at`, or `screened_at`)
        gets Šidák's correction for the family once more, up to that best.
        """
        chosen_at, n_terms = max(entered_at, self.screened_at), len(self.family)
        pvalues = {t: max(p, min(chosen_at, sidak(p, n_terms))) for t, p in pvalues.items()}
        by_source: dict[int, list[int]] = {}
        for term in sorted(pvalues):
            by_source.setdefault(int(self.embedding.variable(term)), []).append(int(term))
        return [
            Link(source, tuple(map(self.embedding.lag, terms)), min(pvalues[t] for t in terms))
            for source, terms in by_source.items()
        ]

    def fault_in(self, links: Sequence[Link]) -> str | None:
        """What keeps `links` from being an answer to this task, if anything."""
        for link in links:
            terms = self.embedding.terms(link.source, link.lags).tolist()
            known = 0 <= link.source < self.embedding.n_variables
            offered = np.r_[self.candidates, self.present] if 0 in link.lags else self.candidates
            if not (known and terms and all(term in offered for term in terms)):
                return "a link that was not among its candidates"
        if len({link.source for link in links}) < len(links):
            return "two links from one source"
        if not all(0 <= link.pvalue <= 1 for link in links):
            return f"a p-value that is NaN or out of range, with {self.prepared.estimator.label!r}"
        return None


@dataclass(frozen=True)
class Problem:
    """A whole network to prune.

    Attributes
    ----------
    map : callable
        ``map(function, tasks=None)`` is one round: it applies `function` to each task, by default
        all, on the workers and with checkpoints. A value is a `Selection`, or what JSON can hold.
    """

    embedding: Embedding
    tasks: Sequence[Task]
    map: Callable[..., list[Any]]


class Pruner(Component):
    """Builds a graph. Override `select` to work by target, or `prune` for the whole network.

    Parameters
    ----------
    estimator : optional
        Takes the place of the analysis's estimator while this pruner runs.
    """

    estimator: Any = None
    workers: Workers = "threads"
    #: Whether it looks at `Task.present`, and for undirected links. `Task.family` then has lag 0.
    same_step = False
    #: Whether it keeps only direct links, and leaves the engine to look within a step after it.
    conditional = False

    def __init__(self, *, estimator: Any = None) -> None:
        self.estimator = estimator

    def prune(self, problem: Problem) -> Iterable[Selection]:
        """Return the selections; a target without one has no links. It is called once."""
        return problem.map(self.select)

    def first_query(self, task: Task) -> Query | None:
        """What `select` is sure to ask, so that it can be answered for several targets together."""
        return None

    def select(self, task: Task) -> Selection:
        """Choose one target's links. Several may run at once, so keep no state on `self`."""
        raise NotImplementedError(f"{type(self).__name__} must define select() or prune()")
