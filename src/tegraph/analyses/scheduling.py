"""Running a pruner's targets side by side, and an estimator's batches, with progress."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache
from numbers import Integral
from typing import Any, TypeAlias

from tegraph.contracts import Estimates, Prepared, Pruner, Query, Selection, Task
from tegraph.errors import InputError

Progress: TypeAlias = bool | Callable[[int, int], object] | None
Select: TypeAlias = Callable[[Task], Selection]

_SECONDS_BEFORE_PROGRESS = 2
_SECONDS_THAT_REPAY_PROCESSES = 5


def check_jobs(n_jobs: int | None) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(
            f"n_jobs must be a number of workers, or -1 for every core, not {n_jobs!r}"
        )


def run_tasks(
    select: Select, *, tasks: Sequence[Task], pruner: Pruner, n_jobs: int | None, progress: Progress
) -> list[Selection]:
    """Apply `select` to every task. The result does not depend on `n_jobs`."""
    done: list[Selection] = []
    results = closing(_results(select, tasks, pruner, n_jobs))
    with reporting(progress, pruner.label, "target") as report, results as selections:
        for selection in selections:
            done.append(selection)
            report(len(done), len(tasks))
    return done


def run_queries(
    prepared: Prepared, queries: Sequence[Query], progress: Progress
) -> list[Estimates]:
    """Have a batch answered, with whatever progress the estimator reports."""
    with reporting(progress, prepared.estimator.label, "model") as prepared.progress:
        try:
            return prepared.estimate(queries)
        finally:
            prepared.progress = None


@contextmanager
def reporting(progress: Progress, label: str, unit: str) -> Iterator[Callable[[int, int], None]]:
    """Gives ``report(done, total)``, which does what `progress` asks for."""
    show_at = time.monotonic() + _SECONDS_BEFORE_PROGRESS
    bar = None

    def report(done: int, total: int) -> None:
        nonlocal bar
        if callable(progress):
            progress(done, total)
        elif bar is not None:
            bar.update(done - bar.n)
        elif progress or (progress is None and done < total and time.monotonic() >= show_at):
            from tqdm import tqdm

            bar = tqdm(desc=label, total=total, initial=done, unit=unit)

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _results(
    select: Select, tasks: Sequence[Task], pruner: Pruner, n_jobs: int | None
) -> Generator[Selection, None, None]:
    allowed = {pruner.workers, *(task.prepared.estimator.workers for task in tasks)}
    quick = allowed == {"threads"} and n_jobs is None and all(t.prepared.quick for t in tasks)
    if quick or "serial" in allowed:
        yield from map(select, tasks)
        return

    import joblib

    n_workers = min(joblib.effective_n_jobs(n_jobs or -1), len(tasks))
    if "processes" not in allowed:
        # BLAS's own threads would fight these for the cores, and round differently by their number.
        with (
            _thread_pools().limit(limits=1, user_api="blas"),
            ThreadPoolExecutor(n_workers) as pool,
        ):
            yield from (pool.map if n_workers > 1 else map)(select, tasks)
        return
    if n_jobs is None and n_workers > 1:
        start = time.monotonic()
        yield select(tasks[0])
        tasks = tasks[1:]
        if (time.monotonic() - start) * len(tasks) < _SECONDS_THAT_REPAY_PROCESSES:
            n_workers = 1
    yield from joblib.Parallel(n_workers, return_as="generator")(map(joblib.delayed(select), tasks))
