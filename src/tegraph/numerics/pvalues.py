"""P-values from surrogates, at no more cost than the decision needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from tegraph.numerics.cores import check_cancelled

# Never 0, which a correction could not raise.
_SMALLEST_PVALUE = 1e-300
# A surrogate that equals the estimate but for rounding is a hit.
_TIE_TOLERANCE = 1e-7
_FIRST_DRAWS = 16
# The p-value's relative standard error is then 1 / sqrt(25), a fifth.
_ENOUGH_HITS = 25
# The fit takes at least the 16 largest, which should be no more than the top quarter.
_DRAWS_FOR_A_FIT = 64
# The top 64 then fix the tail's scale to an eighth.
_DRAWS_BEFORE_TRUSTING_THE_FIT = 2048
# Bounds the time where no tail can be fitted; counting then reaches p = 8e-6.
_MOST_DRAWS = 2**17


@dataclass(frozen=True)
class Level:
    """The range in which a p-value has to be accurate. Outside it, it may be too large.

    Attributes
    ----------
    alpha : float
        Anything above this fails.
    floor : float
        Anything below this passes, whatever correction follows.
    """

    alpha: float
    floor: float

    def shared(self, n_tests: float) -> "Level":
        """The level for one test whose p-value `sidak` will then correct for `n_tests`."""
        return Level(sidak(self.alpha, 1 / n_tests), self.floor / n_tests)


def sidak(pvalue: float, n_tests: float) -> float:
    """The chance that the best of `n_tests` independent null tests is this good. Never 0.

    >>> round(sidak(0.01, 5), 4)
    0.049
    """
    if pvalue >= 1:
        return 1.0
    return max(-math.expm1(n_tests * math.log1p(-pvalue)), _SMALLEST_PVALUE)


def implied_information(pvalue: float, n_samples: int) -> float:
    """The nats at which a likelihood-ratio test, 2 n I ~ χ²₁, has this p-value."""
    return float(chdtri(1, max(pvalue, _SMALLEST_PVALUE)) / 2 / max(n_samples, 1))


def sequential_pvalue(
    observed: float,
    draw: Callable[[int], np.ndarray],
    level: Level,
    *,
    least_scale: float | None = None,
    enough: int = _DRAWS_BEFORE_TRUSTING_THE_FIT,
    best_of: int = 1,
) -> float:
    """How often surrogates reach `observed`, drawing until the answer is clear.

    Drawing stops at a fixed number of hits (Besag and Clifford 1991), so null tests are cheap.
    Where hits are too rare to count, an exponential tail is fitted to the largest surrogates.

    Parameters
    ----------
    draw : callable
        ``draw(n)`` returns `n` new values of the statistic under the null.
    least_scale : float, optional
        The mean excess that theory gives the statistic's tail. The fit never goes below it.
    enough : int
        After this many draws, a power of 2, the count or the fit is taken as it stands.
    best_of : int
        Where each draw is the maximum statistic of this many rivals. The result is then the
        p-value of one test that Šidák's correction for them would turn into that of the maximum.
    """
    if best_of > 1:
        of_all = level.shared(1 / best_of)
        found = sequential_pvalue(observed, draw, of_all, least_scale=least_scale, enough=enough)
        return sidak(found, 1 / best_of)
    reach = observed - _TIE_TOLERANCE * max(1, abs(observed)) if observed < math.inf else observed
    null = draw(_FIRST_DRAWS)
    while True:
        check_cancelled()
        hits = np.flatnonzero(null >= reach)
        if len(hits) >= _ENOUGH_HITS:
            return _ENOUGH_HITS / (int(hits[_ENOUGH_HITS - 1]) + 1)
        counted = (len(hits) + 1) / (len(null) + 1)
        expected = level.alpha * len(null)
        if len(hits) > expected + 3 * math.sqrt(expected) + 1:
            return counted

        last = len(null) >= enough
        # Stopping at the first look that passes would let chance pass too often.
        clear = counted * (1 + 2 / math.sqrt(len(hits) + 1)) < level.floor
        if len(hits):
            hopeless = (len(hits) + 1) / (enough + 1) > level.alpha
            if last or hopeless or clear:
                return counted
        elif counted > level.alpha < (_fitted_tail(observed, null, least_scale, caution=-2) or 0):
            return counted  # it would fail even on a hopeful fit
        elif len(null) >= _DRAWS_FOR_A_FIT:
            fitted = _fitted_tail(observed, null, least_scale, caution=1 if last else 3)
            if fitted is not None and (last or fitted < level.floor):
                return min(counted, max(fitted, _SMALLEST_PVALUE))
            if clear or len(null) >= _MOST_DRAWS:
                return counted
        null = np.concatenate([null, draw(len(null))])


def _fitted_tail(
    observed: float, null: np.ndarray, least_scale: float | None, caution: float
) -> float | None:
    """Extend the null's tail, with its scale raised by `caution` standard errors."""
    n_top = max(16, len(null) // 32)
    if len(null) <= n_top:
        return None
    top = np.sort(null)[-n_top - 1 :]
    if not np.isfinite(top).all():
        return None
    # A null with few distinct values says nothing about how far away the next one lies.
    if least_scale is None and np.count_nonzero(np.diff(top) > _TIE_TOLERANCE) < n_top / 2:
        return None
    scale = max(float(np.mean(top[1:] - top[0])), least_scale or 0) * (1 + caution / n_top**0.5)
    return (n_top + 1) / (len(null) + 1) * math.exp(-max(observed - top[0], 0) / scale)
