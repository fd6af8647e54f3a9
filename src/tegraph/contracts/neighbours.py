"""What nearest-neighbour estimators have in common."""

import math
from dataclasses import replace
from typing import Any

from tegraph.contracts.embedding import Embedding, Terms
from tegraph.contracts.estimator import Prepared

# Bias grows as k ** (2 / columns), so its change at four times k shows it (Richardson).
_WIDER = 4
# Most of that bias counts as error, since it is not subtracted.
_DOUBT_OF_BIAS = 0.75
# Neighbours in different blocks of time covary, which blocks alone do not show.
_SHARED_NEIGHBOURS = 1.35


class PreparedNeighbours(Prepared):
    """The prepared stage of a dataclass estimator with the fields `k` and `theiler`."""

    estimator: Any

    def __init__(self, estimator: Any, embedding: Embedding) -> None:
        super().__init__(estimator, embedding)
        self.least_samples = estimator.k + 2 * estimator.theiler + 2

    def load(self, target: Terms, given: Terms) -> float:
        """At 1, the ball that holds k neighbours spans half of each column, or one label."""
        series, variables = self.embedding.series, map(self.embedding.variable, [*target, *given])
        columns = (column for variable in variables for column in series.columns[variable])
        n_cells = math.prod(max(2.0, 1.0 * len(series.labels.get(c, ()))) for c in columns)
        return self.estimator.k * n_cells / max(len(self.embedding.complete_rows(target, given)), 1)

    def standard_error(self, source: Terms, target: Terms, given: Terms) -> tuple[float, int]:
        """It also covers the bias, which grows with the ball and so shows at larger k."""
        roles, k = (source, target, given), self.estimator.k
        error, dof = super().standard_error(*roles)
        spare = max(len(self.embedding.complete_rows(*roles)) - self.least_samples, 0)
        wider = replace(self.estimator, k=min(_WIDER * k, k + spare)).prepare(self.embedding)
        change = wider.local(*roles).mean() - self.local(*roles).mean()
        columns, variable = self.embedding.numeric[1], self.embedding.variable
        width = sum(len(columns[variable(term)]) for role in roles for term in role)
        bias = change / (_WIDER ** (2 / width) - 1)
        return math.hypot(_SHARED_NEIGHBOURS * error, _DOUBT_OF_BIAS * bias), dof
