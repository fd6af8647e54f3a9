"""Choosing where each job of an analysis runs. The choice never changes a result."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from numbers import Integral
from typing import TYPE_CHECKING, Any

from tegraph.errors import InputError
from tegraph.numerics.cores import own_cores
from tegraph.resources import usable_cores, visible_cores
from tegraph.running.jobs import Job, Outcome, Outcomes, strictest
from tegraph.running.progress import Progress
from tegraph.running.threads import blas_threads, on_threads, one_blas_thread

if TYPE_CHECKING:
    from tegraph.running.shipping import Shipment

_SECONDS_THAT_REPAY_PROCESSES = 5
_SECONDS_THAT_REPAY_FORKS, _SECONDS_THAT_SHOW_A_PACE = 0.4, 0.03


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
        sharing = strictest(*(job.sharing for job in jobs))
        quick = sharing == "threads" and all(job.prepared.quick for job in jobs)
        if isinstance(self.executor, ThreadPoolExecutor):
            yield from on_threads(jobs, self.executor)
        elif self.executor is not None:
            yield from self._on_executor(jobs)
        elif sharing == "serial":
            yield from _in_turn(jobs)
        elif quick and all(job.forkable for job in jobs):
            with one_blas_thread(), own_cores(1):
                yield from self._here_or_on_forks(jobs)
        elif (quick and self.n_jobs is None) or (n_workers := self._count(len(jobs))) == 1:
            with one_blas_thread(), own_cores(self.n_jobs):
                yield from _in_turn(jobs)
        elif sharing == "threads":
            with ThreadPoolExecutor(n_workers, "tegraph") as pool:
                yield from on_threads(jobs, pool)
        else:
            yield from self._on_processes(jobs, n_workers)

    def _here_or_on_forks(self, jobs: Sequence[Job]) -> Outcomes:
        start = time.monotonic()
        for at, job in enumerate(jobs):
            spent, left = time.monotonic() - start, range(at, len(jobs))
            known = at > 1 and spent >= _SECONDS_THAT_SHOW_A_PACE
            if known and spent / at * len(left) >= _SECONDS_THAT_REPAY_FORKS:
                from tegraph.running import forks

                if (n_workers := min(self._count(len(left)), forks.most_forks())) > 1:
                    yield from forks.on_forks(jobs, left, n_workers)
                else:
                    yield from _in_turn(jobs, at)
                return
            yield at, job()

    def _count(self, n_waiting: int) -> int:
        wanted = self.n_jobs or -1
        return min(wanted if wanted > 0 else max(usable_cores() + 1 + wanted, 1), n_waiting)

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
        import joblib

        from tegraph.running.shipping import run_packed

        first = 0
        if self.n_jobs is None:
            start, first = time.monotonic(), 1
            yield 0, jobs[0]()
            if (time.monotonic() - start) * (len(jobs) - 1) < _SECONDS_THAT_REPAY_PROCESSES:
                yield from _in_turn(jobs, first)
                return
        shipment = self._shipped(jobs)
        yield from joblib.Parallel(n_workers, return_as="generator_unordered")(
            joblib.delayed(_placed)(at, run_packed, shipment.key, shipment.as_file(), packed)
            for at, packed in enumerate(map(shipment.pack, jobs[first:]), first)
        )


def _in_turn(jobs: Sequence[Job], first: int = 0) -> Iterator[tuple[int, Outcome]]:
    return ((at, jobs[at]()) for at in range(first, len(jobs)))


def _placed(at: int, function: Any, *arguments: Any) -> tuple[int, Outcome]:
    return at, function(*arguments)
