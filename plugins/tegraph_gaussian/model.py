"""A target's linear model given some terms, against which any source can be judged."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tegraph.contracts import Terms
from tegraph_gaussian.gram import Gram
from tegraph_gaussian.moments import Moments
from tegraph_gaussian.regression import Gain, Regression


class Model:
    """Answers for sources inside or outside `given`, each on its own complete rows.

    It leaves out the rows that the terms `beside` lack.
    """

    def __init__(self, moments: Moments, target: Terms, given: Terms, beside: Terms = ()) -> None:
        self.moments = moments
        self.rows = moments.embedding.complete_rows(target, given, beside)
        self.whole = len(self.rows) == len(moments.embedding.rows)
        self.target = moments.positions(target)
        self.given = np.concatenate([moments.fixed, np.sort(moments.positions(given))])
        self._place = np.full(len(moments.gram), -1)
        self._place[self.given] = np.arange(len(self.given))

    @cached_property
    def regression(self) -> Regression:
        gram, target, given = self.moments.gram, self.target, self.given
        if self.whole:
            return Regression(gram, target, given, len(self.rows), self.moments.conditioning(given))
        from tegraph_gaussian.gaps import complete_gram  # loads numba

        gram = Gram(complete_gram(self.moments, np.concatenate([given, target]), self.rows))
        given, target = np.split(np.arange(len(gram)), [len(given)])
        return Regression(gram, target, given, len(self.rows))

    @property
    def slopes(self) -> np.ndarray:
        return self.regression.fitted.T @ self.regression.conditioning.whitener

    def errors(self, rows: np.ndarray) -> np.ndarray:
        """The target less its forecast, shape (column, row)."""
        forecast = self.moments.summer(self.given, rows)(self.slopes)
        return self.moments.columns(self.target, rows) - forecast

    def places(self, positions: np.ndarray) -> np.ndarray:
        """Where positions of the Gram matrix are in `given`, or -1."""
        return self._place[positions]

    def gain(self, sources: Sequence[Terms] | np.ndarray) -> Gain:
        embedding = self.moments.embedding
        parts = []
        for places, terms, positions in self.moments.batches(sources):
            within = self.places(positions)
            inside = within[:, 0] >= 0
            if len(places) == len(sources) and embedding.series.complete:
                if not (n_inside := np.count_nonzero(inside)):
                    return self.regression.adding(positions)
                if n_inside == len(inside):
                    return self.regression.removing(within)
            gappy = embedding.gappy[embedding.variable(terms)].any(axis=1) | (not self.whole)
            if inside.any():
                parts.append((places[inside], self.regression.removing(within[inside])))
            if (chosen := ~(inside | gappy)).any():
                parts.append((places[chosen], self.regression.adding(positions[chosen])))
            if (chosen := gappy & ~inside).any():
                from tegraph_gaussian.gaps import gain_on_own_rows  # loads numba

                roles = positions[chosen], self.target, self.given
                part = gain_on_own_rows(self.moments, terms[chosen], *roles, self.rows)
                parts.append((places[chosen], part))
        return Gain.joined(parts, len(sources))
