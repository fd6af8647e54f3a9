"""How many cores an estimator may spread one estimate over."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_allowed: ContextVar[int | None] = ContextVar("cores", default=None)


def spare_cores() -> int:
    """1 where targets already run side by side, and otherwise every core that may be used."""
    affinity = getattr(os, "sched_getaffinity", None)
    every = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min(_allowed.get() or every, every)


@contextmanager
def own_cores(count: int | None) -> Iterator[None]:
    """Within this, `spare_cores` is at most `count`, if that is above 0."""
    token = _allowed.set(count if count and count > 0 else None)
    try:
        yield
    finally:
        _allowed.reset(token)
