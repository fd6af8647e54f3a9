"""The GAM estimator, and its prepared stage."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from tegraph import TimeSeries
from tegraph.contracts import Embedding, Estimates, Estimator, Prepared, Query, Terms, warn
from tegraph.errors import listing
from tegraph.limits import check_working_memory
from tegraph.numerics.kinds import transposed
from tegraph_gam.basis import Basis
from tegraph_gam.events import KERNEL_LAGS, PreparedEvents, are_events
from tegraph_gam.model import MOST_NONLINEAR_TERMS, NOTABLE, Model
from tegraph_gam.screening import screened, screened_pairs

# A fit for each source given all the others takes minutes beyond this many terms.
_MOST_TERMS = 40
# Pairs are tried by default while their products cost about as much as a few fits.
_CHEAP_CELLS = 2**23


@dataclass(frozen=True)
class GAM(Estimator):
    """Information under a generalised additive model with pairwise interactions.

    It is the gain in log-likelihood of a Gaussian, Poisson, negative binomial or Bernoulli
    forecaster, whichever suits the target.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 20_000, 1))
    >>> round(GAM().cmi(x, x**2 + noise, x[:, :0]), 1)
    0.5
    """

    workers = "threads"
    default_test = "score"
    takes_any_scale = True

    def cmi(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        prepared, roles = self._on_arrays(source, target, given)
        return prepared.gain(*roles)[0]

    def bias(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        prepared, roles = self._on_arrays(source, target, given)
        return prepared.gain(*roles)[1]

    def local(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> np.ndarray:
        prepared, roles = self._on_arrays(source, target, given)
        return prepared.local(*roles)

    def null(
        self,
        source: np.ndarray,
        target: np.ndarray,
        given: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """χ², as if all the source's functions and products had entered: on the safe side."""
        prepared, (own, _, others) = self._on_arrays(source, target, given)
        rows = prepared.embedding.rows
        terms, beside = ([prepared.basis.of(t, rows) for t in role] for role in (own, others))
        n_own, n_beside = (sum(len(term.factors) for term in role) for role in (terms, beside))
        dof = sum(len(t.linear) + len(t.squares) + len(t.curves) for t in terms)
        dof += n_own * min(n_beside, MOST_NONLINEAR_TERMS) + math.comb(n_own, 2)
        return rng.chisquare(dof * target.shape[1], count) / 2 / len(rows)

    def kernel_lags(self, series: TimeSeries) -> Sequence[int]:
        return KERNEL_LAGS if are_events(series) else ()

    def prepare(self, embedding: Embedding) -> "PreparedGAM | PreparedEvents":
        # A local baseline is an adjustment, and so no part of the textbook TE.
        adjusted = embedding.nuisance.robust and len(embedding.lags) > 1
        events = adjusted and are_events(embedding.series)
        return (PreparedEvents if events else PreparedGAM)(self, embedding)

    def _on_arrays(self, *roles: np.ndarray) -> tuple["PreparedGAM", list[np.ndarray]]:
        series, ends = TimeSeries(np.hstack(roles)), np.cumsum([role.shape[1] for role in roles])
        return PreparedGAM(self, Embedding(series, [])), np.split(np.arange(ends[-1]), ends[:-1])


