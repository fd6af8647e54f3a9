"""The estimate less its bias."""

import numpy as np

from tegraph_discrete import kernels
from tegraph_discrete.crosstab import Block, Crosstab
from tegraph_discrete.scan import Scan

#: A table whose cells hold fewer samples than this on average is thin.
SAMPLES_PER_CELL = 10


def estimates(crosstab: Crosstab, block: Block, tables: np.ndarray) -> np.ndarray:
    """Each source's n·CMI, and in a second row the same corrected.

    On a thin table, Miller and Madow leave much of what chance alone gives. There the estimate is
    also held to its lead over the exact mean of chance, as a share of the greatest lead possible
    (the adjusted mutual information). That is 0 for no link, and takes nothing from a perfect one.
    """
    found = crosstab.information(block, tables)
    most_cells = block.size * crosstab.cells.size
    if most_cells * SAMPLES_PER_CELL <= crosstab.n_samples(block).min():
        return found
    scan, order, strata = Scan(crosstab, block, tables), crosstab.order, crosstab.stratum_bounds
    of_sources = np.array([kernels.entropy_sums(*block, order, strata, t) for t in tables])
    # Among the samples before each, how many every source has.
    known = block.codes[order] > 0 if block.gappy else np.ones((len(order), 1), dtype=bool)
    before = np.cumsum(np.pad(known, [(1, 0), (0, 0)]), axis=0, dtype=np.int32)
    in_strata, in_cells = (np.diff(before[bounds], axis=0) for bounds in (strata, crosstab.bounds))
    of_target = tables[:, in_strata].sum(axis=1) - tables[:, in_cells].sum(axis=1)
    most, corrected_most = np.where(of_sources[0] < of_target[0] - 1e-9, of_sources, of_target)
    room = most - scan.means
    share = (found[0] - scan.means) / np.where(room > 1e-9, room, np.inf)
    thin = scan.n_cells * SAMPLES_PER_CELL > before[-1]
    found[1] = np.where(thin, np.minimum(found[1], share * corrected_most), found[1])
    return found
