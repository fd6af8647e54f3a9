"""The distribution of a Gaussian estimate, which is -log(Wilks' lambda) / 2."""

import numpy as np
from scipy.special import betainc, digamma

from tegraph_gaussian.regression import Gain


def enough(gain: Gain) -> np.ndarray:
    """Whether any degree of freedom is left over; without one, every fit is perfect."""
    return gain.dof > gain.source_rank + gain.target_rank


def bias(gain: Gain) -> np.ndarray:
    """The estimate's mean error, exact for independent Gaussian samples at any true value."""
    column = np.arange(gain.target_rank.max(initial=0))
    counted = (column < gain.target_rank[:, None]) & enough(gain)[:, None]
    reduced = np.where(counted, gain.dof[:, None] - column, 1)
    full = np.where(counted, reduced - gain.source_rank[:, None], 1)
    return (digamma(reduced / 2) - digamma(full / 2)).sum(axis=1) / 2


def scores(gain: Gain) -> np.ndarray:
    """Normal scores (Bartlett, then Wilson and Hilferty), unless all have the same null."""
    sizes = np.array(gain[1:4])
    if len(gain.dof) and (sizes == sizes[:, :1]).all():
        source_rank, target_rank, dof = sizes[:, 0].tolist()
        testable = 0 < source_rank < dof - target_rank
        return gain.nats if testable else np.full(len(gain.nats), -np.inf)
    chi_dof = np.maximum(gain.source_rank * gain.target_rank, 1)
    chi_square = (2 * gain.dof - gain.source_rank - gain.target_rank - 1) * gain.nats
    variance = 2 / 9 / chi_dof
    normal = (np.maximum(chi_square / chi_dof, 0) ** (1 / 3) - 1 + variance) / np.sqrt(variance)
    return np.where(enough(gain) & (gain.source_rank > 0), normal, -np.inf)


def pvalue(nats: float, source_rank: float, target_rank: float, dof: float) -> float:
    """Rao's F test, which is exact where either rank is at most 2."""
    chi_dof = source_rank * target_rank
    if not chi_dof or dof <= source_rank + target_rank:
        return 1.0
    squares = source_rank**2 + target_rank**2
    root = ((chi_dof**2 - 4) / (squares - 5)) ** 0.5 if squares > 5 else 1
    residual_dof = root * (dof - (source_rank + target_rank + 1) / 2) - chi_dof / 2 + 1
    return float(betainc(residual_dof / 2, chi_dof / 2, np.exp(-2 * nats / root)))
