"""Compiled loops, with a word to the user on the run that has to wait for them."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any


def kernel(function: Callable | None = None, **options: Any) -> Any:
    """A decorator: `numba.njit`, free of the interpreter's lock, and cached where it can be."""
    if function is None:
        return partial(kernel, **options)
    from numba import njit

    _listen()
    try:
        compiled = njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # numba found no folder that it can write to
        return njit(nogil=True, **options)(function)
    if hasattr(compiled, "_cache"):
        compiled._cache = _ForgivingCache(compiled._cache)
    return compiled


class _ForgivingCache:
    """Wraps numba's cache, which lets a damaged file or a full disk stop the program."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return self._inner.load_overload(*arguments)
        except Exception:  # a damaged pickle can raise any class
            with suppress(OSError):
                self._inner.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            self._inner.save_overload(*arguments)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


@cache
def _listen() -> None:
    from numba.core import event

    class Announcer(event.Listener):
        def on_start(self, started: Any) -> None:
            dispatcher = started.data["dispatcher"]
            package = dispatcher.py_func.__module__.partition(".")[0]
            if package.startswith("tegraph"):
                _announce(package, dispatcher.stats.cache_path is not None)

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Announcer())


@cache
def _announce(package: str, kept: bool) -> None:
    how_often = (
        "only on its first use"
        if kept
        else "in every run, unless NUMBA_CACHE_DIR names a folder that can be written to"
    )
    message = "Compiling %s. This takes some seconds, and %s."
    logging.getLogger("tegraph").warning(message, package, how_often)
