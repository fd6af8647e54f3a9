"""The factorised moments of the columns that a regression is given."""

from dataclasses import dataclass

import numpy as np

from tegraph.numerics.algebra import inverse_lower
from tegraph_gaussian.gram import Gram

# Columns have unit variance, and one below the floor is nothing but the ridge and rounding.
FLOOR = 1e-10
#: A variance above this leaves no doubt about a rank.
CLEAR = 1e-6


@dataclass(frozen=True)
class Conditioning:
    """``whitener.T @ whitener`` inverts the moments. `least` is the smallest pivot."""

    whitener: np.ndarray
    rank: int
    least: float

    @classmethod
    def of(cls, moments: np.ndarray) -> "Conditioning":
        factor = np.linalg.cholesky(moments)
        pivots = factor.diagonal() ** 2
        return cls(inverse_lower(factor), int(np.count_nonzero(pivots > FLOOR)), pivots.min())

    def amended(self, gram: Gram, own: np.ndarray, wanted: np.ndarray) -> "Conditioning | None":
        """For the positions `wanted` in place of `own`. None where a rank is in doubt."""
        if self.least < CLEAR:
            return None
        place = np.full(len(gram), -1)
        place[own] = np.arange(len(own))
        new, gone = np.flatnonzero(place[wanted] < 0), place[np.setdiff1d(own, wanted)]
        whitener = np.zeros((len(own) + len(new), len(wanted)))
        old = whitener[: len(own)]
        self.whitener.take(place[wanted], axis=1, out=old, mode="clip")
        old[:, new] = 0
        if len(gone):
            axes = np.linalg.qr(self.whitener[:, gone])[0]
            old -= axes @ (axes.T @ old)
        if len(new):
            rows = gram.block(wanted[new], wanted)
            explained = rows @ old.T
            schur = rows[:, new] - explained @ explained.T
            if np.linalg.eigvalsh(schur)[0] < CLEAR:
                return None
            added = -explained @ old
            added[:, new] = np.eye(len(new))
            whitener[len(own) :] = Conditioning.of(schur).whitener @ added
        return Conditioning(whitener, len(wanted), CLEAR)
