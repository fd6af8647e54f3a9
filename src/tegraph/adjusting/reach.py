"""Lag selection: each variable's autoregressive order, and the lags at which others act on it."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from tegraph.adjusting.survey import Survey
from tegraph.numerics.columns import products, unit_columns

FURTHEST = 64  # the scan costs a matrix product for each lag
#: Family-wise level of the scan: how often a first-order system is given longer lags.
_FALSE_REACH = 0.01
_ROWS_PER_LAG = 25  # so that an autoregression of the highest order is still well determined
_ROWS_KEPT = 0.7  # a lag costs rows after every gap, and at least this share has to remain
# Bounds on the time taken: the rows scanned, the multiplications, and the regressors for a target.
_MOST_ROWS, _MOST_PRODUCTS, _MOST_HITS = 200_000, 2e10, 40
_MOST_ECHOES = 3  # of the strongest hits
_FEWEST_LAGS = 5  # that are scanned whatever they cost
_ORDERS_WITHOUT_GAIN = 12  # before the recursion stops: enough to reach a year in monthly data
_CELLS_AT_ONCE = 2**24


class Reach:
    """Cross-correlates prewhitened columns (Haugh's test), then prunes by forward regression.

    Absolute values are scanned too, since they show many nonlinear links.

    Attributes
    ----------
    horizon : int
        The furthest lag that the rows, their gaps and the number of columns allow.
    """

    def __init__(
        self, survey: Survey, furthest: int = FURTHEST, level: float = _FALSE_REACH
    ) -> None:
        self._level = level
        self.survey, self._age = survey, survey.age[:_MOST_ROWS]
        n_rows, n_columns = len(self._age), max(survey.residuals.shape[1], 1)
        deeper = np.cumsum(np.bincount(np.minimum(self._age, FURTHEST), minlength=2)[::-1])[::-1]
        unbroken = np.count_nonzero(deeper[1:] >= _ROWS_KEPT * deeper[1])
        affordable = max(int(_MOST_PRODUCTS / 8 / n_columns**2 / n_rows), _FEWEST_LAGS)
        self.horizon = max(
            min(int(unbroken), affordable, furthest, int(deeper[1]) // _ROWS_PER_LAG), 1
        )

    def histories(self) -> dict[int, list[int]]:
        """The own lags of each variable of autoregressive order above 1: 1, then the strongest."""
        histories = {}
        strengths, orders, _ = self._levels
        for variable in np.unique(self.survey.variables[orders > 1]).tolist():
            own = self.survey.variables == variable
            further = strengths[1 : orders[own].max(), own].max(axis=1)
            histories[variable] = [1, *(np.argsort(-further, kind="stable") + 2).tolist()]
        return histories

    def gains_beyond(self, order: int) -> tuple[np.ndarray, np.ndarray]:
        """What each column's own lags beyond `order` tell, in nats a row, and its best order."""
        strengths, orders, _ = self._levels
        used = np.arange(len(strengths))[:, None] < orders
        return (strengths * used)[order:].sum(axis=0) / 2 / len(self._age), orders

    def has_curved_links(self) -> bool:
        """Whether any column's size acts on another's value."""
        n_columns, variables = self.survey.residuals.shape[1], self.survey.variables
        hits = self._scan(set(variables.tolist()))[-1]
        return bool(((hits[:, 0] < n_columns) & (hits[:, 1] >= n_columns)).any())

    def source_lags(self, targets: Collection[int]) -> list[int]:
        """Lag 1, and each further lag at which something acts on one of `targets` directly."""
        lags = {1}
        for *_, lag in self._actions(targets, lags.issuperset):
            lags.add(lag)
        return sorted(lags)

    def delays(self, targets: Collection[int]) -> dict[tuple[int, int], tuple[int, ...]]:
        """By (source, target): the lags at which one clearly acts on the other."""
        found: dict[tuple[int, int], set[int]] = {}
        for source, target, lag in self._actions(targets, lambda _: False):
            found.setdefault((source, target), set()).add(lag)
        return {pair: tuple(sorted(lags)) for pair, lags in found.items()}

    def _actions(
        self, targets: Collection[int], known: Callable[[list[int]], bool]
    ) -> Iterator[tuple[int, int, int]]:
        """(source, target, lag), but for targets whose likely lags are all `known`."""
        survey = self.survey
        if self.horizon < 2 or not survey.residuals.size:
            return
        values, orders, variables, limit, hits = self._scan(targets)
        drifting = np.r_[survey.drifting(), np.zeros(len(orders), dtype=bool)]
        for column in np.unique(hits[:, 0]):
            own = hits[hits[:, 0] == column, 1:][:_MOST_HITS]
            # A near-unit-root source may act through its difference, which takes one more lag.
            changes = own[drifting[own[:, 0]] & (own[:, 1] < self.horizon)]
            # One that adds to the target's level, and not to its dynamics, acts against the
            # target's own past a step later. Prewhitening can hide that.
            echoes = own[own[:, 1] < self.horizon, :][:_MOST_ECHOES, [0, 1, 1]] + [0, 1, 1]
            own = np.vstack([own[:, [0, 1, 1]], changes[:, [0, 1, 1]] + [0, 0, 1], echoes])
            if not known(own[:, 2].tolist()):
                for source, lag in self._direct(values, column, max(orders[column], 1), own, limit):
                    yield int(variables[source]), int(variables[column]), lag

    def _scan(
        self, targets: Collection[int]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, np.ndarray]:
        """The columns and then their sizes, with their orders and variables; a z; and the hits."""
        survey = self.survey
        magnitudes = survey.unexplained(survey.magnitudes(survey.residuals))[:_MOST_ROWS]
        live = magnitudes.any(axis=0)
        _, magnitude_orders, magnitude_errors = _autoregressions(
            magnitudes[:, live], self._age, self.horizon
        )
        values = np.hstack([survey.residuals[:_MOST_ROWS], magnitudes[:, live]])
        orders = np.r_[self._levels[1], magnitude_orders]
        errors = unit_columns(np.hstack([self._levels[2], magnitude_errors]))
        variables = np.r_[survey.variables, survey.variables[live]]
        wanted = np.flatnonzero(np.isin(variables, list(targets)))
        limit = -ndtri(self._level / 2 / self.horizon / max(len(wanted), 1) / len(variables))
        return values, orders, variables, limit, self._hits(errors, wanted, variables, limit)

    @cached_property
    def _levels(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _autoregressions(self.survey.residuals[:_MOST_ROWS], self._age, self.horizon)

    def _hits(
        self, errors: np.ndarray, wanted: np.ndarray, variables: np.ndarray, limit: float
    ) -> np.ndarray:
        """Rows of (target column, source column, lag) whose residuals correlate, best first."""
        found, scores = [], []
        at_once = max(_CELLS_AT_ONCE // len(variables), 1)
        for part in np.split(wanted, range(at_once, len(wanted), at_once)):
            targets = errors.take(part, axis=1)
            for lag in range(1, self.horizon + 1):
                usable = self._age[lag:] >= lag
                later = targets[lag:] if usable.all() else targets[lag:] * usable[:, None]
                sums = np.abs(later.T @ errors[:-lag])
                high = np.flatnonzero(sums > limit * usable.sum() ** 0.5)
                at, source = np.divmod(high, len(variables))
                other = variables[part[at]] != variables[source]
                found.append(np.column_stack([part[at], source, np.full(len(at), lag)])[other])
                scores.append(sums[at, source][other])
        return np.vstack(found)[np.argsort(-np.concatenate(scores), kind="stable")]

    def _direct(
        self, values: np.ndarray, column: int, order: int, hits: np.ndarray, limit: float
    ) -> list[list[int]]:
        """The (source, lag) that a forward regression keeps: a chain correlates its ends too.

        A hit is a source and two lags, which stand for a difference if they are unequal.
        """
        rows = np.flatnonzero(self._age >= max(order, hits[:, 2].max()))
        past = np.array([values[rows - lag, column] for lag in range(1, order + 1)], dtype=float)
        offered = (
            values[rows - near, source] - (values[rows - far, source] if far > near else 0)
            for source, near, far in hits.tolist()
        )
        table = np.array([*offered, values[rows, column]], dtype=float)
        table -= np.linalg.lstsq(past @ past.T, past @ table.T, rcond=None)[0].T @ past
        kept: list[list[int]] = []
        for _ in hits:
            sources, target = table[:-1], table[-1]
            # A score test with sandwich variance, which one coincidence of rare events cannot pass.
            scores = np.abs(sources @ target) / np.sqrt(sources**2 @ target**2 + 1e-6)
            if scores[best := int(scores.argmax())] < limit:
                break
            source, *lags = hits[best].tolist()
            kept += [[source, lag] for lag in dict.fromkeys(lags)]
            table -= np.outer(table @ table[best] / (table[best] @ table[best]), table[best])
        return kept


def _autoregressions(
    values: np.ndarray, age: np.ndarray, horizon: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Burg's recursion for each column, which needs no lag to span a gap.

    Returns each lag's likelihood-ratio statistic, the best order, and the residuals at that order.
    """
    n_columns = values.shape[1]
    forward, backward, errors = values.copy(), values.copy(), values.copy()
    squares = values**2
    # Where a few rare events make up a column, their chance spacing would look autocorrelated.
    kurtosis = len(values) * products(squares, squares) / (products(values, values) ** 2 + 1e-9)
    weight = 3 / np.maximum(kurtosis, 3)
    entry = ndtri(_FALSE_REACH / 2 / horizon / max(n_columns, 1)) ** 2
    strengths, orders = np.zeros((horizon, n_columns)), np.zeros(n_columns, dtype=int)
    total, best = np.zeros(n_columns), np.full(n_columns, -np.inf)
    for order in range(1, horizon + 1):
        if order > orders.max(initial=0) + _ORDERS_WITHOUT_GAIN:
            break
        forward, backward, usable = forward[1:], backward[:-1], age[order:] >= order
        if not usable.all():
            forward, backward = forward * usable[:, None], backward * usable[:, None]
        energy = products(forward, forward) + products(backward, backward) + 1e-6 * len(values)
        reflection = 2 * products(forward, backward) / energy
        change = np.multiply(reflection, backward, out=squares[order:])
        backward -= reflection * forward
        forward -= change
        strengths[order - 1] = (
            -weight * usable.sum() * np.log1p(-np.minimum(reflection**2, 0.99999))
        )
        # Each order costs 4, about Hannan-Quinn's 2 ln ln n; passing 1 costs a Bonferroni `entry`.
        total += strengths[order - 1] - 4 if order > 1 else 0
        better = total - entry * (order > 1) > best
        best[better], orders[better] = total[better] - entry * (order > 1), order
        if better.any():
            errors[:order, better] = 0
            np.copyto(errors[order:], forward, where=better)
    return strengths, orders, errors
