"""Settling each target's estimator, then running the pruners in turn over the network."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from tegraph import registry
from tegraph.contracts import Level, Link, Prepared, Problem, Pruner, Query, Selection, Task
from tegraph.contracts.embedding import NO_TERMS
from tegraph.discovery.analysis import Analysis
from tegraph.discovery.options import check_targets_exist
from tegraph.discovery.pruned import Pruned, link_terms
from tegraph.discovery.undirected import carry_over, check_directions, merge_pairs
from tegraph.errors import InputError, PluginError, listing, warn
from tegraph.numerics.pvalues import sidak
from tegraph.running.checkpoint import Checkpoint
from tegraph.running.jobs import Outcome
from tegraph.running.progress import reporting
from tegraph.running.records import Found
from tegraph.running.scheduling import run_round, run_tasks
from tegraph.running.workers import Workers
from tegraph.significance.controls import Controls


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
    name: str = "",
    same_step: bool = True,
) -> list[Pruned]:
    """Call each pruner once, to choose among the links that the one before kept.

    `name` tells this search from others in the `checkpoint`.
    """
    level = Level(alpha, alpha / max(len(sources_by_target), 1) / analysis.plan.n_searches)
    network = _Network(analysis, sources_by_target, given, level, same_step)
    with reporting(analysis.workers.progress, "choosing estimators", "", 0):
        settled = [network.settle(pruner) for pruner in pruners]
    if checkpoint and not name:
        used = [prepared for stage in settled for prepared in stage.values()]
        controlled = partial(network.is_controlled, settled[-1])
        checkpoint.admit(used, given, switched=analysis.chooser.switched, controlled=controlled)

    results: dict[int, Pruned] = {}
    for stage, pruner in enumerate(pruners):
        tasks = [
            network.task(target, prepared, pruners[: stage + 1], results.get(target))
            for target, prepared in settled[stage].items()
        ]
        last = stage == len(pruners) - 1
        found = _prune(analysis, pruner, tasks, checkpoint, f"{name}{stage}", last=last)
        if stage and not pruner.same_step:
            found = {target: carry_over(results[target], found[target]) for target in found}
        results = {target: result.below(alpha) for target, result in merge_pairs(found).items()}
        check_directions(results, analysis.series.names, pruner.label)
        _warn_of_doubts(analysis, results.values())
    return [_corrected_for_lags(analysis, result) for result in results.values()]


@dataclass(frozen=True)
class _Network:
    """What is asked about each target."""

    analysis: Analysis
    sources: Mapping[int, np.ndarray]
    given: Sequence[int]
    level: Level
    same_step: bool

    def settle(self, pruner: Pruner) -> dict[int, Prepared]:
        """Each target's estimator under `pruner`, with "auto" decided on a pilot search."""
        analysis, choice = self.analysis, pruner.estimator
        check_targets_exist(analysis.series, choice)

        def model(target: int) -> Query:
            task = self.task(target, analysis.prepared([target], choice))
            return task.query(np.concatenate([task.past[1:], task.candidates]), task.past[:1])

        # The pilot is too short to ship to an executor, and progress counts the pruner's targets.
        local = Workers(analysis.workers.n_jobs, progress=False)
        analysis.chooser.review(
            {(t,): partial(model, t) for t in self.sources}, choice, pilot=local
        )
        return {target: analysis.prepared([target], choice) for target in self.sources}

    def is_controlled(self, prepared: Mapping[int, Prepared], selection: Selection) -> bool:
        """Whether the negative controls correct a link that was selected without them."""
        if selection.target not in prepared or not self.analysis.embedding.nuisance.robust:
            return False
        task = self.task(selection.target, prepared[selection.target])
        offered = task.embedding.lag(task.past).tolist()
        if task.fault_in(selection.links) or any(k not in offered for k in selection.history or ()):
            return False  # a damaged line, which is dropped when it is asked for
        query, n_tests = Pruned(task, selection).measure, max(len(task.family), 1)
        controls, level = Controls(task.prepared, query.target), task.level.shared(n_tests)
        return any(
            controls.pvalue([term], query.given, link.pvalue / n_tests, level)
            > link.pvalue / n_tests
            for link, terms in zip(selection.links, query.sources, strict=True)
            for term in terms
        )

    def task(
        self,
        target: int,
        prepared: Prepared,
        pruners: Sequence[Pruner] = (),
        before: Pruned | None = None,
    ) -> Task:
        """For the last of `pruners`, after the others have come to `before`."""
        analysis, sources = self.analysis, self.sources[target]
        embedding, terms = analysis.embedding, analysis.embedding.terms
        family = candidates = terms(sources, analysis.lags).astype(np.int32)  # all are held at once
        if self.same_step and any(pruner.same_step for pruner in pruners):
            family = terms(sources, (0, *analysis.lags)).astype(np.int32)
        past, screened_at = analysis.past([target], prepared), 0.0
        present = None if self.same_step else NO_TERMS
        if before:
            links, past = [*before.selection.links, *before.selection.undirected], before.past
            kept = np.array([t for own in link_terms(embedding, links) for t in own], dtype=np.intp)
            if any(pruner.same_step for pruner in pruners[:-1]):
                present = kept[embedding.lag(kept) == 0]
            if not pruners[-1].same_step:
                kept = kept[: sum(len(link.lags) for link in before.selection.links)]
            candidates = kept[embedding.lag(kept) > 0]
            if len(kept) > 1:
                screened_at = min(link.pvalue for link in links)
        fixed = terms([other for other in self.given if other != target], analysis.lags)
        roles, seed = (past, fixed, candidates, family), (analysis.seed, len(pruners) - 1, target)
        return Task(prepared, target, *roles, self.level, seed, screened_at, present)


