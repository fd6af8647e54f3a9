"""The chance of each direction, from cues that are weighed by their worth in the data at hand.

A cue is a normal score for each pair. How large it runs, and how much of that follows the true
direction, are unknown, and are averaged over given all the pairs. So a cue that is only noise, or
that the others contradict, comes to count for little.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, softmax

from tegraph.same_step.shapes import Shapes
from tegraph.same_step.skeleton import Pair, Skeleton
from tegraph.same_step.triples import Triple, propagated, unshielded_triples

#: A pair gets an arrow where one direction is at least this likely.
SURE_ENOUGH = 0.8
# A link within one step often leaves no trace at lag 1, and a false arrow misleads more than none.
_CHANCE_THAT_NONE_LEADS = 0.8
_CERTAIN = 30  # log-odds

# A cue's root mean square beyond noise, and the share of it that follows the direction.
_SIZES = np.geomspace(1, 16, 9)
_PURITIES = np.array([0, 0.7, 0.9, 0.97])
# The chances of those, and last of a half-normal: a size that varies widely, with a sign that is
# nearly always right. Travel times do that. Delays of the sensors give leads that mean nothing.
_WORTHS_OF_A_LEAD, _WORTHS_OF_A_SHAPE = (0.15, 0.05, 0.3, 0.3, 0.2), (0.05, 0.1, 0.4, 0.4, 0.05)
_SHARE_REVERSED = 0.02
# Even where a cue works, it says nothing about this share of the pairs.
_SHARE_SILENT = 0.15
_MOST_WEIGHED = 500  # pairs, or triples
# The share of triples that do not mislead, and the chance of the first. Where every variable hears
# several signals, as in noisy data, two that share none look like parents of a third.
_SHARES_SOUND, _CHANCE_OF_SOUND, _CHANCE_OF_SOUND_IF_NOISY = np.array([0.98, 0.6, 0]), 0.85, 0.2


class Cue(NamedTuple):
    """`scores` are positive where `a` drives `b`. The chances are before they are seen."""

    scores: np.ndarray
    chance_of_noise: float
    worths: Sequence[float]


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
        Cue(np.array(leads), _CHANCE_THAT_NONE_LEADS, _WORTHS_OF_A_LEAD),
        Cue(np.array(list(map(by_shape, pairs))), shapes.chance_of_normal, _WORTHS_OF_A_SHAPE),
    ]
    triples, at_hubs = unshielded_triples(pairs, shields, skeleton)
    limits = _CERTAIN * np.array(stated, float) + at_hubs
    odds = log_odds(cues, triples, limits, _CHANCE_OF_SOUND_IF_NOISY if noisy else _CHANCE_OF_SOUND)
    return (np.sign(odds) * (expit(np.abs(odds)) >= SURE_ENOUGH)).astype(int).tolist()


def log_odds(
    cues: Sequence[Cue], triples: Sequence[Triple], stated: np.ndarray, chance_of_sound: float
) -> np.ndarray:
    """That `a` drives `b`, for each pair. `stated` are the odds known beforehand."""

    def joint(pairs: np.ndarray) -> np.ndarray:
        """The likelihoods, shape (direction, worth of all the cues, pair)."""
        found = expit([stated[pairs], -stated[pairs]])[:, None]
        for cue in cues:
            found = found[:, :, None] * _densities(cue.scores[pairs])[:, None]
            found = found.reshape(2, -1, len(pairs))
        return found

    def chances(pairs: np.ndarray) -> np.ndarray:
        return (found := joint(pairs)) / found.sum(axis=0)

    priors = [
        np.r_[noise, (1 - noise) / len(_SIZES) * np.tile(worths, len(_SIZES))]
        for _, noise, worths in cues
    ]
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
    return own + propagated(places, signs, trusted, own)


def _sample(count: int) -> np.ndarray:
    return np.arange(0, count, count // _MOST_WEIGHED + 1)


def _densities(scores: np.ndarray) -> np.ndarray:
    """Shape (direction, worth, pair). The first worth is that of noise."""
    sizes, signed = _SIZES[:, None, None], np.array([scores, -scores])[:, None, None]
    purities = np.r_[_PURITIES, 0][:, None]
    variances = 1 + sizes**2 * (1 - purities**2)
    densities = np.exp(-((signed - sizes * purities) ** 2) / variances / 2) / np.sqrt(variances)
    right = ndtr(signed * sizes / np.sqrt(1 + sizes**2))
    densities[:, :, -1:] *= 2 * (_SHARE_REVERSED + (1 - 2 * _SHARE_REVERSED) * right)
    noise = np.exp(-(signed[:, 0] ** 2) / 2)
    working = (1 - _SHARE_SILENT) * densities.reshape(2, -1, len(scores)) + _SHARE_SILENT * noise
    return np.hstack([noise, working]) + 1e-12
