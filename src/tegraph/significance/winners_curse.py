"""The winner's curse: a link that only just passed its test is, on average, overestimated."""

import numpy as np
from scipy.special import log_ndtr, ndtri

# This many standard errors above the threshold, a link fails in under 1 run in 30,000, so
# selection does not bias it.
_SAFE_MARGIN = 4
# The grid of true scores runs this far past the largest observed one: the likelihood is e^-12.5.
_TAIL, _GRID_POINTS = 5, 200


def selection_shrinkage(
    nats: np.ndarray,
    pvalues: np.ndarray,
    n_samples: np.ndarray,
    n_candidates: np.ndarray,
    threshold: float,
) -> np.ndarray:
    """For each link, the factor of at most 1 that removes selection bias from its TE.

    A link's score z is taken as N(μ, 1), observed only if |z| > c, where c is the two-sided
    Bonferroni limit for `threshold` over `n_candidates`. The factor is E[μ²] under that truncated
    likelihood and a flat prior, over z² + 1, which is the same without truncation.
    """
    limits = -ndtri(threshold / n_candidates / 2)
    # Small p-values are only upper bounds, so z is at least √(n TE).
    scores = np.maximum(-ndtri(pvalues / n_candidates / 2), np.sqrt(n_samples * nats))
    shrinkage, near = np.ones(len(scores)), scores < limits + _SAFE_MARGIN
    z, c = scores[near], limits[near]
    means = np.linspace(0, c + _SAFE_MARGIN + _TAIL, _GRID_POINTS)
    log_passing = np.logaddexp(log_ndtr(means - c), log_ndtr(-means - c))
    likelihoods = np.exp(-((z - means) ** 2) / 2 - log_passing)
    mean_square = (likelihoods * means**2).sum(axis=0) / likelihoods.sum(axis=0)
    shrinkage[near] = np.minimum(mean_square / (z**2 + 1), 1)
    return shrinkage
