"""What every estimate is also conditioned on, such as time or season."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from tegraph.numerics.algebra import inverse_lower
from tegraph.numerics.columns import midranks, standardised

# One for the mean and one for the variance. Each further column thins a nonparametric estimate.
_MOST_INDICES = 2
# Lower than a link's level, since a needless index costs power in every test on that target.
_CHANCE_OF_A_NEEDLESS_INDEX = 0.01
# A stratum has to fill a table of its own.
_ROWS_PER_STRATUM, _MOST_STRATA = 100, 24


@dataclass(frozen=True)
class Nuisance:
    """Columns to condition on, and ways to shrink them for estimators that cannot take many.

    Attributes
    ----------
    names : tuple of str
        What is allowed for, as results report it.
    columns : ndarray, shape (n_rows, n_columns)
        With no missing values.
    drifting : ndarray of bool
        For each variable, whether it has a near-unit root, so that its level can match by chance.
    robust : bool
        Whether tests must also withstand heteroscedasticity and autocorrelation.
    n_of_factors : int
        How many of the columns, at the end, are the past of hidden drivers.
    growing : bool
        Whether some variable has a unit root, or drifts about a trend, as a total or a price does.
    jumps : tuple of int
        The rows at which the baseline jumps. No lag reaches back across one.
    whitening : tuple of float
        The weights by lag with which a filter in all columns was undone, before these were found.
    """

    names: tuple[str, ...]
    columns: np.ndarray
    drifting: np.ndarray
    robust: bool = False
    n_of_factors: int = 0
    growing: bool = False
    jumps: tuple[int, ...] = ()
    whitening: tuple[float, ...] = ()

    @classmethod
    def none(cls, n_rows: int, n_variables: int) -> "Nuisance":
        return cls((), np.empty((n_rows, 0)), np.zeros(n_variables, dtype=bool))

    @property
    def without_factors(self) -> np.ndarray:
        return self.columns[:, : self.columns.shape[1] - self.n_of_factors]

    @property
    def uneven(self) -> bool:
        """Whether errors are known to vary in size, or to keep some of a filter."""
        return "volatility" in self.names or bool(self.whitening)

    @property
    def slow(self) -> bool:
        """Whether there is any nuisance term, or any variable that drifts."""
        return bool(self.names or self.drifting.any())

    def indices(
        self, values: np.ndarray, given: np.ndarray, rows: np.ndarray, *, spread: bool = True
    ) -> np.ndarray:
        """Least-squares fits of `values` and their absolute residuals, where an F test passes."""
        columns = self.columns[rows]
        if not columns.size or not values.size:
            return columns[:, :0]
        n_given = given.shape[1]
        design = standardised(np.hstack([given, columns]))
        gram = design.T @ design + 1e-9 * len(rows) * np.eye(design.shape[1])
        whitener = inverse_lower(np.linalg.cholesky(gram))
        dof = max(len(rows) - len(gram) - 1, 1)

        def fit(wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            shares = whitener @ (design.T @ wanted)
            slopes = whitener.T @ shares
            residuals = wanted - design @ slopes
            ratios = (
                (shares[n_given:] ** 2).mean(axis=0) * dof / ((residuals**2).sum(axis=0) + 1e-9)
            )
            level = _CHANCE_OF_A_NEEDLESS_INDEX / len(ratios)
            moved = fdtrc(columns.shape[1], dof, ratios) < level
            return design[:, n_given:] @ slopes[n_given:, moved], residuals

        found, residuals = fit(standardised(values))
        if spread:
            found = np.hstack([found, fit(standardised(np.abs(residuals)))[0]])
        if found.shape[1] > _MOST_INDICES:
            found = found @ np.linalg.eigh(found.T @ found)[1][:, : -_MOST_INDICES - 1 : -1]
        return found

    def strata(self, values: np.ndarray, given: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Classes from 0 of the rows within which `indices` are about constant."""
        ranks = midranks(self.indices(values, given, rows).round(9))
        count = int(np.clip(len(rows) // _ROWS_PER_STRATUM, 3, _MOST_STRATA))
        sizes = [count] if ranks.shape[1] == 1 else [max(count // 2, 3), 2 + (count > 12)]
        strata = np.zeros(len(rows), dtype=np.int32)
        for column, size in zip(ranks.T, sizes, strict=False):
            strata = strata * size + (column * size).astype(np.int32)
        return strata
