"""Jobs on an executor: a Dask client, any of `concurrent.futures`, or tegraph's own processes."""

import atexit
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
atexit.register(_idle.clear)  # loky cannot finalise a pool once modules are being torn down


def start_executor(executor: Any) -> None:
    if not (isinstance(executor, futures.Executor) or _is_client(executor)):
        raise InputError(
            "executor must be a dask.distributed.Client or a concurrent.futures.Executor, not "
            f"{executor!r}"
        )
    # Have a forking pool make its workers before an estimator starts threads, as Java does.
    context = getattr(executor, "_mp_context", None)
    if context is not None and context.get_start_method() == "fork":
        with _losses_explained():
            executor.submit(int)


def on_executor(
    jobs: Sequence[Job], shipment: Shipment, executor: Any, stop: Callable | None = None
) -> Outcomes:
    # Dask's adapter to concurrent.futures hides the client that can place the data.
    if _is_client(client := getattr(executor, "_client", executor)):
        yield from _on_dask(jobs, shipment, client)
        return
    calls = ((run_packed, shipment.key, shipment.file, shipment.pack(job)) for job in jobs)
    with _losses_explained():
        yield from submitted(executor, calls, stop)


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
        # loky's own kill_workers fails while jobs are queued.
        for process in list(pool._processes.values()):
            process.terminate()

    yield from on_executor(jobs, shipment, pool, stop)
    _idle[key] = pool


def _on_dask(jobs: Sequence[Job], shipment: Shipment, client: Any) -> Outcomes:
    import dask
    import distributed

    def if_alive(call: Callable, *arguments: Any, **options: Any) -> None:
        """A scheduler that is lost by now must not cost the result, or hide the first error."""
        if client.status == "running":
            with suppress(Exception):
                call(*arguments, **options)

    key, places = shipment.key, {}
    try:
        with _losses_explained(client):
            if shipment.on_cluster is None:
                # Scattered data would be lost with the last worker that held them. These the
                # scheduler keeps, and workers that join later fetch them from the others.
                with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
                    shipment.on_cluster = client.submit(bytes, shipment.data(), key=f"data-{key}")
                shipment.callback(if_alive, client.run, release, key, on_error="ignore")
                shipment.callback(if_alive, shipment.on_cluster.cancel)
            for at, job in enumerate(map(shipment.pack, jobs)):
                places[client.submit(run_packed, key, shipment.on_cluster, job, pure=False)] = at
            for future in distributed.as_completed(list(places), loop=client.loop):
                yield places.pop(future), future.result()
    finally:
        if_alive(client.cancel, list(places))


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


def _is_client(executor: Any) -> bool:
    distributed = sys.modules.get("distributed")
    return distributed is not None and isinstance(executor, distributed.Client)
