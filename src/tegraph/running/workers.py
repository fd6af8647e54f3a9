"""Choosing how the jobs of an analysis run: in turn, on threads, or on an executor."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from multiprocessing import current_process
from numbers import Integral
from typing import Any

from tegraph.errors import InputError
from tegraph.numerics.cores import own_cores
from tegraph.resources import usable_cores, visible_cores
from tegraph.running.jobs import Job, Outcomes, strictest
from tegraph.running.progress import Progress
from tegraph.running.threads import DaemonThreads, blas_threads, on_threads, one_blas_thread

_SECONDS_THAT_REPAY_PROCESSES = 5


class Workers(ExitStack):
    """The options `n_jobs`, `executor` and `progress`, for one embedding.

    Leaving it as a context frees whatever other processes were given.
    """

    def __init__(
        self, n_jobs: int | None = None, executor: Any = None, progress: Progress = None
    ) -> None:
        super().__init__()
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise InputError(
                f"n_jobs must be a number of workers, or -1 for every core, not {n_jobs!r}"
            )
        if executor is not None:
            from tegraph.running.executors import start_executor

            start_executor(executor)
        self.n_jobs, self.executor, self.progress = n_jobs, executor, progress
        self._shipment: Any = None

    def __enter__(self) -> "Workers":
        if usable_cores() < visible_cores():
            self.enter_context(blas_threads(usable_cores()))
        return self

    def outcomes(self, jobs: Sequence[Job]) -> "closing[Outcomes]":
        """Closing this stops the jobs that have not ended."""
        return closing(self._outcomes(jobs))

    def _outcomes(self, jobs: Sequence[Job]) -> Outcomes:
        if not jobs:
            return
        sharing = strictest(*{job.sharing for job in jobs})
        quick = sharing == "threads" and all(job.prepared.quick for job in jobs)
        wanted = self.n_jobs or -1
        n_workers = min(wanted if wanted > 0 else max(usable_cores() + 1 + wanted, 1), len(jobs))
        if isinstance(self.executor, ThreadPoolExecutor):
            yield from on_threads(jobs, self.executor)
        elif self.executor is not None:
            yield from self._on_processes(jobs, n_workers)
        elif sharing == "serial" or (quick and self.n_jobs is None):
            yield from _in_turn(jobs)
        # A daemon process, such as a Dask worker, may have no children.
        elif n_workers == 1 or (sharing == "processes" and current_process().daemon):
            with one_blas_thread(), own_cores(self.n_jobs):
                yield from _in_turn(jobs)
        elif sharing == "threads":
            with DaemonThreads(n_workers) as pool:
                yield from on_threads(jobs, pool)
        else:
            yield from self._on_processes(jobs, n_workers)

    def _on_processes(self, jobs: Sequence[Job], n_workers: int) -> Outcomes:
        """The user's executor, or else processes of our own if they repay their start."""
        from tegraph.running import executors, shipping

        if self._shipment is None:
            self._shipment = self.enter_context(shipping.Shipment(jobs[0].prepared.embedding))
        if self.executor is not None:
            yield from executors.on_executor(jobs, self._shipment, self.executor)
            return
        first, worth_it = 0, True
        if self.n_jobs is None:
            start, first = time.monotonic(), 1
            yield 0, jobs[0]()
            worth_it = (time.monotonic() - start) * (len(jobs) - 1) >= _SECONDS_THAT_REPAY_PROCESSES
        rest = jobs[first:]
        run = (
            executors.on_processes(rest, self._shipment, n_workers) if worth_it else _in_turn(rest)
        )
        with closing(run):
            yield from ((first + at, outcome) for at, outcome in run)


def _in_turn(jobs: Sequence[Job]) -> Outcomes:
    return ((at, job()) for at, job in enumerate(jobs))
