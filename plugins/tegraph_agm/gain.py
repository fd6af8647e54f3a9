"""From the held-out losses of two forecasters to an estimate and its p-value."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from tegraph_agm import linear
from tegraph_agm.model import Model

N_SWAPS = 4  # surrogates whose losses are averaged: each costs a pass over the data
_NATS_BY_CHANCE = 5  # one useless parameter gains χ²/2, which exceeds this in 0.2% of fits


@dataclass(frozen=True)
class Gain:
    """The source's gain in log-likelihood, as sums in nats over each block of time.

    Attributes
    ----------
    held_out, in_sample : ndarray
        How much lower the loss is with the source than without.
    swap_cost : ndarray, optional
        How much the full forecaster loses when the source is swapped for a surrogate. Without
        a held-out gain there is no need of it.
    """

    counts: np.ndarray
    n_folds: int
    held_out: np.ndarray
    in_sample: np.ndarray
    swap_cost: np.ndarray | None = None

    @property
    def raw(self) -> float:
        return float(self.held_out.sum() / self.counts.sum())

    @property
    def corrected(self) -> float:
        """Halfway to the in-sample gain, which errs as far above the truth as `raw` does below.

        That adds at most the part of the held-out gain that is beyond chance, so overfitting
        alone makes nothing. The swap's cost is an upper bound on TE, and removes a gain that came
        only from one forecaster's training better.
        """
        if self.swap_cost is None:
            return self.raw
        gain = self.held_out.sum()
        halfway, most = (gain + self.in_sample.sum()) / 2, gain + max(gain - _NATS_BY_CHANCE, 0)
        return float(min(halfway, most, self.swap_cost.sum()) / self.counts.sum())

    @property
    def pvalue(self) -> float:
        """The larger of two one-sided t tests on the blocks' sums (an intersection-union test).

        The gain's test trusts that both forecasters trained equally well, and the swap's that
        the surrogate keeps the source's dependence on what is given.
        """
        if self.swap_cost is None:
            return 1.0
        dof = np.count_nonzero(self.counts) - 1
        # Between nested models a gain of z²/2 has a standard error of z, so its t ratio is z/2.
        nested = min(2 * self._t_ratio(self.held_out), math.sqrt(2 * self.held_out.sum()))
        return float(stdtr(dof, -min(nested, self._t_ratio(self.swap_cost))))

    def _t_ratio(self, sums: np.ndarray) -> float:
        """With the larger variance: between blocks (batch means), or between folds (training)."""
        excess = sums - self.counts * sums.sum() / self.counts.sum()
        by_fold = excess.reshape(-1, self.n_folds).sum(0)
        variance = max(len(part) * part.var(ddof=1) for part in (excess, by_fold))
        return float(sums.sum() / math.sqrt(max(variance, 1e-12)))


def swapped(
    full: Model, reduced: Model, shift: Callable[[np.ndarray, float], np.ndarray]
) -> Sequence[Model]:
    """Copies of `full` whose source is a surrogate.

    The part of the source that the other inputs explain stays in place. The residual is shifted
    in time, which keeps its autocorrelation and breaks any link to the target.
    """
    shared, rows = {id(block) for block in reduced.blocks}, full.rows
    blocks = [block for block in full.blocks if id(block) not in shared]
    source, ends = np.vstack(blocks), np.cumsum([len(block) for block in blocks])
    rest = linear.unexplained(source.take(rows, 1), np.vstack(reduced.blocks).take(rows, 1))

    rng, copies = np.random.default_rng(full.folds.seed), []
    for share in (np.arange(N_SWAPS) + rng.uniform(0.5, 1, N_SWAPS)) / (N_SWAPS + 0.5):
        surrogate = source.copy()
        surrogate[:, rows] += rest.take(shift(rows, share), 1) - rest
        new = dict(zip(map(id, blocks), np.split(surrogate, ends[:-1]), strict=True))
        inputs, linear_only = (
            [new.get(id(b), b) for b in role] for role in (full.inputs, full.linear_only)
        )
        copies.append(replace(full, inputs=inputs, linear_only=linear_only))
    return copies
