"""Negative controls: a source shifted in time, or taken from another trial.

A control keeps the structure of both series and has no link, so it should tell nothing. Where the
controls agree with each other, a link counts only by how far it exceeds them. Where they scatter
too widely, its χ² is divided by as much, as in genomic control. A rhythm is treated like a level,
with its shifts weighted to follow it.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtrc, chdtri, ndtr

from tegraph.contracts import Level, Prepared, Terms
from tegraph.numerics.overdispersion import FAR, GAP, NEAR, Excess, excess
from tegraph.numerics.regression import Regression
from tegraph.significance.lines import lines_of

NOTE = (
    "Negative controls (sources shifted in time, or taken from other trials) passed the test too "
    "easily, so some p-values were raised to match them."
)
# How often sound controls may fail a link: in data with nuisance terms, which seldom take all the
# structure away, and in data with none. Then how often they may correct one that still passes.
_LEVEL_IF_ADJUSTED, _LEVEL_IF_CLEAN, _LEVEL_IF_IT_PASSES = 0.02, 0.005, 1e-5
_FEWEST_ROWS = 40
# Bounds on time: the terms in a regression, and the variables whose controls are made.
_MOST_TERMS, _MOST_SOURCES, _MOST_WITNESSES = 24, 4, 8
_LEAST_PVALUE = 1e-300
_ECHO = 1  # the z score on both sides from which a rhythm counts as shared
_CLEARANCE = 2  # times the controls' own χ²
_CLEAR = 2  # a z score that leaves no doubt of its sign


class Controls:
    """For one target. They are judged by regression, whichever estimator found the link."""

    def __init__(self, prepared: Prepared, target: Terms) -> None:
        self._prepared, self._target = prepared, int(target[0])
        self._model = lru_cache(1)(partial(_Model, prepared, self._target))

    def pvalue(self, source: Terms, given: Terms, pvalue: float, level: Level) -> float:
        """`pvalue`, or a larger one if the controls call for it."""
        embedding, tested = self._prepared.embedding, self._prepared.tested or self._prepared
        if len(embedding.rows) < _FEWEST_ROWS or tested.has_controls or embedding.surrogates.make:
            return pvalue
        own = self._strongest(list(map(int, source)))
        rest = self._strongest([int(term) for term in given if term not in source])
        model = self._model(tuple(sorted(own + rest)))
        claimed, linear = chdtri(1, max(pvalue, _LEAST_PVALUE)), model.statistic(own)
        statistic, passing = max(claimed, linear), chdtri(1, level.floor)
        decisive = _LEVEL_IF_ADJUSTED if embedding.nuisance.names else _LEVEL_IF_CLEAN

        def needed(corrected: float) -> float:
            return decisive if corrected < passing else _LEVEL_IF_IT_PASSES

        def less(left: float) -> float:
            """If only this is `left` of the line's part."""
            return statistic - max(linear - left, 0)

        corrected, factor = statistic, 1.0
        if (agreement := model.agreement(decisive)) <= decisive:
            beyond = less(model.beyond_controls(own))
            corrected = beyond if agreement <= needed(beyond) else statistic
        if corrected > chdtri(1, level.alpha):
            # What the line does not account for may lie in the variance.
            sizes = claimed - linear if claimed > 1.5 * linear else 0
            factor = model.scatter(own, lambda factor: needed(statistic / factor), sizes=sizes)
        spared, rhythmic = 0.0, lines_of(embedding).has_rhythm(own[0])
        if factor > 1 or (rhythmic and len(own) == 1):
            least, left = model.echo(own)
            if rhythmic and len(own) == 1 and least > _ECHO:
                corrected, factor = min(corrected, less(left)), max(factor, least**2)
            # A link over more lags than the model has spills into its controls. What those
            # cannot rebuild of the source still counts, once it is well clear of them.
            spared = left - _CLEARANCE * factor
        corrected = min(corrected, max(statistic / factor, spared))
        if corrected >= claimed:
            return pvalue
        self._prepared.notes = list(dict.fromkeys([*self._prepared.notes, NOTE]))
        return float(chdtrc(1, corrected))

    def _strongest(self, terms: list[int]) -> list[int]:
        if len(terms) <= _MOST_TERMS:
            return terms
        line = lines_of(self._prepared.embedding).of
        sums = [abs(line(term) @ line(self._target)) for term in terms]
        return [terms[at] for at in np.argsort(sums)[-_MOST_TERMS:]]


