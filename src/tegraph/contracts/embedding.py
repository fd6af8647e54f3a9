"""A series as lagged terms, with what an analysis must allow for."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from tegraph.series.timeseries import TimeSeries

#: A term is one variable at one lag, held as an int so that thousands fit in an array.
Terms: TypeAlias = Sequence[int] | np.ndarray

NO_TERMS = np.empty(0, dtype=np.intp)


@dataclass(frozen=True)
class Nuisance:
    """What every estimate is also conditioned on, such as time or season, in two forms.

    Attributes
    ----------
    names : tuple of str
        What is allowed for, as results report it.
    columns : ndarray, shape (n_rows, n_columns)
        For continuous estimators: further `given` columns, with no missing values.
    strata : ndarray of int, shape (n_rows,)
        For discrete estimators: coarse classes, numbered from 0.
    """

    names: tuple[str, ...]
    columns: np.ndarray
    strata: np.ndarray

    @classmethod
    def none(cls, n_rows: int) -> "Nuisance":
        return cls((), np.empty((n_rows, 0)), np.zeros(n_rows, dtype=np.int32))


@dataclass(frozen=True)
class Surrogates:
    """Which rows a surrogate may exchange: any, or those with one label in `blocks`."""

    blocks: np.ndarray | None = None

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


class Embedding:
    """The lagged terms of a series, and the rows at which they all exist.

    Attributes
    ----------
    series : TimeSeries
    lags : tuple of int
        The lags in use, rising from 0 (the present).
    rows : ndarray of int
        The rows whose furthest lag lies in the same trial with no gap between. A term's value
        for such a row is that of its variable in ``row - lag``.
    nuisance : Nuisance
    surrogates : Surrogates
    seed : int
        For any randomness in preparing an estimator.
    open_ended : bool
        Whether the user left lags and history open, so that an estimator may look further back.
    """

    def __init__(
        self,
        series: TimeSeries,
        lags: Iterable[int],
        *,
        nuisance: Nuisance | None = None,
        surrogates: Surrogates | None = None,
        seed: int = 0,
        open_ended: bool = False,
    ) -> None:
        self.series = series
        self.n_variables = len(series.names)
        self.lags = tuple(sorted({0, *lags}))
        self.rows = np.flatnonzero(series.age >= self.lags[-1])
        self.nuisance = nuisance or Nuisance.none(len(series))
        self.surrogates = surrogates or Surrogates()
        self.seed = seed
        self.open_ended = open_ended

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
        return np.asarray(self.series.missing.any(axis=1))

    def complete_rows(self, *roles: Terms) -> np.ndarray:
        """Those of `rows` in which every term has a value."""
        rows = self.rows
        for terms in roles:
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
        """The arguments of `Estimator.cmi`, with the nuisance columns added to `given`."""
        conditions = np.hstack([self.sample(given, rows), self.nuisance.columns[rows]])
        return self.sample(source, rows), self.sample(target, rows), conditions
