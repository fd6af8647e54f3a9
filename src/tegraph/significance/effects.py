"""Which way a link acts: the partial correlation, and its sign where that means something."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from tegraph.contracts import Embedding, Query, Terms
from tegraph.numerics.algebra import inverse_lower
from tegraph.numerics.columns import at_lag, standardised

# Standard errors: the 1% level, since a wrong sign misleads more than none.
_CLEAR = 2.58
# A reversal is the best of many contrasts of the deciles. It also has to be more than a ripple.
_CLEAR_REVERSAL, _LEAST_REVERSAL, _N_BINS = 3.5, 0.05, 10
_ROWS_FOR_QUANTILES = 2000
# A standardised column with less residual variance than this follows from the conditions.
_ONLY_ROUNDING = 1e-9


class Effect(NamedTuple):
    correlation: float
    sign: int


NO_EFFECT = Effect(np.nan, 0)


class Effects:
    """Linear, whatever the estimator. Labels and vectors have none."""

    def __init__(self, embedding: Embedding) -> None:
        self._embedding = embedding
        self._lines = cache(partial(_standardised_rows, embedding))
        self._bins: dict[int, np.ndarray] = {}

    def of(self, query: Query) -> list[Effect]:
        """For each source, at its strongest lag, and given the query's conditions alone."""
        embedding, found = self._embedding, []
        shared: dict[tuple, _Regression] = {}
        for source, target, given in query:
            if not (self._is_signed(source) and self._is_signed(target)):
                found.append(NO_EFFECT)
                continue
            # The sources that lie in `given` all read from one regression.
            inside = len(given) < len(query.given)
            terms = query.given if inside else [*given, *source]
            if (key := tuple(terms)) not in shared:
                rows = embedding.complete_rows(target, terms)
                shared = {key: _Regression(self._table([*target, *terms], rows), rows)}
            found.append(self._strongest(shared[key], list(terms), source))
        return found

    def _is_signed(self, terms: Terms) -> bool:
        series, variables = self._embedding.series, set(map(self._embedding.variable, terms))
        column, *others = (column for variable in variables for column in series.columns[variable])
        return not others and column not in series.labels

    def _table(self, terms: Terms, rows: np.ndarray) -> np.ndarray:
        embedding = self._embedding
        parts = [
            at_lag(self._lines(embedding.variable(t)).T, rows, embedding.lag(t)).T for t in terms
        ]
        nuisance = at_lag(embedding.nuisance.columns, rows, 0)
        parts += [standardised(nuisance).T] if nuisance.size else []
        return np.concatenate([*parts, np.ones((1, len(rows)))])

    def _strongest(self, fit: "_Regression", terms: list, source: Terms) -> Effect:
        if not fit.possible:
            return NO_EFFECT
        embedding = self._embedding
        widths = [len(self._lines(embedding.variable(term))) for term in terms]
        places = np.cumsum([0, *widths])[[terms.index(term) for term in source]]
        best = int(np.abs(correlations := fit.correlations(places)).argmax())
        if np.isnan(correlation := float(correlations[best])):
            return NO_EFFECT
        own, unexplained = fit.residuals(places[best])
        contributions = own * unexplained
        clear = contributions.sum() ** 2 > _CLEAR**2 * (contributions @ contributions)
        if not clear or _reverses(
            self._deciles(source[best], fit.rows), fit.component(places[best])
        ):
            return Effect(correlation, 0)
        return Effect(correlation, 1 if correlation > 0 else -1)

    def _deciles(self, term: int, rows: np.ndarray) -> np.ndarray:
        if (variable := self._embedding.variable(term)) not in self._bins:
            (line,) = self._lines(variable)
            ordered = np.sort(line[:: len(line) // _ROWS_FOR_QUANTILES + 1])
            edges = ordered[np.arange(1, _N_BINS) * len(ordered) // _N_BINS]
            self._bins[variable] = (line > edges[:, None]).sum(axis=0, dtype=np.uint8)
        return at_lag(self._bins[variable], rows, self._embedding.lag(term))


def _standardised_rows(embedding: Embedding, variable: int) -> np.ndarray:
    series = embedding.series
    if not series.labels and series.complete and series.symbols is not None:
        return standardised(series.symbols[series.columns[variable]].T).T
    values, columns = embedding.numeric
    return standardised(values.take(columns[variable], axis=1)).T


class _Regression:
    """Of the first row of `table` on the others."""

    def __init__(self, table: np.ndarray, rows: np.ndarray) -> None:
        self.rows, self._inputs = rows, table[1:]
        self.possible = len(rows) > len(table) + 1
        if self.possible:
            gram = table @ table.T / len(rows) + _ONLY_ROUNDING / 100 * np.eye(len(table))
            half = inverse_lower(np.linalg.cholesky(gram[1:, 1:]))
            self._inverse = half.T @ half
            self._slopes = self._inverse @ gram[0, 1:]
            self._errors = table[0] - self._slopes @ self._inputs

    def correlations(self, places: np.ndarray) -> np.ndarray:
        own = 1 / self._inverse[places, places]
        shared = self._slopes[places] * np.sqrt(own)
        total = shared**2 + self._errors @ self._errors / len(self.rows)
        return shared / np.sqrt(np.where(np.minimum(own, total) > _ONLY_ROUNDING, total, np.nan))

    def residuals(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """Those of an input and of the target, on all the other inputs."""
        own = self._inverse[place] / self._inverse[place, place] @ self._inputs
        return own, self._errors + self._slopes[place] * own

    def component(self, place: int) -> np.ndarray:
        """The partial residuals for an input."""
        return self._errors + self._slopes[place] * self._inputs[place]


def _reverses(bins: np.ndarray, values: np.ndarray) -> bool:
    """Whether the mean of `values` both clearly rises and clearly falls along the bins."""
    bins = bins.astype(np.intp)
    counts, sums, squares = (np.bincount(bins, weights) for weights in (None, values, values**2))
    counts, sums, squares = counts[counts > 1], sums[counts > 1], squares[counts > 1]
    means = sums / counts
    variances = (squares - sums * means) / (counts - 1) / counts
    changes = np.triu(means - means[:, None])
    clear = changes**2 > _CLEAR_REVERSAL**2 * (variances + variances[:, None])
    rise, fall = changes[clear].max(initial=0), -changes[clear].min(initial=0)
    return bool(min(rise, fall) > _LEAST_REVERSAL * max(rise, fall))
