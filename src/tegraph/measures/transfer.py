"""Transfer entropy between chosen variables."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from tegraph.adjusting.plan import Lags, Reach
from tegraph.contracts import Level, Prepared, Query, Terms
from tegraph.discovery.analysis import Analysis, fullest_model, overloaded
from tegraph.discovery.choice import EstimatorChoice
from tegraph.discovery.options import PER_NAT, Options
from tegraph.discovery.rows import check_source_can_move, series_for
from tegraph.errors import InputError, TooFewSamples, listing, warn
from tegraph.graph.display import Displayed
from tegraph.numerics.pvalues import sidak
from tegraph.series.timeseries import TimeSeries
from tegraph.significance.effects import Effect, Effects
from tegraph.significance.intervals import Uncertain

# A p-value is reported whatever its size. Resolving one below 1e-4 takes over 10,000 surrogates.
_PVALUE_RANGE = Level(alpha=1, floor=1e-4)


@dataclass(frozen=True, eq=False, repr=False)
class TransferEntropy(Displayed):
    """One estimate. `pvalue`, `interval`, `local` and `model` are computed on first use.

    Attributes
    ----------
    value : float
        The bias-corrected estimate, never negative.
    raw : float
        The same before that correction.
    n_samples : int
        The time steps at which every term had a value.
    settings, reason, notes
        What the options came to, why this estimator was used, and what was done to the data.
    """

    source: list[Hashable]
    target: list[Hashable]
    given: list[Hashable]
    value: float
    raw: float
    unit: str
    n_samples: int
    settings: dict[str, Any]
    reason: str
    notes: tuple[str, ...]
    _prepared: Prepared
    _roles: tuple[Terms, Terms, Terms]
    _n_searches: float

    @cached_property
    def pvalue(self) -> float:
        """Under the null hypothesis of no transfer, Šidák-corrected for any search over lags."""
        (source, target, given), prepared = self._roles, self._prepared
        rows = prepared.embedding.complete_rows(source, target, given)
        check_source_can_move(prepared.embedding, source, rows)
        search = prepared.search(target, given, np.random.default_rng(self.settings["seed"]))
        prepared.check(pvalue := search.test(source, _PVALUE_RANGE))
        return sidak(pvalue, self._n_searches)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """A 95% confidence interval around `value`, from its spread over blocks of time."""
        error = self._prepared.standard_error(*self._roles)
        per_nat = PER_NAT[self.unit]
        low, high = Uncertain(self.value / per_nat, self.n_samples, *error).interval
        return min(low * per_nat, self.value), high * per_nat

    @cached_property
    def _effect(self) -> Effect:
        source, target, given = self._roles
        return Effects(self._prepared.embedding).of(Query([source], target, given))[0]

    @property
    def effect(self) -> float:
        """The partial correlation at the source's strongest lag. NaN for labels and vectors."""
        return self._effect.correlation

    @property
    def sign(self) -> int:
        """+1 or -1; 0 where the effect is not told from zero, or is not monotonic."""
        return self._effect.sign

    @cached_property
    def local(self) -> pd.Series:
        """The transfer into each usable time step. Its mean is `raw`."""
        local = self._optional(self._prepared.local, "local values")
        embedding = self._prepared.embedding
        index = embedding.series.row_index()[embedding.complete_rows(*self._roles)]
        return pd.Series(local * PER_NAT[self.unit], index, name="local_te")

    @cached_property
    def model(self) -> Any:
        """What the estimator fitted, where it has something to show."""
        return self._optional(self._prepared.model, "fitted model to show")

    def _optional(self, method: Callable[..., Any], what: str) -> Any:
        try:
            return method(*self._roles)
        except NotImplementedError:
            label = self._prepared.estimator.label
            raise InputError(f"the estimator {label!r} has no {what}; use one that has") from None

    def to_frame(self) -> pd.DataFrame:
        """The estimate as one row, with its p-value and interval."""
        roles = {"source": self.source, "target": self.target, "given": self.given}
        row: dict[str, Any] = {role: ", ".join(map(str, names)) for role, names in roles.items()}
        row |= {"value": self.value, "raw": self.raw, "unit": self.unit, "pvalue": self.pvalue}
        row |= {"low": self.interval[0], "high": self.interval[1], "n_samples": self.n_samples}
        table = pd.DataFrame([row | {"effect": self.effect, "sign": self.sign}])
        table.attrs = {"settings": self.settings, "reason": self.reason, "notes": self.notes}
        return table

    def __float__(self) -> float:
        return self.value


