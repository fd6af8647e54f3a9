"""Whether a model is only an approximation, and which pairs may then be its errors.

Conditioning on a neighbour removes what passes through it only as far as the model fits. In a long
series, the remainder is significant.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from tegraph.numerics.columns import standardised
from tegraph.same_step.innovations import Innovations, normal_score
from tegraph.same_step.reversal import Slope
from tegraph.same_step.skeleton import Pair

#: What an inexact model is taken to leak, as a share of its neighbours' information.
LEAK = 0.15
_LEVEL, _SHARE_THAT_STANDS_FOR_ALL = 0.001, 1 / 3
_FEWEST_SLOPES = 3


def ill_fitting(innovations: Innovations, before: np.ndarray) -> np.ndarray:
    """For each variable, whether the size of its errors depends on the past, as a true model's
    would not: on their last size (Engle 1982), or on its values a step `before` (Glejser 1969)."""
    found = np.zeros(len(innovations), dtype=bool)
    for place, known in enumerate(innovations.known):
        sizes = np.abs(innovations.bounded[place, known])
        level = np.tanh(standardised(before[place, known, None])[:, 0])
        clues = np.array([np.roll(sizes, 1), level, np.abs(level)])
        terms = (clues - clues.mean(axis=1, keepdims=True)) * (sizes - sizes.mean())
        found[place] = max(abs(normal_score(own)) for own in terms) > -ndtri(_LEVEL / 6)
    return found | (found.mean() >= _SHARE_THAT_STANDS_FOR_ALL)


def are_noisy(slopes: Sequence[Slope]) -> bool:
    """Whether the lagged links between variables that move together are typically over half as
    strong in reversed time. That is the mark of measurement noise, or of mixing."""
    return len(slopes) >= _FEWEST_SLOPES and bool(np.median([s.reversed for s in slopes]) > 0.5)


def beyond_leaks(
    pairs: Sequence[Pair], others: np.ndarray, inexact: np.ndarray, *, noisy: bool
) -> list[Pair]:
    """The pairs that, at one end or the other, exceed what a stronger neighbour could leak.

    `others` is each variable's information from what else leaks. Pairs leak at `inexact` variables,
    and far less into a pair whose ends they do not already join by a path. A `noisy` variable
    screens off nothing for sure, so there a triangle loses its weakest side (Margolin et al. 2006).
    """
    strongest, parts, kept = others.copy(), np.arange(len(others)), []
    around = [set[int]() for _ in others]
    for pair in sorted(pairs, key=lambda pair: -pair.information):
        a, b = ends = [pair.a, pair.b]
        strongest[ends] = np.maximum(strongest[ends], pair.information * inexact[ends])
        share = 1 if parts[a] == parts[b] else LEAK
        floor = LEAK * np.maximum(others[ends], share * strongest[ends]).min()
        if pair.information >= floor and not (noisy and around[a] & around[b]):
            kept.append(pair)
            parts[parts == parts[a]] = parts[b]
            around[a].add(b)
            around[b].add(a)
    return kept
