"""A series as lagged terms, with what an analysis must allow for."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from tegraph.contracts.nuisance import Nuisance
from tegraph.contracts.surrogates import Surrogates
from tegraph.errors import InputError
from tegraph.series.redundancy import Redundancy
from tegraph.series.timeseries import TimeSeries

#: A term is one variable at one lag, held as an int so that thousands fit in an array.
Terms: TypeAlias = Sequence[int] | np.ndarray

NO_TERMS = np.empty(0, dtype=np.intp)


class Embedding:
    """The lagged terms of a series, and the rows at which they all exist.

    Attributes
    ----------
    series : TimeSeries
    lags : tuple of int
        The lags in use, rising from 0 (the present).
    rows : ndarray of int
        The rows whose furthest lag lies in the same trial with no gap between, and that `mask`
        keeps. A term's value for such a row is that of its variable in ``row - lag``.
    unbroken : bool
        Whether those are all the rows from the furthest lag on.
    nuisance : Nuisance
    surrogates : Surrogates
    seed : int
        For any randomness in preparing an estimator.
    open_ended : bool
        Whether the user left lags and history open, so that an estimator may look further back.
    logged : frozenset
        The names of the columns that the engine has taken logarithms of.
    """

    def __init__(
        self,
        series: TimeSeries,
        lags: Iterable[int],
        *,
        mask: np.ndarray | None = None,
        nuisance: Nuisance | None = None,
        surrogates: Surrogates | None = None,
        seed: int = 0,
        open_ended: bool = False,
        logged: frozenset[Hashable] = frozenset(),
    ) -> None:
        self.series = series
        self.n_variables = len(series.names)
        self.lags = tuple(sorted({0, *lags}))
        self.mask, self.unbroken = mask, mask is None and series.unbroken
        self.nuisance = nuisance or Nuisance.none(len(series), self.n_variables)
        self.surrogates = surrogates or Surrogates()
        self.seed = seed
        self.open_ended, self.logged = open_ended, logged
        self._strata: dict[tuple[int, ...], np.ndarray] = {}

    @cached_property
    def rows(self) -> np.ndarray:
        if self.unbroken:
            return np.arange(self.lags[-1], len(self.series))
        usable = self.series.age >= self.lags[-1]
        return np.flatnonzero(usable if self.mask is None else usable & self.mask)

    def terms(self, variables: Any, lags: Any) -> np.ndarray:
        """Each of `variables` at each of `lags`; either may be one int."""
        variables, lags = np.asarray(variables, dtype=np.intp), np.asarray(lags, dtype=np.intp)
        return (variables.reshape(-1, 1) + lags * self.n_variables).ravel()

    def variable(self, term: Any) -> Any:
        """The variable of a term, or of each in an array."""
        return term % self.n_variables

    def lag(self, term: Any) -> Any:
        """The lag of a term, or of each in an array."""
        return term // self.n_variables

    def names(self, terms: Terms) -> list[Any]:
        """The names of the variables among `terms`."""
        return list(dict.fromkeys(self.series.names[self.variable(term)] for term in terms))

    @cached_property
    def gappy(self) -> np.ndarray:
        """Whether each variable has any missing value."""
        if self.series.complete:
            return np.zeros(self.n_variables, dtype=bool)
        return np.asarray(self.series.missing.any(axis=1))

    @cached_property
    def redundancy(self) -> Redundancy:
        """Which variables follow exactly from others."""
        return Redundancy(self.series, *self.numeric)

    def complete_rows(self, *roles: Terms) -> np.ndarray:
        """Those of `rows` in which every term has a value."""
        rows = self.rows
        for terms in () if self.series.complete else roles:
            terms = np.asarray(terms, dtype=np.intp)
            for term in terms[self.gappy[self.variable(terms)]]:
                rows = rows[~self.series.missing[self.variable(term), rows - self.lag(term)]]
        return rows

    @cached_property
    def numeric(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The series as plain numbers, and each variable's columns among them.

        Labels have no order, so each but the first becomes a column of 0 and 1. A column that
        is wholly empty becomes zeros.
        """
        series = self.series
        if not series.labels and not np.isnan(series.values[0]).any():
            return series.values, series.columns
        parts = []
        for index, column in enumerate(series.values.T[:, :, None]):
            if np.isnan(column).all():
                column = np.zeros_like(column)
            elif len(labels := series.labels.get(index, ())) > 2:
                column = np.where(np.isnan(column), np.nan, column == np.arange(1, len(labels)))
            parts.append(column)
        ends = np.cumsum([part.shape[1] for part in parts])
        places = np.split(np.arange(ends[-1]), ends[:-1])
        return np.hstack(parts), [np.concatenate([places[c] for c in cs]) for cs in series.columns]

    def sample(self, terms: Terms, rows: np.ndarray) -> np.ndarray:
        """The `numeric` values of `terms` in `rows`, shape (sample, column)."""
        values, columns = self.numeric
        parts = [values[np.ix_(rows - self.lag(t), columns[self.variable(t)])] for t in terms]
        return np.hstack(parts) if parts else np.empty((len(rows), 0))

    def arrays(
        self, source: Terms, target: Terms, given: Terms, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The arguments of `Estimator.cmi`, with the nuisance's indices added to `given`."""
        x, y, z = (self.sample(terms, rows) for terms in (source, target, given))
        if (columns := self.nuisance.columns).shape[1] <= 1:
            return x, y, np.hstack([z, columns[rows]])
        of_source = self.nuisance.indices(x, z, rows, spread=False)
        return x, y, np.hstack([z, self.nuisance.indices(y, z, rows), of_source])

    def strata(self, target: Terms) -> np.ndarray:
        """For each row, a class from 0 with about one effect of the nuisance."""
        key = tuple(map(int, target)) if self.nuisance.names else ()
        if key not in self._strata:
            strata = np.zeros(len(self.series), dtype=np.int32)
            past = self.terms(self.variable(np.array(key)), [1] if 1 in self.lags else [])
            if key and len(rows := self.complete_rows(target, past)):
                strata[rows] = self.nuisance.strata(
                    self.sample(target, rows), self.sample(past, rows), rows
                )
            self._strata[key] = strata
        return self._strata[key]

    def own_surrogate(self, terms: Terms, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`sample`, from what the user's function makes of each variable's whole series."""
        (values, columns), make, made = self.numeric, self.surrogates.make, {}
        for variable in dict.fromkeys(map(self.variable, terms)) if make else ():
            original = values[:, columns[variable]]
            made[variable] = np.asarray(make(original, rng), dtype=float)  # type: ignore[misc]
            if made[variable].shape != original.shape:
                raise InputError(
                    f"the surrogates function was given the shape {original.shape} and returned "
                    f"{made[variable].shape}; return the same shape"
                )
        return np.hstack([made[self.variable(term)][rows - self.lag(term)] for term in terms])
