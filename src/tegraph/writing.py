"""Writing results so that names stay text, and no file is left half written."""

import json
import math
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from tegraph.errors import InputError, listing

if TYPE_CHECKING:
    import networkx as nx

# A spreadsheet that expects another separator starts a cell after any of these, quoted or not.
_FORMULA_STARTS = re.compile(
    r"""^(?=[\t\r\n])|(?:^|(?<=[;\t\r\n]))(?=[\s"\0]*[-=+@\uff0d\uff1d\uff0b\uff20])"""
)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_WRITABLE = 0o222
# Gephi drops a link whose weight is 0.
_LEAST_WEIGHT = 1e-9


def check_destination(path: str | PathLike) -> Path:
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if not path.parent.is_dir():
        raise InputError(f"the folder {path.parent} does not exist; create it first")
    if not os.access(path.resolve().parent, os.W_OK):
        raise InputError(f"the folder {path.parent} cannot be written to; choose another")
    # The superuser may write to anything, but the owner's wish still shows in the mode.
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & _WRITABLE):
        raise InputError(f"{path} is read-only; make it writable, or choose another name")
    return path.resolve()


@contextmanager
def replacing(path: str | PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    real = check_destination(path)
    draft = real.with_name(f".{uuid.uuid4().hex}.part")
    try:
        if real.exists() and not real.is_file():  # a pipe or a device, which has to stay
            with real.open("wb") as file:
                yield file
            return
        with draft.open("xb") as file:
            if real.exists():
                shutil.copymode(real, draft)
            yield file
        draft.replace(real)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def flat_lags(table: pd.DataFrame) -> pd.DataFrame:
    """Lags as text. Spaces part them, since "1,2" is a number to many spreadsheets."""
    if "lags" not in table or not all(isinstance(lags, tuple) for lags in table["lags"]):
        return table
    return table.assign(lags=[_spaced(lags) for lags in table["lags"]])


def csv_text(table: pd.DataFrame, *, index: bool) -> str:
    table = flat_lags(table)
    for axis, labels in enumerate(table.axes):
        names = [_inert(label) for label in labels]
        inert = pd.Index(names, object, name=_inert(labels.name), tupleize_cols=False)
        table = table.set_axis(inert, axis=axis)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            cells = [_inert(cell) for cell in table.iloc[:, place]]
            table.isetitem(place, pd.Series(cells, table.index, dtype=object))
    return table.to_csv(index=index, lineterminator="\r\n")


def write_csv(table: pd.DataFrame, path: str | PathLike, *, index: bool) -> None:
    with replacing(path) as file:
        file.write(csv_text(table, index=index).encode(errors="backslashreplace"))


def write_json(content: Any, path: str | PathLike) -> None:
    with replacing(path) as file:
        file.write(json.dumps(_for_json(content), indent=1, allow_nan=False).encode() + b"\n")


def write_graphml(graph: "nx.DiGraph", path: str | PathLike, nodes: pd.DataFrame | None) -> None:
    """Write `graph`, with the columns of `nodes` as node attributes.

    NetworkX's writer spells NaN, infinity and booleans as Python does, which Java cannot parse.
    """
    if unfit := [node for node in graph if _NOT_IN_XML.search(str(node))]:
        raise InputError(f"GraphML cannot hold the control characters in {listing(unfit)}; rename")
    if len({str(node) for node in graph}) < len(graph):
        raise InputError("GraphML names are text, and two variables read the same; rename one")
    root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    body = ElementTree.Element("graph", id="tegraph", edgedefault="directed")
    _add_attributes(root, "graph", {body: graph.graph})
    extra = {} if nodes is None else nodes.to_dict("index")
    of_nodes = {
        ElementTree.SubElement(body, "node", id=str(node)): {"label": str(node)}
        | graph.nodes[node]
        | extra.get(node, {})
        for node in graph
    }
    of_links = {
        ElementTree.SubElement(body, "edge", source=str(source), target=str(target)): link
        | {"lags": _spaced(link["lags"]) or None}
        | {"weight": max(link["te"], _LEAST_WEIGHT) if math.isfinite(link["te"]) else None}
        for source, target, link in graph.edges(data=True)
    }
    _add_attributes(root, "node", of_nodes)
    _add_attributes(root, "edge", of_links)
    root.append(body)
    ElementTree.indent(root)
    with replacing(path) as file:
        ElementTree.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)


def _add_attributes(
    root: ElementTree.Element, scope: str, owners: dict[ElementTree.Element, dict]
) -> None:
    """Declare each attribute once, with a type that fits all its values. NaN is left out."""
    columns: dict[Any, dict] = {}
    for owner, attributes in owners.items():
        for name, value in attributes.items():
            if not (pd.api.types.is_scalar(value) and pd.isna(value)):
                columns.setdefault(name, {})[owner] = value
    for name, values in columns.items():
        key, kind = f"d{len(root)}", _graphml_type(list(values.values()))
        declared = {"id": key, "for": scope, "attr.name": _xml_text(name), "attr.type": kind}
        ElementTree.SubElement(root, "key", declared)
        for owner, value in values.items():
            ElementTree.SubElement(owner, "data", key=key).text = _graphml_value(value, kind)


def _graphml_type(values: list) -> str:
    kind = pd.api.types.infer_dtype(values)
    if kind == "integer":
        bits = max(int(value).bit_length() for value in values)
        return "int" if bits < 32 else "long" if bits < 64 else "string"
    known = {"boolean": "boolean", "floating": "double", "mixed-integer-float": "double"}
    return known.get(kind, "string")


def _graphml_value(value: Any, kind: str) -> str:
    # JSON spells booleans and infinity as Java does.
    if kind == "double":
        return json.dumps(float(value))
    plain = value if isinstance(value, str) else _for_json(value)
    return _xml_text(plain) if isinstance(plain, str) else json.dumps(plain)


def _xml_text(value: Any) -> str:
    return _NOT_IN_XML.sub("\ufffd", str(value))


def _spaced(lags: tuple[int, ...]) -> str:
    return " ".join(map(str, lags))


def _inert(cell: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads."""
    return _FORMULA_STARTS.sub("'", str(cell)) if isinstance(cell, str | tuple) else cell


def _for_json(content: Any) -> Any:
    """JSON has no NaN, infinity or dates: they become null and text."""
    if isinstance(content, dict):
        return {str(key): _for_json(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_for_json(value) for value in content]
    if isinstance(content, np.generic):
        return _for_json(content.item())
    if isinstance(content, float) and not math.isfinite(content):
        return None if math.isnan(content) else str(content)
    if content is None or isinstance(content, str | int | float):
        return content
    return content.isoformat() if isinstance(content, date) else str(content)
