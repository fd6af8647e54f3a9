"""What a result was made from: the data, what was done to them, and the settings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tegraph.errors import counted
from tegraph.output.text import joined, printable
from tegraph.series.timeseries import TimeSeries

Facts = list[tuple[str, str]]


@dataclass(frozen=True)
class Source:
    """The series, the files that it came from, and anything more to say about the run."""

    series: TimeSeries | None = None
    files: Sequence[str | PathLike] = ()
    remarks: Sequence[str] = ()

    def title(self, subject: str) -> str:
        names = joined([Path(file).name for file in self.files], 3)
        return f"{subject} in {names}" if names else subject

    def facts(self) -> Facts:
        files = [("File", _described(Path(file).expanduser())) for file in self.files]
        return files if self.series is None else files + _series_facts(self.series)

    def notes(self, *of_results: Iterable[str]) -> list[str]:
        """Every note once, with no folder's name in it, since a report is passed around."""
        own = () if self.series is None else self.series.notes
        notes = dict.fromkeys([*own, *(note for notes in of_results for note in notes)])
        for remark in self.remarks:
            # A warning may be several of the notes run together.
            for note in notes:
                remark = remark.replace(note, "")
            notes[remark.strip()] = None
        return [printable(self._without_folders(note)) for note in notes if note]

    def _without_folders(self, text: str) -> str:
        for path in map(Path, self.files):
            for spelling in (path.expanduser().resolve(), path.expanduser(), path):
                text = text.replace(str(spelling), path.name)
        return text


def setting_facts(settings: Mapping[str, Any]) -> Facts:
    """The settings that have a value, under the names of their options."""
    return [(key, _spelt(value)) for key, value in settings.items() if value not in (None, [], "")]


def _spelt(value: Any) -> str:
    if isinstance(value, PathLike):
        value = Path(value).name
    return joined(value, 20) if isinstance(value, list) else printable(value)


def _described(file: Path) -> str:
    name = printable(file.name)
    if not file.is_file():
        return name
    size = file.stat().st_size
    return f"{name} ({size / 1e6:,.1f} MB)" if size >= 1e6 else f"{name} ({size / 1e3:.1f} kB)"


def _series_facts(series: TimeSeries) -> Facts:
    n_trials, n_missing = len(np.unique(series.trial)), int(np.isnan(series.values).sum())
    size = f"{counted(len(series.names), 'variable')} × {counted(len(series), 'row')}"
    span = f"{series.time.min()} to {series.time.max()}".replace(" 00:00:00", "")
    facts = [
        ("Size", size + f", in {n_trials:,} trials" * (n_trials > 1)),
        ("Time", span if series.time.name in (None, "time") else f"{series.time.name}, {span}"),
        ("Variables", joined(series.names, 12)),
        ("Missing", f"{n_missing:,} of {series.values.size:,} values" if n_missing else "None"),
    ]
    constant = [
        name
        for name, columns in zip(series.names, series.columns, strict=True)
        if all(series.kinds[column] == "constant" for column in columns)
    ]
    if constant:
        facts.append(("Not tested", f"{len(constant):,} constant or empty: {joined(constant, 12)}"))
    return [(label, printable(text)) for label, text in facts]
