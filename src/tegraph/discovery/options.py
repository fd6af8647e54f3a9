"""The options that the analyses share, and their checks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tegraph.adjusting.plan import Lags, Reach
from tegraph.discovery.choice import EstimatorChoice
from tegraph.errors import InputError, check_choice, check_whole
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
