"""Which neighbours stay dependent whatever is conditioned on, as in the PC algorithm."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tegraph.same_step.innovations import RIDGE, Innovations, correlation_test, information
from tegraph.same_step.neighbourhoods import Neighbourhoods

#: The χ² of p = 0.01.
DEPENDENT = 6.6
# In χ²: a likelihood ratio of about 4, the odds at which a direction counts too.
_TIED = 3


class Pair(NamedTuple):
    """Two variables, given the set that leaves them least dependent. `pvalue` is uncorrected."""

    a: int
    b: int
    given: list[int]
    correlation: float
    pvalue: float

    @property
    def information(self) -> float:
        return float(information(self.correlation))


class Skeleton:
    """`members` are each variable's neighbours, as `hoods` chose them."""

    def __init__(
        self, innovations: Innovations, hoods: Neighbourhoods, members: Sequence[list[int]]
    ) -> None:
        self.innovations, self._hoods, self.members = innovations, hoods, members
        self.loadings = hoods.loadings

    def pairs(self) -> list[Pair]:
        """Those that either end chose."""
        size = self._hoods.size
        ends = {(min(a, b), max(a, b)) for a, own in enumerate(self.members) for b in own}
        return [self._tested(a, b) for a, b in sorted(ends) if b < size]

    def residuals(self, a: int, b: int, given: list[int]) -> np.ndarray:
        size = self._hoods.size
        weights = self._hoods.weights_without([a, b])[:, [m - size for m in given if m >= size]]
        scores = weights.T.astype(np.float32) @ self.innovations.values
        return self.innovations.partialled([a, b], [m for m in given if m < size], scores)

    def explained(self, place: int) -> tuple[float, float]:
        """The information about a variable in the factor scores, and in its neighbours besides."""
        moments, members = self._hoods.moments_without([place]), self.members[place]
        scores = [member for member in members if member >= self._hoods.size]
        hidden, whole = (
            float(np.log(np.linalg.inv(moments[np.ix_(own, own)])[0, 0]) / 2)
            for own in ([place, *scores], [place, *members])
        )
        return hidden, whole - hidden

    def collider_evidence(self, a: int, b: int, middle: int) -> tuple[float, float, bool]:
        """The χ² of the ends of an unshielded triple, without and with its middle; and whether
        they are independent with no search for a set that makes them so."""
        others = [member for member in self._pool(a, b) if member != middle]
        rows = self.innovations.effective_rows[a, b]
        without, beside = (self._least(a, b, others, fixed)[1] for fixed in ([], [middle]))
        plain = rows * self.innovations.correlations[a, b] ** 2 < DEPENDENT
        return rows * without**2, rows * beside**2, bool(plain)

    def leak(self, a: int, b: int, middle: int) -> float:
        """A normal score, positive where the ends of a triple share more than its middle holds."""
        if middle in self._hoods.hubs:  # already tested, and the scores would leak too
            return 0.0
        moments = self._given_scores([a, b, middle])
        sign, moments = np.sign(moments[0, 2] * moments[1, 2]), _swept(moments, 2)
        return float(sign * _correlation(moments) * self.innovations.effective_rows[a, b] ** 0.5)

    def beyond_factors(self, a: int, b: int) -> float:
        """The share of two variables' information that remains given the factor scores."""
        whole = information(self.innovations.correlations[a, b])
        return float(information(_correlation(self._given_scores([a, b]))) / max(whole, RIDGE))

    def _given_scores(self, places: list[int]) -> np.ndarray:
        order = [*places, *range(self._hoods.size, self._hoods.size + self.loadings.shape[1])]
        moments = self._hoods.moments_without(places)[np.ix_(order, order)]
        for place in range(len(places), len(order)):
            moments = _swept(moments, place)
        return moments

    def _tested(self, a: int, b: int) -> Pair:
        given, _ = self._least(a, b, self._pool(a, b), [])
        residuals, continuous = self.residuals(a, b, given), self.innovations.continuous[[a, b]]
        return Pair(a, b, given, *correlation_test(residuals, continuous, len(given)))

    def _pool(self, a: int, b: int) -> list[int]:
        return sorted({*self.members[a], *self.members[b]} - {a, b})

    def _least(self, a: int, b: int, pool: list[int], fixed: list[int]) -> tuple[list[int], float]:
        """Add to `fixed` whatever of `pool` most weakens the partial correlation; give the last.

        One end's neighbours are enough to separate, so a hub's many children never all enter.
        """
        order, given = [a, b, *fixed, *pool], list(fixed)
        moments = self._hoods.moments_without([a, b])[np.ix_(order, order)]
        for place in range(2, 2 + len(fixed)):
            moments = _swept(moments, place)
        most = min(len(self.members[a]), len(self.members[b])) + self.loadings.shape[1] + 1
        tie = _TIED / self.innovations.effective_rows[a, b]
        for _ in range(min(most, len(pool))):
            scales = np.sqrt(np.maximum(moments.diagonal(), RIDGE))
            correlations = moments[:2] / scales / scales[:2, None]
            now, (first, second) = correlations[0, 1], correlations[:, 2:]
            after = _partial(now, first, second) ** 2
            # What is tied to one end alone cannot separate the two, and would only cost power.
            ties = np.minimum(_partial(first, second, now) ** 2, _partial(second, first, now) ** 2)
            after[ties < np.minimum(tie, after - tie)] = 1
            if after[best := int(after.argmin())] > now**2 - RIDGE:
                break
            given.append(order[best + 2])
            moments = _swept(moments, best + 2)
        return given, _correlation(moments)


def _correlation(moments: np.ndarray) -> float:
    return float(moments[0, 1] / np.sqrt(max(moments[0, 0] * moments[1, 1], RIDGE**2)))


def _partial(own: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The correlation `own` of two variables, given a third that has the other two with them."""
    return (own - first * second) / np.sqrt(np.maximum((1 - first**2) * (1 - second**2), RIDGE**2))


def _swept(moments: np.ndarray, place: int) -> np.ndarray:
    return moments - np.outer(moments[place], moments[place]) / max(moments[place, place], RIDGE)
