"""Regressions forwards and backwards in time (Haufe et al. 2013; Winkler et al. 2016).

Noisy copies and mixtures of independent signals look the same in both directions. True links show
in reversed time too, so that is no null distribution: only the difference counts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tegraph.adjusting.survey import Survey
from tegraph.numerics.columns import standardised
from tegraph.same_step.factors import LAGS
from tegraph.same_step.innovations import RIDGE, information, normal_score

#: A variable and a lag.
Term = tuple[int, int]


class Slope(NamedTuple):
    """Normal scores of a linear effect and of how far it exceeds that in reversed time; its
    information; and the reversed effect as a multiple of it."""

    forward: float
    excess: float
    information: float
    reversed: float


class Reversal:
    """Every regression allows for the `scores` of any hidden drivers, in each row of the survey.

    Variables of several columns, or of none that varies, are left out.
    """

    def __init__(self, survey: Survey, scores: np.ndarray) -> None:
        self._survey = survey
        variables, columns, counts = np.unique(survey.variables, True, return_counts=True)
        self._columns = dict(zip(variables[counts == 1], columns[counts == 1], strict=True))
        self._lines = {-1 - at: line for at, line in enumerate(standardised(scores).T)}
        self._hidden = [(factor, lag) for factor in self._lines for lag in LAGS]

    def lead(self, a: int, b: int, correlation: float) -> float:
        """Positive where `a` leads `b`. An effect within a step lasts as long as its cause does, so
        that also shows at lag 1, with a known sign. It has to, both forwards and in excess."""
        found = []
        for source, target in ((a, b), (b, a)):
            (slope,), line = self.slopes(target, [(source, 1)], [(target, 1)]), self._line(source)
            sign = np.sign(correlation * (line[1:] @ line[:-1]))
            found.append(max(min(sign * slope.forward, sign * slope.excess), 0))
        return found[0] - found[1]

    def slopes(self, target: int, terms: Sequence[Term], given: Sequence[Term]) -> list[Slope]:
        """Of each of `terms`, given the rest."""
        every = [(target, 0), *terms, *given, *self._hidden]
        reach = max(lag for _, lag in every)
        rows = np.flatnonzero(self._survey.age >= reach)
        if len(rows) < 2 * len(every) + 2:
            return [Slope(0, 0, 0, 0)] * len(terms)
        before = np.array([self._line(variable)[rows - lag] for variable, lag in every])
        after = np.array([self._line(variable)[rows - reach + lag] for variable, lag in every])
        (forward, correlations), (backward, _) = (_shares(t, len(terms)) for t in (before, after))
        # Shifted so that both hold the same two moments, whose errors then cancel.
        return [
            Slope(
                normal_score(f),
                normal_score(f - np.roll(b, lag - reach)),
                float(information(r)),
                b.mean() / (f.mean() or 1),
            )
            for f, b, r, (_, lag) in zip(forward, backward, correlations, terms, strict=True)
        ]

    def _line(self, variable: int) -> np.ndarray:
        if variable not in self._lines:
            residuals, column = self._survey.residuals, self._columns.get(variable)
            line = np.zeros(len(residuals)) if column is None else residuals[:, column]
            self._lines[variable] = line.astype(float)
        return self._lines[variable]


def _shares(table: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For the first row regressed on the rest: each sample's share in the first `count` slopes,
    whose mean is the slope, and their partial correlations."""
    gram = table @ table.T / table.shape[1] + RIDGE * np.eye(len(table))
    inverse = np.linalg.pinv(gram[1:, 1:], hermitian=True)
    slopes = inverse @ gram[0, 1:]
    errors = table[0] - slopes @ table[1:]
    explained = slopes[:count] ** 2 / inverse.diagonal()[:count]
    shares = slopes[:count, None] + inverse[:count] @ table[1:] * errors
    return shares, np.sqrt(explained / (explained + np.mean(errors**2) + 1e-30))
