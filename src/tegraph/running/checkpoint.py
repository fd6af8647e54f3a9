"""A discovery's finished targets, kept in a file as they come. `docs/scaling.md` has the format."""

import hashlib
import inspect
import json
import os
import re
import time
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from tegraph.contracts import Estimates, Link, Selection, TimeSeries
from tegraph.contracts.component import Component, option_values
from tegraph.errors import InputError, listing
from tegraph.files.writing import check_destination
from tegraph.running.jobs import Outcome

FORMAT = "tegraph.checkpoint"
VERSION = 1

_SECONDS_BETWEEN_SYNCS = 1
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")

#: A selection, and its links' estimates if they were made with it.
Found = tuple[Selection, Estimates | None]


class Checkpoint:
    """Lines of JSON: what the run is, then an outcome for each finished job. Close it after use."""

    def __init__(self, path: str | PathLike, series: TimeSeries, settings: dict[str, Any]) -> None:
        if not isinstance(path, str | PathLike):
            raise InputError(f"checkpoint must be the path of a file, not {path!r}")
        self._path, self._synced = check_destination(path), 0.0
        self._outcomes: dict[str, Outcome] = {}
        run = {"data": _data(series), **settings}
        digests = {name: _digest(_described(value)) for name, value in run.items()}
        header = _line({"format": FORMAT, "version": VERSION, "run": digests})

        content = self._path.read_bytes() if self._path.exists() else b""
        # What follows the last line break is empty, or a line that a kill cut short.
        *lines, torn = content.split(b"\n")
        if lines or not header.startswith(torn):
            self._check(lines[0] if lines else b"", digests)
            self._load(lines[1:])
        self._file = self._path.open("ab")
        self._file.truncate(len(content) - len(torn))
        if not lines:
            self._append(header)

    def get(self, key: str) -> Outcome | None:
        return self._outcomes.get(key)

    def add(self, key: str, outcome: Outcome) -> None:
        """Keep an outcome whose value is a list of `Found`."""
        found = [_stored(*part) for part in outcome.value]
        said = {"warnings": outcome.warnings, "notes": outcome.notes}
        self._append(_line({"job": key, "targets": found, **said}))

    def close(self) -> None:
        self._file.close()

    def _append(self, line: bytes) -> None:
        self._file.write(line)
        self._file.flush()
        if time.monotonic() > self._synced + _SECONDS_BETWEEN_SYNCS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def _check(self, line: bytes, digests: dict[str, str]) -> None:
        try:
            header = json.loads(line)
            known, version, run = header["format"] == FORMAT, int(header["version"]), header["run"]
            differing = [name for name in run if run[name] != digests.get(name)]
        except (ValueError, KeyError, TypeError, RecursionError):
            known = False
        if not known:
            raise InputError(f"{self._path} exists and is no checkpoint; choose another name")
        if version > VERSION:
            raise InputError(f"the checkpoint {self._path} is of a later tegraph; upgrade this one")
        if differing:
            what = "data" if "data" in differing else f"settings ({listing(differing)})"
            raise InputError(
                f"the checkpoint {self._path} is of a run with other {what}; delete it, or "
                "choose another name"
            )

    def _load(self, lines: list[bytes]) -> None:
        for number, line in enumerate(lines, start=2):
            try:
                job = json.loads(line)
                found = list(map(_restored, job["targets"]))
                self._outcomes[job["job"]] = Outcome(found, job["warnings"], job["notes"])
            except (ValueError, KeyError, TypeError, RecursionError):
                raise InputError(
                    f"the checkpoint {self._path} is damaged on line {number}; delete that line"
                ) from None


def _line(content: dict[str, Any]) -> bytes:
    return json.dumps(content, default=lambda numbers: numbers.tolist()).encode() + b"\n"


def _stored(selection: Selection, estimates: Estimates | None) -> dict[str, Any]:
    return vars(selection) | {
        "links": [vars(link) for link in selection.links],
        "misses": list(selection.misses.items()),
        "estimates": estimates,
    }


def _restored(stored: dict[str, Any]) -> Found:
    links = [Link(k["source"], tuple(k["lags"]), float(k["pvalue"])) for k in stored["links"]]
    history, estimates = stored["history"], stored["estimates"]
    selection = Selection(
        stored["target"], links, history and tuple(history), stored["doubt"], dict(stored["misses"])
    )
    return selection, estimates and Estimates(*map(np.array, estimates))


def _data(series: TimeSeries) -> list:
    rows = series.trial, series.step, series.age
    return [series.values, series.names, series.columns, sorted(series.labels), *rows]


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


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
