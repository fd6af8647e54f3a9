"""One estimate straight from the user's columns, where making a series would take far longer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tegraph import registry
from tegraph.adjusting.plan import stated_lags
from tegraph.contracts import Estimator
from tegraph.discovery.analysis import PER_NAT, Options
from tegraph.discovery.choice import most_suited
from tegraph.errors import check_choice, check_whole
from tegraph.series.frame_times import may_hold_times, only_counts_rows
from tegraph.series.timeseries import TimeSeries

_FEWEST_ROWS = 5000
_ROWS_GLANCED_AT = 64


class Shortcut(NamedTuple):
    """An estimate in the user's unit, and data that give the same one the long way."""

    value: float
    raw: float
    n_samples: int
    data: Any


def shortcut(data: Any, roles: tuple[Any, Any, Any], options: Options) -> Shortcut | None:
    """None unless nothing is left to choose, to allow for or to warn of."""
    plain = options.adjust is False and options.mask is None and options.surrogates is None
    open_sources = options.lags is None and options.max_lag == "auto"
    if not plain or open_sources or options.history == "auto":
        return None
    source, target, given = map(as_names, roles)
    names = [*source, *target, *given]
    columns = _columns(data, names) if source and target else None
    if columns is None or (estimator := _estimator(options.estimator, columns)) is None:
        return None
    check_choice("unit", options.unit, PER_NAT)
    check_whole("seed", options.seed, 0)
    plan = stated_lags(options.max_lag, options.lags, options.history)
    if (depth := max(plan.sources[-1], plan.history)) > len(columns[0]) / 2:
        return None

    def terms(role: list, lags: Any) -> list[tuple[int, int]]:
        return [(names.index(name), lag) for name in role for lag in lags]

    known = terms(target, range(1, plan.history + 1)) + terms(given, plan.sources)
    found = estimator.direct(columns, terms(source, plan.sources), terms(target, [0]), known)
    if found is None:
        return None
    raw, corrected, copies = found
    kept = data if isinstance(data, TimeSeries) else dict(zip(names, copies, strict=True))
    per_nat = PER_NAT[options.unit]
    return Shortcut(max(corrected, 0) * per_nat, raw * per_nat, len(columns[0]) - depth, kept)


def as_names(role: Any) -> list:
    """A tuple may be one name, and so is left whole, unless it is empty."""
    several = isinstance(role, list) or (isinstance(role, tuple) and not role)
    return list(role) if several else [role]


def _estimator(choice: Any, columns: list[np.ndarray]) -> Estimator | None:
    if choice == "auto" and any((column[:_ROWS_GLANCED_AT] % 1).any() for column in columns):
        return None
    if isinstance(choice, str):
        name = most_suited({"symbol"}, {"symbol": 1}) if choice == "auto" else choice
        return registry.estimator(name)
    return choice if isinstance(choice, Estimator) else None


def _columns(data: Any, names: list[Any]) -> list[np.ndarray] | None:
    """Those named, if the data are one unbroken run of plain numbers."""
    if not all(type(name) in (str, int) for name in names) or len(set(names)) < len(names):
        return None
    table: Any = None
    if isinstance(data, TimeSeries):
        if data.age[-1] == len(data) - 1 and data.column_names == data.names and not data.labels:
            table = {name: data.values[:, data.index(name)] for name in names}
    elif isinstance(data, pd.DataFrame):
        numeric = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in data.dtypes)
        if numeric and only_counts_rows(data.index) and data.columns.is_unique:
            table = {name: data[name].to_numpy() for name in names if name in data}
    elif type(data) is np.ndarray and data.ndim == 2 and data.shape[1] < len(data):
        table = {name: data[:, name] for name in names if name in range(data.shape[1])}
    elif isinstance(data, Mapping):
        table = data
    if table is None or not all(name in table for name in names):
        return None
    shapes = {type(c) is np.ndarray and c.dtype.kind in "biuf" and c.shape for c in table.values()}
    shape = shapes.pop()
    if shapes or not shape or len(shape) > 1 or shape[0] < _FEWEST_ROWS:
        return None
    if isinstance(data, pd.DataFrame | Mapping):
        first = data[next(iter(data))]
        if may_hold_times(data, np.asarray(first)[0]):
            return None
    return [table[name] for name in names]
