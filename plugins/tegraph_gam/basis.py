"""The basis functions of each column, and of a term over some rows."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tegraph.contracts import Embedding, standardised
from tegraph.numerics.columns import midranks
from tegraph.numerics.kinds import transposed

# Standard deviations. Powers and products of what lies further out would rest on a few rows.
_CLIPPED_AT = 4
# A square and a cube follow slow curves. These cosines of the ranks follow steps and waves.
_FREQUENCIES = np.arange(3, 7)
# A function has to spread over this many rows, (Σx²)² / Σx⁴, for its coefficient to mean anything.
_FEWEST_EFFECTIVE_ROWS = 10
# What adds less than this share of its variance to the functions before it is left out.
_LEAST_NEW_VARIANCE = 1e-3
# Beyond this, a variable's columns get only a square each, and take part in no product.
_MOST_NARROW_COLUMNS = 3
# Up to this many nuisance columns enter every model. More are regressed out of each function.
_MOST_NUISANCE_COLUMNS = 24
_SMALL_AMOUNT = 0.1  # a quantile, as the very least may lie any way down
_ROWS_KEPT = 2**20


class Functions(NamedTuple):
    """A term's functions, each shaped (function, row). `factors` are those fit for products."""

    linear: np.ndarray
    squares: np.ndarray
    curves: np.ndarray
    factors: np.ndarray


