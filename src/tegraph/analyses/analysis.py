"""The options that the four analyses share, checked and applied to a series."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np

from tegraph.analyses.choice import LOAD_THAT_MISLEADS, Chooser, EstimatorChoice
from tegraph.analyses.scheduling import Progress, run_queries
from tegraph.contracts import Embedding, Estimates, Prepared, Query, TimeSeries
from tegraph.errors import InputError, check_choice, check_whole, listing, warn

Reach: TypeAlias = int | Literal["auto"]
Lags: TypeAlias = int | Iterable[int] | None

_PER_NAT = {"nats": 1.0, "bits": 1 / math.log(2)}


class Analysis:
    """A series with its embedding, and the estimators prepared on it so far."""

    def __init__(
        self,
        series: TimeSeries,
        estimator: EstimatorChoice,
        max_lag: Reach,
        lags: Lags,
        history: Reach,
        adjust: bool,
        unit: str,
        seed: int,
        progress: Progress = None,
    ) -> None:
        check_choice("unit", unit, _PER_NAT)
        if not isinstance(adjust, bool | np.bool_):
            raise InputError(f"adjust must be True or False, not {adjust!r}")
        self.series, self.estimator, self.adjust = series, estimator, bool(adjust)
        self.unit, self.per_nat, self.progress = unit, _PER_NAT[unit], progress
        self.seed = check_whole("seed", seed, 0)
        self.history = range(1, _reach("history", history) + 1)
        source_lags = _source_lags(max_lag, lags)
        _check_length(series, source_lags, len(self.history))
        self.lags = tuple(source_lags)
        open_ended = left_open(max_lag, lags, history)
        self.embedding = Embedding(
            series, [*self.lags, *self.history], seed=self.seed, open_ended=open_ended
        )
        self._chooser = Chooser(self.embedding)

    def varying(self) -> list[int]:
        """The variables that can take part. The user is warned of the others."""
        series = self.series
        varies = [any(series.kinds[c] != "constant" for c in cs) for cs in series.columns]
        if idle := [name for name, live in zip(series.names, varies, strict=True) if not live]:
            warn(f"Constant or empty, and so linked to nothing: {listing(idle)}.")
        return np.flatnonzero(varies).tolist()

    def prepared(self, targets: Sequence[int], choice: EstimatorChoice | None = None) -> Prepared:
        """The prepared estimator for `targets` taken together."""
        return self._chooser.choose(self.estimator if choice is None else choice, targets)

    def review(
        self, models: Mapping[tuple[int, ...], Query], choice: EstimatorChoice | None = None
    ) -> None:
        """Check the targets left to "auto"; `prepared` then gives another estimator where needed.

        Each query's `given` are the terms that matter to its targets, and its sources the rest.
        """
        self._chooser.review(self.estimator if choice is None else choice, models)

    def estimate(self, questions: Sequence[tuple[Prepared, Query]]) -> list[Estimates]:
        """Answer in a batch for each estimator, in the user's unit. NaN means too few samples."""
        answers: dict[int, Estimates] = {}
        for prepared in dict.fromkeys(asked for asked, _ in questions):
            places = [at for at, (asked, _) in enumerate(questions) if asked is prepared]
            queries = [questions[at][1] for at in places]
            batch = run_queries(prepared, queries, self.progress)
            for at, (raw, corrected, n_samples, enough) in zip(places, batch, strict=True):
                prepared.check(raw + corrected)
                scale = np.where(enough, self.per_nat, np.nan)
                corrected = np.maximum(corrected, 0)
                answers[at] = Estimates(raw * scale, corrected * scale, n_samples, enough)
        return [answers[at] for at in range(len(questions))]

    def settings(self) -> dict[str, Any]:
        """What the options came to, as plain values."""
        return {
            "estimator": " + ".join(dict.fromkeys(p.estimator.label for p in self._prepared)),
            "estimator_options": [repr(prepared.estimator) for prepared in self._prepared],
            "max_lag": self.lags[-1],
            "lags": list(self.lags),
            "history": len(self.history),
            "open_ended": self.embedding.open_ended,
            "adjust": self.adjust,
            "adjusted_for": list(self.embedding.nuisance.names),
            "unit": self.unit,
            "seed": self.seed,
        }

    def notes(self) -> tuple[str, ...]:
        """What was done to the data."""
        return (*self.series.notes, *(note for p in self._prepared for note in p.notes))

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


def left_open(max_lag: Reach, lags: Lags, history: Reach) -> bool:
    """Whether the user has set no limit on how far back to look."""
    return lags is None and bool(max_lag == history == "auto")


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


def _reach(option: str, value: Reach) -> int:
    return 1 if isinstance(value, str) and value == "auto" else check_whole(option, value, 1)


def _source_lags(max_lag: Reach, lags: Lags) -> Sequence[int]:
    if lags is None:
        return range(1, _reach("max_lag", max_lag) + 1)
    if max_lag != "auto":
        raise InputError("max_lag and lags both set the source's lags; pass only one")
    listed: Any = list(lags) if isinstance(lags, Iterable) else [lags]
    if not listed or not all(isinstance(lag, Integral) and int(lag) >= 1 for lag in listed):
        raise InputError(f"lags must be whole numbers of at least 1, such as [2, 3], not {lags!r}")
    return sorted({int(lag) for lag in listed})


def _check_length(series: TimeSeries, lags: Sequence[int], history: int) -> None:
    depth, needed = max(lags[-1], history), len(lags) + history + 2
    if (usable := np.count_nonzero(series.age >= depth)) < needed:
        raise InputError(
            f"lags up to {depth} need {needed} samples, as from {depth + needed} unbroken steps, "
            f"but the data give {usable} (their longest unbroken run has {series.age.max() + 1} "
            "steps); lower max_lag and history, or use more data"
        )
