"""Transforms of columns that the engine and its estimators share."""

import math

import numpy as np


def standardised(values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Columns with mean 0 and variance 1, or all 0 if constant. NaN becomes 0."""
    values = np.asarray(values, dtype=float)
    missing = np.isnan(values)
    present = missing.argmin(axis=0) if missing[0].any() else 0
    # Taking off a value of its own makes a constant exactly 0, and costs a large offset no digits.
    centred = np.subtract(values, values[present, np.arange(values.shape[1])], out=out)
    if missing.any():
        centred[missing] = 0
        centred -= centred.sum(axis=0) / np.maximum(len(values) - missing.sum(axis=0), 1)
        centred[missing] = 0
    else:
        centred -= centred.mean(axis=0)
    with np.errstate(over="ignore", under="ignore"):
        spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    for column in np.flatnonzero((spread == np.inf) | (spread < 1e-150)):
        largest = np.abs(centred[:, column]).max()
        spread[column] = largest * np.std(centred[:, column] / largest) if largest else 1
    centred /= spread
    return centred


def at_lag(values: np.ndarray, rows: np.ndarray, lag: int) -> np.ndarray:
    """``values[rows - lag]`` for rising `rows`, with no copy where they have no break."""
    unbroken = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
    return values[rows[0] - lag : rows[-1] + 1 - lag] if unbroken else values[rows - lag]


def midranks(values: np.ndarray) -> np.ndarray:
    """Each value's rank within its column, from 0 to 1. Equal values share their middle rank.

    >>> midranks(np.array([[9], [1], [1], [5]])).ravel().tolist()
    [0.875, 0.25, 0.25, 0.625]
    """
    ranks = np.empty(values.shape)
    for column, found in zip(values.T, ranks.T, strict=True):
        _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
        found[:] = ((np.cumsum(counts) - counts / 2) / len(column))[places]
    return ranks


def running_mean(values: np.ndarray, span: float) -> np.ndarray:
    """Each column's mean over the rows before, with weights that fade by e over `span` rows.

    >>> running_mean(np.array([[2.0], [2], [8], [2]]), 1).round(1).ravel().tolist()
    [2.0, 2.0, 2.0, 6.0]
    """
    sums = fading_sums(
        np.column_stack([values, np.ones(len(values))]), math.exp(-1 / span), 12 * span
    )
    return np.vstack([values[:1], sums[:-1, :-1] / sums[:-1, -1:]])


def fading_sums(
    values: np.ndarray, kept: float, furthest: float = math.inf, age: np.ndarray | None = None
) -> np.ndarray:
    """Each row plus `kept` times the sum before it, back to `furthest` rows or the row's `age`.

    >>> fading_sums(np.ones((4, 1)), 0.5, age=np.array([0, 1, 2, 0])).ravel().tolist()
    [1.0, 1.5, 1.75, 1.0]
    """
    sums, reach = values.copy(order="K"), 1
    # Each pass doubles how far back the sums reach.
    while reach < min(furthest, len(sums)) and kept**reach:
        earlier = kept**reach * sums[:-reach]
        sums[reach:] += earlier if age is None else earlier * (age[reach:, None] >= reach)
        reach *= 2
    return sums


def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The inner product of each column with its match."""
    return np.einsum("ij,ij->j", first, second)


def unit_columns(values: np.ndarray, least: float | np.ndarray = 0) -> np.ndarray:
    """Columns with a mean square of 1, or all 0 where it is below `least`."""
    squares = products(values, values) / len(values)
    return values / np.sqrt(np.where(squares > least + 1e-9, squares, np.inf))
