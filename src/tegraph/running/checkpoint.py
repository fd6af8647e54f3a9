"""A discovery's finished targets, kept in a file as they come. `docs/scaling.md` has the format."""

import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from os import PathLike
from typing import Any, BinaryIO

from tegraph import __version__
from tegraph.contracts import Estimates, Prepared, Selection, Task
from tegraph.errors import InputError, listing, warn
from tegraph.running.fingerprint import digest
from tegraph.running.jobs import Outcome
from tegraph.running.method_1 import what_changed
from tegraph.running.records import restored, stored
from tegraph.writing import check_destination, replacing

FORMAT = "tegraph.checkpoint"
VERSION = 2

_SECONDS_BETWEEN_SYNCS = 1
_FIRST_RELEASE = "0.1.0"  # the only one to write version 1, which names no release and no method
# What the same call may come to differently in another release.
_DERIVED = {"data", "adjust", "lags", "history", "scales", "surrogates"}
_UNREADABLE = ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError
_AFRESH = "To start afresh, delete it, or choose another name"


class Checkpoint:
    """Lines of JSON: what the run is, then an outcome for each finished job. Close it after use."""

    def __init__(self, path: str | PathLike, run: dict[str, str], method: dict[str, Any]) -> None:
        if not isinstance(path, str | PathLike):
            raise InputError(f"checkpoint must be the path of a file, not {path!r}")
        self._path, self._synced = check_destination(path), 0.0
        self._run, self._method, self._identity = run, method, digest([run, method])
        self._jobs: dict[str, dict[str, Any]] = {}
        self._file: BinaryIO | None = None
        self._n_damaged, self._admitted = 0, False
        #: The release that wrote a file of method 1, which stays as it is until `admit`.
        self._earlier: str | None = None
        written_by = {"format": FORMAT, "version": VERSION, "release": __version__}
        self._header = self._line(written_by | {"method": method, "run": run})

        content = self._path.read_bytes() if self._path.exists() else b""
        if not self._header.startswith(content):
            # What follows the last line break is empty, or a line that a kill cut short.
            self._load(content.split(b"\n")[:-1] or [b""])
        if not self._earlier:
            self._open(content)

    def admit(
        self,
        prepared: Iterable[Prepared],
        given: Sequence[int],
        *,
        switched: bool,
        controlled: Callable[[Selection], bool],
    ) -> None:
        """Take over the jobs of method 1, or refuse the file if this run would compute others.

        `switched` is whether "auto" moved any target off its first choice of estimator, and
        `controlled` whether the negative controls correct a selection.
        """
        old = {
            key: [restored(record)[0] for record in job["targets"]]
            for key, job in self._jobs.items()
            if "estimators" not in job
        }
        change = old and what_changed(
            old, list(dict.fromkeys(prepared)), given, switched, controlled
        )
        self._admitted = not change
        if self._earlier and change:
            raise self._other_method(self._method, self._earlier, f" ({change})")
        if self._earlier:
            self._earlier = None
            self._open(b"")

    def get(self, key: str, tasks: Sequence[Task]) -> Outcome | None:
        """The outcome kept for `tasks`, if their present estimators gave it."""
        if (job := self._jobs.get(key)) is None:
            return None
        outcome = Outcome(list(map(restored, job["targets"])), job["warnings"], job["notes"])
        if "estimators" in job:
            return outcome if job["estimators"] == _estimators(tasks) else None
        if not self._admitted:
            return None
        by_target = {task.target: task for task in tasks}
        with suppress(*_UNREADABLE):  # version 1 had no checksums
            if all(_fits(by_target[found[0].target], *found) for found in outcome.value):
                return outcome
        self._warn_of_damage(1)
        return None

    def add(self, key: str, outcome: Outcome, tasks: Sequence[Task]) -> None:
        """Keep an outcome whose value is a list of `Found`."""
        if self._file is None or self._file.closed:
            return
        job = {"job": key, "targets": [stored(*found) for found in outcome.value]}
        said = {"warnings": outcome.warnings, "notes": outcome.notes}
        try:
            self._file.write(self._line(job | said | {"estimators": _estimators(tasks)}))
            self._file.flush()
            if time.monotonic() > self._synced + _SECONDS_BETWEEN_SYNCS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            self.close()
            warn(f"The checkpoint {self._path} takes no more ({error.strerror}); the run goes on.")

    def close(self) -> None:
        with suppress(OSError):
            if self._file:
                self._file.close()

    def _open(self, content: bytes) -> None:
        """Leave only the sound lines in the file, and append from there."""
        if self._n_damaged:
            self._warn_of_damage(self._n_damaged)
        if (sound := self._header + b"".join(map(self._line, self._jobs.values()))) != content:
            with replacing(self._path) as file:
                file.write(sound)
        self._file = self._path.open("ab")

    def _line(self, record: dict[str, Any]) -> bytes:
        """The checksum covers the run and the method, so a line is sound only where it belongs."""
        return json.dumps(record | {"checksum": digest([self._identity, record])}).encode() + b"\n"

    def _load(self, lines: list[bytes]) -> None:
        records = list(map(_parsed, lines))
        claimed = [record.pop("checksum", None) for record in records]

        def sound_under(method: dict[str, Any]) -> list[bool]:
            identity = digest([self._run, method])
            return [own == digest([identity, r]) for own, r in zip(claimed, records, strict=True)]

        # Any sound line shows the file to be this run's, even if the first is damaged.
        if not any(sound := sound_under(self._method)):
            version, release, method = self._checked_header(records[0])
            unsummed = version == 1 and not any(claimed)
            sound = [True] * len(records) if unsummed else sound_under(method)
            self._earlier = None if method == self._method else release
        for at, job in enumerate(records):
            try:
                if sound[at] and (at or "job" in job):
                    Outcome(list(map(restored, job["targets"])), job["warnings"], job["notes"])
                    self._jobs[str(job["job"])] = job
            except _UNREADABLE:
                sound[at] = False
        self._n_damaged = sound.count(False)

    def _warn_of_damage(self, n_lines: int) -> None:
        warn(
            f"The checkpoint {self._path} was damaged in {n_lines} of its lines; any targets "
            "there run again."
        )

    def _checked_header(self, header: dict[str, Any]) -> tuple[int, str, dict[str, Any]]:
        """The format's version, the release and the method, if this run may resume the file."""
        try:
            known, version = header["format"] == FORMAT, int(header["version"])
            release, run = str(header.get("release", _FIRST_RELEASE)), dict(header["run"])
            method = dict(header.get("method", {"tegraph": 1}))
        except _UNREADABLE:
            known = False
        if not known:
            raise InputError(f"{self._path} exists and is no checkpoint; choose another name")
        subject = f"the checkpoint {self._path}"
        if version > VERSION:
            raise InputError(f"{subject} is of a later tegraph; upgrade this one")
        if differing := [name for name in self._run | run if self._run.get(name) != run.get(name)]:
            what = "data" if "data" in differing else f"settings ({listing(differing)})"
            advice = f"{subject} is of a run with other {what}; repeat that run's call to resume it"
            if release != __version__ and ("data" in differing or set(differing) <= _DERIVED):
                advice += _if_the_call_is_the_same(release, "data" in differing)
            raise InputError(f"{advice}. {_AFRESH}")
        own = self._method if version > 1 else {"tegraph": self._method["tegraph"]}
        if method != own and (own["tegraph"], method) != (2, own | {"tegraph": 1}):
            raise self._other_method(method, release)
        return version, release, method

    def _other_method(self, method: dict[str, Any], release: str, change: str = "") -> InputError:
        packages = (f"{name} {own}" for name, own in (method | {"tegraph": release}).items())
        return InputError(
            f"the checkpoint {self._path} was made by another version of the method{change}, and "
            f"no option gives that here; resume it with {' and '.join(packages)}. {_AFRESH}"
        )


def _if_the_call_is_the_same(release: str, other_data: bool) -> str:
    lead = f". If this is that call, tegraph {release} "
    if other_data and release == _FIRST_RELEASE:
        return lead + (
            "read the data otherwise: time='none' leaves a frame's rows and columns as they are, "
            "and keep= a recording's channels; failing those, resume it with that release"
        )
    return lead + "came to other data, scales, lags or adjustments; resume it with that release"


def _parsed(line: bytes) -> dict[str, Any]:
    with suppress(*_UNREADABLE):
        return dict(json.loads(line).items())
    return {}


def _estimators(tasks: Sequence[Task]) -> list[str]:
    return [task.prepared.estimator.label for task in tasks]


def _fits(task: Task, selection: Selection, estimates: Estimates | None) -> bool:
    embedding, links = task.embedding, selection.links
    return (
        task.fault_in(links) is None
        and set(selection.history or ()) <= set(embedding.lags[1:])
        and all(0 <= pvalue <= 1 for pvalue in selection.misses.values())
        and all(len(field) == len(links) for field in estimates or ())
    )
