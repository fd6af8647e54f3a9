"""What a lagged search leaves unexplained: pairs within a step, directions and hidden drivers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tegraph.adjusting.survey import Survey
from tegraph.contracts import Embedding
from tegraph.discovery.analysis import Analysis
from tegraph.discovery.pruned import Pruned
from tegraph.numerics.pvalues import sidak
from tegraph.same_step import misfit
from tegraph.same_step.factors import factor_scores, score_errors
from tegraph.same_step.innovations import Innovations
from tegraph.same_step.neighbourhoods import find_neighbourhoods
from tegraph.same_step.orientation import directions
from tegraph.same_step.reversal import Reversal, Slope
from tegraph.same_step.skeleton import Skeleton

# The chance of a needless neighbour for each variable. It only decides what is tested.
_LEVEL_OF_SELECTION = 0.2
# Being taken for related costs a lagged link power, so this is as strict as the usual alpha.
_LEVEL_OF_RELATION = 0.05
# A residual variance this small, of a standardised series, is rounding.
_EXACT = 1e-8
# Values other than the commonest. Fewer could not pass a robust test, even if all coincided.
_FEWEST_EVENTS = 5


class Joined(NamedTuple):
    """Variables that depend on each other within a step. If `directed`, `a` drives `b`."""

    a: int
    b: int
    directed: bool
    pvalue: float


def numeric_variables(embedding: Embedding) -> list[int]:
    """Those of one column of numbers, if any holds real numbers or counts."""
    series, kinds = embedding.series, embedding.series.kinds
    if not ({"real", "sparse"} & set(kinds) or series.counted.any()):
        return []
    return [
        variable
        for variable, (column, *more) in enumerate(series.columns)
        if not more
        and (kinds[column] == "real" or _varies_often(series.values[:, column], kinds[column]))
    ]


def _varies_often(column: np.ndarray, kind: str) -> bool:
    if kind not in ("sparse", "symbol"):
        return False
    counts = np.unique(column[~np.isnan(column)], return_counts=True)[1]
    return bool(counts.sum() - counts.max() >= _FEWEST_EVENTS)


def partners(embedding: Embedding, searched: list[int], others: list[int]) -> list[int]:
    """Those of `others` that move with one of the `searched`, given only their own last values."""
    survey = _survey(embedding)
    inside, outside = (np.flatnonzero(np.isin(survey.variables, own)) for own in (searched, others))
    both = np.r_[inside, outside]
    errors = Innovations(
        survey.innovations().T[both], _continuous(embedding, survey.variables[both])
    )
    (related,) = errors.related(slice(len(inside)), [_LEVEL_OF_RELATION / len(errors)])
    return survey.variables[outside[related[:, len(inside) :].any(axis=0)]].tolist()


class WithinStep:
    """Of the residuals of some targets' `results`.

    Attributes
    ----------
    variables : list of int
        Those that may move with some other within a step.
    """

    def __init__(self, analysis: Analysis, results: Mapping[int, Pruned]) -> None:
        self._embedding, self._allowed_for = analysis.embedding, analysis.loadings
        self._results, self._places = results, {v: at for at, v in enumerate(results)}
        self._slopes: dict[tuple[int, ...], dict[int, list[Slope]]] = {}
        residuals = _residuals(analysis, list(results.values()))
        self._errors = Innovations(residuals, _continuous(self._embedding, results))
        levels = np.array([_LEVEL_OF_SELECTION, _LEVEL_OF_RELATION]) / max(len(results) - 1, 1)
        self._level, (possibly, self._related) = (
            levels[0],
            self._errors.related(slice(None), levels),
        )
        self.variables = [v for v, own in zip(results, possibly, strict=True) if own.any()]

    def are_related(self, a: int, b: int) -> bool:
        """Whether the two depend on each other within a step, directly or not."""
        places = self._places
        return a in places and b in places and bool(self._related[places[a], places[b]])

    def share_only_factors(self, a: int, b: int) -> bool:
        """Whether hidden drivers were allowed for, and explain most of what the two share."""
        if not (self._allowed_for.size and a in self._free and b in self._free):
            return False
        return self._skeleton.beyond_factors(self._free[a], self._free[b]) < 0.5

    @cached_property
    def score_error(self) -> float:
        """The share of its variance that the least known hidden driver's score misses."""
        return float(np.linalg.eigvalsh(score_errors(self.loadings)).max(initial=0))

    @property
    def loadings(self) -> np.ndarray:
        """Of each variable in the series on each hidden driver."""
        own = self._skeleton.loadings if self._free else np.empty((0, 0))
        loadings = np.zeros((self._embedding.n_variables, own.shape[1]))
        loadings[list(self._free)] = own
        return loadings

    def explained(self, variable: int) -> tuple[float, float]:
        """The information about it within a step: from hidden drivers, and from neighbours."""
        free = self._free
        return self._skeleton.explained(free[variable]) if variable in free else (0.0, 0.0)

    def predictors(self, variable: int) -> list[int]:
        """The variables that forecast it within a step, whether or not they pass as pairs."""
        free = list(self._free)
        members = self._skeleton.members[self._free[variable]] if variable in self._free else ()
        return [free[member] for member in members if member < len(free)]

    @cached_property
    def inexact(self) -> set[int]:
        """The variables whose models are only approximations."""
        embedding = self._embedding
        before = np.nan_to_num(embedding.sample(embedding.terms(self.variables, 1), embedding.rows))
        failing = misfit.ill_fitting(self._of(self.variables), before.T)
        # No linear model of the residuals is exact for counts.
        failing |= ~_continuous(embedding, self.variables)
        return set(np.array(self.variables)[failing].tolist())

    def slopes(self, target: int, parents: Sequence[int] = ()) -> dict[int, list[Slope]]:
        """By source, for each lag of a target's arrows, given the rest and same-step `parents`."""
        if (key := (target, *parents)) not in self._slopes:
            result, embedding = self._results[target], self._embedding
            links, given = result.selection.links, [*result.task.given, *result.past, *parents]
            terms = [(link.source, lag) for link in links for lag in link.lags]
            known = [(int(embedding.variable(term)), int(embedding.lag(term))) for term in given]
            found = iter(self._reversal.slopes(target, terms, known) if terms else ())
            self._slopes[key] = {link.source: [next(found) for _ in link.lags] for link in links}
        return self._slopes[key]

    def joined(
        self,
        n_tests: float,
        threshold: Callable[[list[float]], float],
        lagged: Callable[[int], float],
        stated: Callable[[int, int], int],
    ) -> list[Joined]:
        """The pairs whose p-values, corrected for `n_tests`, are within their `threshold`.

        `lagged` gives the TE of a variable's strongest parent. ``stated(a, b)`` is +1 if only `a`
        may drive `b`, −1 for the reverse, and else 0.
        """
        free = list(self._free)
        tested = self._skeleton.pairs() if free else []
        tested = [pair._replace(pvalue=sidak(pair.pvalue, n_tests)) for pair in tested]
        limit = threshold([pair.pvalue for pair in tested])
        if not (passing := [pair for pair in tested if pair.pvalue <= limit]):
            return []
        inexact = np.array([variable in self.inexact for variable in free])
        # A factor's score is an estimate, and so always leaks.
        others = [max(self.explained(v)[0], lagged(v) if v in self.inexact else 0) for v in free]
        noisy = self._noisy()
        if not (pairs := misfit.beyond_leaks(passing, np.array(others), inexact, noisy=noisy)):
            return []
        leads = [self._reversal.lead(free[p.a], free[p.b], p.correlation) for p in pairs]
        limits = [stated(free[pair.a], free[pair.b]) for pair in pairs]
        ways = directions(pairs, passing, self._skeleton, leads, limits, noisy=noisy)
        return [
            Joined(free[a], free[b], way != 0, pair.pvalue)
            for pair, way in zip(pairs, ways, strict=True)
            for a, b in [(pair.b, pair.a) if way < 0 else (pair.a, pair.b)]
        ]

    def _noisy(self) -> bool:
        related = (
            (source, target)
            for target in self.variables
            for source in (link.source for link in self._results[target].selection.links)
            if self.are_related(source, target)
        )
        return misfit.are_noisy([slope for s, t in related for slope in self.slopes(t)[s]])

    def _of(self, variables: Sequence[int]) -> Innovations:
        return self._errors.of(np.array([self._places[variable] for variable in variables]))

    @cached_property
    def _free(self) -> dict[int, int]:
        """The skeleton's place for each of `variables` that does not follow from the others."""
        implied = self._embedding.redundancy.implied(self.variables) if self.variables else []
        free = [variable for variable in self.variables if variable not in implied]
        return {variable: at for at, variable in enumerate(free)} if len(free) > 1 else {}

    @cached_property
    def _skeleton(self) -> Skeleton:
        errors, hidden = self._of(list(self._free)), self._allowed_for.size > 0
        return Skeleton(errors, *find_neighbourhoods(errors, self._level, hidden=hidden))

    @cached_property
    def _reversal(self) -> Reversal:
        survey = _survey(self._embedding)
        return Reversal(survey, factor_scores(self._embedding, self._allowed_for)[survey.rows])


def _continuous(embedding: Embedding, variables: Iterable[int]) -> np.ndarray:
    series = embedding.series
    columns = [series.columns[variable][0] for variable in variables]
    return (np.array(series.kinds)[columns] == "real") & ~series.counted[columns]


def _residuals(analysis: Analysis, results: Sequence[Pruned]) -> np.ndarray:
    """Shape (target, row), with NaN where there is none."""
    embedding = analysis.embedding
    residuals = np.full((len(results), len(embedding.rows)), np.nan, dtype=np.float32)
    for into, result in zip(residuals, results, strict=True):
        query = result.measure
        found = analysis.residuals(result.task.prepared, query.target, query.given)
        if len(found) and found @ found > _EXACT * len(found):
            rows = embedding.complete_rows(query.target, query.given)
            into[... if len(rows) == len(into) else np.searchsorted(embedding.rows, rows)] = found
    return residuals


def _survey(embedding: Embedding) -> Survey:
    """Without the past of hidden drivers, which would not look the same in reversed time."""
    survey = Survey(Embedding(embedding.series, [], mask=embedding.mask))
    return survey.allow_for(embedding.nuisance, factors=False)
