"""The data behind the report's interactive network, which `assets/network.js` reads."""

from typing import Any

import pandas as pd

from tegraph.graph import CausalGraph
from tegraph.output import arrangement
from tegraph.output.text import cell_text, printable, short_names

# Nodes and links at most: a view that can be read at a glance, then one that a browser can pan.
_VIEW_SIZES = ((40, 60), (1000, 3000))
_ASPECT = 1.5


def network_data(graph: CausalGraph, drivers: pd.DataFrame | None) -> dict[str, Any]:
    """Every node and link, and the views that show parts of them.

    Nodes and links are known by their places, so that no name is ever a key or a selector.
    """
    strengths, measure = arrangement.node_strengths(graph, drivers)
    sizes = arrangement.link_sizes(graph)
    nodes = [
        {"name": printable(name), "label": label, "value": cell_text(value), "share": share}
        | ({"untested": printable(graph.untested[name])} if name in graph.untested else {})
        for name, label, value, share in zip(
            graph.nodes, short_names(graph.nodes, 22), strengths, _shares(strengths), strict=True
        )
    ]
    links = [
        {"source": source, "target": target, "lags": lags, "te": cell_text(size), "share": share}
        for (source, target), lags, size, share in zip(
            graph.link_ends(undirected=True).tolist(),
            arrangement.link_labels(graph),
            sizes,
            _shares(arrangement.finite(sizes)),
            strict=True,
        )
    ]
    for link, sign in zip(links, arrangement.link_signs(graph).tolist(), strict=True):
        link["sign"] = sign
    for link in links[len(graph.edges) :]:
        link["undirected"] = True
    parts = [arrangement.strongest_part(graph, strengths, *_VIEW_SIZES[0])]
    if len(parts[0].links) < len(links):
        parts.append(arrangement.strongest_part(graph, strengths, *_VIEW_SIZES[1]))
    views = [
        {"caption": part.caption, "nodes": part.nodes, "links": part.links}
        | {"points": arrangement.positions(part, _ASPECT).round(3).tolist()}
        for part in parts
    ]
    return {"measure": measure, "nodes": nodes, "links": links, "views": views}


def _shares(values: Any) -> list[float]:
    return [float(f"{share:.4g}") for share in values / (values.max(initial=0) or 1)]
