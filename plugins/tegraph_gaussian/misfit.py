"""Specification tests of a linear model: nonlinearity, heteroscedasticity and interactions."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby, product

import numpy as np
from scipy.special import ndtri

from tegraph.contracts import Query, Terms
from tegraph.errors import listing
from tegraph.numerics.columns import at_lag, products, unit_columns
from tegraph_gaussian.conditioning import FLOOR
from tegraph_gaussian.model import Model
from tegraph_gaussian.moments import Moments

Misfit = tuple[Terms, str]

# Up to the fourth degree, polynomials follow a saturating, a U-shaped or a wavy link.
_DEGREE = 4
# A variance below this is single-precision rounding.
_ONLY_ROUNDING = 1e-6
_CELLS_AT_ONCE, _CELLS_KEPT = 2**23, 2**24
# Products of two terms are tried on as many rows as this allows, if those are enough to tell.
_PRODUCT_CELLS, _FEWEST_PRODUCT_ROWS = 2e7, 500
# A product of two correlated, evenly spread columns has up to this variance.
_MOST_PRODUCT_VARIANCE = 1.8


class Residuals:
    """Correlates a few bounded functions of residuals with a few of every column at every lag.

    Under a true linear model the residuals are independent of the past, so each correlation is
    normal with a known variance, and all of them are a handful of matrix products.
    """

    def __init__(self, moments: Moments) -> None:
        self.moments, self.embedding = moments, moments.embedding
        self._numbers = moments.values[:, : moments.fixed[-1]]
        # The shapes take twice the table, so those of a large one are made again as needed.
        n_rows, n_columns = self._numbers.shape
        step = max(_CELLS_AT_ONCE // 2 // n_rows, 1)
        step = n_columns if self._numbers.size <= _CELLS_KEPT else step
        self._parts = [slice(at, min(at + step, n_columns)) for at in range(0, n_columns, step)]

    def misfits(self, queries: Sequence[Query], level: float) -> list[Misfit | None]:
        at_once = max(_CELLS_AT_ONCE // len(self.embedding.rows), 1)
        parts = (queries[first : first + at_once] for first in range(0, len(queries), at_once))
        return [misfit for part in parts for misfit in self._misfits(part, level)]

    def _misfits(self, queries: Sequence[Query], level: float) -> list[Misfit | None]:
        models = [Model(self.moments, query.target, query.given) for query in queries]
        errors = unit_columns(_squashed(self._errors(models)), _ONLY_ROUNDING)
        spreads = np.abs(errors)
        known = np.sign(spreads)
        spreads -= known * products(spreads, known) / (products(known, known) + 1e-9)
        own_past = np.concatenate([model.target for model in models])
        tilted = errors * self._lagged(self._first_shape(own_past), 1)
        root = np.float32(len(errors) ** -0.5)
        kinds = {
            "a nonlinear link from": (errors * root, range(1, _DEGREE)),
            "heteroscedasticity that depends on": (
                unit_columns(spreads, _ONLY_ROUNDING) * root,
                range(2),
            ),
            "an interaction of the target's past with": (
                unit_columns(tilted, _ONLY_ROUNDING) * (root / _MOST_PRODUCT_VARIANCE**0.5),
                range(1),
            ),
        }
        del spreads, known, tilted
        scores = dict(zip(kinds, self._scores(list(kinds.values())), strict=True))
        ends = np.cumsum([0, *(len(model.target) for model in models)])
        return [
            self._strongest(query, errors[:, a:b], {k: s[a:b] for k, s in scores.items()}, level)
            for query, a, b in zip(queries, ends, ends[1:], strict=False)
        ]

    def _strongest(
        self, query: Query, errors: np.ndarray, scores: dict[str, np.ndarray], level: float
    ) -> Misfit | None:
        terms = np.union1d(np.asarray(query.sources), query.given).astype(np.intp)
        positions = self.moments.positions(terms)
        found = {kind: table[:, positions].max(axis=0) for kind, table in scores.items()}
        kind = max(found, key=lambda kind: found[kind].max())
        score, places = found[kind].max(), [found[kind].argmax()]
        n_tests = errors.shape[1] * len(positions) * (_DEGREE + 2)
        if score < -ndtri(level / 4 / n_tests):
            products = self._product_scores(errors, positions)
            if products.max(initial=0) < -ndtri(
                level / 2 / max(products.size, 1) / errors.shape[1]
            ):
                return None
            kind, places = "the joint effect of", list(divmod(products.argmax(), len(positions)))
        widths = [len(self.embedding.numeric[1][v]) for v in self.embedding.variable(terms)]
        culprits = np.repeat(terms, widths)[places]
        return culprits, f"cannot see {kind} {listing(self.embedding.names(culprits))}"

    def _errors(self, models: list[Model]) -> np.ndarray:
        """Standardised residuals, a column for each target column; 0 in incomplete rows."""
        rows = self.embedding.rows
        errors = np.zeros((sum(len(model.target) for model in models), len(rows)), np.float32)
        first = 0
        for model in models:
            fit, own = model.regression, slice(first, first := first + len(model.target))
            variances = fit.residual.diagonal() * len(rows) / max(len(model.rows), 1)
            scale = np.where(variances > FLOOR, np.maximum(variances, FLOOR) ** -0.5, 0)
            errors[own] = model.errors(rows) * scale[:, None]
            if not model.whole:
                errors[own] *= np.isin(rows, model.rows)
        return errors.T

    def _scores(self, tests: list[tuple[np.ndarray, range]]) -> np.ndarray:
        """The largest normal score by test, residual and position of the Gram matrix.

        A test is residuals, and the degrees of the shapes to try them against.
        """
        lags, n_residuals = self.embedding.lags, tests[0][0].shape[1]
        scores = np.zeros((len(tests), n_residuals, len(lags), self.moments.width), np.float32)
        for columns, shapes in self._blocks():
            for table, (residuals, degrees) in zip(scores, tests, strict=True):
                for (at, lag), degree in product(enumerate(lags[1:], 1), degrees):
                    found = np.abs(residuals.T @ self._lagged(shapes[degree], lag))
                    np.maximum(table[:, at, columns], found, out=table[:, at, columns])
            del shapes  # before the next are made
        return scores.reshape(len(tests), n_residuals, -1)

    def _product_scores(self, errors: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The largest normal score of each two positions' product, where that is cheap."""
        n_rows = int(_PRODUCT_CELLS / len(positions) ** 2 / errors.shape[1])
        if n_rows < _FEWEST_PRODUCT_ROWS:
            return np.zeros((0, 0))
        errors, columns = errors[:n_rows], self._straight(positions, n_rows)
        scores = np.zeros((len(positions),) * 2, np.float32)
        for error in errors.T:
            weighed = columns * error[:, None]
            sums = np.abs(weighed.T @ columns)
            variances = np.square(weighed, out=weighed).T @ columns**2 + np.float32(1)
            np.maximum(scores, sums / np.sqrt(variances), out=scores)
        return scores

    def _straight(self, positions: np.ndarray, n_rows: int) -> np.ndarray:
        """The first shape at these positions of the Gram matrix, in the first rows."""
        rows, lags = self.embedding.rows[:n_rows], self.embedding.lags
        parts = []
        for place, own in groupby(positions.tolist(), lambda at: at // self.moments.width):
            columns = np.array(list(own)) % self.moments.width
            parts.append(at_lag(self._first_shape(columns, rows[-1] + 1), rows, lags[place]))
        return np.hstack(parts)

    def _first_shape(self, columns: np.ndarray, n_rows: int | None = None) -> np.ndarray:
        if len(self._parts) == 1:
            return self._whole[0][:n_rows].take(columns, axis=1)
        return np.hstack([_shapes(self._numbers[:n_rows, at, None], 1)[0] for at in columns])

    def _blocks(self) -> Iterator[tuple[slice, list[np.ndarray]]]:
        whole = len(self._parts) == 1
        for columns in self._parts:
            yield columns, self._whole if whole else _shapes(self._numbers[:, columns], _DEGREE)

    @cached_property
    def _whole(self) -> list[np.ndarray]:
        return _shapes(self._numbers, _DEGREE)

    def _lagged(self, values: np.ndarray, lag: int) -> np.ndarray:
        return at_lag(values, self.embedding.rows, lag)


def _shapes(values: np.ndarray, degree: int) -> list[np.ndarray]:
    """Orthonormal polynomials of each squashed column, by their three-term recurrence."""
    base = _squashed(values.astype(np.float32))
    shapes = [np.ones_like(base)]
    for _ in range(degree):
        raised = base * shapes[-1]
        for lower in shapes[-2:]:
            raised -= lower * (products(raised, lower) / len(lower))
        shapes.append(unit_columns(raised, _ONLY_ROUNDING))
    return shapes[1:]


def _squashed(values: np.ndarray) -> np.ndarray:
    """Spreads a standard normal column about evenly from -1 to 1."""
    return np.tanh(np.float32(0.8) * values)
