"""The lagged terms of a data set as symbols."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from tegraph.contracts import Embedding, Query, Terms, check_memory
from tegraph.numerics.columns import at_lag
from tegraph_discrete import kernels
from tegraph_discrete.crosstab import Block, Crosstab
from tegraph_discrete.symbols import Symbols, combined, joint


class CodedTerms:
    """Symbols for any terms, over the embedding's rows."""

    def __init__(self, embedding: Embedding, columns: Sequence[Symbols]) -> None:
        self.embedding = embedding
        self.n_samples = len(embedding.rows)
        self._variables = [
            _variable([columns[column] for column in members])
            for members in embedding.series.columns
        ]

    def labels(self, labels: np.ndarray) -> Symbols:
        """Labels from 0 for the rows of the series, as symbols."""
        return Symbols(labels[self.embedding.rows].astype(np.int32) + 1, int(labels.max()) + 1)

    def term(self, term: int) -> Symbols:
        codes, size = self._variables[self.embedding.variable(term)]
        return Symbols(at_lag(codes, self.embedding.rows, self.embedding.lag(term)), size)

    def joint(self, terms: Terms, start: Symbols | None = None) -> Symbols:
        """One code for each combination of `terms` (and of `start`) that occurs."""
        embedding, terms = self.embedding, np.asarray(terms, dtype=np.intp)
        gappy = embedding.gappy[embedding.variable(terms)]
        first = [] if start is None else [start]
        result = joint(chain(first, map(self.term, terms[gappy])), self.n_samples)
        n_known = np.count_nonzero(result.codes) if gappy.any() else self.n_samples
        for term in terms[~gappy]:
            # Once every sample stands alone, further terms change nothing.
            if result.size >= n_known:
                break
            result = combined(result, self.term(term))
        return result

    def symbols(self, terms: Terms) -> Symbols:
        return self.term(terms[0]) if len(terms) == 1 else self.joint(terms)

    def crosstab(self, target: Terms, given: Terms) -> Crosstab:
        classes = None
        if self.embedding.nuisance.names and (strata := self.embedding.strata(target)).any():
            classes = self.labels(strata)
        return Crosstab(self.symbols(target), self.joint(given, classes))

    def block(self, sources: Sequence[Terms] | np.ndarray) -> tuple[Block, np.ndarray]:
        """A block that holds `sources`, and their columns in it."""
        n_lagged = (len(self.embedding.lags) - 1) * self.embedding.n_variables
        many = len(sources) >= max(kernels.LANES, n_lagged) / 8
        # Counting a few columns too many is far cheaper than copying out those wanted.
        if many and isinstance(sources, np.ndarray) and self._are_lagged(sources):
            if sources.shape[1] == 1:
                block, column_of_term = self._every_term
                return block, column_of_term[sources[:, 0]]
            paired = sources.shape[1] == 2 and (sources[:, 0] != sources[:, 1]).all()
            if paired and len(sources) >= n_lagged**2 / 8:
                block, column_of_pair = self._every_pair
                return block, column_of_pair[tuple(self._every_term[1][sources.T])]
        return Block.of(list(map(self.symbols, sources))), np.arange(len(sources))

    def _are_lagged(self, terms: np.ndarray) -> bool:
        """Whether all are in `_every_term`, which leaves out the present."""
        lags = np.flatnonzero(np.bincount(self.embedding.lag(terms).ravel()))
        return set(lags.tolist()) <= set(self.embedding.lags[1:])

    def tables(
        self, query: Query, crosstab: Callable[[Terms, Terms], Crosstab] | None = None
    ) -> Iterator[tuple[Crosstab, Block, np.ndarray, np.ndarray]]:
        """Group a query's sources by their conditioning terms.

        Yields a table, a block, and some sources' places in the query and columns in the block.
        """
        crosstab = crosstab or self.crosstab
        sources: Any = query.sources
        firsts = sources[:, 0] if isinstance(sources, np.ndarray) else [s[0] for s in sources]
        inside = (np.reshape(firsts, (-1, 1)) == np.asarray(query.given)).any(axis=1)
        if len(places := np.flatnonzero(~inside)):
            array = isinstance(sources, np.ndarray)
            block, columns = self.block(sources[places] if array else [sources[p] for p in places])
            yield crosstab(query.target, query.given), block, places, columns
        for place in np.flatnonzero(inside):
            ((source, target, others),) = Query([sources[place]], query.target, query.given)
            block, columns = self.block([source])
            yield crosstab(target, others), block, np.array([place]), columns

    @cached_property
    def _every_term(self) -> tuple[Block, np.ndarray]:
        embedding = self.embedding
        terms = embedding.terms(range(embedding.n_variables), embedding.lags[1:])
        what = f"counting {len(terms):,} lagged terms"
        check_memory(2 * len(terms) * self.n_samples, what, "lower max_lag, or use fewer variables")
        column_of_term = np.zeros(terms.max() + 1, dtype=np.intp)
        column_of_term[terms] = np.arange(len(terms))
        return Block.of([self.term(term) for term in terms]), column_of_term

    @cached_property
    def _every_pair(self) -> tuple[Block, np.ndarray]:
        """With each pair's column, by the columns that its terms have in `_every_term`."""
        embedding = self.embedding
        terms = embedding.terms(range(embedding.n_variables), embedding.lags[1:])
        singles, (first, second) = list(map(self.term, terms)), np.triu_indices(len(terms), 1)
        column_of_pair = np.zeros((len(terms),) * 2, dtype=np.intp)
        column_of_pair[first, second] = column_of_pair[second, first] = np.arange(len(first))
        pairs = [combined(singles[a], singles[b]) for a, b in zip(first, second, strict=True)]
        return Block.of(pairs), column_of_pair


def _variable(columns: list[Symbols]) -> Symbols:
    live = [column for column in columns if column.codes.any()] or columns
    return live[0] if len(live) == 1 else joint(live, len(live[0].codes))
