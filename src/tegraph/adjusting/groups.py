"""Groups of repeats that respond alike: subjects, sessions, conditions, or kinds of day."""

import numpy as np
from scipy.special import chdtri

from tegraph.adjusting.survey import FALSE_ALARMS

FEWEST_REPEATS = 3
_MOST_GROUPS = 48
# Bounds on time: the slowest coefficients that are compared, and the pairs that give the null.
_MOST_COEFFICIENTS, _MOST_PROBES = 32, 128
# The share of their variance that two clusters may leave. A normal score leaves 0.36, and a wave
# of random phase 0.19.
_CLEAR_CLUSTERS, _FEWEST_TO_CLUSTER = 0.15, 24
_NOISELESS = 0.02  # of a column's variance between repeats


def alike(coefficients: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """A group from 0 for each repeat, from coefficients shaped (repeat, frequency, column).

    Known subjects are kept apart if they differ. Then groups are split in two for as long as the
    response changes from one stretch of repeats to the next, or has two clear clusters.
    """
    coefficients = coefficients[:, :_MOST_COEFFICIENTS]
    everyone = np.arange(len(coefficients))
    waiting = [everyone[subjects == own] for own in np.unique(subjects)]
    sizeable = all(len(members) >= FEWEST_REPEATS for members in waiting)
    if not (1 < len(waiting) <= _MOST_GROUPS and sizeable and _differ(coefficients, waiting)):
        waiting = [everyone]
    groups, n_done = np.zeros(len(everyone), dtype=int), 0
    while waiting:
        members = waiting.pop(0)
        room = n_done + len(waiting) + 2 <= _MOST_GROUPS
        if room and (first := _split(coefficients[members])) is not None:
            waiting += [members[first], members[~first]]
        else:
            groups[members], n_done = n_done, n_done + 1
    return groups


def _directions(coefficients: np.ndarray) -> tuple[np.ndarray, float]:
    """Each repeat as a vector of about unit length, and their effective number of dimensions."""
    vectors = coefficients.reshape(len(coefficients), -1)
    vectors = vectors - vectors.mean(axis=0)
    vectors /= vectors.std(axis=0) + 1e-3
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    vectors -= vectors.mean(axis=0)
    # Differences of neighbours are free of what sets stretches of repeats apart.
    probes = (vectors[1::2] - vectors[:-1:2])[:_MOST_PROBES]
    products = probes @ probes.T
    across = products[np.triu_indices(len(probes), 1)]
    dof = products.diagonal().mean() ** 2 / (np.mean(across**2) + 1e-12)
    return vectors, float(np.clip(dof * (1 - 2 / len(probes) ** 1.5), 1, vectors.shape[1]))


def _differ(coefficients: np.ndarray, groups: list[np.ndarray]) -> bool:
    vectors, dof = _directions(coefficients)
    between = sum(np.square(vectors[own].sum(axis=0)).sum() / len(own) for own in groups)
    return bool(between * dof > chdtri(dof * (len(groups) - 1), FALSE_ALARMS))


def _split(coefficients: np.ndarray) -> np.ndarray | None:
    """Which repeats are in the first of two parts, if there are two."""
    if len(coefficients) < 2 * FEWEST_REPEATS:
        return None
    vectors, dof = _directions(coefficients)
    for first in _cluster(vectors), _change(vectors, dof):
        if first is not None and not _is_measured(coefficients, first):
            return first
    return None


def _is_measured(coefficients: np.ndarray, first: np.ndarray) -> bool:
    """Whether some column is the condition itself. What follows from that is then a link."""
    within = sum(coefficients[own].var(axis=0).sum(axis=0) * own.mean() for own in (first, ~first))
    return bool((within < _NOISELESS * coefficients.var(axis=0).sum(axis=0) - 1e-6).any())


def _change(vectors: np.ndarray, dof: float) -> np.ndarray | None:
    """By a χ² test between the windows before and after each place, at widths in octaves."""
    count = len(vectors)
    totals = np.vstack([vectors[:1] * 0, np.cumsum(vectors, axis=0)])
    places, best = np.arange(FEWEST_REPEATS, count - FEWEST_REPEATS + 1), (0.0, 0)
    for width in 2 ** np.arange(2, count.bit_length() + 1):
        before, after = np.minimum(places, width), np.minimum(count - places, width)
        gaps = (totals[places] - totals[places - before]) / before[:, None].astype("f4")
        gaps -= (totals[places + after] - totals[places]) / after[:, None].astype("f4")
        sizes = np.einsum("ij,ij->i", gaps, gaps) / (1 / before + 1 / after)
        best = max(best, (float(sizes.max()), int(places[sizes.argmax()])))
    # The margin allows for the dimensions being only estimated.
    passes = best[0] * dof > 1.1 * chdtri(dof, FALSE_ALARMS / 2 / count)
    return np.arange(count) < best[1] if passes else None


def _cluster(vectors: np.ndarray) -> np.ndarray | None:
    """By the best cut of the first principal component's scores."""
    if (count := len(vectors)) < _FEWEST_TO_CLUSTER:
        return None
    scores = np.random.default_rng(0).normal(size=count).astype(np.float32)
    for _ in range(12):
        scores = vectors @ (scores @ vectors)
        scores /= np.linalg.norm(scores) + 1e-30
    ordered, sizes = np.sort(scores), np.arange(1, count)
    between = np.cumsum(ordered)[:-1] ** 2 * count / sizes / (count - sizes)
    cut = int(between.argmax())
    clear = 1 - between[cut] < _CLEAR_CLUSTERS * (1 - _FEWEST_TO_CLUSTER / 3 / count)
    sizeable = min(cut + 1, count - cut - 1) >= 2 * FEWEST_REPEATS
    return scores <= ordered[cut] if clear and sizeable else None
