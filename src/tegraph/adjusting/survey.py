"""A series as standardised columns, from which each nuisance term is regressed out once found."""

from functools import cached_property

import numpy as np
from scipy.special import fdtri

from tegraph.contracts import Embedding
from tegraph.contracts.nuisance import Nuisance
from tegraph.limits import check_memory, check_working_memory
from tegraph.numerics.algebra import orthonormal
from tegraph.numerics.columns import products, standardised, unit_columns
from tegraph.series.redundancy import owners_of
from tegraph.series.timeline import ages, cut

#: Family-wise level of each test for a nuisance: all together then seldom adjust clean data.
FALSE_ALARMS = 0.002
_WINSORISED_AT = 4  # standard deviations, so that a single outlier cannot decide a test
_ROUNDING = 1e-11  # of a variance, in single precision
_N_BLOCKS = 32
_COPIES_OF_TABLE = 2  # four in single precision
# At their peak: as found, in the survey, as its basis, and in the result.
_COPIES_OF_NUISANCE = 4
# A near-unit root is an AR(1) coefficient above 1 - 80/n: the data then span under 80 correlation
# times, too few for asymptotic tests. The floor keeps short series from all counting as such.
_LOCAL_TO_UNITY, _LEAST_PERSISTENCE = 80, 0.7


