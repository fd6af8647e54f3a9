"""Digests that tell one run's data, settings and method from another's, in any process."""

import hashlib
import inspect
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from typing import Any

import numpy as np

from tegraph import registry
from tegraph.contracts.component import Component, option_values
from tegraph.series.timeseries import TimeSeries

#: Raise this with any change to tegraph or its bundled plugins that alters a target's outcome.
METHOD = 2

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def run_digests(series: TimeSeries, settings: dict[str, Any]) -> dict[str, str]:
    rows = series.trial, series.step, series.age
    data = [series.values, series.names, series.columns, sorted(series.labels), *rows]
    return {name: digest(_described(value)) for name, value in ({"data": data} | settings).items()}


def method_versions(choices: Iterable[Any]) -> dict[str, Any]:
    """`METHOD`, and the version of each other package that these estimators and pruners may use."""
    names = set(_names(choices))
    providers = {
        entry.provider
        for entry in registry.installed()
        if entry.name in names or ("auto" in names and _offers_itself(entry.spec))
    }
    return {"tegraph": METHOD} | {name: version(name) for name in sorted(providers - {"tegraph"})}


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


def _names(choices: Iterable[Any]) -> Iterator[str]:
    for choice in choices:
        if isinstance(choice, Mapping):
            yield from _names(["auto", *choice.values()])
        elif isinstance(choice, Component):
            yield from _names([choice.label, getattr(choice, "estimator", None)])
        elif isinstance(choice, str):
            yield choice


def _offers_itself(spec: Any) -> bool:
    return bool(getattr(spec, "suits", None) or getattr(spec, "takes_over", None))


def _described(item: Any) -> Any:
    """What decides an option's effect, in a form that is the same in every process."""
    if isinstance(item, np.ndarray) and item.dtype.kind in "biuf":
        return [item.shape, hashlib.sha256(np.ascontiguousarray(item, "<f8").data).hexdigest()]
    if isinstance(item, Mapping):
        return sorted([repr(key), _described(value)] for key, value in item.items())
    if isinstance(item, list | tuple | np.ndarray):
        return list(map(_described, item))
    if isinstance(item, Component):
        return [item.label, _described(option_values(item))]
    if inspect.isfunction(item):
        # Of what a function has captured, only plain values are sure to stay as they are.
        captured = inspect.getclosurevars(item).nonlocals.values()
        plain = [value for value in captured if isinstance(value, str | int | float)]
        constants = [c for c in item.__code__.co_consts if not inspect.iscode(c)]
        return _described([item.__code__.co_names, constants, item.__defaults__, plain])
    return _ADDRESS.sub("", repr(item.item() if isinstance(item, np.generic) else item))
