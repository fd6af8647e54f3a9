"""Jobs on forked copies of this process, which start at once and share what it has prepared."""

import gc
import multiprocessing
import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import psutil

from tegraph.resources import free_memory
from tegraph.running.jobs import SECONDS_BETWEEN_LOOKS, Job, Outcomes


def most_forks() -> int:
    """As many as would fit if each grew as large as this process. 0 where forking is not safe."""
    safe = (
        sys.platform == "linux"  # elsewhere, the system's own libraries do not survive it
        and threading.current_thread() is threading.main_thread()
        and not multiprocessing.current_process().daemon
        # Through these a runtime such as Java would wait for threads that a copy does not have.
        and not gc.callbacks
    )
    return int(free_memory() // psutil.Process().memory_info().rss) if safe else 0


def on_forks(jobs: Sequence[Job], places: range, n_workers: int) -> Outcomes:
    """Once any copy fails, the jobs that are left run here, where an error can be raised."""
    left = set(places)
    with ExitStack() as copies:
        readers: list[Any] = []
        try:
            for turn in range(n_workers):
                _start(jobs, places[turn::n_workers], readers, copies)
        except OSError:
            readers = []
        while readers and (messages := _received(readers)) is not None:
            for at, outcome in messages:
                left.remove(at)
                yield at, outcome
    for at in sorted(left):
        yield at, jobs[at]()


def _start(jobs: Sequence[Job], places: range, readers: list[Any], copies: ExitStack) -> None:
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    readers.append(copies.enter_context(reader))
    copy = context.Process(target=_work, args=(jobs, places, writer, readers), daemon=True)
    with writer, warnings.catch_warnings():
        # Python warns of any other thread. Forkable jobs take no lock that one could hold.
        warnings.simplefilter("ignore", DeprecationWarning)
        copy.start()
    copies.callback(copy.join)
    copies.callback(copy.kill)


def _received(readers: list[Any]) -> list[tuple] | None:
    """None if a copy has failed. One that has finished leaves `readers`."""
    messages = []
    ready: list[Any] = wait(readers, timeout=SECONDS_BETWEEN_LOOKS)
    for reader in ready:
        try:
            message = reader.recv()
        except (EOFError, OSError):
            return None
        if message is None:
            readers.remove(reader)
        else:
            messages.append(message)
    return messages


def _work(jobs: Sequence[Job], places: range, writer: Connection, readers: list[Any]) -> None:
    with suppress(BaseException):
        gc.freeze()  # the caller's garbage is not this copy's to finalise
        for reader in readers:
            reader.close()  # so that sending fails, and this ends, if the caller is killed
        for at in places:
            writer.send((at, jobs[at]()))
        writer.send(None)
