"""Negative controls: a source shifted in time, or taken from another trial.

A control keeps the structure of both series and has no link, so it should tell nothing. Where the
controls agree with each other, a link counts only by how far it exceeds them. Where they scatter
too widely, its χ² is divided by as much, as in genomic control.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtrc, chdtri, ndtr

from tegraph.contracts import Level, Prepared, Terms
from tegraph.numerics.algebra import inverse_lower
from tegraph.numerics.overdispersion import FAR, GAP, NEAR, Excess, excess
from tegraph.significance.lines import Lines, lines_of

NOTE = (
    "Negative controls (sources shifted in time, or taken from other trials) passed the test too "
    "easily, so some p-values were raised to match them."
)
# How often sound controls may correct a link: one that then fails, and one that still passes.
_LEVEL_IF_DECISIVE, _LEVEL_OTHERWISE = 0.02, 1e-5
_FEWEST_ROWS = 40
# Bounds on time: the terms in a regression, and the variables whose controls are made.
_MOST_TERMS, _MOST_SOURCES, _MOST_WITNESSES = 24, 4, 12
_LEAST_PVALUE = 1e-300
# Of the smaller in size of two normal scores, with the sign of their product.
_SPREAD_OF_AGREEMENT = 0.603


class Controls:
    """For one target. They are judged by regression, whichever estimator found the link."""

    def __init__(self, prepared: Prepared, target: Terms) -> None:
        self._prepared, self._embedding = prepared, prepared.embedding
        self._target = int(target[0])
        self._agreements: dict[tuple[int, ...], float] = {}

    def pvalue(self, source: Terms, given: Terms, pvalue: float, level: Level) -> float:
        """`pvalue`, or a larger one if the controls call for it."""
        if len(self._embedding.rows) < _FEWEST_ROWS:
            return pvalue
        link = _Link(lines_of(self._embedding), self._target, source, given)
        if (key := tuple(sorted(link.terms))) not in self._agreements:
            self._agreements[key] = link.agreement(link.means.errors)
        agreement, scatter = self._agreements[key], link.scatter(link.means, link.means.errors)
        if min(agreement, scatter.pvalue) <= _LEVEL_IF_DECISIVE:
            # What a straight line misses of a true link shows in the controls too.
            with suppress(NotImplementedError):
                errors = link.means.unexplained(self._own_errors(link))
                agreement = max(agreement, link.agreement(errors))
                scatter = min(scatter, link.scatter(link.means, errors))
        claimed, linear = chdtri(1, max(pvalue, _LEAST_PVALUE)), link.statistic(link.means)
        if claimed > 1.5 * linear:  # the evidence may lie in the variance
            sizes = link.of_sizes()
            scatter = max(scatter, link.scatter(sizes, sizes.errors, sizes=True))

        def corrected(needed: float) -> float:
            statistic = max(claimed, linear)
            lost = max(linear - link.beyond_controls(), 0) if agreement <= needed else 0
            factor = scatter.factor if scatter.pvalue <= needed else 1
            return float(chdtrc(1, min(statistic - lost, statistic / factor)))

        if (found := corrected(_LEVEL_IF_DECISIVE)) <= level.floor:
            found = corrected(_LEVEL_OTHERWISE)
        if found <= 1.001 * max(pvalue, _LEAST_PVALUE):
            return pvalue
        self._prepared.notes = list(dict.fromkeys([*self._prepared.notes, NOTE]))
        return found

    def _own_errors(self, link: "_Link") -> np.ndarray:
        embedding, target = self._embedding, [self._target]
        if len(embedding.numeric[1][embedding.variable(self._target)]) > 1:
            raise NotImplementedError
        errors, rows = np.zeros(len(embedding.series)), embedding.complete_rows(target, link.terms)
        errors[rows] = self._prepared.residuals(target, link.terms)
        return errors[link.lines.rows].astype(np.float32)


class _Regression:
    """Of `values` on the rows of `design`, where all are `known`. Errors have a variance of 1."""

    def __init__(
        self, design: Sequence[np.ndarray], values: np.ndarray, known: np.ndarray | None
    ) -> None:
        self._known, self._design = known, np.array(design)
        self._design, values = self._on_known(self._design), self._on_known(values)
        gram = (self._design @ self._design.T).astype(float)
        gram[np.diag_indices_from(gram)] *= 1 + 1e-5  # single precision tells no less from a copy
        factor = np.linalg.cholesky(gram + 1e-20 * np.eye(len(gram)))
        #: Of each row of the design, given those before.
        self.spreads = factor.diagonal()
        self._whitener = inverse_lower(factor).astype(np.float32)
        self.errors = self.unexplained(values)
        #: The z score of each row of the design, given those before.
        self.scores = self._whitener @ (self._design @ values) / self._unit

    def unexplained(self, values: np.ndarray) -> np.ndarray:
        values = self._on_known(values)
        errors = values - self._design @ values @ self._whitener.T @ self._whitener @ self._design
        count = len(errors) if self._known is None else max(self._known.sum(), 1)
        self._unit = float(errors @ errors / count) ** 0.5 + 1e-20
        return errors / np.float32(self._unit)

    def moments(self, controls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The spreads and correlations of what the design leaves of some rows."""
        controls = self._on_known(np.ascontiguousarray(controls))
        fitted, gram = self._whitener @ (self._design @ controls.T), controls @ controls.T
        floor = 1e-5 * gram.diagonal() + 1e-20
        gram -= fitted.T @ fitted
        spreads = np.sqrt(np.maximum(gram.diagonal(), floor))
        return spreads, gram / spreads / spreads[:, None]

    def _on_known(self, rows: np.ndarray) -> np.ndarray:
        if (known := self._known) is None:
            return rows
        return (rows - (rows @ known / max(known.sum(), 1))[..., None].astype(np.float32)) * known


