"""The evidence for each source in a block, and what it would be under the null."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.special import gammaincc

from tegraph_discrete import kernels
from tegraph_discrete.crosstab import Block, Crosstab
from tegraph_discrete.symbols import Symbols, combined

# Cochran's rule: chi-square holds if at most a fifth of the cells expect fewer than 5 samples.
_MOST_THIN_CELLS = 0.2
# Small counts raise the far tail by more than they raise the mean.
_TAIL_MARGIN = 1.5
# Fewer have too few distinct arrangements to reach a corrected level.
_FEWEST_EXCURSIONS = 12
_UNIFORMS_AT_ONCE = 2**20


class Scan:
    def __init__(self, crosstab: Crosstab, block: Block, tables: np.ndarray) -> None:
        self.crosstab, self.block, self.tables, self._nlogn = crosstab, block, tables, tables[0]
        memo = np.zeros((len(crosstab.order) + len(crosstab.first_cells), 2))
        self._layout = crosstab.bounds, crosstab.first_cells, tables[:1], memo
        (self.statistics,), moments = kernels.informations(*block, crosstab.order, *self._layout)
        self.means, self.dof, self.n_cells, self._thin = moments
        self.scores = kernels.evidences(self.statistics, self.means)

    @cached_property
    def _unconditioned(self) -> np.ndarray:
        """The part of `statistics` that no shuffle within strata changes."""
        cells = self.crosstab.order, self.crosstab.bounds
        return self.statistics + kernels.entropy_sums(*self.block, *cells, self._nlogn)

    @cached_property
    def ample(self) -> np.ndarray:
        """Whether each source's table is full enough for `analytic_pvalue`."""
        return (self._thin <= _MOST_THIN_CELLS * self.n_cells) & (self.dof > 0)

    def analytic_pvalue(self, column: int) -> float:
        """The chi-square tail, with Bartlett's correction from the exact mean."""
        shape = self.dof[column] / 2
        scale = 1 + _TAIL_MARGIN * max(self.means[column] / shape - 1, 0)
        return float(gammaincc(shape, max(self.statistics[column], 0) / scale))

    def null_statistics(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws of the first source's statistic: chi-square where that holds, or else shuffles."""
        if self.ample[0]:
            return rng.gamma(self.dof[0] / 2, 2 * self.means[0] / self.dof[0], count)
        crosstab, order = self.crosstab, self.crosstab.order
        strata, draws = crosstab.strata.codes[order], np.empty(count)
        for at in range(count):
            moved = order[np.argsort(strata + rng.random(len(order)))]
            draws[at] = kernels.entropy_sums(*self.block, moved, crosstab.bounds, self._nlogn)[0]
        return self._unconditioned[0] - draws

    def nulls(
        self, columns: np.ndarray, blocks: Symbols | None, rng: np.random.Generator
    ) -> Iterator[Callable[[int], np.ndarray]]:
        """Samplers of the best score among `columns`, under each null that a link has to beat.

        Shuffling the target within strata keeps each source's dependence on the conditioning
        terms, but breaks up the target's runs. Two rare, persistent series whose runs happen to
        line up then look far too unlikely. So the second null keeps the runs: it cuts time at
        each return to the commonest stratum, and shuffles those excursions.
        """
        crosstab = self.crosstab
        order, strata = crosstab.order, crosstab.strata
        places, pools = np.arange(len(order), dtype=np.uint32), crosstab.stratum_bounds
        if blocks is not None:
            pool = combined(strata, blocks)
            places, pools = kernels.group(pool.codes[order], pool.size)
        table = order.copy(), crosstab.bounds, self._nlogn, self._unconditioned, self.means
        within = kernels.maxima_within_pools, *self.block, columns, *table, places, pools
        yield _sampler(rng, len(order), *within)

        places = np.argsort(order).astype(np.uint32)
        states = strata.codes[order[places]]
        starts = np.flatnonzero(np.r_[True, states[1:] == np.bincount(states).argmax(), True])
        if _FEWEST_EXCURSIONS < len(starts) <= len(order):
            timeline = order[places], places, starts
            moved = kernels.maxima_of_excursions, *self.block, columns, *timeline, *self._layout
            yield _sampler(rng, len(starts), *moved)


def _sampler(
    rng: np.random.Generator, n_uniforms: int, kernel: Callable, *arguments: object
) -> Callable[[int], np.ndarray]:
    at_once = max(1, _UNIFORMS_AT_ONCE // n_uniforms)

    def draw(count: int) -> np.ndarray:
        maxima = []
        for done in range(0, count, at_once):
            shape = min(at_once, count - done), (n_uniforms + 1) // 2
            maxima.append(kernel(rng.bit_generator.random_raw(shape).view(np.uint32), *arguments))
        return np.concatenate(maxima)

    return draw
