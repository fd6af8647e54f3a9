"""JIDT's discrete calculator."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jpype
import numpy as np

from tegraph.contracts import Embedding, Prepared, Terms
from tegraph.errors import check_whole
from tegraph.numerics.binning import binning, binning_note
from tegraph.numerics.kinds import column_kinds
from tegraph_jidt.jvm import JidtEstimator, heap_bytes, too_large

_SMALL_ALPHABET, _ROWS_THAT_FILL_IT = 10, 100
# Twice Cochran's 5, since a stratum holds at least two cells.
_SAMPLES_PER_STRATUM = 10
_MOST_CELLS = 2**31


@dataclass(frozen=True, kw_only=True)
class JidtDiscrete(JidtEstimator):
    """JIDT's estimator from counts, with the Miller–Madow correction.

    Parameters
    ----------
    bins : int, optional
        As for the ``discrete`` estimator.
    jar : path, optional
        JIDT's ``infodynamics.jar``. By default, that of the installed IDTxl.
    """

    bins: int | None = None

    def __post_init__(self) -> None:
        if self.bins is not None:
            check_whole("bins", self.bins, 2)

    def prepare(self, embedding: Embedding) -> Prepared:
        self.start()
        return _Prepared(self, embedding)

    def cmi(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        with self._counted(source, target, given) as (calculator, _):
            return float(calculator.computeAverageLocalOfObservations()) * math.log(2)

    def local(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> np.ndarray:
        with self._counted(source, target, given) as (calculator, codes):
            return np.array(calculator.computeLocalFromPreviousObservations(*codes)) * math.log(2)

    def bias(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        x, y, z = map(self.symbols, (source, target, given))
        xyz, xz, yz, only_z = (
            np.count_nonzero(np.bincount(_joint(p)[0])) for p in ([x, y, z], [x, z], [y, z], [z])
        )
        return (xyz + only_z - xz - yz) / (2 * len(source))

    def null(
        self,
        source: np.ndarray,
        target: np.ndarray,
        given: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Chi-square in nats, with the degrees of freedom of the symbols that each stratum has."""
        x, y, (strata, size) = map(self.symbols, (source, target, given))
        n_x, n_y = (
            np.bincount(np.unique(codes * np.int64(size) + strata) % size, minlength=size)
            for codes, _ in (x, y)
        )
        dof = np.maximum(n_x - 1, 0) @ np.maximum(n_y - 1, 0)
        return rng.chisquare(max(int(dof), 1), count) / (2 * len(source))

    @contextmanager
    def _counted(self, *roles: np.ndarray) -> Iterator[tuple[Any, list]]:
        codes, sizes = zip(*map(self.symbols, roles), strict=True)
        with self.calculator(
            "discrete.ConditionalMutualInformationCalculatorDiscrete"
        ) as calculator:
            # JIDT holds a dense table of 4-byte counts, in arrays with 16 bytes of their own.
            if sizes[2] * (sizes[0] + 1) * (sizes[1] + 5) > min(heap_bytes() / 8, _MOST_CELLS):
                raise too_large()
            calculator.initialise(max(sizes[0], 2), max(sizes[1], 2), sizes[2])
            arrays = [jpype.JArray.of(column) for column in codes]
            calculator.addObservations(*arrays)
            yield calculator, arrays

    def symbols(self, values: np.ndarray) -> tuple[np.ndarray, int]:
        """One code from 0 for each row, and how many codes there may be."""
        if not values.shape[1]:
            return np.zeros(len(values), np.int32), 1
        return _joint([self._coded(column) for column in values.T])

    def _coded(self, column: np.ndarray) -> tuple[np.ndarray, int]:
        if self.bins is None and len(column) >= _ROWS_THAT_FILL_IT:
            with np.errstate(invalid="ignore"):
                codes = column.astype(np.int32)
            # As unsigned, a negative number is a large one.
            largest = int(codes.view(np.uint32).max())
            if largest < _SMALL_ALPHABET and (column.dtype.kind in "iu" or (codes == column).all()):
                return codes, largest + 1
        edges, levels, _ = binning(column, column_kinds(column[:, None])[0], self.bins)
        return levels[np.searchsorted(edges, column, "right") - 1].astype(
            np.int32
        ), levels.max() + 1


class _Prepared(Prepared):
    estimator: JidtDiscrete

    def __init__(self, estimator: JidtDiscrete, embedding: Embedding) -> None:
        super().__init__(estimator, embedding)
        columns = zip(embedding.series.values.T, embedding.series.kinds, strict=True)
        binned = [
            (kind != "symbol" or bool(estimator.bins))
            and binning(values, kind, estimator.bins).binned
            for values, kind in columns
        ]
        series = embedding.series
        self.notes += binning_note(series.column_names, len(series), binned, estimator.bins)

    def load(self, target: Terms, given: Terms) -> float:
        rows = self.embedding.complete_rows(target, given)
        if not len(rows):
            return math.inf
        strata, _ = self.estimator.symbols(self.embedding.sample(given, rows))
        return _SAMPLES_PER_STRATUM * np.count_nonzero(np.bincount(strata)) / len(rows)


def _joint(parts: list[tuple[np.ndarray, int]]) -> tuple[np.ndarray, int]:
    codes, size = parts[0]
    for more, n_more in parts[1:]:
        codes, size = codes * np.int64(n_more) + more, size * n_more
        if size > len(codes) // 4:
            # Numbering only what occurs keeps JIDT's table in proportion to the samples.
            present, codes = np.unique(codes, return_inverse=True)
            size = len(present)
    return codes.astype(np.int32, copy=False), int(size)
