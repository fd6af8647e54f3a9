"""Telling the user how far a long step has come."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

Progress: TypeAlias = bool | Callable[[int, int], object] | None

_SECONDS_BEFORE_PROGRESS = 2
_SECONDS_BETWEEN_LOGGED_BARS = 10


@contextmanager
def reporting(
    progress: Progress, label: str, unit: str, total: int | None = None
) -> Iterator[Callable[[int, int], object]]:
    """Gives ``report(done, total)``, which does what `progress` asks for.

    With a `total`, which is 0 if unknown, a long step shows even before its first report.
    """
    bar = _Bar(label, unit, total, at_once=bool(progress))
    waiting = threading.Timer(_SECONDS_BEFORE_PROGRESS, bar.show)
    if watched := progress is None and total is not None:
        waiting.daemon = True
        waiting.start()
    try:
        yield progress if callable(progress) else _ignore if progress is False else bar.report
    finally:
        if watched:
            waiting.cancel()
        bar.close()


def _ignore(done: int, total: int) -> None:
    pass


class _Bar:
    """It appears once a step has proved long, and counts the time left from the step's start."""

    def __init__(self, label: str, unit: str, total: int | None, *, at_once: bool) -> None:
        self._label, self._unit, self._done, self._total = label, unit, 0, total
        self._start, self._at_once = time.monotonic(), at_once
        self._lock, self._closed = threading.RLock(), False
        self._shown: Any = None

    def report(self, done: int, total: int) -> None:
        with self._lock:
            self._done, self._total = done, total
            overdue = done < total and time.monotonic() - self._start >= _SECONDS_BEFORE_PROGRESS
            if self._shown is not None:
                self._shown.update(done - self._shown.n)
            elif self._at_once or overdue:
                self.show()

    def show(self) -> None:
        from tqdm import tqdm

        with self._lock:
            if self._closed or self._shown is not None or sys.stderr is None or sys.stderr.closed:
                return
            pause = 0.1 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOGGED_BARS
            options = {"unit": self._unit, "mininterval": pause, "smoothing": 0, "delay": 1e-9}
            layout = None if self._total else "{desc} [{elapsed}]"
            self._shown = tqdm(desc=self._label, total=self._total, bar_format=layout, **options)
            self._shown.start_t -= time.monotonic() - self._start
            self._shown.n = self._done
            self._shown.refresh()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._shown is not None:
                self._shown.close()
