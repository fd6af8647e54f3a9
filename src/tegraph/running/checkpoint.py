"""A discovery's finished targets, kept in a file as they come. `docs/scaling.md` has the format."""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from typing import Any

import numpy as np

from tegraph import __version__
from tegraph.contracts import Estimates, Link, Selection, Task
from tegraph.errors import InputError, listing, warn
from tegraph.running.fingerprint import digest
from tegraph.running.jobs import Outcome
from tegraph.writing import check_destination, replacing

FORMAT = "tegraph.checkpoint"
VERSION = 2

_SECONDS_BETWEEN_SYNCS = 1
_FIRST_RELEASE = "0.1.0"  # the only one to write version 1, which names no release and no method
# What the same call may come to differently in another release.
_DERIVED = {"data", "adjust", "lags", "history", "surrogates"}
_UNREADABLE = ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError

#: A selection, and its links' estimates if they were made with it.
Found = tuple[Selection, Estimates | None]


class Checkpoint:
    """Lines of JSON: what the run is, then an outcome for each finished job. Close it after use."""

    def __init__(self, path: str | PathLike, run: dict[str, str], method: dict[str, Any]) -> None:
        if not isinstance(path, str | PathLike):
            raise InputError(f"checkpoint must be the path of a file, not {path!r}")
        self._path, self._synced = check_destination(path), 0.0
        self._run, self._method, self._identity = run, method, digest([run, method])
        self._outcomes: dict[str, Outcome] = {}
        written_by = {"format": FORMAT, "version": VERSION, "release": __version__}
        header = self._line(written_by | {"method": method, "run": run})

        content = self._path.read_bytes() if self._path.exists() else b""
        if not header.startswith(content):
            # What follows the last line break is empty, or a line that a kill cut short.
            self._load(content.split(b"\n")[:-1] or [b""])
        sound = header + b"".join(self._job_line(*job) for job in self._outcomes.items())
        if sound != content:
            with replacing(self._path) as file:
                file.write(sound)
        self._file = self._path.open("ab")

    def get(self, key: str, tasks: Sequence[Task]) -> Outcome | None:
        """The outcome kept for `tasks`. One from version 1 had no checksum, and may not fit."""
        outcome, by_target = self._outcomes.get(key), {task.target: task for task in tasks}
        with suppress(*_UNREADABLE):
            if outcome is None or all(_fits(by_target[f[0].target], *f) for f in outcome.value):
                return outcome
        self._warn_of_damage(1)
        return None

    def add(self, key: str, outcome: Outcome) -> None:
        """Keep an outcome whose value is a list of `Found`."""
        if self._file.closed:
            return
        try:
            self._file.write(self._job_line(key, outcome))
            self._file.flush()
            if time.monotonic() > self._synced + _SECONDS_BETWEEN_SYNCS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            self.close()
            warn(f"The checkpoint {self._path} takes no more ({error.strerror}); the run goes on.")

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()

    def _line(self, content: dict[str, Any]) -> bytes:
        plain = json.loads(json.dumps(content, default=lambda numbers: numbers.tolist()))
        return json.dumps(plain | {"checksum": self._checksum(plain)}).encode() + b"\n"

    def _job_line(self, key: str, outcome: Outcome) -> bytes:
        found = [_stored(*part) for part in outcome.value]
        said = {"warnings": outcome.warnings, "notes": outcome.notes}
        return self._line({"job": key, "targets": found, **said})

    def _checksum(self, content: dict[str, Any]) -> str:
        """It covers the run and the method too, so that a line is sound only where it belongs."""
        return digest([self._identity, content])

    def _load(self, lines: list[bytes]) -> None:
        records = list(map(_parsed, lines))
        claimed = [record.pop("checksum", None) for record in records]
        sound = [own == self._checksum(r) for own, r in zip(claimed, records, strict=True)]
        # Any sound line shows the file to be this run's, even if the first is damaged.
        if not any(sound) and self._check_header(records[0]) == 1 and not any(claimed):
            sound = [True] * len(records)
        for at, job in enumerate(records):
            try:
                if sound[at] and (at or "job" in job):
                    found = list(map(_restored, job["targets"]))
                    self._outcomes[job["job"]] = Outcome(found, job["warnings"], job["notes"])
            except _UNREADABLE:
                sound[at] = False
        if not all(sound):
            self._warn_of_damage(sound.count(False))

    def _warn_of_damage(self, n_lines: int) -> None:
        warn(
            f"The checkpoint {self._path} was damaged in {n_lines} of its lines; any targets "
            "there run again."
        )

    def _check_header(self, header: dict[str, Any]) -> int:
        """The version of the format, if the file is of this run."""
        try:
            known, version = header["format"] == FORMAT, int(header["version"])
            release = header.get("release", _FIRST_RELEASE)
            method = dict(header.get("method", {"tegraph": 1}))
            differing = [name for name in self._run if self._run[name] != header["run"].get(name)]
        except _UNREADABLE:
            known = False
        if not known:
            raise InputError(f"{self._path} exists and is no checkpoint; choose another name")
        subject, afresh = f"the checkpoint {self._path}", "delete it, or choose another name"
        if version > VERSION:
            raise InputError(f"{subject} is of a later tegraph; upgrade this one")
        if differing:
            what = "data" if "data" in differing else f"settings ({listing(differing)})"
            advice = f"{subject} is of a run with other {what}; repeat that run's call to resume it"
            if release != __version__ and ("data" in differing or set(differing) <= _DERIVED):
                advice += _if_the_call_is_the_same(release, "data" in differing)
            raise InputError(f"{advice}. To start afresh, {afresh}")
        if method != (self._method if version > 1 else {"tegraph": self._method["tegraph"]}):
            packages = (f"{name} {own}" for name, own in (method | {"tegraph": release}).items())
            raise InputError(
                f"{subject} was made by another version of the method, and no option gives that "
                f"here; resume it with {' and '.join(packages)}. To start afresh, {afresh}"
            )
        return version


def _if_the_call_is_the_same(release: str, other_data: bool) -> str:
    lead = f". If this is that call, tegraph {release} "
    if other_data and release == _FIRST_RELEASE:
        return lead + (
            "read the data otherwise: time='none' leaves a frame's rows and columns as they are, "
            "and keep= a recording's channels; failing those, resume it with that release"
        )
    return lead + "came to other data, lags or adjustments; resume it with that release"


def _parsed(line: bytes) -> dict[str, Any]:
    with suppress(*_UNREADABLE):
        return dict(json.loads(line).items())
    return {}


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


def _fits(task: Task, selection: Selection, estimates: Estimates | None) -> bool:
    embedding, links = task.embedding, selection.links
    return (
        task.fault_in(links) is None
        and set(selection.history or ()) <= set(embedding.lags[1:])
        and all(0 <= pvalue <= 1 for pvalue in selection.misses.values())
        and all(len(field) == len(links) for field in estimates or ())
    )
