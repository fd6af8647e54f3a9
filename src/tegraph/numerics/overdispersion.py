"""How much more the z scores of negative controls scatter than they should."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

#: Shifts start `GAP` steps beyond the lags in use. The `NEAR` ones show brief structure, such as
#: a response, and all `FAR` of them show weak and lasting structure.
GAP, NEAR, FAR = 2, 8, 48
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
    count = scores.shape[1]
    dofs, spreads = np.full(2, float(count)), np.full(2, count**-0.5)
    if correlations is not None:
        dofs = count**2 / np.maximum(np.square(correlations).sum(axis=(1, 2)), count)
        spreads = np.sqrt(np.maximum(np.mean(correlations, axis=(1, 2)), 0.25 / count))
    # Absolute values, so that one lag with a link of its own counts for little.
    variances, means = np.pi / 2 * np.abs(scores).mean(axis=1) ** 2, scores.mean(axis=1)
    scattered = chdtrc(_EFFICIENCY * dofs, _EFFICIENCY * dofs * variances).max() ** 2
    shift = np.abs(means / spreads).min() * (means[0] * means[1] > 0)
    factor = np.maximum(variances, 1 + np.pi / 2 * means**2).min()
    return Excess(float(factor), float(2 * min(scattered, 2 * ndtr(-shift) ** 2)))
