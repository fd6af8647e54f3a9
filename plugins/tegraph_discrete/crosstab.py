"""A target sorted within the strata of its conditioning terms, ready to meet any source."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tegraph.numerics.kinds import transposed
from tegraph_discrete import kernels
from tegraph_discrete.symbols import Symbols, combined, joint

_NO_MOMENTS = np.zeros((0, 2))


class Block(NamedTuple):
    """Sources side by side: `codes` is (sample, source), with symbols up to `size`."""

    codes: np.ndarray
    size: int
    gappy: bool

    @classmethod
    def of(cls, sources: Sequence[Symbols]) -> "Block":
        size = max(source.size for source in sources)
        width = len(sources)
        if width >= kernels.LANES / 8 and size <= kernels.MOST_LANE_SYMBOLS:
            width += -width % kernels.LANES
        columns = np.ones((width, len(sources[0].codes)), np.uint8 if size < 256 else np.int32)
        for column, source in zip(columns, sources, strict=False):
            column[:] = source.codes
        return cls(transposed(columns), size, not columns.all())


def entropy_terms(counts: np.ndarray) -> np.ndarray:
    """What each count adds to an entropy: plain, and in a second row with Miller's correction."""
    plain = counts * np.log(np.maximum(counts, 1))
    return np.array([plain, plain - (counts > 0) / 2])


def entropy_tables(n_samples: int) -> np.ndarray:
    return entropy_terms(np.arange(n_samples + 1))


class Crosstab:
    def __init__(self, target: Symbols, strata: Symbols) -> None:
        self.strata = strata
        self.cells = combined(strata, target)
        self.order, self.bounds = kernels.group(*self.cells)
        # Cells are numbered stratum by stratum; the ends are closed by codes that none has.
        of_cell = np.concatenate([[0], strata.codes[self.order[self.bounds[:-1]]], [-1]])
        self.first_cells = np.flatnonzero(of_cell[1:] != of_cell[:-1])
        self.stratum_bounds = self.bounds[self.first_cells]

    def information(self, block: Block, tables: np.ndarray) -> np.ndarray:
        """Under each table, each source's CMI with the target, times its complete samples."""
        layout = self.order, self.bounds, self.first_cells
        return kernels.informations(*block, *layout, tables, _NO_MOMENTS)[0]

    def n_samples(self, block: Block) -> np.ndarray:
        if not block.gappy:
            return np.full(block.codes.shape[1], len(self.order))
        return np.count_nonzero(block.codes[self.order], axis=0)

    def local(self, source: Symbols) -> np.ndarray:
        """The local CMI of each complete sample."""
        known = (self.cells.codes > 0) & (source.codes > 0)

        def log_counts(*parts: Symbols) -> np.ndarray:
            codes = joint(parts, len(known)).codes[known]
            return np.log(np.bincount(codes)[codes])

        within_cell = log_counts(self.cells, source) - log_counts(self.cells)
        return within_cell - log_counts(self.strata, source) + log_counts(self.strata)