class PreparedGAM(Prepared):
    samples_per_column = 4

    def __init__(self, estimator: Estimator, embedding: Embedding) -> None:
        super().__init__(estimator, embedding)
        check_working_memory(len(embedding.series), embedding.numeric[0].shape[1], 3)
        self.basis = Basis(embedding)
        self.cheap_pairs = _CHEAP_CELLS // (len(embedding.rows) + 1000)

    def screened(self, model: Model, sources: np.ndarray) -> np.ndarray:
        """About -log(p) for each row of one or two terms."""
        if sources.shape[1] == 2:
            return screened_pairs(model, sources)
        return screened(model, *self._for_screening, sources[:, 0])

    @cached_property
    def _for_screening(self) -> tuple[np.ndarray, np.ndarray]:
        """Every column's line and its square, in single precision, shape (row, column)."""
        lines = transposed(self.basis.linear.astype(np.float32))
        return lines, lines**2

    def modeller(self, target: Terms, n_kept: int) -> Callable[[Terms, Terms], Model | None]:
        """``model(given, beside)``, on the rows that `beside` has too. None if they are too few."""
        embedding = self.embedding

        @lru_cache(n_kept)
        def fitted(given: frozenset[int], gappy: frozenset[int]) -> Model | None:
            rows = embedding.complete_rows(target, list(given), list(gappy))
            enough = len(rows) >= self.fewest_samples(target, list(given), list(gappy - given))
            return Model(self.basis, target, list(given), rows) if enough else None

        def model(given: Terms, beside: Terms) -> Model | None:
            known = frozenset(map(int, given))
            gappy = frozenset(int(t) for t in beside if embedding.gappy[embedding.variable(t)])
            return fitted(known, gappy - known)

        return model

    def estimate(self, queries: Sequence[Query]) -> list[Estimates]:
        answers, done, total = [], 0, sum(len(query.sources) for query in queries)
        for query in queries:
            raw, bias, n_samples, enough = np.zeros((4, len(query.sources)))
            model = self.modeller(query.target, 3)
            for at, roles in enumerate(query):
                n_samples[at] = len(self.embedding.complete_rows(*roles))
                enough[at] = n_samples[at] >= self.fewest_samples(*roles)
                if enough[at]:
                    raw[at], bias[at] = self.gain(*roles, model=model)
                if self.progress:
                    self.progress(done := done + 1, total)
            answers.append(Estimates(raw, raw - bias, n_samples.astype(int), enough > 0))
        return answers

    def gain(
        self, source: Terms, target: Terms, given: Terms, *, model: Callable | None = None
    ) -> tuple[float, float]:
        """The raw estimate and its bias."""
        model = model or self.modeller(target, 2)
        if (reduced := model(given, source)) is None:
            return 0.0, 0.0
        evidence, n_rows = reduced.evidence(source), len(reduced.rows)
        of_score = evidence.statistic / 2 / n_rows, evidence.dof / 2 / n_rows
        if evidence.log_pvalue > math.log(NOTABLE) or not (full := model([*given, *source], ())):
            return of_score
        pairs = list(zip(full.fits, reduced.fits, strict=True))
        if any(more.exact > less.exact for more, less in pairs):
            warn(
                f"The past determines {listing(self.embedding.names(target))} with no noise, so "
                "the TE is unbounded: the value given is only the limit of precision."
            )
        raw = sum((more.log_likelihoods - less.log_likelihoods).mean() for more, less in pairs)
        bias = sum(more.optimism - less.optimism for more, less in pairs) / n_rows
        # A change in the shape of the errors is beyond the forecaster, but not beyond the test.
        return max((float(raw), bias), of_score, key=lambda found: found[0] - found[1])

    def local(self, source: Terms, target: Terms, given: Terms) -> np.ndarray:
        model = self.modeller(target, 2)
        local = np.zeros(len(self.embedding.complete_rows(source, target, given)))
        full, reduced = model([*given, *source], ()), model(given, source)
        for more, less in zip(full.fits, reduced.fits, strict=True) if full and reduced else ():
            local += more.log_likelihoods - less.log_likelihoods
        return local - local.mean() + self.gain(source, target, given, model=model)[0]

    def residuals(self, target: Terms, given: Terms) -> np.ndarray:
        """Pearson's for counts. Others stay on one scale, so that effects within a step add up."""
        model = self.modeller(target, 1)(given, ())
        if not model or not model.fits:
            return np.zeros(len(self.embedding.complete_rows(target, given)))
        (fit,) = model.fits
        return fit.errors if fit.noise_design is None else fit.errors / fit.roots

    def load(self, target: Terms, given: Terms) -> float:
        return max(super().load(target, given), min(len(given) / _MOST_TERMS, 2))
