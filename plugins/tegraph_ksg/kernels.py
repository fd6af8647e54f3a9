"""The compiled loops of a search."""

from functools import partial

import numpy as np

from tegraph.contracts import kernel

# Squared distances at which two values stop being alike: one for smooth links, one for sharp.
_BROAD, _FINE = np.float32(3), np.float32(0.03)
_N_REFERENCES = 32
_SOURCES_IN_CACHE = 16
_fast = partial(kernel, fastmath=True, error_model="numpy")


@_fast
def pair_weights(
    features: np.ndarray, places: np.ndarray, times: np.ndarray, window: int, reach: int
) -> np.ndarray:
    """For each sample and the next `reach`: how alike their `features` are, and how close."""
    size = len(times)
    weights, products = np.zeros((size, reach), np.float32), np.empty(reach, np.float32)
    total = 0.0
    for own in range(size):
        row = weights[own, : size - own - 1]
        for place in places:
            value, others = place[own], place[own + 1 :]
            for step in range(len(row)):
                row[step] += (value - others[step]) ** 2
        total += row.sum()
    usual = np.float32(total / weights.size + 1e-6)
    for own in range(size):
        row, later = weights[own, : size - own - 1], times[own + 1 :]
        products[:] = 0
        for feature in features:
            value, others = feature[own], feature[own + 1 :]
            for step in range(len(row)):
                products[step] += value * others[step]
        for step in range(len(row)):
            apart = np.float32(abs(later[step] - times[own]) > window)
            row[step] = apart * products[step] * (usual / (usual + row[step])) ** 2
    return weights


@_fast(inline="always")
def _likeness(square: np.float32) -> np.float32:
    """The sum of a Cauchy kernel at each scale, with one division."""
    broad, fine = _BROAD + square, _FINE + square
    return (_BROAD * fine + _FINE * broad) / (broad * fine)


@_fast
def _usual_likeness(source: np.ndarray, usual: np.ndarray, squares: np.ndarray) -> None:
    """Each sample's mean likeness to all others, less half the mean of those means."""
    size = len(usual)
    usual[:] = 0
    for reference in range(_N_REFERENCES):
        at = reference * size // _N_REFERENCES
        squares[:] = 0
        for column in source:
            value = column[at]
            for other in range(size):
                squares[other] += (column[other] - value) ** 2
        for other in range(size):
            usual[other] += _likeness(squares[other])
    usual -= np.float32(usual.astype(np.float64).mean() / 2)
    usual /= _N_REFERENCES


@_fast
def agreements(sources: np.ndarray, weights: np.ndarray, reach: int) -> np.ndarray:
    """For each source, how far pairs that weigh much are alike in it too, in standard errors.

    `sources` is (source, column, sample). Only pairs up to `reach` apart count.
    """
    n_sources, width, size = sources.shape
    totals, variances = np.zeros(n_sources), np.zeros(n_sources)
    usual, squares = np.empty((_SOURCES_IN_CACHE, size), np.float32), np.empty(size, np.float32)
    for first in range(0, n_sources, _SOURCES_IN_CACHE):
        block = sources[first : first + _SOURCES_IN_CACHE]
        for at in range(len(block)):
            _usual_likeness(block[at], usual[at], squares)
        for own in range(size - 1):
            # Unsigned indices spare the check for negative ones, which would stop vectorising.
            count, start = np.uint64(min(reach, size - own - 1)), np.uint64(own + 1)
            for at in range(len(block)):
                for column in range(1, width):
                    value = block[at, column, own]
                    for step in range(count):
                        before = squares[step] if column > 1 else np.float32(0)
                        squares[step] = before + (block[at, column, start + step] - value) ** 2
                value, expected = block[at, 0, own], usual[at, own]
                total = variance = np.float32(0)
                for step in range(count):
                    square = (block[at, 0, start + step] - value) ** 2
                    if width > 1:
                        square += squares[step]
                    excess = _likeness(square) - expected - usual[at, start + step]
                    term = weights[own, step] * excess
                    total, variance = total + term, variance + term * term
                totals[first + at] += total
                variances[first + at] += variance
    return totals / np.sqrt(variances + 1e-6)


@kernel
def local_permutation(pools: np.ndarray, visits: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Give each sample a member of its pool, and where it can, one that no other has taken."""
    size, n_members = pools.shape
    taken, chosen = np.zeros(size, np.bool_), np.empty(size, np.intp)
    for own in visits:
        place = firsts[own]
        for _ in range(n_members):
            if not taken[pools[own, place]]:
                break
            place = place + 1 if place + 1 < n_members else 0
        chosen[own] = pools[own, place]
        taken[chosen[own]] = True
    return chosen
