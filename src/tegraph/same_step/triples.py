"""Direction from the pattern of the pairs: colliders, what follows from them, and hubs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, takewhile
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from tegraph.same_step.skeleton import DEPENDENT, Pair, Skeleton

# A triple may mislead through a hidden cause, so its log-likelihood ratio is bounded. For a
# collider that took a search, the bound is low: effects can cancel given some set by chance.
_MOST_LOG_RATIO, _MOST_AFTER_A_SEARCH = 3, 0.7
_MOST_PARTNERS, _ROUNDS = 8, 6
# With four others that it does not collide with, a pair points outwards four times in five.
_FEWEST_AT_A_HUB = 4
# Normal scores: of one leak, so that a link between two children decides nothing, and of them all.
_MOST_LEAK, _CLEAR_LEAK = 3, 2


class Triple(NamedTuple):
    """Two pairs that meet, each with +1 if that is at its `b`, and the log-likelihood ratio of
    their both pointing there."""

    first: int
    first_sign: int
    second: int
    second_sign: int
    collides: float


def unshielded_triples(
    pairs: Sequence[Pair], shields: Sequence[Pair], skeleton: Skeleton
) -> tuple[list[Triple], np.ndarray]:
    """Those whose ends none of `shields` joins; and the log-odds that hubs give each pair.

    Of m pairs that meet without colliding, at most one points inwards. That does not hold for a
    mere best copy of a hidden cause, beside which the other copies still correlate.
    """
    joined, at_node = {pair[:2] for pair in shields}, defaultdict(list)
    for place in sorted(range(len(pairs)), key=lambda place: -pairs[place].information):
        a, b = pairs[place][:2]
        at_node[a].append((place, -1, b))
        at_node[b].append((place, 1, a))
    found, at_hubs = [], np.zeros(len(pairs))
    for middle, own in at_node.items():
        (n_tried, n_apart), leaks = np.zeros((2, len(own))), []
        # The strongest few stand for all the partners of the rest.
        for i, j in takewhile(lambda at: at[0] < _MOST_PARTNERS, combinations(range(len(own)), 2)):
            n_tried[[i, j]] += 1
            a, b = sorted((own[i][2], own[j][2]))
            if (a, b) not in joined and (ratio := _collides(a, b, middle, skeleton)):
                found.append(Triple(*own[i][:2], *own[j][:2], ratio))
                n_apart[[i, j]] += ratio < -1
            if len(own) > _FEWEST_AT_A_HUB and ((a, b) in joined or ratio <= 0):
                leaks.append(np.clip(skeleton.leak(a, b, middle), -_MOST_LEAK, _MOST_LEAK))
        if leaks and sum(leaks) < _CLEAR_LEAK * len(leaks) ** 0.5:
            for (place, sign, _), count in zip(
                own, n_apart / n_tried * (len(own) - 1), strict=True
            ):
                at_hubs[place] -= sign * np.log(count) if count >= _FEWEST_AT_A_HUB else 0
    return found, at_hubs


def _collides(a: int, b: int, middle: int, skeleton: Skeleton) -> float:
    """0 where the ends stay dependent both with and without the middle."""
    without, beside, plain = skeleton.collider_evidence(a, b, middle)
    if min(without, beside) >= DEPENDENT:
        return 0.0
    # With few rows, a weak link between the ends could pass for none: BIC's factor.
    most = max(np.log(skeleton.innovations.effective_rows[a, b] / 2) / 2, 0)
    most = min(most, _MOST_LOG_RATIO if plain else _MOST_AFTER_A_SEARCH)
    return float(np.clip((beside - without) / 2, -_MOST_LOG_RATIO, most))


def propagated(
    places: np.ndarray, signs: np.ndarray, ratios: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """What triples add to each pair's `own` log-odds, by belief propagation.

    Where two pairs do not collide, an arrow into their middle turns the other away (Meek's first
    rule). Chains with no such arrow stay open.
    """
    messages, found = np.zeros(places.shape), np.zeros(len(own))
    for _ in range(_ROUNDS):
        inward = expit(signs * (own + found)[places] - messages)[::-1]
        new = np.log1p(inward * (ratios - 1))
        messages = np.where(ratios > 1, new, np.minimum(new - np.log((1 + ratios) / 2), 0))
        found[:] = np.bincount(places.ravel(), (signs * messages).ravel(), len(own))
    return found