class _Model:
    """A target's regression on some terms, of which any may be the `source`."""

    def __init__(self, prepared: Prepared, target: int, terms: tuple[int, ...]) -> None:
        self._prepared, self._embedding = prepared, prepared.embedding
        self._lines, self._target, self._terms = lines_of(self._embedding), target, terms
        self._known = self._lines.complete([target, *terms])
        self._means = Regression(
            list(map(self._lines.of, terms)), self._lines.of(target), self._known
        )
        self._agreement: float | None = None

    def statistic(self, source: list[int], less: np.ndarray | None = None) -> float:
        """The χ² of the source, or of that `less` some rows, as if it had one degree of freedom."""
        fit, places = self._means, self._places(source)
        total = fit.wald(places) if less is None else fit.wald_less(places, less)
        total *= self._lines.thinning
        tail = chdtrc(len(source), total) if len(source) > 1 else 0
        return float(chdtri(1, tail)) if tail > _LEAST_PVALUE else total

    def beyond_controls(self, source: list[int]) -> float:
        """The same, for the source less the mean of its nearest controls."""
        means = [self._lines.near_mean(t, self._beside(t), *self._gaps(t)) for t in source]
        return self.statistic(source, np.array(means))

    def echo(self, source: list[int]) -> tuple[float, float]:
        """For a source as its shifts rebuild it: the lesser z score of its first term's earlier
        and later ones, and the `statistic` of what they all leave of it."""
        lines = self._lines
        steps = np.arange(1, min(FAR // 2, len(lines.rows) // 16) + 1)

        def rebuilt(term: int, *sides: int) -> np.ndarray:
            line, (back, ahead) = self._added(term), self._gaps(term)
            shifts = np.array([-back - steps, ahead + steps])[list(sides)].ravel()
            return lines.cleared(Regression(lines.shifted(line, shifts), line, None).fitted)

        apart = np.array([rebuilt(source[0], side) for side in (0, 1)])
        scores = apart @ self._own_errors / self._means.moments(apart)[0]
        least = (scores * np.sign(self._means.slopes[self._terms.index(source[0])])).min()
        parts = np.array([rebuilt(term, 0, 1) for term in source])
        return float(least) * lines.thinning**0.5, self.statistic(source, parts)

    def agreement(self, level: float) -> float:
        """The p-value for the other variables' earlier and later means telling the same.

        The model's own variables come first, and others lend power. None may drift, unless the
        model holds its level.
        """
        if self._agreement is None:
            embedding, lines = self._embedding, self._lines
            steady = np.flatnonzero(~embedding.nuisance.drifting)
            spread = steady[:: len(steady) // _MOST_WITNESSES + 1].tolist()
            variables = dict.fromkeys([*map(embedding.variable, self._terms), *spread])
            variables.pop(embedding.variable(self._target), None)
            self._agreement = 1.0
            if witnesses := list(variables)[:_MOST_WITNESSES]:
                means = np.vstack(list(map(lines.far_means, witnesses)))
                test = partial(_agreement, means, *self._means.moments(means))
                if (pvalue := test(self._means.errors)) <= level:
                    self._agreement = max(pvalue, test(self._own_errors))
        return self._agreement

    def scatter(
        self, source: list[int], needed: Callable[[float], float], *, sizes: float
    ) -> float:
        """The largest factor in any family of controls whose p-value is as low as `needed`.

        Those on sizes count if the source's own size accounts for a part of the χ² `sizes`.
        """

        def of(errors: np.ndarray) -> float:
            factor = self._scatter(source, needed, self._means, errors)
            if sizes and (fit := self._of_sizes(errors)).wald(self._places(source)) > sizes / 3:
                return max(factor, self._scatter(source, needed, fit, fit.errors))
            return factor

        factor = of(self._means.errors)
        doubtful = factor > 1 and self._own_errors is not self._means.errors
        return min(factor, of(self._own_errors)) if doubtful else factor

    def _scatter(
        self,
        source: list[int],
        needed: Callable[[float], float],
        fit: Regression,
        errors: np.ndarray,
    ) -> float:
        def factor(found: Excess, leniency: float = 1) -> float:
            whole = 1 + (found.factor - 1) * self._lines.thinning
            return whole if found.pvalue <= leniency * needed(whole) else 1

        worst, least_spread = 1.0, fit.least_spread(self._places(source))
        for sums, controls in self._families(source, errors, sizes=fit is not self._means):
            # A shifted source is seldom more redundant than the true one, which spares most fits.
            if factor(excess(sums / least_spread), leniency=2) > 1:
                spreads, correlations = zip(*map(fit.moments, controls()), strict=True)
                worst = max(worst, factor(excess(sums / spreads, correlations)))
        return worst

    def _families(
        self, source: list[int], errors: np.ndarray, *, sizes: bool
    ) -> Iterator[tuple[np.ndarray, Callable]]:
        """Products of controls with the `errors`, shape (side, control), and a maker of those."""
        n_rows, count = len(errors), min(FAR, len(errors) // 4)
        nearest = {self._embedding.variable(term): term for term in sorted(source, reverse=True)}
        for term in list(nearest.values())[:_MOST_SOURCES]:
            line, (back, ahead) = self._added(term), self._gaps(term)
            line = self._lines.cleared(np.abs(line)) if sizes else line
            padded = np.zeros(n_rows + back + ahead + 2 * count, np.float32)
            padded[back + count : back + count + n_rows] = line
            sides = padded[1 : count + n_rows], padded[back + count + ahead : -1]
            sums = np.array([np.correlate(sides[0], errors)[::-1], np.correlate(sides[1], errors)])
            for n_used in {min(NEAR, count), count}:
                yield sums[:, :n_used], partial(_shifted, *sides, n_rows, n_used)
            if (places := self._lines.other_trials) is not None:
                controls = np.append(line, np.float32(0)).take(places)
                yield controls @ errors, controls.view

    @cached_property
    def _own_errors(self) -> np.ndarray:
        """The estimator's, if it has any: what a line misses of a link shows in its controls."""
        embedding, target, terms = self._embedding, [self._target], list(self._terms)
        scalar = len(embedding.numeric[1][embedding.variable(self._target)]) == 1
        with suppress(NotImplementedError):
            if scalar and not self._prepared.estimator.linear:
                errors = np.zeros(len(embedding.series), np.float32)
                errors[embedding.complete_rows(target, terms)] = self._prepared.residuals(
                    target, terms
                )
                return self._means.unexplained(self._lines.cleared(errors[self._lines.rows]))
        return self._means.errors

    def _of_sizes(self, errors: np.ndarray) -> Regression:
        """Of the size of the errors on the sizes of the terms."""
        rows = [*map(self._lines.of, self._terms), errors]
        *design, values = (self._lines.cleared(np.abs(row)) for row in rows)
        return Regression(design, values, self._known)

    def _places(self, source: list[int]) -> list[int]:
        return list(map(self._terms.index, source))

    def _gaps(self, term: int) -> tuple[int, int]:
        """The least shifts back and ahead that clear its lags in the model, and the present."""
        variable, lag = self._embedding.variable, self._embedding.lag
        furthest = max(lag(own) for own in self._terms if variable(own) == variable(term))
        return furthest - lag(term) + GAP, lag(term) + GAP

    def _beside(self, term: int) -> int | None:
        """A neighbouring lag in the model, beside which a drifting term adds only a change."""
        step, drifting = self._embedding.n_variables, self._embedding.nuisance.drifting
        beside = [other for other in (term + step, term - step) if other in self._terms]
        return beside[0] if beside and drifting[self._embedding.variable(term)] else None

    def _added(self, term: int) -> np.ndarray:
        return self._lines.less(term, self._beside(term))


def _shifted(earlier: np.ndarray, later: np.ndarray, n_rows: int, count: int) -> list[np.ndarray]:
    before, after = (sliding_window_view(side, n_rows) for side in (earlier, later))
    return [before[::-1][:count], after[:count]]


def _agreement(
    means: np.ndarray, spreads: np.ndarray, correlations: np.ndarray, errors: np.ndarray
) -> float:
    """`means` are in pairs of earlier and later."""
    before, after = (means @ errors / spreads).reshape(-1, 2).T
    # Feedback moves the later ones, so they only say in which direction to look.
    weights, by_chance = after.clip(-_CLEAR, _CLEAR), correlations[::2, 1::2].trace()
    variance = abs(weights @ correlations[::2, ::2] @ weights) + 1e-9
    return float(ndtr((max(by_chance, 0) - weights @ before) / variance**0.5))
