"""A test that takes long stretches of time, and not single steps, as independent."""

from collections.abc import Callable

import numpy as np

from tegraph.numerics.columns import running_mean
from tegraph_discrete.crosstab import Block, Crosstab
from tegraph_discrete.kernels import kernel
from tegraph_discrete.scan import Scan
from tegraph_discrete.symbols import Symbols

_N_STRETCHES = 60
_SWIFT_SPAN = 8
_MEMORY_SPANS, _SCORE_OF_MEMORY = (5, 40), 2
_MOST_CELLS = 2**25


def _stretches(n_samples: int) -> Symbols:
    count = max(min(_N_STRETCHES, n_samples // 4), 1)
    return Symbols((np.arange(n_samples) * count // n_samples + 1).astype(np.int32), count)


def has_memory(crosstab: Crosstab, target: Symbols, tables: np.ndarray) -> bool:
    """Whether the target's recent surprises foretell the next, or whole stretches differ."""
    if _foretelling(target.codes, crosstab.order, crosstab.stratum_bounds) > _SCORE_OF_MEMORY:
        return True
    # Surprises in the order of the codes say all there is to say about two symbols.
    block = Block.of([_stretches(len(target.codes))]) if target.size > 2 else None
    return block is not None and bool(Scan(crosstab, block, tables).scores[0] > _SCORE_OF_MEMORY)


@kernel
def _foretelling(codes: np.ndarray, order: np.ndarray, bounds: np.ndarray) -> float:
    """The best normal score of a code's surprise in its stratum against those just before."""
    surprises = np.zeros(len(codes))
    for stratum in range(len(bounds) - 1):
        rows, mean = order[bounds[stratum] : bounds[stratum + 1]], 0.0
        for row in rows:
            mean += codes[row]
        for row in rows:
            surprises[row] = codes[row] - mean / len(rows)
    best = 0.0
    for span in _MEMORY_SPANS:
        recent = total = variance = 0.0
        for now in range(len(codes)):
            total, variance = (
                total + surprises[now] * recent,
                variance + (surprises[now] * recent) ** 2,
            )
            recent += surprises[now] - (surprises[now - span] if now >= span else 0)
        best = max(best, total / (variance + 1e-9) ** 0.5)
    return best


def agreement_of_stretches(
    crosstab: Crosstab,
    target: Symbols,
    source: Symbols,
    nuisance: np.ndarray,
    rng: np.random.Generator,
    *,
    drifting: bool,
) -> tuple[float, Callable[[int], np.ndarray]] | None:
    """How well stretches agree on the table's departure from independence, and a sampler of that
    with their signs flipped at random. None if the table is too large to hold.

    One long coincidence fills few stretches, however many samples it has.
    """
    known = np.flatnonzero((crosstab.cells.codes > 0) & (source.codes > 0))
    stretches, strata = _stretches(len(known)), crosstab.strata.codes[known] - 1
    n_strata, n_pairs = crosstab.strata.size, target.size * source.size
    if max(len(known), n_strata * stretches.size) * n_pairs > _MOST_CELLS:
        return None
    sizes = np.maximum(np.bincount(strata, minlength=n_strata), 1)[:, None]

    def excess(symbols: Symbols, swift: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's indicators less what is usual in its stratum or of late, and the shares."""
        codes = symbols.codes[known] - 1
        tally = np.bincount(strata * symbols.size + codes, minlength=n_strata * symbols.size)
        shares = tally.reshape(n_strata, -1) / sizes
        flags = np.eye(symbols.size)[codes]
        return flags - (running_mean(flags, _SWIFT_SPAN) if swift else shares[strata]), shares

    # A slow symbol tells the time, and the time tells how near a slow target is to its next bin.
    of_source, source_shares = excess(source, swift=drifting)
    of_target, target_shares = excess(target)
    if nuisance.size:
        # The strata follow the nuisance only coarsely.
        columns = nuisance[known] - nuisance[known].mean(axis=0)
        sums = np.array([np.bincount(strata, column, n_strata) for column in columns.T]).T
        columns -= (sums / sizes)[strata]
        slopes = np.linalg.lstsq(columns.T @ columns, columns.T @ of_source, rcond=1e-10)[0]
        of_source -= columns @ slopes
    products = (of_source[:, :, None] * of_target[:, None, :]).reshape(len(known), -1)
    groups, count = (stretches.codes - 1) * n_strata + strata, stretches.size * n_strata
    sums = np.array([np.bincount(groups, column, count) for column in products.T]).T
    expected = (source_shares[:, :, None] * target_shares[:, None, :]).reshape(n_strata, -1) * sizes
    # The 1 keeps a cell that expects next to nothing from outweighing the rest.
    scores = (sums.reshape(-1, n_strata, n_pairs) / np.sqrt(expected + 1)).reshape(
        stretches.size, -1
    )
    agreements = scores @ scores.T
    np.fill_diagonal(agreements, 0)
    agreements /= np.sqrt(2 * (agreements**2).sum()) + 1e-12

    def draw(count: int) -> np.ndarray:
        signs = rng.integers(2, size=(count, len(agreements))) * 2.0 - 1
        return ((signs @ agreements) * signs).sum(axis=1)

    return float(agreements.sum()), draw
