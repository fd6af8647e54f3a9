"""What tegraph raises and warns with, and the wording that its messages share."""

import difflib
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from types import FrameType
from typing import Any


class TegraphError(Exception):
    """Base of the errors whose message tells the user what to change."""


class InputError(TegraphError, ValueError):
    """The data or an option cannot be used."""


class TooFewSamples(InputError):
    """Too few complete rows remain for an estimate."""


class PluginError(TegraphError, RuntimeError):
    """A plugin is missing, cannot load, or broke its contract."""


class TegraphWarning(UserWarning):
    """Something was done to the data, or a result is in doubt."""


_collector: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Hold back this thread's calls of `warn`, which on a worker nobody would see."""
    messages: list[str] = []
    token = _collector.set(messages)
    try:
        yield messages
    finally:
        _collector.reset(token)


def warn(message: str) -> None:
    """Issue a `TegraphWarning` that points at the caller's own line."""
    if (messages := _collector.get()) is not None:
        messages.append(message)
        return
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("tegraph"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, TegraphWarning, stacklevel=level)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listing(items: Iterable[Any], most: int = 8) -> str:
    """Quote the first few items.

    >>> listing("abcd", most=2)
    "'a', 'b' and 2 more"
    """
    items = list(items)
    shown = ", ".join(repr(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def left_out(items: Collection[Any], reason: str, most: int = 8) -> list[str]:
    """The note that says which `items` were left out, if any were."""
    return [f"Left out, {reason}: {listing(items, most)}."] if len(items) else []


def suggestion(wanted: Any, known: Collection[Any]) -> str:
    """Say what a name that was not found could have been."""
    spelt = {str(name).lower(): name for name in known}
    close = difflib.get_close_matches(str(wanted).lower(), spelt, n=1)
    return f"did you mean {spelt[close[0]]!r}?" if close else f"choose from {listing(known)}"


def check_choice(option: str, value: Any, allowed: Collection[str]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"{option} must be one of {listing(allowed)}, not {value!r}")


def check_whole(option: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{option} must be a whole number of at least {least}, not {value!r}")
    return int(value)
