"""A target sorted within the strata of its conditioning terms, ready to meet any source."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tegraph_discrete import kernels
from tegraph_discrete.symbols import Symbols, combined, joint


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
        return cls.of(np.arange(n_samples + 1))

    @classmethod
    def of(cls, counts: np.ndarray) -> "Entropies":
        plain = counts * np.log(np.maximum(counts, 1))
        return cls(plain, plain - (counts > 0) / 2)


class Crosstab:
    def __init__(self, target: Symbols, strata: Symbols) -> None:
        self.strata = strata
        self.cells = combined(strata, target)
        self.order, self.bounds = kernels.group(*self.cells)
        # Cells are numbered stratum by stratum; the ends are closed by codes that none has.
        of_cell = np.concatenate([[0], strata.codes[self.order[self.bounds[:-1]]], [-1]])
        self.first_cells = np.flatnonzero(of_cell[1:] != of_cell[:-1])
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
