import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

import tegraph as tg


class Copula(tg.Estimator):
    """Linear information between normal scores, which no skew or outlier can sway."""

    def cmi(self, source, target, given):
        x, y, z = (ndtri(rankdata(a, axis=0) / (len(a) + 1)) for a in (source, target, given))
        return _entropy(x, z) + _entropy(y, z) - _entropy(x, y, z) - _entropy(z)


def _entropy(*parts):
    """But for a constant. The small ridge lets columns be constant or repeated."""
    scores = np.hstack(parts)
    scores -= scores.mean(axis=0)
    covariance = scores.T @ scores / len(scores) + 1e-10 * np.eye(scores.shape[1])
    return np.linalg.slogdet(covariance)[1] / 2
