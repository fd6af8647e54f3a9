"""The file format of a saved graph, which `docs/files.md` describes."""

import json
from collections import defaultdict
from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tegraph.errors import InputError
from tegraph.graph.tables import TABLES, factor_table, table_of
from tegraph.writing import write_json

FORMAT = "tegraph.graph"
VERSION = 2

_BY_VARIABLE = {
    "n_candidates": int,
    "n_samples": int,
    "histories": tuple,
    "estimators": str,
    "reasons": str,
    "untested": str,
}


def save(parts: dict[str, Any], path: str | PathLike) -> None:
    content = {"format": FORMAT, "version": VERSION, **parts}
    content |= {key: parts[key].to_dict("records") for key in TABLES}
    content["factors"] = parts["factors"].to_numpy().T.tolist()
    # Pairs, because the keys of a JSON object can only be text.
    content |= {key: list(parts[key].items()) for key in _BY_VARIABLE}
    write_json(content, path)


def load(path: str | PathLike) -> dict[str, Any]:
    """The fields of a `CausalGraph`."""
    try:
        content = json.loads(Path(path).expanduser().read_bytes())
        known, version = content["format"] == FORMAT, int(content["version"])
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        known = False
    if not known:
        raise InputError(f"{path} is not a whole graph saved by tegraph; write one with save()")
    if version > VERSION:
        raise InputError(
            f"{path} has format version {version} and this tegraph reads up to {VERSION}; "
            "upgrade tegraph"
        )
    try:
        return _parts(content) if version == VERSION else _from_version_1(content)
    except (ValueError, KeyError, TypeError, OverflowError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error!r}); restore it, or save it again") from None


def _parts(content: dict[str, Any]) -> dict[str, Any]:
    nodes = {name: name for name in map(_name, content["nodes"])}

    def row(link: dict[str, Any], columns: tuple[str, ...]) -> tuple:
        ends = (nodes[_name(link[end])] for end in columns[:2])
        return (*ends, *(_cell(column, link[column]) for column in columns[2:]))

    tables = {
        key: table_of(columns, (row(link, columns) for link in content[key]))
        for key, columns in TABLES.items()
    }
    tables["factors"] = factor_table(list(nodes), np.transpose(content.get("factors", ())))
    settings = dict(content["settings"])
    for key in ("targets", "given"):
        if settings.get(key):
            settings[key] = list(map(_name, settings[key]))
    for key in ("allowed", "forbidden"):
        if settings.get(key):
            settings[key] = [list(map(_name, pair)) for pair in settings[key]]
    by_target = {
        key: {nodes[_name(target)]: kind(value) for target, value in content[key]}
        for key, kind in _BY_VARIABLE.items()
    }
    record = {"versions": dict(content["versions"]), "notes": tuple(content["notes"])}
    threshold = None if content["threshold"] is None else float(content["threshold"])
    search = {"settings": settings, "threshold": threshold}
    return {"nodes": list(nodes), **tables, **search, **by_target, **record}


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has no effects or undirected pairs. Its settings tell how links were chosen."""
    absent = ("reasons", "untested", "near_misses", "undirected", "n_candidates")
    content = {key: [] for key in absent} | {"threshold": None} | content
    for key in ("edges", "near_misses"):
        content[key] = [link | {"effect": None, "sign": 0} for link in content[key]]
    parts = _parts(content)
    settings, edges, searched = parts["settings"], parts["edges"], parts["histories"]
    if "alpha" not in settings:  # no search made it
        return parts
    constant = [name for name, why in parts["untested"].items() if why == "constant or empty"]
    sources = set(parts["nodes"]).difference(settings.get("given") or (), constant)
    allowed, forbidden = defaultdict[Hashable, set](set), defaultdict[Hashable, set](set)
    for key, by_target in (("allowed", allowed), ("forbidden", forbidden)):
        for source, target in settings.get(key) or ():
            by_target[target].add(source)
    for target in searched:
        own = sources if settings.get("allowed") is None else sources & allowed[target]
        n_barred = len(own & {target, *forbidden[target]})
        parts["n_candidates"][target] = (len(own) - n_barred) * len(settings["lags"])
    parts["threshold"] = float(settings["alpha"])
    if settings["correction"] == "fdr":
        # Benjamini–Hochberg, with a test for each target and for each link beyond a target's first.
        n_tests = len(searched) + len(edges) - len(set(edges["target"]))
        parts["threshold"] *= max(len(edges), 1) / max(n_tests, len(edges), 1)
    return parts


def _cell(column: str, stored: Any) -> Any:
    if column == "lags":
        return tuple(map(int, stored))
    if column == "sign":
        return int(stored)
    return float("nan" if stored is None else stored)


def _name(stored: Any) -> Hashable:
    return tuple(map(_name, stored)) if isinstance(stored, list) else stored
