"""What a pruner gives for one target, as JSON and back."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from tegraph.contracts import Estimates, Link, Selection

#: A `Selection` or a round's JSON value, and its links' estimates if they were made with it.
Found = tuple[Any, Estimates | None]


def stored(value: Any, estimates: Estimates | None = None) -> dict[str, Any]:
    """In JSON's own types: tuples and arrays become lists. What it cannot hold is a TypeError."""
    record = {"value": value}
    if isinstance(value, Selection):
        record = vars(value) | {"misses": list(value.misses.items()), "estimates": estimates}
        record |= {name: list(map(vars, record[name])) for name in ("links", "undirected")}
    return _plain(record)


def restored(record: dict[str, Any]) -> Found:
    if "target" not in record:
        return record["value"], None
    links, undirected = (
        [Link(k["source"], tuple(k["lags"]), float(k["pvalue"])) for k in listed]
        for listed in (record["links"], record.get("undirected", ()))
    )
    history, misses, estimates = record["history"], dict(record["misses"]), record["estimates"]
    history = None if history is None else tuple(history)
    fields = record["target"], links, history, record["doubt"], misses, tuple(undirected)
    return Selection(*fields), estimates and Estimates(*map(np.array, estimates))


def _plain(item: Any) -> Any:
    if isinstance(item, np.ndarray | np.generic):
        item = item.tolist()
    if isinstance(item, list | tuple):
        return list(map(_plain, item))
    if not isinstance(item, Mapping):
        return json.loads(json.dumps(item))
    if not all(isinstance(key, str) for key in item):
        raise TypeError("a dict's keys must be strings")  # JSON would turn 3 into "3"
    return {str(key): _plain(value) for key, value in item.items()}
