"""The file format of a saved graph, which `docs/files.md` describes."""

import json
from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from typing import Any

from tegraph.errors import InputError
from tegraph.writing import write_json

FORMAT = "tegraph.graph"
VERSION = 1
TABLES = ("edges", "near_misses")

_BY_VARIABLE = {
    "n_samples": int,
    "histories": tuple,
    "estimators": str,
    "reasons": str,
    "untested": str,
}
_MEASURES = ("te", "pvalue", "qvalue")


def save(parts: dict[str, Any], path: str | PathLike) -> None:
    content = {"format": FORMAT, "version": VERSION, **parts}
    content |= {key: parts[key].to_dict("records") for key in TABLES}
    # Pairs, because the keys of a JSON object can only be text.
    content |= {key: list(parts[key].items()) for key in _BY_VARIABLE}
    write_json(content, path)


def load(path: str | PathLike) -> dict[str, Any]:
    """The fields of a `CausalGraph`, with its tables as rows."""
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
        return _parts({"reasons": [], "untested": [], "near_misses": []} | content)
    except (ValueError, KeyError, TypeError, OverflowError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error!r}); restore it, or save it again") from None


def _parts(content: dict[str, Any]) -> dict[str, Any]:
    nodes = {name: name for name in map(_name, content["nodes"])}

    def row(edge: dict[str, Any]) -> tuple:
        return (
            *(nodes[_name(edge["source"])], nodes[_name(edge["target"])]),
            tuple(map(int, edge["lags"])),
            *(float("nan" if edge[key] is None else edge[key]) for key in _MEASURES),
        )

    tables = {key: list(map(row, content[key])) for key in TABLES}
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
    return {"nodes": list(nodes), **tables, "settings": settings, **by_target, **record}


def _name(stored: Any) -> Hashable:
    return tuple(map(_name, stored)) if isinstance(stored, list) else stored
