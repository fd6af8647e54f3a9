"""A block sign-flip test, which takes long blocks of time, and not single steps, as independent."""

from collections.abc import Callable

import numpy as np

from tegraph_discrete.crosstab import Block, Crosstab
from tegraph_discrete.kernels import kernel
from tegraph_discrete.scan import Scan
from tegraph_discrete.symbols import Symbols

# Enough sign patterns for any p-value, in blocks that outlast most autocorrelation.
_N_BLOCKS = 60
# Short and long memory. Two standard errors is a low bar, as a false alarm costs only some power.
_MEMORY_SPANS, _SCORE_OF_MEMORY = (5, 40), 2
# 256 MB. Beyond it the engine permutes instead.
_MOST_CELLS = 2**25


def _blocks(n_samples: int) -> Symbols:
    count = max(min(_N_BLOCKS, n_samples // 4), 1)
    return Symbols((np.arange(n_samples) * count // n_samples + 1).astype(np.int32), count)


def is_autocorrelated(crosstab: Crosstab, target: Symbols, tables: np.ndarray) -> bool:
    """Whether the target's residuals are autocorrelated, or whole blocks differ."""
    if _autocorrelation(target.codes, crosstab.order, crosstab.stratum_bounds) > _SCORE_OF_MEMORY:
        return True
    # The residuals of the codes say all there is to say about two symbols.
    block = Block.of([_blocks(len(target.codes))]) if target.size > 2 else None
    return block is not None and bool(Scan(crosstab, block, tables).scores[0] > _SCORE_OF_MEMORY)


@kernel
def _autocorrelation(codes: np.ndarray, order: np.ndarray, bounds: np.ndarray) -> float:
    """The best normal score of a code's residual in its stratum against the sum of those before."""
    residuals = np.zeros(len(codes))
    for stratum in range(len(bounds) - 1):
        rows, mean = order[bounds[stratum] : bounds[stratum + 1]], 0.0
        for row in rows:
            mean += codes[row]
        for row in rows:
            residuals[row] = codes[row] - mean / len(rows)
    best = 0.0
    for span in _MEMORY_SPANS:
        recent = total = variance = 0.0
        for now in range(len(codes)):
            total, variance = (
                total + residuals[now] * recent,
                variance + (residuals[now] * recent) ** 2,
            )
            recent += residuals[now] - (residuals[now - span] if now >= span else 0)
        best = max(best, total / (variance + 1e-9) ** 0.5)
    return best


def block_sign_flips(
    crosstab: Crosstab,
    target: Symbols,
    source: Symbols,
    nuisance: np.ndarray,
    rng: np.random.Generator,
) -> tuple[float, Callable[[int], np.ndarray]] | None:
    """How well blocks agree on the table's departure from independence, and a sampler of that
    with their signs flipped at random. None if the table is too large to hold.

    One long coincidence fills few blocks, however many samples it has.
    """
    known = np.flatnonzero((crosstab.cells.codes > 0) & (source.codes > 0))
    blocks, strata = _blocks(len(known)), crosstab.strata.codes[known] - 1
    n_strata, n_pairs = crosstab.strata.size, target.size * source.size
    if (
        max(len(known) * max(target.size, source.size), n_strata * blocks.size * n_pairs)
        > _MOST_CELLS
    ):
        return None
    sizes = np.maximum(np.bincount(strata, minlength=n_strata), 1)[:, None]

    def excess(symbols: Symbols) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's indicators less their means in its stratum, and those means."""
        codes = symbols.codes[known] - 1
        tally = np.bincount(strata * symbols.size + codes, minlength=n_strata * symbols.size)
        shares = tally.reshape(n_strata, -1) / sizes
        flags = np.eye(symbols.size)[codes]
        return flags - shares[strata], shares

    of_source, source_shares = excess(source)
    of_target, target_shares = excess(target)
    if nuisance.size:
        # The strata follow the nuisance only coarsely.
        columns = nuisance[known] - nuisance[known].mean(axis=0)
        sums = np.array([np.bincount(strata, column, n_strata) for column in columns.T]).T
        columns -= (sums / sizes)[strata]
        slopes = np.linalg.lstsq(columns.T @ columns, columns.T @ of_source, rcond=1e-10)[0]
        of_source -= columns @ slopes
    products = (x * y for x in of_source.T for y in of_target.T)
    groups, count = (blocks.codes - 1) * n_strata + strata, blocks.size * n_strata
    sums = np.array([np.bincount(groups, column, count) for column in products]).T
    expected = (source_shares[:, :, None] * target_shares[:, None, :]).reshape(n_strata, -1) * sizes
    # The 1 keeps a cell that expects next to nothing from outweighing the rest.
    scores = (sums.reshape(-1, n_strata, n_pairs) / np.sqrt(expected + 1)).reshape(blocks.size, -1)
    agreements = scores @ scores.T
    np.fill_diagonal(agreements, 0)
    agreements /= np.sqrt(2 * (agreements**2).sum()) + 1e-12

    def draw(count: int) -> np.ndarray:
        signs = rng.integers(2, size=(count, len(agreements))) * 2.0 - 1
        return ((signs @ agreements) * signs).sum(axis=1)

    return float(agreements.sum()), draw
