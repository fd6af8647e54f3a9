"""The options that the analyses share, checked and applied to a series."""

import math
from bisect import bisect_left
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from tegraph.adjusting.nuisance import find_nuisance
from tegraph.adjusting.plan import LagPlan, Lags, Reach, chosen_lags, left_open, stated_lags
from tegraph.adjusting.reach import Reach as DataReach
from tegraph.adjusting.survey import Survey
from tegraph.contracts import Embedding, Estimates, Prepared, Pruner, Query
from tegraph.contracts.nuisance import Nuisance
from tegraph.discovery.choice import (
    LOAD_THAT_MISLEADS,
    Chooser,
    EstimatorChoice,
    Models,
    looks_back,
)
from tegraph.discovery.rows import as_mask, as_surrogates, check_surrogates
from tegraph.errors import InputError, TooFewSamples, check_choice, check_whole, listing, warn
from tegraph.running.scheduling import run_queries
from tegraph.running.workers import Workers
from tegraph.series.timeseries import TimeSeries

PER_NAT = {"nats": 1.0, "bits": 1 / math.log(2)}
# A chosen history has to leave room for the sources.
_LOAD_OF_A_HISTORY = 0.25


@dataclass(frozen=True)
class Options:
    """As `transfer_entropy` describes them."""

    estimator: EstimatorChoice
    max_lag: Reach
    lags: Lags
    history: Reach
    adjust: bool
    unit: str
    seed: int
    mask: Any = None
    surrogates: Any = None
    test: Any = "auto"


class Analysis:
    """A series with its embedding, and the estimators prepared on it so far.

    Parameters
    ----------
    targets : optional
        The variables for which lags are chosen; by default, all.
    every_lag : bool
        Whether chosen source lags run from 1 without a break, as a search can afford.
    table : optional
        The series that this one was selected from.
    plan : optional
        Lags that are already settled.
    nuisance : optional
        Nuisance terms that are already found, for this series and mask.
    pruners : optional
        Those that will run, since each may bring an estimator of its own.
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
        plan: LagPlan | None = None,
        nuisance: Nuisance | None = None,
        pruners: Sequence[Pruner] = (),
    ) -> None:
        check_choice("unit", options.unit, PER_NAT)
        if not isinstance(options.adjust, bool | np.bool_):
            raise InputError(f"adjust must be True or False, not {options.adjust!r}")
        table = series if table is None else table
        check_targets_exist(table, options.estimator)
        self.series, self.options, self.workers = series, options, workers or Workers()
        self.per_nat, self.seed = PER_NAT[options.unit], check_whole("seed", options.seed, 0)
        reach = options.max_lag, options.lags, options.history
        stated, mask = stated_lags(*reach), as_mask(series, options.mask)
        _check_length(series, plan or stated, mask)

        survey = cache(lambda: Survey(Embedding(series, [], mask=mask)))
        if nuisance is None and options.adjust:
            nuisance = find_nuisance(survey(), table, len(series.names))
        elif nuisance is not None and nuisance.names:
            survey().remove(nuisance.columns[survey().rows])
        choices = [options.estimator, *(p.estimator for p in pruners if p.estimator is not None)]
        settled = left_open(*reach) and all(map(looks_back, choices))
        self.plan = plan or chosen_lags(
            stated,
            lambda: DataReach(survey()),
            open_sources=options.lags is None and options.max_lag == "auto" and not settled,
            open_history=options.history == "auto" and not settled,
            targets=range(len(series.names)) if targets is None else targets,
            every_lag=every_lag,
        )
        self.lags = tuple(self.plan.sources)
        self._survey = survey if settled else None
        self.embedding = Embedding(
            series,
            [*self.lags, *range(1, self.plan.history + 1)],
            mask=mask,
            nuisance=nuisance,
            surrogates=as_surrogates(series, options.surrogates),
            seed=self.seed,
            open_ended=left_open(*reach),
        )
        check_surrogates(self.embedding)
        self._chooser = Chooser(self.embedding, options.test)

    def varying(self) -> list[int]:
        """The variables that can take part. The user is warned of the others."""
        series = self.series
        varies = [any(series.kinds[c] != "constant" for c in cs) for cs in series.columns]
        if idle := [name for name, live in zip(series.names, varies, strict=True) if not live]:
            warn(f"Constant or empty, and so linked to nothing: {listing(idle)}.")
        return np.flatnonzero(varies).tolist()

    def delays(self, targets: Collection[int]) -> dict[tuple[int, int], tuple[int, ...]]:
        """Where an estimator looks back by itself, the lags at which the data show each link."""
        return DataReach(self._survey()).delays(targets) if self._survey and targets else {}

    def prepared(
        self, targets: Sequence[int], choice: EstimatorChoice | None = None, *, pooled: bool = False
    ) -> Prepared:
        """The prepared estimator for `targets` taken together."""
        return self._chooser.choose(
            self.options.estimator if choice is None else choice, targets, pooled=pooled
        )

    def past(self, targets: Sequence[int], prepared: Prepared | None = None) -> np.ndarray:
        """The targets' own terms, nearest first; if chosen, as many as the estimator can carry."""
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

    def review(self, models: Models, choice: EstimatorChoice | None = None) -> None:
        """Check the targets left to "auto"; `prepared` then gives another estimator where needed.

        Each query's `given` are the terms that matter to its targets, and its sources the rest.
        """
        self._chooser.review(self.options.estimator if choice is None else choice, models)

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
        return {
            "estimator": " + ".join(dict.fromkeys(p.estimator.label for p in self._prepared)),
            "estimator_options": [repr(prepared.estimator) for prepared in self._prepared],
            "test": " + ".join(dict.fromkeys(p.method.test_label for p in self._prepared)),
            "max_lag": self.lags[-1],
            "lags": list(self.lags),
            "history": self.plan.history,
            "open_ended": self.embedding.open_ended,
            "adjust": bool(self.options.adjust),
            "adjusted_for": list(self.embedding.nuisance.names),
            "masked": self.options.mask is not None,
            "own_surrogates": self.options.surrogates is not None,
            "unit": self.options.unit,
            "seed": self.seed,
        }

    def deciding(self) -> dict[str, Any]:
        """The options as they bear on the result, to tell one run from another."""
        embedding, surrogates = self.embedding, self.embedding.surrogates
        scheme: list[Any] = [surrogates.blocks, surrogates.make]
        slow = embedding.nuisance.names or embedding.nuisance.drifting.any()
        if slow and not surrogates.within_stretches(embedding.rows, len(self.series)):
            # Release 0.1.0 gave p = 1 here, so its checkpoints must not match.
            scheme.append("no local shuffles")
        # The default test is left out, so that checkpoints from before the option match.
        stated = {k: v for k, v in vars(self.options).items() if k != "test" or v != "auto"}
        return stated | {
            "lags": self.lags,
            "history": [self.plan.history, self.plan.memories],
            "adjust": [bool(self.options.adjust), embedding.nuisance.names],
            "mask": as_mask(self.series, self.options.mask),
            "surrogates": scheme,
        }

    def notes(self) -> tuple[str, ...]:
        """What was done to the data."""
        names = self.embedding.nuisance.names
        adjusted = [f"Adjusted for: {', '.join(names)}."] if names else []
        return (*self.series.notes, *adjusted, *(note for p in self._prepared for note in p.notes))

    def reason(self) -> str:
        """Why the latest call of `prepared` gave what it did."""
        return next(reversed(self._chooser.chosen.values())).reason

    def choices(self) -> dict[str, dict[Hashable, str]]:
        """Each target's last estimator, and the reason for it."""
        last = {
            self.series.names[targets[0]]: chosen
            for (targets, _), chosen in self._chooser.chosen.items()
            if len(targets) == 1
        }
        return {
            "estimators": {name: chosen.prepared.estimator.label for name, chosen in last.items()},
            "reasons": {name: chosen.reason for name, chosen in last.items()},
        }

    @property
    def _prepared(self) -> list[Prepared]:
        return list(dict.fromkeys(chosen.prepared for chosen in self._chooser.chosen.values()))


