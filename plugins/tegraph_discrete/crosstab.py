"""A target sorted within the strata of its conditioning terms, ready to meet any source."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincc

from tegraph_discrete import kernels
from tegraph_discrete.symbols import Symbols, joint

# Cochran's rule: chi-square holds if at most a fifth of the cells expect fewer than 5 samples.
_MOST_THIN_CELLS = 0.2
_UNIFORMS_AT_ONCE = 2**20


class Block(NamedTuple):
    """Sources side by side: `codes` is (sample, source), with symbols up to `size`."""

    codes: np.ndarray
    size: int

    @classmethod
    def of(cls, sources: Sequence[Symbols]) -> "Block":
        size = max(source.size for source in sources)
        width = len(sources)
        if width >= kernels.LANES / 8 and size <= kernels.MOST_LANE_SYMBOLS:
            width += -width % kernels.LANES
        columns = np.zeros((width, len(sources[0].codes)), np.uint8 if size < 256 else np.int32)
        for column, source in zip(columns, sources, strict=False):
            column[:] = source.codes
        return cls(np.ascontiguousarray(columns.T), size)


class Entropies(NamedTuple):
    """Tables over counts, whose sums give entropy: plain, and with Miller's correction."""

    plain: np.ndarray
    corrected: np.ndarray

    @classmethod
    def up_to(cls, n_samples: int) -> "Entropies":
        counts = np.arange(n_samples + 1)
        plain = counts * np.log(np.maximum(counts, 1))
        return cls(plain, plain - (counts > 0) / 2)


class Crosstab:
    def __init__(self, target: Symbols, strata: Symbols) -> None:
        self.strata = strata
        self.cells = joint([strata, target], len(strata.codes))
        self.order, self.bounds = kernels.group(*self.cells)
        stratum_of_cell = strata.codes[self.order[self.bounds[:-1]]]
        self.first_cells = np.flatnonzero(np.diff(stratum_of_cell, prepend=0, append=0))
        if not len(self.order):
            self.first_cells = np.zeros(1, dtype=np.intp)
        self.stratum_bounds = self.bounds[self.first_cells]

    def entropy_given_strata(self, block: Block, table: np.ndarray) -> np.ndarray:
        return kernels.entropy_sums(*block, self.order, self.stratum_bounds, table)

    def entropy_given_cells(self, block: Block, table: np.ndarray) -> np.ndarray:
        return kernels.entropy_sums(*block, self.order, self.bounds, table)

    def information(self, block: Block, table: np.ndarray) -> np.ndarray:
        """Each source's CMI with the target, times its number of complete samples."""
        return self.entropy_given_strata(block, table) - self.entropy_given_cells(block, table)

    def n_samples(self, block: Block) -> np.ndarray:
        return np.count_nonzero(block.codes[self.order], axis=0)

    def local(self, source: Symbols) -> np.ndarray:
        """The local CMI of each complete sample."""
        known = (self.cells.codes > 0) & (source.codes > 0)

        def log_counts(*parts: Symbols) -> np.ndarray:
            codes = joint(parts, len(known)).codes[known]
            return np.log(np.bincount(codes)[codes])

        within_cell = log_counts(self.cells, source) - log_counts(self.cells)
        return within_cell - log_counts(self.strata, source) + log_counts(self.strata)


class Scan:
    """The evidence for each source in a block, and its null under shuffles within strata."""

    def __init__(self, crosstab: Crosstab, block: Block, nlogn: np.ndarray) -> None:
        self.crosstab, self.block, self.nlogn = crosstab, block, nlogn
        self.unconditioned = crosstab.entropy_given_strata(block, nlogn)
        self.statistics = self.unconditioned - crosstab.entropy_given_cells(block, nlogn)
        layout = crosstab.order, crosstab.bounds, crosstab.first_cells
        self.means, self.dof, self._cells, self._thin = kernels.null_moments(*block, *layout, nlogn)
        self.scores = kernels.evidences(self.statistics, self.means)

    @cached_property
    def ample(self) -> np.ndarray:
        """Whether each source's table is full enough for `analytic_pvalue`."""
        return self._thin <= _MOST_THIN_CELLS * self._cells

    def analytic_pvalue(self, column: int) -> float:
        """The chi-square tail, with Bartlett's correction to the exact mean."""
        shape = self.dof[column] / 2
        scale = max(1, self.means[column] / shape)
        return float(gammaincc(shape, max(self.statistics[column], 0) / scale))

    def sampler(
        self, columns: np.ndarray, blocks: Symbols | None, rng: np.random.Generator
    ) -> Callable[[int], np.ndarray]:
        """Draws the best score among `columns`, shuffling within strata and `blocks`."""
        crosstab = self.crosstab
        order = crosstab.order.copy()
        means = np.zeros_like(self.means)
        means[columns] = self.means[columns]
        places, pools = np.arange(len(order), dtype=np.uint32), crosstab.stratum_bounds
        if blocks is not None:
            pool = joint([crosstab.strata, blocks], len(blocks.codes))
            places, pools = kernels.group(pool.codes[order], pool.size)
        fixed = crosstab.bounds, self.nlogn, self.unconditioned, means, places, pools
        at_once = max(1, _UNIFORMS_AT_ONCE // len(order))

        def draw(count: int) -> np.ndarray:
            maxima = []
            for done in range(0, count, at_once):
                shape = min(at_once, count - done), (len(order) + 1) // 2
                uniforms = rng.bit_generator.random_raw(shape).view(np.uint32)
                maxima.append(kernels.surrogate_maxima(*self.block, order, *fixed, uniforms))
            return np.concatenate(maxima)

        return draw
