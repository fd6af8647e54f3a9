"""The options that the analyses share, and their checks."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from tegraph.adjusting.plan import Lags, Reach
from tegraph.contracts import Pruner
from tegraph.discovery.choice import EstimatorChoice
from tegraph.errors import InputError, check_choice, check_whole
from tegraph.limits import FURTHEST_LAG
from tegraph.series.timeseries import TimeSeries

PER_NAT = {"nats": 1.0, "bits": 1 / math.log(2)}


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

    def check(self, series: TimeSeries) -> None:
        """Lags, mask, surrogates and test are checked where they are read."""
        check_choice("unit", self.unit, PER_NAT)
        if not isinstance(self.adjust, bool | np.bool_):
            raise InputError(f"adjust must be True or False, not {self.adjust!r}")
        check_targets_exist(series, self.estimator)
        check_whole("seed", self.seed, 0)


def check_targets_exist(series: TimeSeries, choice: EstimatorChoice | None) -> None:
    """A misspelt target in a dict of estimators would otherwise get "auto" unnoticed."""
    if isinstance(choice, Mapping):
        series.indices(list(choice))


def looks_within_a_step(
    option: Any, lags: Any, adjust: Any, pruners: Sequence[Pruner]
) -> tuple[bool, Any]:
    """What ``same_step=`` comes to, and ``lags=`` without its 0."""
    automatic, has_zero = isinstance(option, str) and option == "auto", False
    if not automatic and not isinstance(option, bool | np.bool_):
        raise InputError(f"same_step must be True, False or 'auto', not {option!r}")
    if isinstance(lags, Integral | Iterable) and not isinstance(lags, str):
        listed = list(islice(lags, FURTHEST_LAG + 2)) if isinstance(lags, Iterable) else [lags]
        lags = [lag for lag in listed if not (isinstance(lag, Integral) and lag == 0)]
        if (has_zero := len(lags) < len(listed)) and not lags:
            raise InputError("lags must reach the past too, as in [0, 1]: lag 0 is tested given it")
        if has_zero and not option:
            raise InputError("lags holds 0, which same_step=False rules out; drop one")
    able = pruners[-1].conditional or any(pruner.same_step for pruner in pruners)
    if automatic and not has_zero:
        return bool(able and np.all(adjust) and lags is None), lags
    if option and not able:
        raise InputError(
            f"the pruner {pruners[-1].label!r} cannot look within a step; use 'greedy' or "
            "'conditional', or leave out same_step and lag 0"
        )
    return bool(option), lags
