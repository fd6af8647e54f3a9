"""How much more the z scores of negative controls scatter than they should."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

#: Shifts start `GAP` steps beyond the lags in use. The `NEAR` ones show brief structure, such as
#: a response, and all `FAR` of them show weak and lasting structure.
GAP, NEAR, FAR = 2, 8, 48
_FEEDBACK = 0.25  # how often the other side is taken to show an excess for a reason of its own
_EFFICIENCY = 0.88  # of the mean absolute value, beside the root mean square


class Excess(NamedTuple):
    """What to divide a χ² by, and the chance that sound controls would call for as much."""

    factor: float = 1.0
    pvalue: float = 1.0


def excess(scores: np.ndarray, correlations: Sequence[np.ndarray] | None = None) -> Excess:
    """From z scores shaped (side, control), with each side's `correlations` unless independent.

    A link at a longer lag shows only in the controls from before, and feedback only in those from
    after. Shared structure shows in both, so the lesser side counts.
    """
    if not scores.size:
        return Excess()
    count, factors, scattered, shifts = scores.shape[1], [], 0.0, []
    for side, own in enumerate(scores.tolist()):
        dof, spread = count, count**-0.5
        if correlations is not None:
            dof = count**2 / max(np.square(correlations[side]).sum(), count)
            spread = max(correlations[side].mean(), 0.25 / count) ** 0.5
        # Absolute values, so that one lag with a link of its own counts for little.
        variance, mean = math.pi / 2 * (sum(map(abs, own)) / count) ** 2, sum(own) / count
        scattered = max(scattered, chdtrc(_EFFICIENCY * dof, _EFFICIENCY * dof * variance))
        factors.append(max(variance, 1 + math.pi / 2 * mean**2))
        shifts.append(mean / spread)
    shift = min(map(abs, shifts)) * (shifts[0] * shifts[1] > 0)
    weaker = float(min(scattered, math.erfc(shift / 2**0.5)))
    return Excess(min(factors), 2 * weaker * max(weaker, _FEEDBACK))
