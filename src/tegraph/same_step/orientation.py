"""The chance of each direction, from cues that are weighed by their worth in the data at hand.

A cue is a normal score for each pair. How large it runs, and how much of that follows the true
direction, are unknown, and are averaged over given all the pairs. So a cue that is only noise, or
that the others contradict, comes to count for little.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from tegraph.same_step.shapes import Shapes
from tegraph.same_step.skeleton import DEPENDENT, Pair, Skeleton

#: A pair gets an arrow where one direction is at least this likely.
SURE_ENOUGH = 0.8
# A link within one step often leaves no trace at lag 1, and a false arrow misleads more than none.
_CHANCE_THAT_NONE_LEADS = 0.8
_CERTAIN = 30  # log-odds

# A cue's root mean square beyond noise, and the share of it that follows the direction.
_SIZES = np.geomspace(1, 16, 9)
_PURITIES, _CHANCES_OF_PURITY = np.array([0, 0.7, 0.9, 0.97]), np.array([0.1, 0.1, 0.4, 0.4])
# Even where a cue works, it says nothing about this share of the pairs.
_SHARE_SILENT = 0.15
_MOST_WEIGHED = 500  # pairs, or triples
# A triple may mislead through a hidden cause, so its log-likelihood ratio is bounded. For a
# collider that took a search, the bound is low: effects can cancel given some set by chance.
_MOST_LOG_RATIO, _MOST_AFTER_A_SEARCH = 3, 0.7
# The share of triples that do not mislead, and the chance of the first. Where every variable hears
# several signals, as in noisy data, two that share none look like parents of a third.
_SHARES_SOUND, _CHANCE_OF_SOUND, _CHANCE_OF_SOUND_IF_NOISY = np.array([0.98, 0.6, 0]), 0.85, 0.2
_CLEARLY_APART = 1 / 3
_MOST_PARTNERS, _ROUNDS = 8, 6


class Cue(NamedTuple):
    """`scores` are positive where `a` drives `b`. `chance_of_noise` is before they are seen."""

    scores: np.ndarray
    chance_of_noise: float


class Triple(NamedTuple):
    """Two pairs that meet, each with +1 if that is at its `b`, and the log-likelihood ratio of
    their both pointing there. To the second pair, it `stands_for` this many such triples."""

    first: int
    first_sign: int
    second: int
    second_sign: int
    collides: float
    stands_for: float


def directions(
    pairs: Sequence[Pair],
    shields: Sequence[Pair],
    skeleton: Skeleton,
    leads: Sequence[float],
    stated: Sequence[int],
    *,
    noisy: bool,
) -> list[int]:
    """For each pair +1 if `a` drives `b`, −1 for the reverse, and 0 if neither is sure enough.

    `leads` are the scores from time reversal, and `stated` the directions that the user leaves.
    """
    errors = skeleton.innovations
    shapes = Shapes(own[known] for own, known in zip(errors.values, errors.known, strict=True))

    def by_shape(pair: Pair) -> float:
        """Conditioning takes out common causes, but also makes the errors more nearly normal."""
        if not errors.continuous[[pair.a, pair.b]].all():
            return 0.0  # a count's noise grows with its mean, which can look like the reverse
        sets = [[], pair.given] if pair.given else [[]]
        return float(np.mean([shapes.direction(*skeleton.residuals(*pair[:2], z)) for z in sets]))

    cues = [
        Cue(np.array(leads), _CHANCE_THAT_NONE_LEADS),
        Cue(np.array(list(map(by_shape, pairs))), shapes.chance_of_normal),
    ]
    triples, limits = _triples(pairs, shields, skeleton), _CERTAIN * np.array(stated, float)
    odds = log_odds(cues, triples, limits, _CHANCE_OF_SOUND_IF_NOISY if noisy else _CHANCE_OF_SOUND)
    return (np.sign(odds) * (expit(np.abs(odds)) >= SURE_ENOUGH)).astype(int).tolist()


def _triples(pairs: Sequence[Pair], shields: Sequence[Pair], skeleton: Skeleton) -> list[Triple]:
    """Those whose ends none of `shields` joins. At a hub, only those with its strongest pairs."""
    joined, at_node = {pair[:2] for pair in shields}, defaultdict(list)
    for place in sorted(range(len(pairs)), key=lambda place: -pairs[place].information):
        a, b = pairs[place][:2]
        at_node[a].append((place, -1, b))
        at_node[b].append((place, 1, a))
    found = []
    for middle, own in at_node.items():
        for (rank, first), (later, second) in combinations(enumerate(own), 2):
            if rank >= _MOST_PARTNERS:
                break
            if (ends := tuple(sorted((first[2], second[2])))) not in joined:
                without, beside, plain = skeleton.collider_evidence(ends[0], ends[1], middle)
                # With few rows, a weak link between the ends could pass for none: BIC's factor.
                rows = skeleton.innovations.effective_rows[ends]
                most = np.clip(
                    np.log(rows / 2) / 2, 0, _MOST_LOG_RATIO if plain else _MOST_AFTER_A_SEARCH
                )
                ratio = np.clip((beside - without) / 2, -_MOST_LOG_RATIO, most)
                if min(without, beside) < DEPENDENT:
                    share = (len(own) - 1) / _MOST_PARTNERS if later >= _MOST_PARTNERS else 1
                    found.append(Triple(*first[:2], *second[:2], float(ratio), share))
    return found


def log_odds(
    cues: Sequence[Cue], triples: Sequence[Triple], stated: np.ndarray, chance_of_sound: float
) -> np.ndarray:
    """That `a` drives `b`, for each pair. `stated` are the odds that the user's limits give."""

    def joint(pairs: np.ndarray) -> np.ndarray:
        """The likelihoods, shape (direction, worth of all the cues, pair)."""
        found = expit([stated[pairs], -stated[pairs]])[:, None]
        for cue in cues:
            found = found[:, :, None] * _densities(cue.scores[pairs])[:, None]
            found = found.reshape(2, -1, len(pairs))
        return found

    def chances(pairs: np.ndarray) -> np.ndarray:
        return (found := joint(pairs)) / found.sum(axis=0)

    working = np.outer(np.ones(len(_SIZES)) / len(_SIZES), _CHANCES_OF_PURITY).ravel()
    priors = [np.r_[cue.chance_of_noise, (1 - cue.chance_of_noise) * working] for cue in cues]
    logs = np.log(reduce(np.kron, priors) + 1e-300)
    logs += np.log(joint(_sample(len(stated))).sum(axis=0)).sum(axis=1)
    if triples:
        table = np.array(triples)
        places, signs = table[:, [0, 2]].astype(int).T, table[:, [1, 3]].T
        ratios, some = np.exp(table[:, 4]), _sample(len(table))
        usual = (ratios + 3) / 4  # a quarter of all triples collide
        first, second = (
            np.where(sign[some] > 0, *chances(own[some]))
            for own, sign in zip(places, signs, strict=True)
        )
        agreement = (1 + first * second * (ratios[some] - 1)) / usual[some]
        logs = logs + np.log1p(_SHARES_SOUND[:, None, None] * (agreement - 1)).sum(axis=2)
        logs += np.log([chance_of_sound, *[(1 - chance_of_sound) / 2] * 2])[:, None]
    weights = softmax(logs).reshape(-1, logs.shape[-1])
    parts = np.split(np.arange(len(stated)), range(_MOST_WEIGHED, len(stated), _MOST_WEIGHED))
    forward, backward = np.hstack([weights.sum(axis=0) @ chances(part) for part in parts])
    own = np.log(forward / backward)
    if not triples:
        return own
    sound = weights.sum(axis=1) @ _SHARES_SOUND
    trusted = (sound * ratios / usual + 1 - sound) / (sound / usual + 1 - sound)
    return own + _from_triples(places, signs, trusted, table[:, 5], own)


