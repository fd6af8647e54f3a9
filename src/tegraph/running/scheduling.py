"""Cutting a pruner's targets and an estimator's queries into jobs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tegraph.contracts import Estimates, Prepared, Pruner, Query, Selection, Task
from tegraph.errors import PluginError
from tegraph.running.checkpoint import Checkpoint
from tegraph.running.jobs import Job, Outcome, strictest
from tegraph.running.progress import reporting
from tegraph.running.records import Found, restored, stored
from tegraph.running.workers import Workers

Select: TypeAlias = Callable[[Task], Any]
#: What to estimate for a selection while its models are at hand, if anything.
FollowUp: TypeAlias = Callable[[Task, Selection], Query | None] | None

# Targets with fewer values than this between them are too little work for an estimator's batch.
# It sets which targets share a batch, and so the rounding and the names of checkpointed jobs.
_CELLS_IN_A_BATCH = 2**20
_CELLS_THAT_REPAY_WORKERS = 2**16
_MOST_JOBS = 256


def run_round(
    function: Select,
    tasks: Sequence[Task],
    pruner: Pruner,
    workers: Workers,
    checkpoint: Checkpoint | None,
    name: str,
) -> list[Any]:
    """Each task's value, in the form that a checkpoint gives back, whether or not there is one."""
    select = partial(_as_if_stored, function, pruner.label)
    return [value for value, _ in run_tasks(select, tasks, pruner, workers, None, checkpoint, name)]


def run_tasks(
    select: Select,
    tasks: Sequence[Task],
    pruner: Pruner,
    workers: Workers,
    follow_up: FollowUp,
    checkpoint: Checkpoint | None,
    step: str,
) -> list[Found]:
    """Apply `select` to every task that `checkpoint` does not have under the name `step`."""
    outcomes: dict[str, Outcome] = {}
    jobs: dict[str, Job] = {}
    batches: dict[str, list[Task]] = {}
    for batch in _batches(tasks):
        prepared, key = batch[0].prepared, f"{step} {' '.join(str(t.target) for t in batch)}"
        if key in batches:  # a round may have several tasks for one target
            key += f" #{len(batches)}"
        batches[key] = batch
        sharing = strictest(
            pruner.workers, prepared.estimator.workers, prepared.method.test.workers
        )
        jobs[key] = Job(prepared, partial(_select, select, batch, pruner, follow_up), sharing)
        if checkpoint and (kept := checkpoint.get(key, batch)):
            outcomes[key] = kept

    waiting = [key for key in jobs if key not in outcomes]
    n_done = sum(len(outcome.value) for outcome in outcomes.values())
    with (
        reporting(workers.progress, pruner.label, "target", len(tasks)) as report,
        workers.outcomes([jobs[key] for key in waiting]) as ended,
    ):
        for at, outcome in ended:
            outcomes[waiting[at]] = outcome
            if checkpoint:
                checkpoint.add(waiting[at], outcome, batches[waiting[at]])
            report(n_done := n_done + len(outcome.value), len(tasks))
    return [found for key, job in jobs.items() for found in outcomes[key].unwrap(job.prepared)]


def run_queries(
    prepared: Prepared, queries: Sequence[Query], workers: Workers, *, here: bool = False
) -> list[Estimates]:
    """Have queries answered side by side, or, with `here`, as one batch in this process."""
    sharing, label = prepared.estimator.workers, prepared.estimator.label
    if here or prepared.quick or len(queries) < 2 or not _repays(prepared, queries, workers):
        with reporting(workers.progress, label, "model") as prepared.progress:
            try:
                return prepared.estimate(queries)
            finally:
                prepared.progress = None

    size = -(-len(queries) // _MOST_JOBS)
    parts = [queries[first : first + size] for first in range(0, len(queries), size)]
    jobs = [Job(prepared, partial(_estimate, prepared, part), sharing) for part in parts]
    outcomes = {}
    with reporting(workers.progress, label, "batch") as report, workers.outcomes(jobs) as ended:
        for at, outcome in ended:
            outcomes[at] = outcome
            report(len(outcomes), len(jobs))
    return [answer for at in range(len(jobs)) for answer in outcomes[at].unwrap(prepared)]


def _repays(prepared: Prepared, queries: Sequence[Query], workers: Workers) -> bool:
    n_cells = len(prepared.embedding.rows) * sum(len(query.sources) for query in queries)
    on_threads = prepared.estimator.workers == "threads" and not prepared.batched
    return workers.executor is not None or (on_threads and n_cells > _CELLS_THAT_REPAY_WORKERS)


def _batches(tasks: Sequence[Task]) -> Iterator[list[Task]]:
    """What runs together. It depends on the tasks alone, since a batch rounds in its own way."""
    batch: list[Task] = []
    n_cells = 0
    for task in tasks:
        if batch and (n_cells >= _CELLS_IN_A_BATCH or task.prepared is not batch[0].prepared):
            yield batch
            batch, n_cells = [], 0
        batch.append(task)
        n_cells += _n_cells(task) if task.prepared.batched else _CELLS_IN_A_BATCH
    if batch:
        yield batch


def _n_cells(task: Task) -> int:
    embedding = task.embedding
    widths = np.array(list(map(len, embedding.series.columns)))
    return len(embedding.rows) * int(widths[embedding.variable(task.candidates)].sum())


def _select(select: Select, tasks: list[Task], pruner: Pruner, follow_up: FollowUp) -> list[Found]:
    prepared = tasks[0].prepared
    if not prepared.batched:
        return [(select(task), None) for task in tasks]
    prepared.estimate(list(filter(None, map(pruner.first_query, tasks))))
    found: list[Found] = []
    for task in tasks:
        selection = select(task)
        query = follow_up(task, selection) if follow_up else None
        found.append((selection, prepared.estimate([query])[0] if query else None))
    prepared.forget()
    return found


def _as_if_stored(function: Select, label: str, task: Task) -> Any:
    value = function(task)
    try:
        return restored(stored(value))[0]
    except (TypeError, ValueError, KeyError, AttributeError, RecursionError) as error:
        raise PluginError(
            f"a round of the pruner {label!r} gave a value that cannot be stored ({error}); "
            "return a Selection, or numbers, strings, lists, arrays and dicts of these"
        ) from error


def _estimate(prepared: Prepared, queries: Sequence[Query]) -> list[Estimates]:
    return prepared.estimate(queries)
