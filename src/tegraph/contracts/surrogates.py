"""How a test may rearrange a source."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

# A permutation test is only as strong as the rows that can move.
_FEWEST_EXCHANGED = 30
# Steps: short beside a trend or a drift, and long enough for millions of permutations.
_STRETCH = 10


@dataclass(frozen=True)
class Surrogates:
    """Which rows a surrogate may exchange: any, or those with one label in `blocks`.

    Attributes
    ----------
    make : callable, optional
        The user's own ``make(values, rng)``. Where there is one, every test is a permutation test.
    """

    blocks: np.ndarray | None = None
    make: Callable[[np.ndarray, np.random.Generator], np.ndarray] | None = None

    def within(self, labels: np.ndarray) -> "Surrogates":
        """The same, but also keeping to `labels`, which count from 0."""
        finer = labels if self.blocks is None else self.blocks * (labels.max() + 1) + labels
        return replace(self, blocks=finer) if labels.any() else self

    def within_stretches(self, rows: np.ndarray, n_rows: int) -> "Surrogates | None":
        """The same, but keeping close in time. None if `blocks` then leave nothing to exchange."""
        close = self.within(np.arange(n_rows) // _STRETCH)
        return close if self.blocks is None or close.can_exchange(rows) else None

    def can_exchange(self, rows: np.ndarray) -> bool:
        """Whether enough of `rows` share their block with another for a test to have power."""
        if self.blocks is None:
            return True
        sizes = np.unique(self.blocks[rows], return_counts=True)[1]
        return bool(sizes[sizes > 1].sum() >= min(_FEWEST_EXCHANGED, len(rows) / 2))

    def shuffle(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For each of `rows`, the row that stands in for it in one surrogate."""
        shuffled = rng.permutation(rows)
        if self.blocks is None:
            return shuffled
        result = np.empty_like(rows)
        places = np.argsort(self.blocks[rows], kind="stable")
        result[places] = shuffled[np.argsort(self.blocks[shuffled], kind="stable")]
        return result

    def shift(self, rows: np.ndarray, share: float) -> np.ndarray:
        """For each of `rows`, the place among them that lies `share` of the way round its block."""
        labels = np.zeros(len(rows), dtype=int) if self.blocks is None else self.blocks[rows]
        order = np.argsort(labels, kind="stable")
        places = np.empty_like(order)
        for block in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            places[block] = np.roll(block, math.ceil(share * (len(block) - 1)))
        return places
