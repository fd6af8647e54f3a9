"""Jobs that share a process: each keeps to one core, and all stop when the caller does."""

import ctypes
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import Any

from tegraph.numerics.cores import own_cores
from tegraph.running.jobs import SECONDS_BETWEEN_LOOKS, Job, Outcome, Outcomes

_alone, _counting = threading.RLock(), threading.Lock()
_limits: list[ExitStack] = []


def on_threads(jobs: Sequence[Job], pool: Executor) -> Outcomes:
    busy: set[int] = set()
    stopped = threading.Event()

    def interruptible(work: Callable[[], Any]) -> Any:
        busy.add(threading.get_ident())
        try:
            if stopped.is_set():
                raise KeyboardInterrupt
            return work()
        finally:
            busy.discard(threading.get_ident())

    calls = ((job._replace(work=partial(interruptible, job.work)),) for job in jobs)
    serial = all(job.sharing == "serial" for job in jobs)
    try:
        with nullcontext() if serial else one_blas_thread():
            yield from submitted(pool, beside_others, calls)
    finally:
        stopped.set()
        # Ctrl-C reaches only the main thread, and a target may have minutes left to run.
        for thread in list(busy):
            stop = ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(*stop)


def submitted(pool: Executor, function: Any, calls: Iterator[tuple]) -> Outcomes:
    """What has not started is cancelled when the caller stops listening."""
    places: dict[Future, int] = {}
    ended: SimpleQueue[Future] = SimpleQueue()
    try:
        for at, arguments in enumerate(calls):
            places[future := pool.submit(function, *arguments)] = at
            future.add_done_callback(ended.put)
        while places:
            with suppress(Empty):
                future = ended.get(timeout=SECONDS_BETWEEN_LOOKS)
                yield places.pop(future), future.result()
    finally:
        for future in places:
            future.cancel()


def beside_others(job: Job) -> Outcome:
    """Run a job on a worker, whose other threads may be running jobs too."""
    if job.sharing == "serial":
        with _alone:
            return job()
    with nullcontext() if job.sharing == "threads" else _alone, one_blas_thread(), own_cores(1):
        return job()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's own threads would fight the jobs for the cores, and round by their number."""
    # The limit is the whole process's, so the first thread sets it and the last one lifts it.
    with _counting:
        _limits.append(ExitStack())
        if len(_limits) == 1:
            _limits[0].enter_context(blas_threads(1))
    try:
        yield
    finally:
        with _counting:
            _limits.pop().close()


def blas_threads(most: int) -> Any:
    """A context in which BLAS has at most this many threads."""
    pools = _thread_pools().select(user_api="blas")
    return pools.limit(limits=min([most, *(pool["num_threads"] for pool in pools.info())]))


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
