"""A small least-squares fit in single precision, against which many other rows can be judged."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tegraph.numerics.algebra import inverse_lower

_RIDGE = 1e-5  # of a row's sum of squares: single precision tells no less from a copy
_ENOUGH_ROWS = 8192  # for the moments of other rows. More are thinned.


class Regression:
    """Of `values` on the rows of `design`. All have mean 0, and count only where `known`.

    Attributes
    ----------
    slopes, errors : ndarray
        On the scale that gives the errors a variance of 1.
    """

    def __init__(
        self,
        design: Sequence[np.ndarray] | np.ndarray,
        values: np.ndarray,
        known: np.ndarray | None,
    ) -> None:
        self._known, self._count = known, len(values) if known is None else max(known.sum(), 1)
        self._design, values = self._on_known(np.array(design)), self._on_known(values)
        self._gram = (self._design @ self._design.T).astype(float)
        self._precision, self._stride = _inverse(self._gram), len(values) // _ENOUGH_ROWS + 1
        self._values, (self.slopes, self.errors) = values, self._fit(values)

    @property
    def fitted(self) -> np.ndarray:
        return (self._precision @ self._sums).astype(np.float32) @ self._design

    def unexplained(self, values: np.ndarray) -> np.ndarray:
        """The errors of other values."""
        return self._fit(self._on_known(values))[1]

    def wald(self, places: list[int]) -> float:
        """The χ² of these rows of the design, given the rest."""
        return _wald(self.slopes, self._precision, places)

    def wald_less(self, places: list[int], parts: np.ndarray) -> float:
        """The same, if `parts` are first taken from those rows."""
        parts, gram, sums = self._on_known(parts), self._gram.copy(), self._sums.copy()
        across = parts @ self._design.T
        gram[places] -= across
        gram[:, places] -= across.T
        gram[np.ix_(places, places)] += parts @ parts.T
        sums[places] -= parts @ self._values
        slopes = (precision := _inverse(gram)) @ sums
        total = float(self._values @ self._values)
        variance = max(total - slopes @ sums, _RIDGE * total) / self._count + 1e-30
        return _wald(slopes, precision, places) / variance

    @cached_property
    def _sums(self) -> np.ndarray:
        return (self._design @ self._values).astype(float)

    def least_spread(self, places: list[int]) -> float:
        """The least root sum of squares that the rest leave of one of these rows."""
        return float(self._precision.diagonal()[places].max() ** -0.5)

    def moments(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The root sums of squares and the correlations of what the design leaves of `rows`."""
        rows = rows if self._known is None else self._on_known(np.ascontiguousarray(rows))
        rows = np.ascontiguousarray(rows[:, :: self._stride])
        fitted, gram = self._basis @ rows.T, rows @ rows.T
        floor = _RIDGE * gram.diagonal() + 1e-20
        gram -= fitted.T @ fitted
        spreads = np.sqrt(np.maximum(gram.diagonal(), floor))
        return spreads * self._stride**0.5, gram / spreads / spreads[:, None]

    @cached_property
    def _basis(self) -> np.ndarray:
        design = np.ascontiguousarray(self._design[:, :: self._stride])
        return _whitener(design @ design.T).astype(np.float32) @ design

    def _fit(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes = self._precision @ (self._design @ values)
        errors = values - slopes.astype(np.float32) @ self._design
        unit = float(errors @ errors / self._count) ** 0.5 + 1e-20
        return slopes / unit, errors / np.float32(unit)

    def _on_known(self, rows: np.ndarray) -> np.ndarray:
        if (known := self._known) is None:
            return rows
        return (rows - (rows @ known / max(known.sum(), 1))[..., None].astype(np.float32)) * known


def _whitener(gram: np.ndarray) -> np.ndarray:
    # Differences of rounded sums may fall short of positive definite by more than the ridge.
    ridge = np.diag(_RIDGE * np.abs(gram.diagonal()) + 1e-20)
    try:
        return inverse_lower(np.linalg.cholesky(gram.astype(float) + ridge))
    except np.linalg.LinAlgError:
        sizes, axes = np.linalg.eigh(gram.astype(float))
        return (axes / np.sqrt(np.maximum(sizes, ridge.max()))).T


def _inverse(gram: np.ndarray) -> np.ndarray:
    whitener = _whitener(gram)
    return whitener.T @ whitener


def _wald(slopes: np.ndarray, precision: np.ndarray, places: list[int]) -> float:
    slopes, own = slopes[places], precision[places][:, places]
    return float(slopes @ (slopes / own[0] if len(places) == 1 else _inverse(own) @ slopes))
