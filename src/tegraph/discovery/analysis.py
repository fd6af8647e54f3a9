"""A series with its options applied: the embedding, and the estimators prepared on it."""

from bisect import bisect_left
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from tegraph.adjusting.filters import unfiltered
from tegraph.adjusting.plan import Plan, left_open, make_plan, stated_lags
from tegraph.adjusting.repairs import Repaired, repaired
from tegraph.contracts import Embedding, Estimates, Prepared, Pruner, Query, Terms
from tegraph.contracts.nuisance import Nuisance
from tegraph.discovery import record
from tegraph.discovery.choice import (
    LOAD_THAT_MISLEADS,
    Chooser,
    EstimatorChoice,
    Models,
    kernel_lags,
    looks_back,
    may_be_linear,
    takes_any_scale,
)
from tegraph.discovery.options import PER_NAT, Options
from tegraph.discovery.rows import as_mask, as_surrogates, check_surrogates
from tegraph.errors import counted, listing, warn
from tegraph.running.scheduling import run_queries
from tegraph.running.workers import Workers
from tegraph.same_step.factors import factor_past
from tegraph.series.timeseries import TimeSeries

# A chosen history has to leave room for the sources.
_LOAD_OF_A_HISTORY = 0.25


class Analysis:
    """What the measures and a discovery ask their questions of.

    Parameters
    ----------
    targets : optional
        The variables for which lags are chosen; by default, all.
    every_lag : bool
        Whether chosen source lags run from 1 without a break, as a search can afford.
    table : optional
        The series that this one was selected from.
    plan : optional
        Its lags are used as they are.
    nuisance : optional
        Nuisance terms that are already found, for this series and mask.
    pruners : optional
        Those that will run, since each may bring an estimator of its own.
    whitened : bool
        Whether the lags that are set come from a search that undid a filter, as this then does.
    """

    def __init__(
        self,
        series: TimeSeries,
        options: Options,
        workers: Workers | None = None,
        *,
        targets: Collection[int] | None = None,
        every_lag: bool = False,
        table: TimeSeries | None = None,
        plan: Plan | None = None,
        nuisance: Nuisance | None = None,
        pruners: Sequence[Pruner] = (),
        whitened: bool = False,
    ) -> None:
        table = series if table is None else table
        options.check(table)
        self._again = partial(
            Analysis, series, workers=workers, targets=targets, every_lag=every_lag
        )
        self._pruners = pruners
        #: Of each variable on each hidden driver that `beside_factors` allowed for.
        self.loadings = np.empty((len(series.names), 0))
        #: What a search has to say for itself, after the other `notes`.
        self.remarks: list[str] = []
        #: `series` is this after the repairs of `adjust`.
        self.as_given, n_notes = series, len(series.notes)
        choices = [options.estimator, *(p.estimator for p in pruners if p.estimator is not None)]
        any_scale = options.adjust and all(map(takes_any_scale, choices))
        series, usable, logged = (
            repaired(series, any_scale=any_scale) if options.adjust else Repaired(series)
        )
        self.options, self.workers = options, workers or Workers()
        self.per_nat, self.seed = PER_NAT[options.unit], int(options.seed)
        reach = options.max_lag, options.lags, options.history
        stated, mask = plan or stated_lags(*reach), as_mask(series, options.mask)
        if usable is not None:
            mask = usable if mask is None else mask & usable
        own_lags = left_open(*reach) and all(map(looks_back, choices))
        choosing = plan is None and not own_lags
        alone = choosing and options.adjust and left_open(*reach) and len(choices) == 1
        #: The lags that stand for the estimator's own kernels, if it has any for these data.
        self.kernels = kernel_lags(series, options.estimator) if alone else ()
        if self.kernels:
            stated, choosing = Plan(self.kernels, 1), False
            nuisance = replace(Nuisance.none(len(series), len(series.names)), robust=True)
        planned = partial(
            make_plan,
            table=table,
            adjust=options.adjust,
            open_sources=choosing and options.lags is None and options.max_lag == "auto",
            open_history=choosing and options.history == "auto",
            with_delays=own_lags,
            targets=range(len(series.names)) if targets is None else targets,
            every_lag=every_lag,
        )
        stated = replace(stated, nuisance=nuisance)
        known = nuisance or (plan and plan.nuisance)
        if not (weights := known.whitening if known else ()):
            may_whiten = (alone or whitened) and not known and may_be_linear(options.estimator)
            self.plan = planned(series, stated, mask=mask, may_whiten=may_whiten)
            weights = self.plan.nuisance.whitening if self.plan.nuisance else ()
        if weights:
            series, whole = unfiltered(series, weights)
            mask = whole if mask is None else mask & whole
            self.plan = planned(series, stated, mask=mask, may_whiten=False)
        self.plan = replace(self.plan, scales=series.notes[n_notes:])
        if found := self.plan.nuisance:
            self.plan = replace(self.plan, nuisance=replace(found, whitening=weights))
            series = series.cut_at(found.jumps) if found.jumps else series
        self.series, self.lags = series, tuple(self.plan.sources)
        self.embedding = Embedding(
            series,
            [*self.lags, *range(1, self.plan.history + 1)],
            mask=mask,
            nuisance=self.plan.nuisance,
            surrogates=as_surrogates(series, options.surrogates),
            seed=self.seed,
            open_ended=left_open(*reach),
            logged=logged,
        )
        check_surrogates(self.embedding)
        self.chooser = Chooser(self.embedding, options.estimator, options.test)

    def beside_factors(self, loadings: np.ndarray) -> "Analysis":
        """The same, with the past of these hidden drivers among the nuisance terms."""
        own, past = self.embedding.nuisance, factor_past(self.embedding, loadings)
        names = (*own.names, f"the past of {counted(loadings.shape[1], 'hidden driver')}")
        columns = np.hstack([own.columns, past])
        nuisance = replace(own, names=names, columns=columns, n_of_factors=past.shape[1])
        analysis = self._again(self.options, nuisance=nuisance, pruners=self._pruners)
        analysis.loadings = loadings
        return analysis

    def with_chosen_lags(self) -> "Analysis":
        """The same under "auto", for an estimator that finds its own lags."""
        options = replace(self.options, estimator="auto", test="auto")
        analysis = self._again(options, nuisance=self.plan.nuisance, targets=None)
        analysis.loadings = self.loadings
        return analysis

    def residuals(self, prepared: Prepared, target: Terms, given: Terms) -> np.ndarray:
        """From a flexible estimator if `prepared` makes no forecast, and none if neither does."""
        for own in chain([prepared], islice(self.chooser.flexible(), 1)):
            with suppress(NotImplementedError):
                return own.residuals(target, given)
        return np.empty(0)

    def varying(self) -> list[int]:
        """The variables that can take part. The user is warned of the others."""
        series = self.series
        varies = [any(series.kinds[c] != "constant" for c in cs) for cs in series.columns]
        if idle := [name for name, live in zip(series.names, varies, strict=True) if not live]:
            warn(f"Constant or empty, and so linked to nothing: {listing(idle)}.")
        return np.flatnonzero(varies).tolist()

    def prepared(
        self, targets: Sequence[int], choice: EstimatorChoice | None = None, *, pooled: bool = False
    ) -> Prepared:
        """The prepared estimator for `targets` taken together."""
        return self.chooser.choose(targets, choice, pooled=pooled)

    def review(self, models: Models) -> None:
        """Check the fit of targets left to "auto"; `prepared` then switches those that fail."""
        self.chooser.review(models)

    def past(self, targets: Sequence[int], prepared: Prepared | None = None) -> np.ndarray:
        """The targets' own terms, nearest first; if chosen, as many as the samples allow."""
        terms, memories = self.embedding.terms, self.plan.memories
        if memories is None or self.plan.history == 1:
            return np.sort(terms(targets, range(1, self.plan.history + 1)))

        def strongest(count: int) -> np.ndarray:
            return np.sort(
                np.concatenate([terms(t, memories.get(t, [1])[:count]) for t in targets])
            )

        load, present = (prepared or self.prepared(targets)).load, terms(targets, 0)
        counts = range(2, max(len(memories.get(target, ())) for target in targets) + 1)
        n_more = bisect_left(
            counts, True, key=lambda n: load(present, strongest(n)) > _LOAD_OF_A_HISTORY
        )
        return strongest(1 + n_more)

    def estimate(
        self, questions: Sequence[tuple[Prepared, Query]], *, repeatable: bool = False
    ) -> list[Estimates]:
        """Answer in a batch for each estimator, in the user's unit. NaN means too few samples.

        With `repeatable`, an estimator whose rounding depends on the batch gets it whole.
        """
        answers: dict[int, Estimates] = {}
        for prepared in dict.fromkeys(asked for asked, _ in questions):
            places = [at for at, (asked, _) in enumerate(questions) if asked is prepared]
            queries, here = [questions[at][1] for at in places], repeatable and prepared.batched
            batch = run_queries(prepared, queries, self.workers, here=here)
            for at in reversed(places):
                answers[at] = self.in_unit(prepared, batch.pop())
        return [answers[at] for at in range(len(questions))]

    def in_unit(self, prepared: Prepared, answer: Estimates) -> Estimates:
        raw, corrected, n_samples, enough = answer
        prepared.check(raw + corrected)
        scale = np.where(enough, self.per_nat, np.nan)
        return Estimates(raw * scale, np.maximum(corrected, 0) * scale, n_samples, enough)

    def settings(self) -> dict[str, Any]:
        """What the options came to, as plain values."""
        return record.settings(self.options, self.plan, self.embedding, self.chooser.used)

    def notes(self) -> tuple[str, ...]:
        """What was done to the data."""
        return (*record.notes(self.embedding, self.chooser.used), *self.remarks)

    def reason(self) -> str:
        """Why the latest call of `prepared` gave what it did."""
        return next(reversed(self.chooser.chosen.values())).reason

    def choices(self) -> dict[str, dict[Hashable, str]]:
        """Each target's last estimator, and the reason for it."""
        names, chosen = self.series.names, self.chooser.chosen
        last = {names[own[0]]: one for (own, _), one in chosen.items() if len(own) == 1}
        return {
            "estimators": {name: one.prepared.estimator.label for name, one in last.items()},
            "reasons": {name: one.reason for name, one in last.items()},
        }


def overloaded(prepared: Prepared, query: Query) -> bool:
    """Whether the estimate for a query's one source is mostly an artefact of too few samples."""
    ((source, target, given),) = query
    return prepared.load(target, [*given, *source]) > LOAD_THAT_MISLEADS


def fullest_model(prepared: Prepared, query: Query) -> Query:
    """A query for `Analysis.review`, with its one source given too if the samples suffice."""
    everything = np.concatenate([query.given, *query.sources])
    suffice = prepared.load(query.target, everything) <= 1
    return replace(query, given=everything) if suffice else query
