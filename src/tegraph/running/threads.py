"""Jobs that share a process: each keeps to one core, and all are told when the caller stops."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import Context
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

from tegraph.numerics.cores import cancellation, check_cancelled, own_cores
from tegraph.running.jobs import Job, Outcome, Outcomes

_POLLING_SECONDS = 0.2  # a wait with no end can miss Ctrl-C
_alone, _counting = threading.RLock(), threading.Lock()
_limits: list[ExitStack] = []


class DaemonThreads(Executor):
    """A pool that nothing waits for. Python joins a ThreadPoolExecutor's jobs even at exit."""

    def __init__(self, n_threads: int) -> None:
        self._calls: SimpleQueue = SimpleQueue()
        for _ in range(n_threads):
            threading.Thread(target=self._serve, name="tegraph", daemon=True).start()

    def submit(self, function: Any, /, *arguments: Any, **_: Any) -> Future:
        future: Future = Future()
        self._calls.put((future, function, arguments))
        return future

    def shutdown(self, *_: Any, **__: Any) -> None:
        self._calls.put(None)

    def _serve(self) -> None:
        for future, function, arguments in iter(self._calls.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*arguments))
                except BaseException as error:
                    future.set_exception(error)
        self.shutdown()  # for the next thread


def on_threads(jobs: Sequence[Job], pool: Executor) -> Outcomes:
    """Ctrl-C reaches only the main thread, so jobs learn of it from `check_cancelled`."""
    stopped = threading.Event()

    def cancellable(job: Job) -> Outcome:
        cancellation.set(stopped)
        return beside_others(job)

    # Each in a context of its own, so that the event is gone when a user's thread is used again.
    calls = ((Context().run, cancellable, job) for job in jobs)
    try:
        with nullcontext() if all(job.sharing == "serial" for job in jobs) else one_blas_thread():
            yield from submitted(pool, calls)
    finally:
        stopped.set()


def submitted(pool: Executor, calls: Iterator[tuple], stop: Callable | None = None) -> Outcomes:
    """If the caller stops listening, `stop` is called, or what has not started is cancelled."""
    places: dict[Future, int] = {}
    ended: SimpleQueue[Future] = SimpleQueue()
    try:
        for at, call in enumerate(calls):
            places[future := pool.submit(*call)] = at
            future.add_done_callback(ended.put)
        while places:
            try:
                future = ended.get(timeout=_POLLING_SECONDS)
            except Empty:
                continue
            yield places[future], future.result()
            del places[future]
    finally:
        if stop and places:
            stop()
        for future in () if stop else places:
            future.cancel()


def beside_others(job: Job) -> Outcome:
    """Run a job on a worker, whose other threads may be running jobs too."""
    with nullcontext() if job.sharing == "threads" else _alone:
        check_cancelled()
        if job.sharing == "serial":
            return job()
        with one_blas_thread(), own_cores(1):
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
