"""Running pruners in turn over the targets of a network."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tegraph import registry
from tegraph.analyses.analysis import Analysis, check_targets_exist
from tegraph.analyses.scheduling import Progress, check_jobs, run_queries, run_tasks
from tegraph.contracts import (
    NO_TERMS,
    Embedding,
    Level,
    Link,
    Prepared,
    Problem,
    Pruner,
    Query,
    Selection,
    Task,
    sidak,
)
from tegraph.errors import InputError, PluginError, listing, warn


@dataclass(frozen=True)
class Pruned:
    """A target's selection, with the task that it answered."""

    task: Task
    selection: Selection

    @property
    def history(self) -> tuple[int, ...]:
        offered = self.task.embedding.lag(self.task.past).tolist()
        return tuple(sorted({1, *(self.selection.history or offered)}))

    @property
    def past(self) -> np.ndarray:
        return self.task.embedding.terms(self.task.target, self.history)

    @property
    def model(self) -> Query:
        """Every term that was offered, beside those that were kept."""
        task, parents = self.task, link_terms(self.task.embedding, self.selection.links)
        offered = np.concatenate([task.past, task.candidates])
        return task.query(offered, np.concatenate([self.past, *parents]))

    def keeping(self, links: Iterable[Link]) -> "Pruned":
        """With only these links. The others become near misses."""
        kept, terms = list(links), self.task.embedding.terms
        sources, misses = {link.source for link in kept}, dict(self.selection.misses)
        for link in self.selection.links:
            if link.source not in sources:
                misses[int(terms(link.source, link.lags[0])[0])] = link.pvalue
        return Pruned(self.task, replace(self.selection, links=kept, misses=misses))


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
    sources_by_target: dict[int, np.ndarray],
    *,
    given: Sequence[int] = (),
    alpha: float,
    n_jobs: int | None,
) -> list[Pruned]:
    """Let each pruner choose among the links that the one before kept."""
    check_jobs(n_jobs)
    for pruner in pruners:
        check_targets_exist(analysis.series, pruner.estimator)
    embedding = analysis.embedding
    level = Level(alpha, alpha / max(len(sources_by_target), 1) / analysis.plan.n_searches)
    results: dict[int, Pruned] = {}
    for stage, pruner in enumerate(pruners):

        def task(target: int, stage: int = stage, pruner: Pruner = pruner) -> Task:
            family = candidates = embedding.terms(sources_by_target[target], analysis.lags)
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

        run = partial(_run_stage, embedding, pruner, n_jobs=n_jobs, progress=analysis.progress)
        found = run(list(map(task, sources_by_target)))
        analysis.review({(target,): r.model for target, r in found.items()}, pruner.estimator)
        # A target that is handed over starts afresh, so its p-values owe nothing to the first try.
        moved = [
            t
            for t in found
            if analysis.prepared([t], pruner.estimator) is not found[t].task.prepared
        ]
        results.update(found | run(list(map(task, moved))))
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


def _run_stage(
    embedding: Embedding, pruner: Pruner, tasks: list[Task], n_jobs: int | None, progress: Progress
) -> dict[int, Pruned]:
    results = {task.target: Pruned(task, Selection(task.target, [])) for task in tasks}
    open_tasks = [task for task in tasks if len(task.candidates)]
    run = partial(run_tasks, tasks=open_tasks, pruner=pruner, n_jobs=n_jobs, progress=progress)
    _ask_first_queries(pruner, open_tasks, progress)
    for selection in pruner.prune(Problem(embedding, open_tasks, run)) if open_tasks else ():
        if selection.target not in results:
            raise PluginError(f"the pruner {pruner.label!r} answered for a target not asked about")
        task = results[selection.target].task
        _check_links(pruner, task, selection)
        passing = (link for link in selection.links if link.pvalue <= task.level.alpha)
        results[task.target] = Pruned(task, selection).keeping(passing)
    return results


def _voice_doubts(embedding: Embedding, results: Iterable[Pruned]) -> None:
    doubts: dict[str, list] = {}
    for result in results:
        if doubt := result.selection.doubt:
            doubts.setdefault(doubt, []).append(embedding.series.names[result.task.target])
    for doubt, names in doubts.items():
        warn(f"{doubt} (targets {listing(names, most=3)}).")


def _ask_first_queries(pruner: Pruner, tasks: list[Task], progress: Progress) -> None:
    batches: dict[Prepared, list[Query]] = {}
    for task in tasks:
        if task.prepared.batched and (query := pruner.first_query(task)):
            batches.setdefault(task.prepared, []).append(query)
    for prepared, queries in batches.items():
        run_queries(prepared, queries, progress)


def _check_links(pruner: Pruner, task: Task, selection: Selection) -> None:
    links = selection.links
    if not links:
        return
    offered = set(task.candidates.tolist())
    if not all(terms and offered.issuperset(terms) for terms in link_terms(task.embedding, links)):
        fault = "a link that was not among its candidates"
    elif len({link.source for link in links}) < len(links):
        fault = "two links from one source"
    elif not all(0 <= link.pvalue <= 1 for link in links):
        fault = f"a p-value that is NaN or out of range, with {task.prepared.estimator.label!r}"
    else:
        return
    raise PluginError(f"the pruner {pruner.label!r} returned {fault}; report this to its author")
