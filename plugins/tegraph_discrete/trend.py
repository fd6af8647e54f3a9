"""A test for a steady rise of the target with a source, pooled over strata (Mantel 1963).

A table's degrees of freedom multiply with each parent, and this keeps one. On short data it finds
links that the whole table cannot.
"""

import numpy as np

from tegraph_discrete.kernels import kernel

# Beyond these, the far tail of a sum of products is no longer that of a normal variable.
_MOST_SKEW, _FEWEST_EFFECTIVE_SAMPLES = 0.02, 40


@kernel
def trend_score(
    source: np.ndarray, target: np.ndarray, order: np.ndarray, bounds: np.ndarray
) -> float:
    """The size of the normal score, or -1 where the samples are too lopsided for one.

    Each stratum is a slice of `order`, between neighbouring `bounds`.
    """
    total = variance = third = fourth = 0.0
    for stratum in range(len(bounds) - 1):
        rows = order[bounds[stratum] : bounds[stratum + 1]]
        count = sum_x = sum_y = 0
        for row in rows:
            known = source[row] > 0
            count, sum_x, sum_y = count + known, sum_x + source[row], sum_y + target[row] * known
        if count < 2:
            continue
        mean_x, mean_y = sum_x / count, sum_y / count
        x2 = x3 = x4 = y2 = y3 = y4 = 0.0
        for row in rows:
            if source[row] > 0:
                x, y = source[row] - mean_x, target[row] - mean_y
                total += x * y
                x2, x3, x4 = x2 + x**2, x3 + x**3, x4 + x**4
                y2, y3, y4 = y2 + y**2, y3 + y**3, y4 + y**4
        variance += x2 * y2 / (count - 1)
        third += x3 * y3 / (count - 1)
        fourth += x4 * y4 / (count - 1)
    if abs(third) >= _MOST_SKEW * variance**1.5 or variance**2 < _FEWEST_EFFECTIVE_SAMPLES * fourth:
        return -1.0
    return abs(total) / variance**0.5
