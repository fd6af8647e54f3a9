"""How a test may rearrange a source."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Surrogates:
    """Which rows a surrogate may exchange: any, or those with one label in `blocks`.

    Attributes
    ----------
    make : callable, optional
        The user's own ``make(values, rng)``. Where there is one, the engine runs every test.
    """

    blocks: np.ndarray | None = None
    make: Callable[[np.ndarray, np.random.Generator], np.ndarray] | None = None

    def within(self, labels: np.ndarray) -> "Surrogates":
        """The same, but also keeping to `labels`, which count from 0."""
        finer = labels if self.blocks is None else self.blocks * (labels.max() + 1) + labels
        return replace(self, blocks=finer) if labels.any() else self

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