class Survey:
    """The rows that an analysis may use.

    Attributes
    ----------
    residuals : ndarray of float32, shape (row, column)
        The varying columns, standardised and winsorised, with what `remove` was given regressed
        out. Missing values are 0.
    variables : ndarray
        Each column's variable.
    trial, step, age : ndarray
        Each row's trial (from 0), its place in that, and how many rows precede it unbroken.
    """

    def __init__(self, embedding: Embedding) -> None:
        series, (values, columns) = embedding.series, embedding.numeric
        self.rows = embedding.rows
        check_working_memory(len(self.rows), values.shape[1], _COPIES_OF_TABLE)
        values = values if len(self.rows) == len(values) else values[self.rows]
        self.as_given, absent = values, np.isnan(values)
        if absent.any():
            values = np.where(absent.all(axis=0), 0, values)
        residuals = standardised(values).astype(np.float32)
        varying = np.flatnonzero(residuals.any(axis=0))
        if len(varying) < values.shape[1]:
            residuals, absent = residuals[:, varying], absent[:, varying]
        self.known = ~absent if absent.any() else None
        self.variables = owners_of(columns)[varying]
        self.residuals = self.centred(
            np.clip(residuals, -_WINSORISED_AT, _WINSORISED_AT, out=residuals)
        )

        self.step, self.trial, self.age = series.step, series.trial, series.age
        self._series, self.grew = series, False
        if len(self.rows) < len(series) or series.trial.any():
            self.step = series.step[self.rows]
            self.trial = np.cumsum(np.r_[0, np.diff(series.trial[self.rows]) != 0])
            self.age = ages((np.diff(self.rows) == 1) & (series.age[self.rows[1:]] > 0))
        self._shares = np.ones(len(varying))  # of each column's variance, in `residuals`
        #: A constant, and then the nuisance columns so far.
        self.removed, self.n_removed = np.broadcast_to(1.0, (len(self.rows), 1)), 0

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each trial starts."""
        return np.flatnonzero(np.r_[True, np.diff(self.trial) > 0])

    @cached_property
    def subject(self) -> np.ndarray:
        return self._series.subject[self.rows]

    def cut_at(self, places: np.ndarray) -> None:
        """Let no lag reach back from these places."""
        self.age = cut(self.age, places)

    def check_room(self, n_more: int) -> None:
        """Refuse, before they are made, nuisance columns that the analysis could not hold."""
        count = self.n_removed + n_more
        n_bytes = 8 * _COPIES_OF_NUISANCE * count * len(self.rows)
        what = f"adjusting {len(self.rows):,} rows for {count} nuisance terms"
        check_memory(n_bytes, what, "use a part of the data, or a coarser time step")

    def remove(self, columns: np.ndarray) -> None:
        self.removed = np.hstack([self.removed, columns])
        self.n_removed += columns.shape[1]
        self._keep(self.unexplained(self.residuals))

    def take_out_growth(self) -> None:
        """Detrend any column whose changes have a mean, by a t test on blocks of time.

        It would hide all else here. An estimate needs no term for it, as its own past holds it.
        """
        edges = np.linspace(0, len(self.rows) - 1, _N_BLOCKS + 1).astype(int)
        changes = np.diff(self.residuals[edges], axis=0)
        ratios = _N_BLOCKS * changes.mean(axis=0) ** 2 / (changes.var(axis=0, ddof=1) + 1e-12)
        if (
            grows := ratios > fdtri(1, _N_BLOCKS - 1, 1 - FALSE_ALARMS / max(len(ratios), 1))
        ).any():
            self.grew, time = True, standardised(self.step[:, None]).astype(np.float32)
            slopes = time.T @ self.residuals / len(time) * grows
            self._keep(self.centred(self.residuals - time * slopes))

    def allow_for(self, nuisance: Nuisance, *, factors: bool = True) -> "Survey":
        """As it was once these terms had been found."""
        if (columns := nuisance.columns if factors else nuisance.without_factors).size:
            self.cut_at(np.flatnonzero(np.isin(self.rows, nuisance.jumps)))
            self.remove(columns[self.rows])
        if nuisance.growing:
            self.take_out_growth()
        return self

    def _keep(self, residuals: np.ndarray) -> None:
        self.residuals = residuals
        # What a steep trend leaves is small beside the floors that guard against rounding.
        squares = products(self.residuals, self.residuals) / len(self.rows)
        self._shares *= squares
        self.residuals /= np.sqrt(np.where(self._shares > _ROUNDING, squares, np.inf))

    def unexplained(self, values: np.ndarray) -> np.ndarray:
        """The least-squares residuals of `values` on all the terms removed so far."""
        if self.n_removed:
            basis = orthonormal(self.removed).astype(np.float32)
            values = values - basis @ (basis.T @ values)
        return self.centred(values)

    def centred(self, values: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        """Less each column's mean where it is `known` (by default, not missing), and else 0."""
        if (known := self.known if known is None else known) is None:
            return values - np.ones(len(values), np.float32) @ values / len(values)
        counts = np.maximum(known.sum(axis=0, dtype=np.float32), 1)
        return (values - products(values, known) / counts) * known

    def with_predecessor(self) -> np.ndarray:
        """Whether each value of `residuals` is known, and so is the one a step before it."""
        follows = np.broadcast_to((self.age > 0)[:, None], self.residuals.shape)
        known = self.known
        return follows if known is None else follows & known & np.roll(known, 1, axis=0)

    def magnitudes(self, values: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        """A proxy for variance: |values| with `values` regressed out, scaled to unit variance."""
        sizes = self.centred(np.abs(values), known)
        sizes -= values * (products(sizes, values) / (products(values, values) + 1e-9))
        # For a column of two values nothing but rounding remains, and it becomes 0.
        return unit_columns(sizes, least=0.03 * products(values, values) / len(values))

    def persistence(self) -> np.ndarray:
        """Each column's AR(1) coefficient, by least squares."""
        before = self.residuals[:-1]
        if not self.age[1:].all():
            before = before * (self.age[1:, None] > 0)
        return np.clip(
            products(self.residuals[1:], before) / (products(before, before) + 1e-9), -1, 1
        )

    def drifting(self) -> np.ndarray:
        """Which columns have a near-unit root."""
        return self.persistence() > max(1 - _LOCAL_TO_UNITY / len(self.rows), _LEAST_PERSISTENCE)

    def innovations(self) -> np.ndarray:
        """Each column's AR(1) residuals, with 0 at the start of a run."""
        innovations = self.residuals.copy()
        innovations[1:] -= self.persistence() * self.residuals[:-1]
        innovations[self.age == 0] = 0
        return innovations
