"""Choosing how the jobs of an analysis run: in turn, on threads, or on an executor."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from multiprocessing import current_process
from numbers import Integral
from typing import TYPE_CHECKING, Any

from tegraph.errors import InputError
from tegraph.numerics.cores import own_cores
from tegraph.resources import usable_cores, visible_cores
from tegraph.running.jobs import Job, Outcome, Outcomes, strictest
from tegraph.running.progress import Progress
from tegraph.running.threads import DaemonThreads, blas_threads, on_threads, one_blas_thread

if TYPE_CHECKING:
    from tegraph.running.shipping import Shipment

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
            from tegraph.running.executors import check_executor, fork_now

            check_executor(executor)
            fork_now(executor)
        self.n_jobs, self.executor, self.progress = n_jobs, executor, progress
        self._shipment: Shipment | None = None
        self._remote: Any = None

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
        n_workers = min(self._n_cores(), len(jobs))
        if isinstance(self.executor, ThreadPoolExecutor):
            yield from on_threads(jobs, self.executor)
        elif self.executor is not None:
            yield from self._on_executor(jobs)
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

    def _n_cores(self) -> int:
        wanted = self.n_jobs or -1
        return wanted if wanted > 0 else max(usable_cores() + 1 + wanted, 1)

    def _shipped(self, jobs: Sequence[Job]) -> "Shipment":
        from tegraph.running.shipping import Shipment

        if self._shipment is None:
            self._shipment = self.enter_context(closing(Shipment(jobs[0].prepared.embedding)))
        return self._shipment

    def _on_executor(self, jobs: Sequence[Job]) -> Outcomes:
        from tegraph.running.executors import for_executor

        if self._remote is None:
            remote = for_executor(self.executor, self._shipped(jobs))
            self._remote = self.enter_context(closing(remote))
        return self._remote.outcomes(jobs)

    def _on_processes(self, jobs: Sequence[Job], n_workers: int) -> Outcomes:
        from tegraph.running.executors import on_processes

        first = 0
        if self.n_jobs is None:
            start, first = time.monotonic(), 1
            yield 0, jobs[0]()
            if (time.monotonic() - start) * (len(jobs) - 1) < _SECONDS_THAT_REPAY_PROCESSES:
                yield from _in_turn(jobs, first)
                return
        with closing(on_processes(jobs[first:], self._shipped(jobs), n_workers)) as ended:
            yield from ((first + at, outcome) for at, outcome in ended)


def _in_turn(jobs: Sequence[Job], first: int = 0) -> Iterator[tuple[int, Outcome]]:
    return ((at, jobs[at]()) for at in range(first, len(jobs)))
