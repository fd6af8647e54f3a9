"""Writing a result in the formats that the extensions of ``--out`` name."""

import sys
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from tegraph import writing
from tegraph.cli import output, streams
from tegraph.cli.views import View
from tegraph.errors import InputError, TegraphError, TegraphWarning
from tegraph.graph import CausalGraph
from tegraph.output.report.provenance import Source
from tegraph.series.timeseries import TimeSeries

_PICTURES = (".png", ".svg")
_FOR_PEOPLE = (*_PICTURES, ".html")
_TABLES = (".csv", ".json")

Writers = dict[str, Callable[[Path], None]]


class Destinations:
    """The files that a command is to write, checked before the work and not after it."""

    def __init__(
        self,
        typed: dict[str, Any],
        files: Sequence[Path] = (),
        *,
        has_graph: bool = False,
        other_input: Path | None = None,
    ) -> None:
        self._paths, self._adjacency = typed["out"] or [], typed.get("adjacency")
        self._files, self._remarks = files, _recorded_warnings()
        self._undirected = bool(typed.get("undirected"))
        others = other_input, typed.get("metadata"), typed.get("checkpoint")
        inputs = [path for path in (*files, *others) if path is not None]
        for path in self._paths:
            _check(path, (*_TABLES, *[".graphml"] * has_graph, *_FOR_PEOPLE), inputs)
        if self._adjacency is not None:
            if not has_graph:
                raise InputError("--adjacency needs a graph; remove --no-prune, or pass --graph")
            _check(self._adjacency, (".csv",), inputs)
            if self._adjacency.resolve() in [path.resolve() for path in self._paths]:
                raise InputError(f"{self._adjacency} is both --out and --adjacency; rename one")

    def remark(self, message: str) -> None:
        """Say something now, and in the report."""
        output.say(message)
        self._remarks.append(message)

    def describe(self, series: TimeSeries, record: dict, graph: CausalGraph | None) -> None:
        """Say a result's ``settings`` and ``notes``, but for what a warning has said already."""
        settings, said = record["settings"], {*series.notes, *self._remarks}
        for note in record["notes"]:
            if note not in said:
                output.say(note)
        links = "" if graph is None else f" Links: {len(graph.edges)}."
        if graph is not None and len(graph.undirected):
            hint = "" if self._undirected else " (see --undirected)"
            links += f" Undirected pairs: {len(graph.undirected)}{hint}."
        if graph is not None and not graph.factors.empty:
            links += f" Hidden drivers: {graph.factors.shape[1]}."
        output.say(
            f"Variables: {len(series.names)}. Rows: {len(series)}. "
            f"Estimator: {settings['estimator'] or 'none'}. "
            f"Lags: {','.join(map(str, settings['lags']))}. "
            f"History: {settings['history']}. Unit: {settings['unit']}.{links}"
        )

    def for_people(self) -> bool:
        """Whether a picture or a report is asked for."""
        return any(path.suffix.lower() in _FOR_PEOPLE for path in self._paths)

    def write(
        self,
        series: TimeSeries,
        writers: Writers,
        view: Callable[[], View],
        graph: CausalGraph | None,
        show: Callable[..., None],
    ) -> None:
        """Write every file that can be written, and ``show`` the table whatever becomes of them."""
        view = cache(view)

        def write_picture(path: Path) -> None:
            from tegraph.output.plots import canvas

            canvas.save(view().draw, path)

        def write_page(path: Path) -> None:
            view().page(Source(series, self._files, self._remarks)).write(path)

        writers = writers | dict.fromkeys(_PICTURES, write_picture) | {".html": write_page}
        jobs = [(path, writers[path.suffix.lower()]) for path in self._paths]
        if graph is not None and self._adjacency is not None:
            jobs.append((self._adjacency, graph.write_adjacency))
        failures = []
        for path, write in jobs:
            try:
                write(path)
                output.say(f"Wrote {path}.")
            except Exception as error:
                cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
                failures.append(f"{path} was not written ({cause})")
        try:
            show(whole=bool(failures))
        except OSError as error:
            streams.silence(sys.stdout)
            if not isinstance(error, BrokenPipeError):  # as from `head`, which has had enough
                failures.append(f"the table was not printed ({error.strerror})")
        if failures:
            raise TegraphError("; ".join(failures))

    def report_table(
        self,
        series: TimeSeries,
        table: pd.DataFrame,
        view: Callable[[], View],
        *,
        index: bool,
        top: int | None = None,
        graph: CausalGraph | None = None,
    ) -> None:
        """Describe, write and show a table. With a `graph`, an `index` holds that graph's nodes."""

        def write_json(path: Path) -> None:
            rows = table.to_dict("index" if index else "records")
            writing.write_json({**table.attrs, "table": rows}, path)

        writers: Writers = {".csv": partial(writing.write_csv, table, index=index)}
        writers[".json"] = write_json
        if graph is not None:
            writers[".graphml"] = partial(
                graph.write_graphml, nodes=table if index else None, undirected=self._undirected
            )
        self.describe(series, table.attrs, graph)
        self.write(series, writers, view, graph, partial(output.show, table, index=index, top=top))


def _check(path: Path, formats: Sequence[str], inputs: Sequence[Path]) -> None:
    if path.suffix.lower() not in formats:
        raise InputError(f"cannot write {path} here; end its name in {' or '.join(formats)}")
    real = writing.check_destination(path)
    sources = [source.expanduser().resolve() for source in inputs]
    if real in sources or (real.exists() and any(s.exists() and real.samefile(s) for s in sources)):
        raise InputError(f"{path} is an input of this command; choose another name to write to")


def _recorded_warnings() -> list[str]:
    """A list that fills with the warnings shown from now on, so that a report can repeat them.

    `main` puts the handler back when the command ends.
    """
    recorded: list[str] = []
    show = warnings.showwarning

    def record(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if issubclass(category, TegraphWarning):
            recorded.append(str(message))
        show(message, category, *where, **more)

    warnings.showwarning = record
    return recorded