def check_targets_exist(series: TimeSeries, choice: EstimatorChoice | None) -> None:
    """A misspelt target in a dict of estimators would otherwise get "auto" unnoticed."""
    if isinstance(choice, Mapping):
        series.indices(list(choice))


def overloaded(prepared: Prepared, query: Query) -> bool:
    """Whether the estimate for a query's one source is mostly an artefact of too few samples."""
    ((source, target, given),) = query
    return prepared.load(target, [*given, *source]) > LOAD_THAT_MISLEADS


def fullest_model(prepared: Prepared, query: Query) -> Query:
    """A query for `Analysis.review`, with its one source given too if the samples carry that."""
    everything = np.concatenate([query.given, *query.sources])
    carried = prepared.load(query.target, everything) <= 1
    return replace(query, given=everything) if carried else query


def _check_length(series: TimeSeries, plan: LagPlan, mask: np.ndarray | None) -> None:
    depth, needed = max(plan.sources[-1], plan.history), len(plan.sources) + plan.history + 2
    if (usable := np.count_nonzero(series.age >= depth)) < needed:
        raise TooFewSamples(
            f"lags up to {depth} need {needed} samples, as from {depth + needed} unbroken steps, "
            f"but the data give {usable} (their longest unbroken run has {series.age.max() + 1} "
            "steps); lower max_lag and history, or use more data"
        )
    if mask is not None and (usable := np.count_nonzero(series.age[mask] >= depth)) < needed:
        raise TooFewSamples(
            f"the mask leaves {usable} usable steps, and {needed} are needed; widen it"
        )