def _sample(count: int) -> np.ndarray:
    return np.arange(0, count, count // _MOST_WEIGHED + 1)


def _densities(scores: np.ndarray) -> np.ndarray:
    """Shape (direction, worth, pair). The first worth is that of noise."""
    means = np.r_[0, np.outer(_SIZES, _PURITIES).ravel()][:, None]
    variances = 1 + np.r_[0, np.outer(_SIZES**2, 1 - _PURITIES**2).ravel()][:, None]
    squares = (np.array([scores, -scores])[:, None] - means) ** 2 / variances
    densities = np.exp(-squares / 2) / np.sqrt(variances)
    return (1 - _SHARE_SILENT) * densities + _SHARE_SILENT * densities[:, :1] + 1e-12


def _from_triples(
    places: np.ndarray,
    signs: np.ndarray,
    ratios: np.ndarray,
    stands_for: np.ndarray,
    own: np.ndarray,
) -> np.ndarray:
    """What triples add to each pair's `own` log-odds, by belief propagation.

    Where two pairs do not collide, an arrow into their middle turns the other away (Meek's first
    rule). Chains with no such arrow stay open. Of m pairs that meet without colliding, at most one
    points inwards.
    """
    messages = np.zeros(places.shape)
    ends = (2 * places + (signs > 0)).ravel()
    apart = (ratios < _CLEARLY_APART) * np.array([np.ones(len(ratios)), stands_for])
    partners = np.bincount(ends, apart.ravel(), 2 * len(own)).reshape(-1, 2)
    outward = np.log(np.maximum(partners, 1)) * (partners > SURE_ENOUGH / (1 - SURE_ENOUGH) - 0.5)
    found = at_hubs = outward[:, 0] - outward[:, 1]
    for _ in range(_ROUNDS):
        inward = expit(signs * (own + found)[places] - messages)[::-1]
        new = np.log1p(inward * (ratios - 1))
        messages = np.where(ratios > 1, new, np.minimum(new - np.log((1 + ratios) / 2), 0))
        found = at_hubs + np.bincount(places.ravel(), (signs * messages).ravel(), len(own))
    return found
