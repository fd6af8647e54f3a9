"""How well a connectivity matrix matches one that is known by other means."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tegraph.errors import InputError, check_whole, listing
from tegraph.limits import check_memory

_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Comparison:
    """What `compare_connectivity` found.

    Attributes
    ----------
    correlation : float
        Pearson's, over the `n_pairs` cells off the diagonal that both matrices have.
    pvalue : float
        The share of resampled matrices that correlate at least as well.
    null : ndarray
        Their correlations.
    """

    correlation: float
    pvalue: float
    n_pairs: int
    null: np.ndarray = field(repr=False, compare=False)


def compare_connectivity(
    matrix: Any, reference: Any, *, n_resamples: int = 25_000, seed: int = 0
) -> Comparison:
    """Test a matrix against a reference, such as anatomy, by the bootstrap of Kornai et al. (2025).

    Each resample fills the cells off the diagonal with values drawn from `matrix` at random.

    Parameters
    ----------
    matrix, reference : DataFrame or array, square
        Rows are sources and columns targets. Two DataFrames are matched by name, and the
        reference may have further variables. Cells that are NaN in either are left out.

    Examples
    --------
    >>> anatomy = np.triu(np.ones((5, 5)))
    >>> result = compare_connectivity(0.1 * anatomy, anatomy)
    >>> round(result.correlation, 3), result.pvalue < 0.001
    (1.0, True)
    """
    check_memory(16 * check_whole("n_resamples", n_resamples, 1), "the null", "lower n_resamples")
    rng = np.random.default_rng(check_whole("seed", seed, 0))
    found, known = _paired_cells(matrix, reference)
    known = (known - known.mean()) / known.std()

    def correlations(cells: np.ndarray) -> np.ndarray:
        varies = np.ptp(cells, axis=1) > 0
        return cells @ known / len(known) / np.where(varies, cells.std(axis=1), np.inf)

    (observed,) = correlations(found[None])
    step = max(_CELLS_AT_ONCE // len(found), 1)
    sizes = [min(step, n_resamples - done) for done in range(0, n_resamples, step)]
    null = np.concatenate([correlations(rng.choice(found, (size, len(found)))) for size in sizes])
    # As in any Monte Carlo test, the observed value counts as a draw, and near-ties as ties.
    pvalue = (int(np.count_nonzero(null >= observed - 1e-12)) + 1) / (n_resamples + 1)
    return Comparison(float(observed), pvalue, len(found), null)


def _paired_cells(matrix: Any, reference: Any) -> tuple[np.ndarray, np.ndarray]:
    named = [isinstance(table, pd.DataFrame) for table in (matrix, reference)]
    if any(named):
        names = (matrix if named[0] else reference).index
        matrix = _in_order("matrix", matrix, names) if named[0] else matrix
        reference = _in_order("reference", reference, names) if named[1] else reference
    try:
        both = np.array([matrix, reference], dtype=float)
    except (TypeError, ValueError):
        both = np.empty(0)
    if both.ndim != 3 or both.shape[1] != both.shape[2]:
        raise InputError("matrix and reference must be square tables of numbers, of one size")
    cells = both[:, ~np.eye(both.shape[1], dtype=bool) & ~np.isnan(both).any(axis=0)]
    for option, values in zip(("matrix", "reference"), cells, strict=True):
        if np.isinf(values).any() or len(np.unique(values)) < 2:
            raise InputError(
                f"{option} needs finite values off its diagonal that are not all equal"
            )
    return cells[0], cells[1]


def _in_order(option: str, table: pd.DataFrame, names: pd.Index) -> pd.DataFrame:
    if absent := [name for name in names if name not in table.index or name not in table.columns]:
        raise InputError(f"{option} needs a row and a column for each of {listing(absent)}")
    return table.loc[names, names]
