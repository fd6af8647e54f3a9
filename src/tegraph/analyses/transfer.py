"""Transfer entropy between chosen variables."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from tegraph.analyses.analysis import (
    Analysis,
    Lags,
    Reach,
    check_targets_exist,
    fullest_model,
    overloaded,
)
from tegraph.analyses.choice import EstimatorChoice
from tegraph.contracts import Level, Prepared, Query, Terms
from tegraph.errors import InputError, listing, warn
from tegraph.series.timeseries import TimeSeries, as_series

_PVALUE_RANGE = Level(alpha=1, floor=1e-4)


@dataclass(frozen=True, eq=False)
class TransferEntropy:
    """One estimate. `pvalue`, `interval`, `local` and `model` are computed on first use.

    Attributes
    ----------
    value : float
        The bias-corrected estimate, never negative.
    raw : float
        The same before that correction.
    n_samples : int
        The time steps at which every term had a value.
    settings : dict
        What the options came to.
    reason : str
        Why this estimator was used.
    notes : tuple of str
        What was done to the data.
    """

    source: list[Hashable]
    target: list[Hashable]
    given: list[Hashable]
    value: float
    raw: float
    unit: str
    n_samples: int
    settings: dict[str, Any] = field(repr=False)
    reason: str = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    _prepared: Prepared = field(repr=False)
    _roles: tuple[Terms, Terms, Terms] = field(repr=False)
    _per_nat: float = field(repr=False)

    @cached_property
    def pvalue(self) -> float:
        """The chance of an estimate this large if the source told nothing."""
        source, target, given = self._roles
        search = self._prepared.search(target, given, np.random.default_rng(self.settings["seed"]))
        pvalue = search.test(source, _PVALUE_RANGE)
        self._prepared.check(pvalue)
        return pvalue

    @cached_property
    def interval(self) -> tuple[float, float]:
        """A 95% confidence interval around `value`."""
        from scipy.special import stdtrit

        error, dof = self._prepared.standard_error(*self._roles)
        quantile = float(stdtrit(dof, 0.975))
        margin = quantile * error * self._per_nat
        # Near 0 it is the square root of TE that is normal, so the upper end reaches further.
        skew = quantile**2 / (2 * self.n_samples) * self._per_nat
        return max(self.value - margin, 0.0), self.value + margin + skew

    @cached_property
    def local(self) -> pd.Series:
        """The transfer into each usable time step. Its mean is `raw`."""
        try:
            local = self._prepared.local(*self._roles)
        except NotImplementedError:
            raise InputError(
                f"the estimator {self._prepared.estimator.label!r} has no local values; "
                "use one that has"
            ) from None
        embedding = self._prepared.embedding
        index = embedding.series.row_index()[embedding.complete_rows(*self._roles)]
        return pd.Series(local * self._per_nat, index, name="local_te")

    @cached_property
    def model(self) -> Any:
        """What the estimator fitted, where it has something to show."""
        try:
            return self._prepared.model(*self._roles)
        except NotImplementedError:
            raise InputError(
                f"the estimator {self._prepared.estimator.label!r} has no fitted model to show; "
                "use one that has"
            ) from None

    def to_frame(self) -> pd.DataFrame:
        """The estimate as one row, with its p-value and interval."""
        roles = {"source": self.source, "target": self.target, "given": self.given}
        row: dict[str, Any] = {role: ", ".join(map(str, names)) for role, names in roles.items()}
        row |= {"value": self.value, "raw": self.raw, "unit": self.unit, "pvalue": self.pvalue}
        row |= {"low": self.interval[0], "high": self.interval[1], "n_samples": self.n_samples}
        table = pd.DataFrame([row])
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
    max_lag: Reach = "auto",
    lags: Lags = None,
    history: Reach = "auto",
    adjust: bool = True,
    unit: str = "nats",
    seed: int = 0,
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
    max_lag : int
        The source's lags are 1 to this. ``"auto"`` is 1.
    lags : list of int, optional
        Exact source lags, in place of `max_lag`.
    history : int
        The target's own lags are 1 to this. ``"auto"`` is 1.
    adjust : bool
        Whether to allow for nuisance terms. None are detected yet.
    unit : {"nats", "bits"}
    seed : int
        Fixes the surrogates, and any training.

    Examples
    --------
    >>> from tegraph import simulate
    >>> result = transfer_entropy(simulate.sr(1000).data, "S", "R", unit="bits")
    >>> round(result.value, 1), result.pvalue < 0.001
    (1.0, True)
    """
    whole = as_series(data)
    check_targets_exist(whole, estimator)
    names = _role_names(whole, source=source, target=target, given=given)
    series = whole.select([name for role in names for name in role])
    analysis = Analysis(series, estimator, max_lag, lags, history, adjust, unit, seed)
    analysis.varying()

    sources, targets, others = (series.indices(role) for role in names)
    terms = analysis.embedding.terms
    conditions = np.concatenate([terms(targets, analysis.history), terms(others, analysis.lags)])
    roles = terms(sources, analysis.lags), terms(targets, 0), conditions
    query = Query([roles[0]], *roles[1:])
    analysis.review({tuple(targets): fullest_model(analysis.prepared(targets), query)})
    prepared = analysis.prepared(targets)
    ((raw, value, n_samples, enough),) = analysis.estimate([(prepared, query)])
    if not enough[0]:
        raise InputError(
            f"{listing(series.names)} have {n_samples[0]} complete samples together, and the "
            f"estimator {prepared.estimator.label!r} needs {prepared.fewest_samples(*roles)}; "
            "use fewer variables or lags, or more data"
        )
    if overloaded(prepared, query):
        warn(
            f"{n_samples[0]} samples are too few for the TE from {listing(names[0])} to "
            f"{listing(names[1])} on this many terms; use fewer lags, variables or bins."
        )
    return TransferEntropy(
        *names,
        value=float(value[0]),
        raw=float(raw[0]),
        unit=unit,
        n_samples=int(n_samples[0]),
        settings=analysis.settings(),
        reason=analysis.reason(),
        notes=analysis.notes(),
        _prepared=prepared,
        _roles=roles,
        _per_nat=analysis.per_nat,
    )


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
