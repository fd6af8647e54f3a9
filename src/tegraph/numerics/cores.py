"""How many cores an estimator may spread one estimate over, and when it has to stop."""

import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

from tegraph.resources import usable_cores

_allowed: ContextVar[int | None] = ContextVar("cores", default=None)
#: In a worker thread, the event that is set when its run ends early.
cancellation: ContextVar[Event | None] = ContextVar("cancellation", default=None)


def spare_cores() -> int:
    """1 where targets already run side by side, and otherwise every core that may be used."""
    every = usable_cores()
    return min(_allowed.get() or every, every)


def is_forked() -> bool:
    """Whether this is a forked worker, which lacks any threads that its parent's libraries had."""
    return type(multiprocessing.current_process()).__name__ == "ForkProcess"


@contextmanager
def own_cores(count: int | None) -> Iterator[None]:
    """Within this, `spare_cores` is at most `count`, if that is above 0."""
    token = _allowed.set(count if count and count > 0 else None)
    try:
        yield
    finally:
        _allowed.reset(token)


def check_cancelled() -> None:
    """Raise KeyboardInterrupt in a worker thread whose run has ended. Call it in long loops."""
    if (event := cancellation.get()) is not None and event.is_set():
        raise KeyboardInterrupt
