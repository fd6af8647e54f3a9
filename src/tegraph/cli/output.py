"""Showing a result, and writing it in the format that a file's extension names."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from tegraph.errors import InputError
from tegraph.files import writing
from tegraph.graph import CausalGraph
from tegraph.series.timeseries import TimeSeries

TABLE_FORMATS = (".csv", ".json")
GRAPH_FORMATS = (*TABLE_FORMATS, ".graphml")

Writers = dict[str, Callable[[Path], None]]


def checked_outputs(paths: list[Path] | None, formats: Iterable[str], *inputs: Any) -> list[Path]:
    """Refuse a bad ``--out`` before the work, not after it."""
    for path in paths or ():
        if path.suffix.lower() not in formats:
            raise InputError(f"cannot write {path} here; end its name in {' or '.join(formats)}")
        real = writing.check_destination(path)
        if real.exists() and any(source and real.samefile(source) for source in inputs):
            raise InputError(f"{path} is an input of this command; choose another name for --out")
    return paths or []


def write(paths: list[Path], writers: Writers) -> None:
    for path in paths:
        writers[path.suffix.lower()](path)
        say(f"Wrote {path}.")


def show(table: pd.DataFrame, *, index: bool, top: int | None = None) -> None:
    """Print a table. Only a terminal gets it cut short unasked."""
    if top is None:
        top = 20 if sys.stdout.isatty() else len(table)
    shown = writing.flat_lags(table.head(top))
    if index:
        shown = shown.rename_axis(index=None, columns=shown.index.name)
    text = shown.to_string(index=index, float_format="{:.4g}".format)
    sys.stdout.write((text if len(shown) else " ".join(map(str, table.columns))) + "\n")
    sys.stdout.flush()
    if len(shown) < len(table):
        say(f"Showing {len(shown)} of {len(table)} rows; see more with --top or --out.")


def describe(
    series: TimeSeries,
    settings: dict[str, Any],
    notes: Iterable[str],
    graph: CausalGraph | None = None,
) -> None:
    """Say what was done. The series' own notes have been shown as warnings."""
    for note in notes:
        if note not in series.notes:
            say(note)
    lags = ",".join(map(str, settings["lags"]))
    links = "" if graph is None else f" Links: {len(graph.edges)}."
    say(
        f"Variables: {len(series.names)}. Rows: {len(series)}. "
        f"Estimator: {settings['estimator'] or 'none'}. Lags: {lags}. "
        f"History: {settings['history']}. Unit: {settings['unit']}.{links}"
    )


def report_table(
    series: TimeSeries,
    table: pd.DataFrame,
    paths: list[Path],
    *,
    index: bool,
    top: int | None = None,
    graph: CausalGraph | None = None,
) -> None:
    """Describe, write and show a table. With a `graph`, its rows are that graph's nodes."""

    def write_json(path: Path) -> None:
        rows = table.to_dict("index" if index else "records")
        writing.write_json({**table.attrs, "table": rows}, path)

    writers: Writers = {".csv": partial(writing.write_csv, table, index=index), ".json": write_json}
    if graph is not None:
        writers[".graphml"] = partial(graph.write_graphml, nodes=table)
    describe(series, table.attrs["settings"], table.attrs["notes"], graph)
    write(paths, writers)
    show(table, index=index, top=top)


def say(message: str) -> None:
    sys.stderr.write(message + "\n")