class Basis:
    """Made for each column on first use. A missing value has the linear function 0."""

    def __init__(self, embedding: Embedding) -> None:
        self.embedding = embedding
        self._functions: dict[int, Functions] = {}
        self._over_all_rows: dict[int, Functions] = {}
        self.values, self.columns = embedding.numeric
        series, self.counted = embedding.series, np.zeros(self.values.shape[1], dtype=bool)
        for own, originals in zip(self.columns, series.columns, strict=True):
            if len(own) != len(originals):  # some are indicators of a label
                continue
            for column, original in zip(own, originals, strict=True):
                self.counted[column] = series.counted[original] or (
                    series.kinds[original] == "sparse" and self._as_counts(column)
                )

    def _as_counts(self, column: int) -> bool:
        """Amounts with many zeros, such as relative abundances, count in units of a small one."""
        values = self.values[:, column]
        if np.nanmin(values) < 0:
            return False
        if self.values is self.embedding.numeric[0]:
            self.values = self.values.copy()
        self.values[:, column] = values / np.quantile(values[values > 0], _SMALL_AMOUNT)
        return True

    @cached_property
    def linear(self) -> np.ndarray:
        """Every column, standardised, shape (column, row). Counts act on a log rate, so by logs."""
        values = self.values
        if self.counted.any():
            values = np.log1p(values, out=values.copy(), where=self.counted)
        return transposed(standardised(values))

    def of(self, term: int, rows: np.ndarray) -> Functions:
        if len(rows) < len(self.embedding.rows):
            return self._over(int(term), rows)
        if (found := self._over_all_rows.get(term)) is None:
            if len(self._over_all_rows) * len(rows) > _ROWS_KEPT:
                self._over_all_rows = {}
            found = self._over_all_rows[term] = self._over(int(term), rows)
        return found

    def _over(self, term: int, rows: np.ndarray) -> Functions:
        variable, lag = self.embedding.variable(term), self.embedding.lag(term)
        if variable not in self._functions:
            self._functions[variable] = self._made(variable)
        return Functions(*(over_rows(part, rows, lag) for part in self._functions[variable]))

    def nuisance(self, response: np.ndarray, rows: np.ndarray, *, counted: bool) -> np.ndarray:
        """The nuisance columns or, where they are many, their one least-squares fit.

        A level that adds to counts is no straight line in their logarithm. So those also get the
        normal scores of the fit.
        """
        axes, many = self._nuisance_over(rows), self.has_many_nuisance_terms
        if not (many or (counted and len(axes))):
            return axes
        centred = (response - response.mean()).astype(axes.dtype)
        fit = standardised((axes @ centred @ axes)[:, None].astype(float))
        bent = [ndtri(midranks(fit.round(9))).T] if counted else []
        return np.vstack([fit.T if many else axes, *bent])

    def without_nuisance(self, functions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Less whatever of the nuisance the model itself does not hold."""
        if not self.has_many_nuisance_terms:
            return functions
        axes = self._nuisance_over(rows)
        return functions - (functions.astype(axes.dtype) @ axes.T / len(self.embedding.rows)) @ axes

    @property
    def has_many_nuisance_terms(self) -> bool:
        return len(self._nuisance_axes) > _MOST_NUISANCE_COLUMNS

    def _nuisance_over(self, rows: np.ndarray) -> np.ndarray:
        axes, every = self._nuisance_axes, self.embedding.rows
        return axes if len(rows) == len(every) else axes[:, np.searchsorted(every, rows)]

    @cached_property
    def _nuisance_axes(self) -> np.ndarray:
        """Orthonormal over the embedding's rows, with a mean square of 1.

        Many are held in single precision, which halves the cost of regressing them out.
        """
        columns, rows = self.embedding.nuisance.columns, self.embedding.rows
        used = standardised(columns[rows])
        variances, turns = np.linalg.eigh(used.T @ used / len(rows))
        kept = variances > 1e-9
        axes = (turns[:, kept] / np.sqrt(variances[kept])).T @ used.T
        return axes.astype(np.float32) if len(axes) > _MOST_NUISANCE_COLUMNS else axes

    def _made(self, variable: int) -> Functions:
        linear, series = self.linear[self.columns[variable]], self.embedding.series
        if 0 < (varying := linear.any(axis=1)).sum() < len(linear):
            linear = linear[varying]
        narrow, n_rows = len(linear) <= _MOST_NARROW_COLUMNS, linear.shape[1]
        clipped = linear.clip(-_CLIPPED_AT, _CLIPPED_AT)
        squares, curves = [linear[:0]], [linear[:0]]
        lines, (first, *_) = [linear], series.columns[variable]
        for line, bounded in zip(linear, clipped, strict=True):
            known = np.vstack([np.ones(n_rows), line])
            if len(varying) == 1 and series.column_names[first] in self.embedding.logged:
                # What grows by a factor may still act by its amount, as in Ricker's model.
                amounts = standardised(np.exp(series.values[:, [first]]))
                lines.append(_new(amounts.T, known))
                known = np.vstack([known, lines[-1]])
            squares.append(_new(bounded[None] ** 2, known))
            if narrow and len(squares[-1]):
                waves = np.cos(np.pi * _FREQUENCIES[:, None] * midranks(line[:, None]).T)
                curves.append(_new(np.vstack([bounded**3, waves]), np.vstack([known, squares[-1]])))
        # The effective rows of a product are about n over the product of the two kurtoses.
        common = narrow * _effective_rows(clipped) ** 2 > 2 * _FEWEST_EFFECTIVE_ROWS * n_rows
        return Functions(np.vstack(lines), np.vstack(squares), np.vstack(curves), clipped[common])


def over_rows(functions: np.ndarray, rows: np.ndarray, lag: int) -> np.ndarray:
    """``functions[:, rows - lag]``, with no copy where the rows have no break."""
    if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
        return functions[:, rows[0] - lag : rows[-1] + 1 - lag]
    return functions.take(rows - lag, axis=1)


def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each row of `first` times each of `second`."""
    return (first[:, None] * second).reshape(-1, first.shape[1])


def products_among(terms: Sequence[Functions]) -> list[np.ndarray]:
    return [products(a.factors, b.factors) for a, b in combinations(terms, 2)]


def _new(functions: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Gram–Schmidt: what each function adds to the orthonormal `known`, with a mean square of 1."""
    n_known, n_rows = known.shape
    for function in functions:
        rest = function - (known @ function / n_rows) @ known
        variance = rest @ rest / n_rows
        adds = variance > _LEAST_NEW_VARIANCE * function.var() + 1e-12
        if adds and _effective_rows(rest[None])[0] >= _FEWEST_EFFECTIVE_ROWS:
            known = np.vstack([known, rest / variance**0.5])
    return known[n_known:]


def _effective_rows(functions: np.ndarray) -> np.ndarray:
    squares = functions**2
    return squares.sum(axis=1) ** 2 / (np.einsum("ij,ij->i", squares, squares) + 1e-300)