class _Link:
    """A source in its target's model. `means` is that model, with the source last."""

    def __init__(self, lines: Lines, target: int, source: Terms, given: Terms) -> None:
        self.lines, self._target, self._embedding = lines, target, lines.embedding
        own, rest = list(map(int, source)), [int(term) for term in given if term not in source]
        self.terms, self._known = rest + own, lines.complete([target, *rest, *own])
        self._source, self._rest = self._strongest(own), self._strongest(rest)
        self._given = [lines.of(term) for term in self._rest]
        self.means = self._fit([lines.of(term) for term in self._source])

    def _strongest(self, terms: list[int]) -> list[int]:
        if len(terms) <= _MOST_TERMS:
            return terms
        sums = [abs(self.lines.of(term) @ self.lines.of(self._target)) for term in terms]
        return [terms[at] for at in np.argsort(sums)[-_MOST_TERMS:]]

    def _fit(self, source: list[np.ndarray]) -> _Regression:
        return _Regression(self._given + source, self.lines.of(self._target), self._known)

    def of_sizes(self) -> _Regression:
        """The size of the errors, on the sizes of the terms."""
        rows = [*map(self.lines.of, self._rest + self._source), self.means.errors]
        *design, values = (self.lines.cleared(np.abs(row)) for row in rows)
        return _Regression(design, values, self._known)

    def statistic(self, fit: _Regression) -> float:
        """The source's χ², as if it had one degree of freedom."""
        own = fit.scores[-len(self._source) :].astype(float)
        tail = chdtrc(len(own), total := own @ own * self.lines.thinning)
        return float(chdtri(1, tail) if tail > _LEAST_PVALUE else total)

    def beyond_controls(self) -> float:
        """The same, for the source less the mean of its nearest controls."""
        contrasts = [
            self.lines.of(term)
            - self.lines.cleared(self.lines.means_around(self._line(term), *self._gaps(term))[2])
            for term in self._source
        ]
        return self.statistic(self._fit(contrasts))

    def _gaps(self, term: int) -> tuple[int, int]:
        """The least shifts back and ahead that clear the present, and the lags in the model."""
        variable, lag = self._embedding.variable, self._embedding.lag
        furthest = max([lag(term), *(lag(t) for t in self.terms if variable(t) == variable(term))])
        return furthest - lag(term) + GAP, lag(term) + GAP

    def _line(self, term: int) -> np.ndarray:
        """What a term adds. Beside its neighbouring lag, that is a drifting variable's change."""
        step = self._embedding.n_variables
        beside = [other for other in (term + step, term - step) if other in self.terms]
        changes = beside and self._embedding.nuisance.drifting[self._embedding.variable(term)]
        return self.lines.of(term) - self.lines.of(beside[0]) if changes else self.lines.of(term)

    def agreement(self, errors: np.ndarray) -> float:
        """The chance that so many variables' earlier and later means would tell the same.

        The model's own variables come first, and others lend power. None may drift, unless the
        model holds its level.
        """
        embedding, own = self._embedding, self._embedding.variable(self._target)
        inside = [embedding.variable(term) for term in sorted(self.terms)]
        steady = np.flatnonzero(~embedding.nuisance.drifting)
        others = steady[:: len(steady) // _MOST_WITNESSES + 1].tolist()
        witnesses = [v for v in dict.fromkeys(inside + others) if v != own][:_MOST_WITNESSES]
        if not witnesses:
            return 1.0
        means = np.vstack([self.lines.around(v, *self._gaps(v))[:2] for v in witnesses])
        spreads, correlations = self.means.moments(means)
        before, after = (means @ errors / spreads).reshape(-1, 2).T
        lesser = np.sign(before * after) * np.minimum(np.abs(before), np.abs(after))
        # Isserlis's theorem gives the mean and variance of the products, which these follow.
        bb, ba, aa = correlations[::2, ::2], correlations[::2, 1::2], correlations[1::2, 1::2]
        variance = max((bb * aa + ba * ba.T).sum(), 1) * _SPREAD_OF_AGREEMENT**2
        return float(ndtr((0.8 * ba.trace() - lesser.sum()) / variance**0.5))

    def scatter(self, fit: _Regression, errors: np.ndarray, *, sizes: bool = False) -> Excess:
        """The largest over the families of controls."""
        worst, least_spread = Excess(), fit.spreads[-len(self._source) :].min()
        for family, sums in self._families(errors, sizes):
            # A shifted source is seldom more redundant than the true one, which spares most fits.
            if excess(sums / least_spread).pvalue <= 4 * _LEVEL_IF_DECISIVE:
                spreads, correlations = zip(*map(fit.moments, family), strict=True)
                found = excess(sums / spreads, correlations)
                worst = max(worst, found) if found.pvalue <= _LEVEL_IF_DECISIVE else worst
        return worst._replace(factor=1 + (worst.factor - 1) * self.lines.thinning)

    def _families(self, errors: np.ndarray, sizes: bool) -> Iterator[tuple[Sequence, np.ndarray]]:
        """Controls, shape (side, control, row), with their products with the `errors`."""
        n_rows, count = len(errors), min(FAR, len(errors) // 4)
        nearest = {self._embedding.variable(t): t for t in sorted(self._source, reverse=True)}
        for term in list(nearest.values())[:_MOST_SOURCES]:
            line, (back, ahead) = self._line(term), self._gaps(term)
            line = self.lines.cleared(np.abs(line)) if sizes else line
            padded = np.zeros(n_rows + back + ahead + 2 * count, np.float32)
            padded[back + count : back + count + n_rows] = line
            earlier, later = padded[1 : count + n_rows], padded[back + count + ahead : -1]
            sums = np.array([np.correlate(earlier, errors)[::-1], np.correlate(later, errors)])
            before, after = (sliding_window_view(side, n_rows) for side in (earlier, later))
            for n_used in {min(NEAR, count), count}:
                yield (before[::-1][:n_used], after[:n_used]), sums[:, :n_used]
            if (places := self.lines.other_trials) is not None:
                controls = np.append(line, np.float32(0))[places]
                yield controls, controls @ errors
