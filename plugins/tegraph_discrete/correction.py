"""The estimate less its bias."""

import numpy as np

from tegraph_discrete import kernels
from tegraph_discrete.crosstab import Block, Crosstab
from tegraph_discrete.scan import Scan
from tegraph_discrete.symbols import Symbols

#: A table whose cells hold fewer samples than this on average is thin.
SAMPLES_PER_CELL = 10


def estimates(crosstab: Crosstab, block: Block, tables: np.ndarray) -> np.ndarray:
    """Each source's n·CMI, and in a second row the same corrected.

    On a thin table, Miller and Madow leave much of what chance alone gives. There the estimate is
    also held to its lead over the exact mean of chance, as a share of the greatest lead possible
    (the adjusted mutual information). That is 0 for no link, and takes nothing from a perfect one.
    """
    found, n_samples = crosstab.information(block, tables), crosstab.n_samples(block)
    maybe_thin = block.size * crosstab.cells.size * SAMPLES_PER_CELL > n_samples
    if (complete := maybe_thin & (n_samples == len(crosstab.order))).any():
        found[1, complete] = np.minimum(found[1], _ceilings(crosstab, block, tables))[complete]
    for column in np.flatnonzero(maybe_thin & ~complete & (n_samples > 0)):
        source, cells = Symbols(block.codes[:, column], block.size), crosstab.cells
        own = Crosstab(Symbols(cells.codes * (source.codes > 0), cells.size), crosstab.strata)
        found[1, column] = min(found[1, column], _ceilings(own, Block.of([source]), tables)[0])
    return found


def _ceilings(crosstab: Crosstab, block: Block, tables: np.ndarray) -> np.ndarray:
    """For sources with no missing value. Infinite where the table is not thin."""
    scan, order, strata = Scan(crosstab, block, tables), crosstab.order, crosstab.stratum_bounds
    of_sources = np.array([kernels.entropy_sums(*block, order, strata, t) for t in tables])
    whole, parts = (tables[:, np.diff(bounds)].sum(axis=1) for bounds in (strata, crosstab.bounds))
    of_target = (whole - parts)[:, None]
    most, corrected_most = np.where(of_sources[0] < of_target[0] - 1e-9, of_sources, of_target)
    room = most - scan.means
    shares = (scan.statistics - scan.means) / np.where(room > 1e-9, room, np.inf)
    return np.where(scan.n_cells * SAMPLES_PER_CELL > len(order), shares * corrected_most, np.inf)
