"""Variables that say nothing beyond others: copies, sums, and the same symbols relabelled."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from tegraph.numerics.columns import standardised
from tegraph.series.timeseries import TimeSeries

# A share of a column's variance that is only the rounding of a file with four digits or so.
_ROUNDING = 1e-6
_ROWS_PER_COLUMN = 2  # with fewer, columns come close to collinear by chance
# A Gaussian sketch only screens for suspects, so it is small and its tolerance is generous.
_SKETCH_ROWS, _ROWS_SKETCHED, _FEWEST_ROWS = 64, 1024, 50
_N_PROBES, _PROBED_ROUNDING = 3, 30 * _ROUNDING
_PROBES = np.random.default_rng(1).normal(size=(_SKETCH_ROWS, _N_PROBES))


def owners_of(columns: list[np.ndarray]) -> np.ndarray:
    """Each column's variable, from each variable's columns."""
    variables = np.repeat(np.arange(len(columns)), list(map(len, columns)))
    return variables[np.argsort(np.concatenate(columns))]


class Redundancy:
    """Exact relations within a time step, among variables given as plain numbers."""

    def __init__(self, series: TimeSeries, values: np.ndarray, columns: list[np.ndarray]) -> None:
        self._series, self._values, self._columns = series, values, columns
        self._owners = owners_of(columns)

    def implied(self, variables: Sequence[int]) -> list[int]:
        """Those of `variables` that follow from the ones before them."""
        variables = list(variables)
        table, owners = self._table(variables)
        if len(table) < _ROWS_PER_COLUMN * len(owners) + 2:
            return []
        gram = table.T @ table / len(table) + _ROUNDING / 1000 * np.eye(len(owners))
        adding = set(owners[np.linalg.cholesky(gram).diagonal() ** 2 > _ROUNDING].tolist())
        return [
            variable
            for at, variable in enumerate(variables)
            if variable not in adding or self._relabelled(variable, variables[:at])
        ]

    @cached_property
    def anywhere(self) -> bool:
        """False if it is sure that no variable follows from any others."""
        series = self._series
        if not series.complete or len(series) < _ROWS_PER_COLUMN * self._values.shape[1] + 2:
            return True
        return bool(self.implied(range(len(self._columns))))

    def stand_ins(self, variables: Sequence[int]) -> list[list[int]]:
        """Sets whose members each follow from the rest. At most one lies outside `variables`."""
        variables = list(variables)
        sets = []
        for other in self.suspects(variables):
            rest = [variable for variable in variables if variable != other]
            if partners := self._relabelled(other, rest)[:1] or self._summed(other, rest):
                sets.append(sorted([other, *partners]))
        return sets

    def suspects(self, variables: list[int]) -> list[int]:
        """All that may follow from `variables`, screened on a random projection of the rows."""
        own = self._sketch[:, np.concatenate([self._columns[v] for v in variables])]
        if own.shape[1] + _N_PROBES > _SKETCH_ROWS:
            return []
        axes, triangle = np.linalg.qr(np.hstack([own, _PROBES]))
        inside = ((axes[:, -_N_PROBES:].T @ self._sketch) ** 2).mean(axis=0) < _PROBED_ROUNDING
        found = set(self._owners[inside & self._sketch.any(axis=0)].tolist())
        # They all lie in their own span, which says something only if it lacks a direction.
        if (triangle.diagonal() ** 2).min() > _PROBED_ROUNDING * _SKETCH_ROWS:
            found -= set(variables)
        return sorted(found.union(*(self._alike.get(variable, ()) for variable in variables)))

    def _summed(self, other: int, variables: list[int]) -> list[int]:
        """Those of `variables` that `other` is a weighted sum of."""
        table, owners = self._table([other, *variables])
        if not variables or len(table) < _ROWS_PER_COLUMN * len(owners) + 2:
            return []
        wanted, parts = table[:, owners == other], table[:, owners != other]
        weights = np.linalg.lstsq(parts, wanted, rcond=_ROUNDING**0.5)[0]
        if ((wanted - parts @ weights) ** 2).mean(axis=0).max() > _ROUNDING:
            return []
        needed = np.abs(weights).max(axis=1) > 10 * _ROUNDING**0.5
        return np.unique(owners[owners != other][needed]).tolist()

    def _relabelled(self, other: int, variables: list[int]) -> list[int]:
        """Those of `variables` whose symbols match those of `other` one to one."""

        def codes(variable: int) -> np.ndarray:
            return pd.factorize(self._series.values[:, self._series.columns[variable][0]])[0]

        alike = [variable for variable in self._alike.get(other, ()) if variable in variables]
        return [variable for variable in alike if np.array_equal(codes(variable), codes(other))]

    @cached_property
    def _alike(self) -> dict[int, list[int]]:
        """For each single column of symbols, the others that start by changing when it does."""
        series, patterns = self._series, dict[bytes, list[int]]()
        # Bytes are compared to the end, since rare events may all start with the same long silence.
        table = series.values[:_ROWS_SKETCHED].T if series.symbols is None else series.symbols
        for variable, (column, *more) in enumerate(series.columns):
            if not more and series.kinds[column] in ("symbol", "category"):
                changes = np.packbits(table[column, 1:] != table[column, :-1])
                patterns.setdefault(changes.tobytes(), []).append(variable)
        return {v: group for group in patterns.values() if len(group) > 1 for v in group}

    def _table(self, variables: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """The complete rows of their standardised columns, and each column's variable."""
        columns = np.concatenate([self._columns[variable] for variable in variables])
        rows = np.flatnonzero(~self._series.missing[variables].any(axis=0))
        table = self._values[np.ix_(rows, columns)]
        return standardised(table) if len(rows) else table, self._owners[columns]

    @cached_property
    def _sketch(self) -> np.ndarray:
        """Random sums of rows, in which every relation among the columns still holds."""
        absent = self._series.missing
        # The rows have to be complete, so the gappiest variables are given up until enough are.
        order = np.argsort(absent.sum(axis=1), kind="stable")
        lost = np.logical_or.accumulate(absent[order], axis=0) if absent.any() else absent[:1]
        enough = (~lost).sum(axis=1) >= min(_FEWEST_ROWS, absent.shape[1] // 2)
        rows = np.flatnonzero(~lost[max(enough.sum() - 1, 0)])
        if (symbols := self._series.symbols) is not None:
            # Among rare events, a sample of all rows would hold too few to tell columns apart.
            eventful = np.flatnonzero(symbols.any(axis=0))
            rows = eventful if _ROWS_SKETCHED < len(eventful) < len(rows) / 2 else rows
        table = standardised(np.nan_to_num(self._values[rows[:: len(rows) // _ROWS_SKETCHED + 1]]))
        weights = np.random.default_rng(0).normal(size=(_SKETCH_ROWS, len(table)))
        return weights @ table / len(table) ** 0.5