def _prune(
    analysis: Analysis,
    pruner: Pruner,
    tasks: list[Task],
    checkpoint: Checkpoint | None,
    stage: str,
    last: bool,
) -> dict[int, Pruned]:
    """One pruner's checked answers, for all targets."""
    results = {task.target: Pruned(task, Selection(task.target, [])) for task in tasks}
    tasks = [t for t in tasks if len(t.candidates) or (pruner.same_step and len(t.present))]
    # Stored checkpoints hold these names.
    step, rounds, workers = f"{stage} first", count(), analysis.workers

    def run(function: Callable[[Task], Any], some: Iterable[Task] | None = None) -> list[Any]:
        chosen, name = tasks if some is None else list(some), f"{step} {next(rounds)}"
        return run_round(function, chosen, pruner, workers, checkpoint, name)

    found: list[Found]
    unsaved = False
    if not tasks:
        found = []
    elif type(pruner).prune is Pruner.prune:
        follow_up = partial(_to_measure, pruner) if last else None
        found = run_tasks(pruner.select, tasks, pruner, workers, follow_up, checkpoint, f"{step} 0")
    elif checkpoint and (kept := checkpoint.get(step, tasks)):
        found = kept.value
    else:
        found = [(own, None) for own in pruner.prune(Problem(analysis.embedding, tasks, run))]
        unsaved = True
    for selection, measured in found:
        if selection.target not in results:
            raise PluginError(f"the pruner {pruner.label!r} answered for a target not asked about")
        task = results[selection.target].task
        _check_links(pruner, task, selection)
        results[task.target] = Pruned(task, selection, measured)
    if checkpoint and unsaved:
        checkpoint.add(step, Outcome(found, [], []), tasks)
    return results


def _to_measure(pruner: Pruner, task: Task, selection: Selection) -> Query | None:
    _check_links(pruner, task, selection)
    return Pruned(task, selection).measure if selection.links else None


def _check_links(pruner: Pruner, task: Task, selection: Selection) -> None:
    if fault := task.fault_in(selection.links) or task.fault_in(selection.undirected):
        raise PluginError(
            f"the pruner {pruner.label!r} returned {fault}; report this to its author"
        )


def _corrected_for_lags(analysis: Analysis, result: Pruned) -> Pruned:
    """A link at the furthest lag may be why that lag was chosen: Šidák over all those scanned."""
    if (n_searches := analysis.plan.n_searches) == 1:
        return result

    def corrected(links: Iterable[Link]) -> list[Link]:
        return [
            replace(k, pvalue=sidak(k.pvalue, n_searches)) if analysis.lags[-1] in k.lags else k
            for k in links
        ]

    own = result.selection
    own = replace(own, links=corrected(own.links), undirected=corrected(own.undirected))
    return replace(result, selection=own).below(result.task.level.alpha)


def _warn_of_doubts(analysis: Analysis, results: Iterable[Pruned]) -> None:
    doubts: dict[str, list] = {}
    for result in results:
        if doubt := result.selection.doubt:
            doubts.setdefault(doubt, []).append(analysis.series.names[result.task.target])
    for doubt, names in doubts.items():
        warn(f"{doubt} (targets {listing(names, most=3)}).")
