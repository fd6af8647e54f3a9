"""A graph as GraphML, for Gephi and Cytoscape."""

import json
import math
import re
from os import PathLike
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import pandas as pd

from tegraph.errors import InputError, listing
from tegraph.writing import for_json, replacing

if TYPE_CHECKING:
    import networkx as nx

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Gephi drops a link whose weight is 0.
_LEAST_WEIGHT = 1e-9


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
        ElementTree.SubElement(body, "edge", source=str(source), target=str(target)): _flat(link)
        for source, target, link in graph.edges(data=True)
    }
    _add_attributes(root, "node", of_nodes)
    _add_attributes(root, "edge", of_links)
    root.append(body)
    ElementTree.indent(root)
    with replacing(path) as file:
        ElementTree.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)


def _flat(link: dict[str, Any]) -> dict[str, Any]:
    """A link's attributes with its lags as text, and the `weight` that layouts use."""
    size = link["te"] if "te" in link else link["information"]
    weight = max(size, _LEAST_WEIGHT) if math.isfinite(size) else None
    return link | {"lags": " ".join(map(str, link.get("lags", ()))) or None, "weight": weight}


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
    plain = value if isinstance(value, str) else for_json(value)
    return _xml_text(plain) if isinstance(plain, str) else json.dumps(plain)


def _xml_text(value: Any) -> str:
    return _NOT_IN_XML.sub("\ufffd", str(value))
