"""Timing that the benchmarks share."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np


def timed(function, *arguments, **options):
    """Seconds, and the result."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def median_seconds(count, function, *arguments, **options):
    """After one call that loads and compiles."""
    function(*arguments, **options)
    return np.median([timed(function, *arguments, **options)[0] for _ in range(count)])


def in_fresh_process(function, *arguments):
    """The result, and the process's peak memory in MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_memory, function, *arguments).result()


def _with_memory(function, *arguments):
    result = function(*arguments)
    for worker in multiprocessing.active_children():
        worker.terminate()  # an idle one would hold this process up for minutes
    # Unlike getrusage, this does not start from the parent's peak.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return result, int(peak[1]) * 1024 / 1e6
