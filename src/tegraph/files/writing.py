"""Writing results so that names stay text, and no file is left half written."""

import json
import math
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import pandas as pd

from tegraph.errors import InputError, listing

if TYPE_CHECKING:
    import networkx as nx

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def check_destination(path: str | PathLike) -> Path:
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if not path.parent.is_dir():
        raise InputError(f"the folder {path.parent} does not exist; create it first")
    return path.resolve()


@contextmanager
def replacing(path: str | PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    path = check_destination(path)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def flat_lags(table: pd.DataFrame) -> pd.DataFrame:
    """Lags as text. Spaces part them, since "1,2" is a number to many spreadsheets."""
    if "lags" not in table or table["lags"].dtype != object:
        return table
    return table.assign(lags=[_spaced(lags) for lags in table["lags"]])


def csv_text(table: pd.DataFrame, *, index: bool) -> str:
    table = flat_lags(table).rename(index=_inert, columns=_inert)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            cells = [_inert(cell) for cell in table.iloc[:, place]]
            table.isetitem(place, pd.Series(cells, table.index, dtype=object))
    return table.to_csv(index=index, lineterminator="\r\n")


def write_csv(table: pd.DataFrame, path: str | PathLike, *, index: bool) -> None:
    with replacing(path) as file:
        file.write(csv_text(table, index=index).encode())


def write_json(content: Any, path: str | PathLike) -> None:
    with replacing(path) as file:
        file.write(json.dumps(_finite(content), indent=1, allow_nan=False).encode() + b"\n")


def write_graphml(graph: "nx.DiGraph", path: str | PathLike, nodes: pd.DataFrame | None) -> None:
    """Write `graph`, whose attributes are first reduced to what GraphML can hold."""
    import networkx as nx

    if unfit := [node for node in graph if _NOT_IN_XML.search(str(node))]:
        raise InputError(f"GraphML cannot hold the control characters in {listing(unfit)}; rename")
    if len({str(node) for node in graph}) < len(graph):
        raise InputError("GraphML names are text, and two variables read the same; rename one")
    if nodes is not None:
        nx.set_node_attributes(graph, nodes.to_dict("index"))
    for *_, link in graph.edges(data=True):
        link["lags"] = _spaced(link["lags"])
    graph.graph = {
        key: value if isinstance(value, str | int | float) else json.dumps(value)
        for key, value in graph.graph.items()
    }
    with replacing(path) as file:
        nx.write_graphml(graph, file)


def _spaced(lags: tuple[int, ...]) -> str:
    return " ".join(map(str, lags))


def _inert(cell: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads."""
    return (
        f"'{cell}"
        if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
        else cell
    )


def _finite(content: Any) -> Any:
    """JSON has no NaN or infinity: they become null and text."""
    if isinstance(content, dict):
        return {key: _finite(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_finite(value) for value in content]
    if isinstance(content, float) and not math.isfinite(content):
        return None if math.isnan(content) else str(content)
    return content
