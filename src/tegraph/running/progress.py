"""Telling the user how far a long step has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Progress: TypeAlias = bool | Callable[[int, int], object] | None

_SECONDS_BEFORE_PROGRESS = 2
_SECONDS_BETWEEN_LOGGED_BARS = 10


@contextmanager
def reporting(progress: Progress, label: str, unit: str) -> Iterator[Callable[[int, int], None]]:
    """Gives ``report(done, total)``, which does what `progress` asks for."""
    show_at = time.monotonic() + _SECONDS_BEFORE_PROGRESS
    bar = None

    def report(done: int, total: int) -> None:
        nonlocal bar
        if callable(progress):
            progress(done, total)
        elif bar is not None:
            bar.update(done - bar.n)
        elif sys.stderr is None or sys.stderr.closed:
            return
        elif progress or (progress is None and done < total and time.monotonic() >= show_at):
            from tqdm import tqdm

            pause = 0.1 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOGGED_BARS
            bar = tqdm(desc=label, total=total, initial=done, unit=unit, mininterval=pause)

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()
