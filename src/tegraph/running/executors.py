"""Jobs on an executor: a Dask client, any of `concurrent.futures`, or tegraph's own processes."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager, suppress
from typing import Any

from tegraph.errors import InputError, TegraphError
from tegraph.resources import usable_cores
from tegraph.running.jobs import Job, Outcomes
from tegraph.running.shipping import Shipment, release, run_packed
from tegraph.running.threads import submitted

_RESUME = "run again on a live executor, with checkpoint= to keep and resume from finished targets"
_IDLE_SECONDS = 300  # as in joblib: long enough to serve the next analysis of a session
_THREAD_LIMITS = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")]
# The pool that is free for the next run, by the process that owns it and its size.
_idle: dict[tuple[int, int], Any] = {}


def on_processes(jobs: Sequence[Job], shipment: Shipment, n_workers: int) -> Outcomes:
    """Spawned by loky, which unlike the standard library needs no ``__main__`` guard."""
    from joblib.externals.loky import ProcessPoolExecutor

    pool = _idle.pop(key := (os.getpid(), n_workers), None)
    if pool is None or pool._flags.broken:  # Ctrl-C at a prompt reaches idle workers too
        _idle.clear()  # a pool ends with the last reference to it
        share = str(max(usable_cores() // n_workers, 1))
        limits = {name: os.environ.get(name, share) for name in _THREAD_LIMITS}
        pool = ProcessPoolExecutor(n_workers, timeout=_IDLE_SECONDS, env=limits)

    def stop() -> None:
        # loky ends the other workers once one is gone. Its own kill_workers fails on queued jobs.
        for process in list(pool._processes.values()):
            process.terminate()

    yield from Pool(pool, shipment).outcomes(jobs, stop)
    _idle[key] = pool


def for_executor(executor: Any, shipment: Shipment) -> "Pool | Cluster":
    # Dask's adapter to concurrent.futures hides the client that can place the data.
    client = getattr(executor, "_client", executor)
    return Cluster(client, shipment) if is_client(client) else Pool(executor, shipment)


def check_executor(executor: Any) -> None:
    if not (executor is None or isinstance(executor, futures.Executor) or is_client(executor)):
        raise InputError(
            "executor must be a dask.distributed.Client or a concurrent.futures.Executor, not "
            f"{executor!r}"
        )


def fork_now(executor: Any) -> None:
    """Have a forking pool make its workers before an estimator starts threads, as Java does."""
    context = getattr(executor, "_mp_context", None)
    if context is not None and context.get_start_method() == "fork":
        with _losses_explained():
            executor.submit(int)


@contextmanager
def _losses_explained(client: Any = None) -> Iterator[None]:
    """Turn the ways in which an executor goes away into one error that says how to resume."""
    try:
        yield
    except TegraphError:
        raise
    except Exception as error:
        dying: tuple[type, ...] = (futures.BrokenExecutor,)
        if client is not None:
            dying += (sys.modules["distributed"].KilledWorker,)
        if isinstance(error, dying):
            cause = "workers kept dying, perhaps for lack of memory"
        elif client is not None and client.status != "running":
            cause = "the Dask scheduler was lost"
        elif isinstance(error, futures.CancelledError):
            cause = "the executor cancelled the work, or its scheduler was lost"
        else:
            raise
        raise TegraphError(f"{cause}; {_RESUME}") from error


def is_client(executor: Any) -> bool:
    distributed = sys.modules.get("distributed")
    return distributed is not None and isinstance(executor, distributed.Client)


class Pool:
    def __init__(self, executor: futures.Executor, shipment: Shipment) -> None:
        self._executor, self._shipment = executor, shipment

    def outcomes(self, jobs: Sequence[Job], stop: Callable | None = None) -> Outcomes:
        shipment = self._shipment
        calls = ((run_packed, shipment.key, shipment.as_file(), shipment.pack(job)) for job in jobs)
        with _losses_explained():
            yield from submitted(self._executor, calls, stop)

    def close(self) -> None:
        release(self._shipment.key)  # the pool may have unpacked it in this very process


class Cluster:
    def __init__(self, client: Any, shipment: Shipment) -> None:
        import dask

        self._client, self._shipment = client, shipment
        # Scattered data would be lost with the last worker that held them. These the scheduler
        # keeps, and workers that join later fetch them from the others.
        unwarned = {"distributed.admin.large-graph-warning-threshold": 2**62}
        with _losses_explained(client), dask.config.set(unwarned):
            self._data = client.submit(bytes, shipment.as_bytes(), key=f"data-{shipment.key}")

    def outcomes(self, jobs: Sequence[Job]) -> Outcomes:
        import distributed

        key, client = self._shipment.key, self._client
        places = {}
        try:
            with _losses_explained(client):
                for at, job in enumerate(map(self._shipment.pack, jobs)):
                    places[client.submit(run_packed, key, self._data, job, pure=False)] = at
                for future in distributed.as_completed(list(places), loop=client.loop):
                    yield places.pop(future), future.result()
        finally:
            self._tidy(client.cancel, list(places))

    def close(self) -> None:
        self._tidy(self._data.cancel)
        self._tidy(self._client.run, release, self._shipment.key, on_error="ignore")

    def _tidy(self, call: Callable, *arguments: Any, **options: Any) -> None:
        """A scheduler that is lost by now must not cost the result, or hide the first error."""
        if self._client.status == "running":
            with suppress(Exception):
                call(*arguments, **options)
