"""Regressions on complete rows, by taking the incomplete ones back out of the Gram matrix."""

import numpy as np

from tegraph.contracts import kernel
from tegraph_gaussian.conditioning import FLOOR
from tegraph_gaussian.moments import Moments
from tegraph_gaussian.regression import Gain, gain_from_adding

_BATCH_CELLS = 2**22


def complete_gram(moments: Moments, positions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The Gram matrix of `positions` over `rows` only."""
    every_row = moments.embedding.rows
    lost = _lagged(moments, positions, np.setdiff1d(every_row, rows, assume_unique=True))
    return moments.gram.block(positions, positions) - lost.T @ lost / len(every_row)


def gain_on_own_rows(
    moments: Moments,
    terms: np.ndarray,
    sources: np.ndarray,
    target: np.ndarray,
    given: np.ndarray,
    rows: np.ndarray,
) -> Gain:
    """The gain from each source on those of `rows` in which its own `terms` have values."""
    embedding = moments.embedding
    shared = np.concatenate([given, target])
    shared_gram = complete_gram(moments, shared, rows)
    lost_rows = np.setdiff1d(embedding.rows, rows, assume_unique=True)
    shared_lost = _lagged(moments, shared, lost_rows) / len(embedding.rows)
    usable = np.zeros(len(embedding.series), dtype=bool)
    usable[rows] = True

    parts = []
    size = len(shared) + sources.shape[1]
    batch = max(1, _BATCH_CELLS // max(size**2, len(lost_rows) * sources.shape[1]))
    for places in np.split(np.arange(len(sources)), range(batch, len(sources), batch)):
        positions = np.hstack([np.tile(shared, (len(places), 1)), sources[places]])
        grams, cut = np.zeros((len(places), size, size)), len(shared)
        across = moments.gram.block(shared, sources[places].ravel())
        grams[:, cut:, :cut] = across.T.reshape(len(places), -1, cut)
        grams[:, cut:, cut:] = moments.gram.within(sources[places])
        lost = _lagged(moments, sources[places], lost_rows)
        grams[:, :cut, :cut] = shared_gram
        grams[:, cut:, :cut] -= np.tensordot(lost, shared_lost, axes=(0, 0))
        grams[:, cut:, cut:] -= np.einsum("rbi,rbj->bij", lost, lost) / len(embedding.rows)
        n_samples = len(rows) - _remove_own_gaps(
            grams,
            moments.values,
            moments.offsets(positions),
            embedding.series.missing,
            embedding.variable(terms[places]),
            embedding.lag(terms[places]),
            usable,
            1 / len(embedding.rows),
        )
        dof = n_samples - _condition(grams, len(given))
        y, x = slice(len(given), cut), slice(cut, None)
        part = gain_from_adding(grams[:, x, x], grams[:, x, y], grams[:, y, y], dof, n_samples)
        parts.append((places, part))
    return Gain.joined(parts, len(sources))


def _lagged(moments: Moments, positions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return moments.values.take(np.add.outer(rows * moments.width, moments.offsets(positions)))


@kernel
def _remove_own_gaps(
    grams: np.ndarray,
    values: np.ndarray,
    offsets: np.ndarray,
    missing: np.ndarray,
    variables: np.ndarray,
    lags: np.ndarray,
    usable: np.ndarray,
    weight: float,
) -> np.ndarray:
    """Take each source's incomplete rows out of the lower triangle, and count them."""
    flat, width = values.ravel(), values.shape[1]
    n_removed = np.zeros(len(grams), np.int64)
    sample = np.empty(offsets.shape[1])
    removed_for = np.full(len(usable), -1)
    for source in range(len(grams)):
        for term in range(variables.shape[1]):
            absent, lag = missing[variables[source, term]], lags[source, term]
            for row in range(lag, len(usable)):
                if absent[row - lag] and usable[row] and removed_for[row] != source:
                    removed_for[row] = source
                    n_removed[source] += 1
                    for i in range(len(sample)):
                        sample[i] = flat[row * width + offsets[source, i]]
                        for j in range(i + 1):
                            grams[source, i, j] -= weight * sample[i] * sample[j]
    return n_removed


@kernel
def _condition(grams: np.ndarray, n_given: int) -> np.ndarray:
    """Condition the later columns on the first `n_given`, in place. Returns the rank of those."""
    ranks = np.zeros(len(grams), np.int64)
    for source in range(len(grams)):
        gram = grams[source]
        for pivot in range(n_given):
            if gram[pivot, pivot] > FLOOR:
                ranks[source] += 1
                for i in range(pivot + 1, len(gram)):
                    slope = gram[i, pivot] / gram[pivot, pivot]
                    for j in range(pivot + 1, i + 1):
                        gram[i, j] -= slope * gram[j, pivot]
        for i in range(n_given, len(gram)):
            for j in range(n_given, i):
                gram[j, i] = gram[i, j]
    return ranks
