"""The discrete estimator, and its prepared stage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tegraph.contracts import Embedding, Estimates, Estimator, Prepared, Query, Terms
from tegraph.errors import check_whole
from tegraph.numerics.binning import binning_note
from tegraph.numerics.kinds import Kind, column_kinds, transposed
from tegraph_discrete.correction import estimates
from tegraph_discrete.crosstab import Block, Crosstab, entropy_tables
from tegraph_discrete.dense import dense_counts, dense_estimates
from tegraph_discrete.misfit import FEW_ROWS, hidden_by_bins, lost_in_strata
from tegraph_discrete.scan import Scan
from tegraph_discrete.symbols import Symbols, joint, symbolise
from tegraph_discrete.terms import CodedTerms

# Twice Cochran's 5, since a stratum holds at least two cells.
_SAMPLES_PER_STRATUM = 10
# Where cells hold a few samples each, Miller and Madow fall short by about this share.
_DOUBT_OF_CORRECTION = 0.25


@dataclass(frozen=True, kw_only=True)
class Discrete(Estimator):
    """Information from the frequencies of symbols, with the Miller–Madow correction.

    Parameters
    ----------
    bins : int, optional
        How many quantile bins the values other than zero fall into; zero is a level of its own.
        By default 2 to 4, by the number of rows, and columns of symbols stay as they are. If
        set, it applies to every numeric column with more values than that.

    Examples
    --------
    >>> bit = np.array([[0], [1], [0], [1]])
    >>> round(Discrete().cmi(bit, bit, bit[:, :0]) / np.log(2).item(), 9)
    1.0
    """

    bins: int | None = None
    workers = "threads"
    default_test = "g-test"
    takes_any_scale = True

    def __post_init__(self) -> None:
        if self.bins is not None:
            check_whole("bins", self.bins, 2)

    def cmi(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        return self._means(source, target, given)[0]

    def bias(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        plain, corrected = self._means(source, target, given)
        return plain - corrected

    def local(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> np.ndarray:
        return Crosstab(self._joint(target), self._joint(given)).local(self._joint(source))

    def null(
        self,
        source: np.ndarray,
        target: np.ndarray,
        given: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        crosstab = Crosstab(self._joint(target), self._joint(given))
        scan = Scan(crosstab, Block.of([self._joint(source)]), entropy_tables(len(source)))
        return scan.null_statistics(count, rng) / len(source)

    def prepare(self, embedding: Embedding) -> Prepared:
        return PreparedDiscrete(self, embedding)

    def symbolise(self, values: np.ndarray, kinds: Sequence[Kind]) -> list[tuple[Symbols, bool]]:
        """Each column's symbols, and whether it was binned."""
        columns = zip(transposed(values), kinds, strict=True)
        return [symbolise(*column, self.bins) for column in columns]

    def _joint(self, values: np.ndarray) -> Symbols:
        values = np.asarray(values, dtype=float)
        coded = self.symbolise(values, column_kinds(values))
        return joint((symbols for symbols, _ in coded), len(values))

    def _means(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> list[float]:
        crosstab = Crosstab(self._joint(target), self._joint(given))
        sums = estimates(crosstab, Block.of([self._joint(source)]), entropy_tables(len(source)))
        return (sums[:, 0] / len(source)).tolist()


class PreparedDiscrete(Prepared):
    estimator: Discrete

    def __init__(self, estimator: Discrete, embedding: Embedding) -> None:
        super().__init__(estimator, embedding)
        series = embedding.series
        as_they_are = estimator.bins is None and not {"real", "sparse"} & set(series.kinds)
        self._binned = [False] * len(series.kinds) if as_they_are else [c[1] for c in self._columns]
        self.notes += binning_note(series.column_names, len(series), self._binned, estimator.bins)
        self._counted: tuple[list[int], np.ndarray | None] = [], None

    @cached_property
    def checks_fit(self) -> bool:  # type: ignore[override]
        """In a table of other symbols, a rare one may well have two values."""
        variables = range(self.embedding.n_variables)
        return any(self._binned) or 2 * sum(map(self._is_short_and_binary, variables)) > len(
            variables
        )

    @cached_property
    def _columns(self) -> list[tuple[Symbols, bool]]:
        return self.estimator.symbolise(self.embedding.series.values, self.embedding.series.kinds)

    @cached_property
    def coded(self) -> CodedTerms:
        return CodedTerms(self.embedding, [symbols for symbols, _ in self._columns])

    @cached_property
    def tables(self) -> np.ndarray:
        return entropy_tables(len(self.embedding.rows))

    def estimate(self, queries: Sequence[Query]) -> list[Estimates]:
        return [self._answer(query) for query in queries]

    def misfits(self, queries: Sequence[Query], level: float) -> list[tuple[Terms, str] | None]:
        found = []
        for query in queries:
            target, *others = query.target
            misfit = hidden_by_bins(self.coded, self._binned, query, level)
            if not (misfit or others) and self._is_short_and_binary(target):
                misfit = lost_in_strata(self, query, level)
            found.append(misfit)
        return found

    def _is_short_and_binary(self, term: int) -> bool:
        return len(self.embedding.series) < FEW_ROWS and self.coded.term(term).size == 2

    def fewest_samples(self, *roles: Terms) -> int:
        return 2

    def load(self, target: Terms, given: Terms) -> float:
        if dense := self._dense(target, given):
            counts, (of_target, _) = dense
            return _SAMPLES_PER_STRATUM * np.count_nonzero(counts.sum(of_target)) / counts.sum()
        crosstab = self.coded.crosstab(target, given)
        n_strata = max(len(crosstab.first_cells) - 1, 1)
        return _SAMPLES_PER_STRATUM * n_strata / max(len(crosstab.order), 1)

    def local(self, source: Terms, target: Terms, given: Terms) -> np.ndarray:
        return self.coded.crosstab(target, given).local(self.coded.joint(source))

    def standard_error(self, source: Terms, target: Terms, given: Terms) -> tuple[float, int]:
        error, dof = super().standard_error(source, target, given)
        raw, corrected, *_ = self._answer(Query([source], target, given))
        return math.hypot(error, _DOUBT_OF_CORRECTION * (raw[0] - corrected[0])), dof

    def _answer(self, query: Query) -> Estimates:
        plain, corrected, n_samples = np.zeros((3, len(query.sources)))
        if len(query.sources) == 1 and (dense := self._dense(*next(iter(query)))):
            counts, (source, target, _) = dense
            plain[0], corrected[0] = dense_estimates(counts, source, target)
            n_samples[0] = counts.sum()
        else:
            for crosstab, block, places, columns in self.coded.tables(query):
                found = estimates(crosstab, block, self.tables)
                plain[places], corrected[places] = found[:, columns]
                n_samples[places] = crosstab.n_samples(block)[columns]
        divisor = np.maximum(n_samples, 1)
        raw, enough = np.maximum(plain, 0) / divisor, n_samples >= self.fewest_samples()
        return Estimates(raw, corrected / divisor, n_samples.astype(int), enough)

    def _dense(self, *roles: Terms) -> tuple[np.ndarray, list[tuple]] | None:
        """The dense table of these terms, if there is one, and the axes of each role."""
        terms, (known, counts) = sorted(int(term) for role in roles for term in role), self._counted
        if terms != known:
            counts = None if any(self._binned) else dense_counts(self.embedding, terms)
            self._counted = terms, counts  # an estimate is followed by its load
        if counts is None or len(set(terms)) < len(terms):
            return None
        return counts, [tuple(map(terms.index, role)) for role in roles]
