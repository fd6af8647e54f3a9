"""Timing that the benchmarks share."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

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
    return function(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
