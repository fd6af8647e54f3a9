"""The estimator contract: one method at its smallest, with a prepared stage for speed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tegraph.contracts.component import Component
from tegraph.contracts.embedding import Embedding, Terms
from tegraph.contracts.query import Estimates, Query
from tegraph.contracts.search import UPGRADE_STEP, Search
from tegraph.errors import PluginError
from tegraph.series.timeseries import TimeSeries

# Enough for a t quantile near the normal one, and few enough to outlast most autocorrelation.
_INTERVAL_BLOCKS = 20


class Estimator(Component, ABC):
    """Estimates conditional mutual information. A subclass needs only `cmi`.

    Examples
    --------
    >>> class Linear(Estimator):
    ...     def cmi(self, source, target, given):
    ...         def spread(*parts):
    ...             return np.linalg.slogdet(np.atleast_2d(np.cov(np.hstack(parts).T)))[1]
    ...
    ...         apart = spread(source, given) + spread(target, given)
    ...         return (apart - spread(given) - spread(source, target, given)) / 2
    """

    #: Whether it sees beyond its terms where lags were left open, so that none need be chosen.
    looks_back = False
    #: Whether `adjust` may hand it logarithms or square roots of the data, without gross outliers.
    takes_any_scale = False
    #: Whether it is linear, so that `adjust` may undo a filter that all the columns share.
    linear = False
    #: Whether `null` is what shuffling the source would give, so that tests may draw from it.
    exact_null = False
    #: The test that ``test="auto"`` gives it: a name, or an `IndependenceTest`.
    default_test: Any = "permutation"

    @abstractmethod
    def cmi(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        """I(source; target | given) in nats, from finite arrays shaped (sample, column)."""

    def bias(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        """What to subtract from `cmi` to correct it. By default, nothing."""
        return 0.0

    def local(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> np.ndarray:
        """A value for each sample, whose mean is `cmi`. Optional."""
        raise NotImplementedError

    def null(
        self,
        source: np.ndarray,
        target: np.ndarray,
        given: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """`count` values of `cmi` as if the source told nothing, for programs that do the testing.

        By default the source is shuffled.
        """
        return np.array([self.cmi(rng.permutation(source), target, given) for _ in range(count)])

    def kernel_lags(self, series: TimeSeries) -> Sequence[int]:
        """Where lags are left open: those that stand for its own kernels on these data, if any.

        It then allows for slow change by itself, and the engine looks for no nuisance terms.
        """
        return ()

    def prepare(self, embedding: Embedding) -> "Prepared":
        """Take in a data set. Override this to do once the work that estimates share."""
        return Prepared(self, embedding)


class Prepared:
    """An estimator that has seen a data set. Each method here is built on `Estimator.cmi`.

    Every estimate uses the rows that are complete for its own terms, and allows for the
    embedding's nuisance terms.
    """

    #: Whether a search is so short that threads would only queue for the interpreter.
    quick = False
    #: Whether queries cost less together than apart, and their answers are remembered. The engine
    #: then asks several targets' `Pruner.first_query` in one batch.
    batched = False
    #: Whether `misfits` can find anything here, so that "auto" has reason to fit models for it.
    checks_fit = False
    #: Whether it compares each source with its own shifts, and so needs no negative controls.
    has_controls = False
    #: While the engine waits for a batch, a slow estimator may call ``progress(done, total)``.
    progress: Callable[[int, int], object] | None = None
    #: How many samples each column needs for `load` to stay at 1.
    samples_per_column = 5
    #: No estimate has fewer samples than this, however few its columns.
    least_samples = 0
    #: Set by the engine: the estimator with its test, and any other stage that the test reads.
    method: Any = None
    tested: "Prepared | None" = None

    def __init_subclass__(cls) -> None:
        if vars(cls).keys() & {"search", "start", "keeps_to_blocks"}:
            raise PluginError(
                f"{cls.__name__} brings its own Search, as of contract 1; {UPGRADE_STEP}"
            )
        if "misfits" in vars(cls):
            cls.checks_fit = True

    def __init__(self, estimator: Estimator, embedding: Embedding) -> None:
        self.estimator = estimator
        self.embedding = embedding
        #: What was done to the data, for results to report.
        self.notes: list[str] = []

    def estimate(self, queries: Sequence[Query]) -> list[Estimates]:
        """Answer a batch of queries, which may span targets."""
        answers, done, total = [], 0, sum(len(query.sources) for query in queries)
        for query in queries:
            raw, bias, n_samples, enough = np.zeros((4, len(query.sources)))
            for index, roles in enumerate(query):
                rows = self.embedding.complete_rows(*roles)
                n_samples[index] = len(rows)
                enough[index] = len(rows) >= self.fewest_samples(*roles)
                if enough[index]:
                    raw[index], bias[index] = self.estimate_one(*roles, rows)
                if self.progress:
                    self.progress(done := done + 1, total)
            answers.append(Estimates(raw, raw - bias, n_samples.astype(int), enough > 0))
        return answers

    def estimate_one(
        self, source: Terms, target: Terms, given: Terms, rows: np.ndarray
    ) -> tuple[float, float]:
        """The raw estimate on the complete `rows`, and its bias."""
        arrays = self.embedding.arrays(source, target, given, rows)
        return self.cmi(*arrays), self.estimator.bias(*arrays)

    def forget(self) -> None:
        """Free the answers that a `batched` estimator remembers: their targets are done."""

    def search(self, target: Terms, given: Terms, rng: np.random.Generator) -> Search:
        """Start a search for the terms that inform `target`."""
        if self.method is None:
            raise PluginError("only a stage that the engine prepared has a test; use task.search()")
        return self.method.search(self, target, given, rng)

    def misfits(self, queries: Sequence[Query], level: float) -> list[tuple[Terms, str] | None]:
        """Check cheaply, for ``"auto"``, whether each target has dependence beyond this estimator.

        A query's `given` are the terms found to matter, and its sources those that might. An alarm
        is the terms at fault, and a reason that reads on from the estimator's name. Its false
        positive rate may be `level`.
        """
        return [None] * len(queries)

    def fewest_samples(self, *roles: Terms) -> int:
        """Below this many samples there is no estimate on these terms."""
        columns, variable = self.embedding.numeric[1], self.embedding.variable
        width = sum(len(columns[variable(term)]) for terms in roles for term in terms)
        return max(width + self.embedding.nuisance.columns.shape[1] + 2, self.least_samples)

    def load(self, target: Terms, given: Terms) -> float:
        """The samples needed to condition on `given`, as a multiple of those that there are."""
        n_samples = len(self.embedding.complete_rows(target, given))
        return self.samples_per_column * self.fewest_samples(target, given) / max(n_samples, 1)

    def local(self, source: Terms, target: Terms, given: Terms) -> np.ndarray:
        """A value for each complete row, or NotImplementedError."""
        rows = self.embedding.complete_rows(source, target, given)
        return self.estimator.local(*self.embedding.arrays(source, target, given, rows))

    def residuals(self, target: Terms, given: Terms) -> np.ndarray:
        """A one-column target less its forecast, for each complete row, or NotImplementedError."""
        raise NotImplementedError

    def model(self, source: Terms, target: Terms, given: Terms) -> Any:
        """What was fitted for an estimate, for users to look into, or NotImplementedError."""
        raise NotImplementedError

    def standard_error(self, source: Terms, target: Terms, given: Terms) -> tuple[float, int]:
        """An estimate's standard error, from blocks of time, and its degrees of freedom."""
        rows = self.embedding.complete_rows(source, target, given)
        n_blocks = min(_INTERVAL_BLOCKS, len(rows))
        try:
            shares = [
                own.mean() for own in np.array_split(self.local(source, target, given), n_blocks)
            ]
        except NotImplementedError:
            blocks = np.array_split(np.arange(len(rows)), n_blocks)
            # The jackknife's pseudo-values vary as the blocks' means of local values would.
            kept = (np.delete(rows, block) for block in blocks)
            rests = (self.embedding.arrays(source, target, given, rest) for rest in kept)
            shares = [(n_blocks - 1) * self.cmi(*rest) for rest in rests]
        return float(np.std(shares, ddof=1)) / math.sqrt(n_blocks), n_blocks - 1

    def cmi(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        """`Estimator.cmi`, checked."""
        value = float(self.estimator.cmi(source, target, given))
        self.check(value)
        return value

    def check(self, values: float | np.ndarray) -> None:
        """Refuse NaN, which would otherwise pass every test of significance."""
        if np.isnan(values).any():
            raise PluginError(
                f"the estimator {self.estimator.label!r} returned NaN; "
                "use another estimator, or report this to its author"
            )