def transfer_entropy(
    data: Any,
    source: Any,
    target: Any,
    *,
    given: Any = (),
    estimator: EstimatorChoice = "auto",
    test: Any = "auto",
    max_lag: Reach = "auto",
    lags: Lags = None,
    history: Reach = "auto",
    adjust: bool = True,
    unit: str = "nats",
    seed: int = 0,
    mask: Any = None,
    surrogates: Any = None,
) -> TransferEntropy:
    """Measure what the past of `source` tells about `target`, beyond its own past (Schreiber 2000).

    Parameters
    ----------
    data
        A `TimeSeries`, or anything that it takes.
    source, target, given : name or list of names
        Several names act as one vector. `given` is conditioned on, at the source's lags.
    estimator : str, Estimator or dict
        A name, an object, or a dict of these by target.
    test : str or IndependenceTest
        The test of conditional independence behind `pvalue`. ``"auto"`` is the estimator's own.
    max_lag : int or "auto"
        The source's lags are 1 to this. ``"auto"`` is 1, and any further lag that clearly acts.
    lags : list of int, optional
        Exact source lags, in place of `max_lag`.
    history : int or "auto"
        The target's own lags are 1 to this. ``"auto"`` follows the target's memory.
    adjust : bool
        Whether to allow for trend, season, evoked response, volatility and sequencing depth.
    unit : {"nats", "bits"}
    seed : int
        Fixes the surrogates, and any training.
    mask : array of bool, optional
        The time steps to analyse: a flag for each row, or for each step of a trial. Their lags
        may reach into the others.
    surrogates : callable or array, optional
        ``surrogates(values, rng)`` returns a stand-in for one source's (row, column) array. Or a
        label for each row: permutations then exchange only rows with the same label.

    Examples
    --------
    >>> from tegraph import simulate
    >>> result = transfer_entropy(simulate.sr(1000).data, "S", "R", unit="bits")
    >>> round(result.value, 1), result.pvalue < 0.001
    (1.0, True)
    """
    options = Options(estimator, max_lag, lags, history, adjust, unit, seed, mask, surrogates, test)
    series = series_for(data, mask, surrogates, source, target, given)
    transfer = Transfer(series, source, target, given, options)
    return transfer.measure(transfer.analysis.lags)


class Transfer:
    """The variables of one transfer entropy in their roles, to be measured at any of its lags."""

    def __init__(
        self, table: TimeSeries, source: Any, target: Any, given: Any, options: Options
    ) -> None:
        self._table = table
        self._names = _role_names(table, source=source, target=target, given=given)
        series = table.select([name for role in self._names for name in role])
        self._sources, self._targets, self._others = map(series.indices, self._names)
        self.analysis = Analysis(series, options, targets=self._targets, table=table)
        self.analysis.varying()
        model = partial(fullest_model, *self._question(self.analysis.lags))
        self.analysis.review({tuple(self._targets): model})

    def measure(self, lags: Sequence[int]) -> TransferEntropy:
        analysis, (prepared, query) = self.analysis, self._question(lags)
        ((raw, value, n_samples, enough),), (roles,) = analysis.estimate([(prepared, query)]), query
        if not enough[0]:
            raise TooFewSamples(
                f"{listing(analysis.series.names)} have {n_samples[0]} complete samples together, "
                f"and the estimator {prepared.estimator.label!r} needs "
                f"{prepared.fewest_samples(*roles)}; use fewer variables or lags, or more data"
            )
        if overloaded(prepared, query):
            warn(
                f"{n_samples[0]} samples are too few for the TE from {listing(self._names[0])} to "
                f"{listing(self._names[1])} on this many terms; use fewer lags, variables or bins."
            )
        source, target, given = self._names
        found = float(value[0]), float(raw[0]), analysis.options.unit, int(n_samples[0])
        record = analysis.settings(), analysis.reason(), analysis.notes()
        fields = source, target, given, *found, *record, prepared, roles, analysis.plan.n_searches
        return TransferEntropy(*fields)

    def within(self, mask: np.ndarray) -> TransferEntropy | None:
        """With the same lags and estimator, on the rows of `mask`; None if they are too few."""
        analysis = self.analysis
        estimator = analysis.prepared(self._targets).estimator
        options = replace(analysis.options, estimator=estimator, mask=mask)
        part = copy(self)
        try:
            part.analysis = Analysis(
                analysis.as_given, options, table=self._table, plan=analysis.plan
            )
            return part.measure(analysis.lags)
        except TooFewSamples:
            return None

    def _question(self, lags: Sequence[int]) -> tuple[Prepared, Query]:
        analysis, terms = self.analysis, self.analysis.embedding.terms
        given = np.concatenate([analysis.past(self._targets), terms(self._others, lags)])
        query = Query([terms(self._sources, lags)], terms(self._targets, 0), given)
        return analysis.prepared(self._targets), query


def _role_names(series: TimeSeries, **roles: Any) -> tuple[list, list, list]:
    names = {role: [series.names[at] for at in series.indices(roles[role])] for role in roles}
    if not names["source"] or not names["target"]:
        raise InputError("source and target each need at least one variable")
    for first, second in combinations(names, 2):
        if shared := [name for name in names[first] if name in names[second]]:
            raise InputError(
                f"{listing(shared)} cannot be both {first} and {second}; give each variable one "
                "role (the target's own past is always conditioned on)"
            )
    return names["source"], names["target"], names["given"]
