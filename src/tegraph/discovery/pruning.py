"""Running pruners in turn over the targets of a network."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from tegraph import registry
from tegraph.contracts import (
    Embedding,
    Estimates,
    Level,
    Link,
    Problem,
    Pruner,
    Query,
    Selection,
    Task,
    sidak,
)
from tegraph.contracts.embedding import NO_TERMS
from tegraph.discovery.analysis import Analysis, check_targets_exist
from tegraph.errors import InputError, PluginError, listing, warn
from tegraph.running.checkpoint import Checkpoint
from tegraph.running.jobs import Outcome
from tegraph.running.records import Found
from tegraph.running.scheduling import FollowUp, Select, run_tasks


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

    def model(self) -> Query:
        """Every term that was offered, beside those that were kept."""
        task, parents = self.task, link_terms(self.task.embedding, self.selection.links)
        offered = np.concatenate([task.past, task.candidates])
        return task.query(offered, np.concatenate([self.past, *parents]))

    @property
    def measure(self) -> Query:
        """Each link given the target's past and its other parents."""
        task, parents = self.task, link_terms(self.task.embedding, self.selection.links)
        given = np.concatenate([task.given, self.past, *parents])
        return Query(parents, task.embedding.terms(task.target, 0), given)

    def keeping(self, links: Iterable[Link]) -> "Pruned":
        """With only these links. The others become near misses."""
        kept, terms = list(links), self.task.embedding.terms
        sources, misses = {link.source for link in kept}, dict(self.selection.misses)
        for link in self.selection.links:
            if link.source not in sources:
                misses[int(terms(link.source, link.lags[0])[0])] = link.pvalue
        measured = self.measured if len(kept) == len(self.selection.links) else None
        return Pruned(self.task, replace(self.selection, links=kept, misses=misses), measured)


def link_terms(embedding: Embedding, links: Iterable[Link]) -> list[list[int]]:
    """The terms of each link."""
    return [embedding.terms(link.source, link.lags).tolist() for link in links]


def as_pruners(choice: Any) -> list[Pruner]:
    listed = choice if isinstance(choice, list | tuple) else [choice]
    if not listed or not all(isinstance(item, str | Pruner) for item in listed):
        raise InputError(
            f"pruner must be a name, a tegraph.Pruner object or a list of these, not {choice!r}"
        )
    return [registry.pruner(item) if isinstance(item, str) else item for item in listed]


def prune_network(
    analysis: Analysis,
    pruners: Sequence[Pruner],
    sources_by_target: Mapping[int, np.ndarray],
    *,
    given: Sequence[int] = (),
    alpha: float,
    checkpoint: Checkpoint | None = None,
) -> list[Pruned]:
    """Let each pruner choose among the links that the one before kept."""
    for pruner in pruners:
        check_targets_exist(analysis.series, pruner.estimator)
    embedding = analysis.embedding
    level = Level(alpha, alpha / max(len(sources_by_target), 1) / analysis.plan.n_searches)
    results: dict[int, Pruned] = {}
    for stage, pruner in enumerate(pruners):

        def task(target: int, stage: int = stage, pruner: Pruner = pruner) -> Task:
            offered = embedding.terms(sources_by_target[target], analysis.lags)
            family = candidates = offered.astype(np.int32)  # every target's are held at once
            prepared = analysis.prepared([target], pruner.estimator)
            past, screened_at = analysis.past([target], prepared), 0.0
            if before := results.get(target):
                kept = link_terms(embedding, before.selection.links)
                past, candidates = before.past, np.concatenate([NO_TERMS, *kept])
                if len(candidates) > 1:
                    screened_at = min(link.pvalue for link in before.selection.links)
            fixed = embedding.terms([other for other in given if other != target], analysis.lags)
            terms, seed = (past, fixed, candidates, family), (analysis.seed, stage, target)
            return Task(prepared, target, *terms, level, seed, screened_at)

        run = _Stage(analysis, pruner, checkpoint, stage, last=stage == len(pruners) - 1).run
        found = run(list(map(task, sources_by_target)), "first")
        analysis.review({(target,): r.model for target, r in found.items()}, pruner.estimator)
        # A target that is handed over starts afresh, so its p-values owe nothing to the first try.
        moved = [
            t
            for t in found
            if analysis.prepared([t], pruner.estimator) is not found[t].task.prepared
        ]
        results.update(found | run(list(map(task, moved)), "handed-over"))
        _voice_doubts(embedding, results.values())
    return [_charged_for_reach(analysis, result) for result in results.values()]


def _charged_for_reach(analysis: Analysis, result: Pruned) -> Pruned:
    """A link at the furthest lag may be why lags reach so far, so it pays for all looked at."""
    if analysis.plan.n_searches == 1:
        return result
    links = (
        replace(link, pvalue=sidak(link.pvalue, analysis.plan.n_searches))
        if link.lags[-1] == analysis.lags[-1]
        else link
        for link in result.selection.links
    )
    return result.keeping(link for link in links if link.pvalue <= result.task.level.alpha)


@dataclass(frozen=True)
class _Stage:
    """One pruner's turn."""

    analysis: Analysis
    pruner: Pruner
    checkpoint: Checkpoint | None
    number: int
    last: bool

    def run(self, tasks: list[Task], attempt: str) -> dict[int, Pruned]:
        results = {task.target: Pruned(task, Selection(task.target, [])) for task in tasks}
        open_tasks = [task for task in tasks if len(task.candidates)]
        for selection, measured in self._found(open_tasks, attempt) if open_tasks else ():
            if selection.target not in results:
                raise PluginError(
                    f"the pruner {self.pruner.label!r} answered for a target not asked about"
                )
            task = results[selection.target].task
            _check_links(self.pruner, task, selection)
            passing = (link for link in selection.links if link.pvalue <= task.level.alpha)
            results[task.target] = Pruned(task, selection, measured).keeping(passing)
        return results

    def _found(self, tasks: list[Task], attempt: str) -> list[Found]:
        pruner, checkpoint, step = self.pruner, self.checkpoint, f"{self.number} {attempt}"
        calls = count()

        def run(select: Select, follow_up: FollowUp = None) -> list[Found]:
            name, workers = f"{step} {next(calls)}", self.analysis.workers
            return run_tasks(select, tasks, pruner, workers, follow_up, checkpoint, name)

        def apply(select: Select) -> list[Selection]:
            return [selection for selection, _ in run(select)]

        if type(pruner).prune is Pruner.prune:
            return run(pruner.select, partial(_to_measure, pruner) if self.last else None)
        if checkpoint and (kept := checkpoint.get(step, tasks)):
            return kept.value
        selections = pruner.prune(Problem(self.analysis.embedding, tasks, apply))
        found: list[Found] = [(selection, None) for selection in selections]
        if checkpoint:
            checkpoint.add(step, Outcome(found, [], []), tasks)
        return found


def _to_measure(pruner: Pruner, task: Task, selection: Selection) -> Query | None:
    _check_links(pruner, task, selection)
    return Pruned(task, selection).measure if selection.links else None


def _voice_doubts(embedding: Embedding, results: Iterable[Pruned]) -> None:
    doubts: dict[str, list] = {}
    for result in results:
        if doubt := result.selection.doubt:
            doubts.setdefault(doubt, []).append(embedding.series.names[result.task.target])
    for doubt, names in doubts.items():
        warn(f"{doubt} (targets {listing(names, most=3)}).")


def _check_links(pruner: Pruner, task: Task, selection: Selection) -> None:
    if fault := task.fault_in(selection.links):
        raise PluginError(
            f"the pruner {pruner.label!r} returned {fault}; report this to its author"
        )
