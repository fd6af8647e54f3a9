"""Compiled loops, with a word to the user on the one run that has to wait for them."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any


def kernel(function: Callable | None = None, **options: Any) -> Any:
    """A decorator: `numba.njit`, cached on disk and free of the interpreter's lock."""
    from numba import njit

    _listen()
    compiler = njit(cache=True, nogil=True, **options)
    return compiler(function) if function else compiler


@cache
def _listen() -> None:
    from numba.core import event

    class Announcer(event.Listener):
        def on_start(self, started: Any) -> None:
            package = started.data["dispatcher"].py_func.__module__.partition(".")[0]
            if package.startswith("tegraph"):
                _announce(package)

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Announcer())


@cache
def _announce(package: str) -> None:
    message = "Compiling %s. This takes some seconds, and only on its first use."
    logging.getLogger("tegraph").warning(message, package)
