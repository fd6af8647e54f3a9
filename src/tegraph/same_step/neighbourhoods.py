"""Neighbourhood selection (Meinshausen and Bühlmann 2006), in which factor scores compete.

A measured hub forecasts its children better than any score does, so it wins. A hidden driver's
score does the work of many weak neighbours at the price of one.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from tegraph.same_step.factors import beside_hubs, factor_analysis, on_hubs, score_weights
from tegraph.same_step.innovations import RIDGE, Innovations

#: Among fewer variables, a factor and a few pairs fit alike.
FEWEST_REACHED = 5
_MOST_FACTORS, _MOST_NEIGHBOURS = 10, 40
# In units of a neighbour's penalty. A pair is paid for at both its ends, and so a loading twice.
_COST_OF_A_LOADING, _COST_OF_A_FACTOR = 2, 3


class Chosen(NamedTuple):
    """`score` is the penalised log-likelihood, in units of a neighbour's penalty."""

    score: float
    members: list[int]


class Neighbourhoods:
    """Each variable's predictors within a step. Places from `size` on stand for factor scores."""

    def __init__(
        self, innovations: Innovations, level: float, loadings: np.ndarray, hubs: Sequence[int] = ()
    ) -> None:
        self.size, n_factors = loadings.shape
        self.loadings, self._weights = loadings, score_weights(loadings)
        self.hubs, self._on_hubs = list(hubs), on_hubs(innovations.correlations, list(hubs))
        self._innovations, self._limit = innovations, chdtri(1, level)
        self._moments = np.pad(innovations.correlations, (0, n_factors))
        self._with_scores = innovations.correlations @ self._weights

    def weights_without(self, places: Sequence[int]) -> np.ndarray:
        """A score that is to explain some variables must not be made from them, nor of any hub."""
        weights = self._weights.copy()
        weights[list(places)] = 0
        weights[self.hubs] = -self._on_hubs @ weights
        return weights

    def moments_without(self, places: Sequence[int]) -> np.ndarray:
        """The covariances of the variables and those scores. It holds until the next call."""
        moments, size, changed = self._moments, self.size, list({*places, *self.hubs})
        if len(moments) > size:
            weights = self.weights_without(places)
            cross = self._with_scores + moments[:size, changed] @ (weights - self._weights)[changed]
            own = weights.T @ cross
            scales = np.sqrt(own.diagonal() + RIDGE)
            moments[:size, size:], moments[size:, :size] = cross / scales, (cross / scales).T
            moments[size:, size:] = own / scales / scales[:, None] + RIDGE * np.eye(len(own))
        return moments

    def choose(self, place: int, start: Iterable[int] = (), cost_of_a_score: float = 0) -> Chosen:
        """Stepwise regression from `start`. A score can leave, but never enters."""
        moments = self.moments_without([place])
        # With the other variables, a score would give a hub away.
        members = [member for member in start if member < self.size or place not in self.hubs]
        penalties = self._limit / 2 / self._innovations.effective_rows[place]
        usual = float(np.sort(penalties)[self.size // 2])
        penalties = np.r_[penalties, [usual * cost_of_a_score] * (len(moments) - self.size)]
        for _ in range(3 * _MOST_NEIGHBOURS):
            rows = moments[members]
            precision = np.linalg.inv(rows[:, members])
            slopes = precision @ rows
            cross = moments[place] - rows[:, place] @ slopes
            left = max(cross[place], RIDGE)
            worth = np.log1p(slopes[:, place] ** 2 / precision.diagonal() / left) / 2
            score = -(np.log(left) / 2 + penalties[members].sum()) / usual
            if members and (worth := worth - penalties[members]).min() < 0:
                del members[int(worth.argmin())]
                continue
            variances = np.maximum(moments.diagonal() - (rows * slopes).sum(axis=0), RIDGE)
            shares = np.minimum(cross**2 / variances / left, 1 - RIDGE)
            shares[[place, *members]] = shares[self.size :] = 0
            gains = -np.log1p(-shares) / 2 - penalties
            if gains.max() <= 0 or len(members) >= _MOST_NEIGHBOURS:
                break
            members.append(int(gains.argmax()))
        return Chosen(float(score), members)

    def beside(self, plain: Sequence[Chosen]) -> list[Chosen]:
        """For each variable, the better of its `plain` neighbours and a choice with scores."""
        scores = range(self.size, len(self._moments))
        return [
            max(
                own,
                self.choose(place, scores, _COST_OF_A_LOADING),
                self.choose(place, [*own.members, *scores], _COST_OF_A_LOADING),
            )
            for place, own in enumerate(plain)
        ]


def find_neighbourhoods(
    innovations: Innovations, level: float, *, hidden: bool
) -> tuple[Neighbourhoods, list[list[int]]]:
    """With the number of factors that gives the best penalised pseudo-likelihood.

    If something is known to be `hidden`, that is at least one.
    """
    size = len(innovations)
    best = Neighbourhoods(innovations, level, np.empty((size, 0)))
    plain = [best.choose(place) for place in range(size)]
    best_score, n_best = -np.inf if hidden else sum(own.score for own in plain), 0
    # A factor shows as many variables that each need several others to stand in for it.
    crowded = hidden or sum(len(own.members) > 1 for own in plain) >= FEWEST_REACHED
    for count in range(1, _MOST_FACTORS + 1) if crowded else ():
        # Beyond Ledermann's bound, factors can fit any correlations at all.
        if (size - count) ** 2 <= size + count or count > n_best + 2:
            break
        tried = Neighbourhoods(innovations, level, factor_analysis(innovations.correlations, count))
        chosen = tried.beside(plain)
        score = sum(own.score for own in chosen) - _COST_OF_A_FACTOR * count
        reached = np.bincount([m for own in chosen for m in own.members], minlength=size + count)
        if score > best_score and (reached[size:].min() >= FEWEST_REACHED or best_score == -np.inf):
            best, best_score, n_best = tried, score, count
    if n_best:
        n_rows = float(np.median(innovations.effective_rows))
        loadings, hubs = beside_hubs(innovations.correlations, best.loadings, n_rows)
        best = Neighbourhoods(innovations, level, loadings, hubs)
        plain = [
            best.choose(place, range(size, size + n_best - len(hubs))) for place in range(size)
        ]
    return best, [own.members for own in plain]
