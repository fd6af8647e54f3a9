"""Which part of a graph to draw, and where its nodes go. The plot and the report share this."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csgraph
from scipy.spatial.distance import cdist

from tegraph.errors import InputError, counted, listing
from tegraph.graph import CausalGraph
from tegraph.output.text import counted_links, lag_text, untested_lines

_LINKS_ALWAYS_SHOWN, _CHILDREN_OF_A_DRIVER = 5, 8
_LARGEST_RING = 14


@dataclass(frozen=True)
class Part:
    """Nodes and links, as places in the graph's `nodes`, and in `edges` followed by `undirected`.

    `ends` has the source and target of each link, as places in this part's `nodes`.
    """

    nodes: list[int]
    links: list[int]
    ends: np.ndarray
    caption: str


def link_sizes(graph: CausalGraph) -> np.ndarray:
    """Each arrow's TE, then each undirected pair's information."""
    return np.concatenate([graph.edges["te"], graph.undirected["information"]])


def link_signs(graph: CausalGraph) -> np.ndarray:
    """Each arrow's sign, then 0 for each undirected pair."""
    return np.r_[graph.edges["sign"], np.zeros(len(graph.undirected), dtype=int)]


def link_labels(graph: CausalGraph) -> list[str]:
    """Each arrow's lags, then nothing for each undirected pair."""
    return [*map(lag_text, graph.edges["lags"]), *[""] * len(graph.undirected)]


def node_strengths(graph: CausalGraph, drivers: pd.DataFrame | None) -> tuple[np.ndarray, str]:
    """How much each node drives, and the name of that measure."""
    if drivers is not None:
        return finite(_out_te(drivers, graph.nodes)), "OutTE"
    te, sources = finite(graph.edges["te"].to_numpy()), graph.link_ends()[:, 0]
    if te.any():
        return np.bincount(sources, te, len(graph.nodes)), "Summed TE out"
    return np.bincount(sources, minlength=len(graph.nodes)).astype(float), "Links out"


def _out_te(drivers: pd.DataFrame, names: list[Hashable]) -> np.ndarray:
    if not isinstance(drivers, pd.DataFrame) or "out_te" not in drivers:
        raise InputError("drivers must be the table that key_drivers returns")
    known = dict(zip(drivers.index, drivers["out_te"], strict=True))
    if absent := [name for name in names if name not in known]:
        raise InputError(f"drivers has no row for {listing(absent)}; pass this graph's whole table")
    return np.array([known[name] for name in names], dtype=float)


def finite(values: np.ndarray) -> np.ndarray:
    """Sizes to draw: NaN is the least, and infinity the largest of the others."""
    largest = values[np.isfinite(values)].max(initial=0) or 1
    return np.nan_to_num(values, nan=0, posinf=largest, neginf=0).clip(0)


def strongest_part(
    graph: CausalGraph, strengths: np.ndarray, max_nodes: int, max_links: int
) -> Part:
    """The whole graph if it fits. Otherwise its strongest links, and those of its top drivers."""
    ends, n_nodes = graph.link_ends(undirected=True), len(graph.nodes)
    shown = set(range(n_nodes)) if n_nodes <= max_nodes else set()
    links: list[int] = []
    for link in _by_priority(graph, ends, strengths):
        pair = set(ends[link].tolist())
        if len(links) < max_links and len(shown) + len(pair - shown) <= max_nodes:
            shown |= pair
            links.append(link)
    nodes = sorted(shown)
    links.sort()
    caption = _caption(graph, len(nodes), len(links))
    if graph.untested:
        caption = " ".join([f"{caption}.", *untested_lines(graph.untested)])
    return Part(nodes, links, np.searchsorted(nodes, ends[links]), caption)


def _by_priority(graph: CausalGraph, ends: np.ndarray, strengths: np.ndarray) -> list[int]:
    by_size = pd.Series(np.argsort(-finite(link_sizes(graph)), kind="stable"))
    arrows = by_size[by_size < len(graph.edges)]
    leading = arrows.groupby(ends[arrows, 0]).head(_CHILDREN_OF_A_DRIVER).tolist()
    leading.sort(key=lambda link: (-strengths[ends[link, 0]], ends[link, 0]))
    return list(dict.fromkeys([*by_size.head(_LINKS_ALWAYS_SHOWN), *leading, *by_size]))


def _caption(graph: CausalGraph, nodes_shown: int, links_shown: int) -> str:
    variables, counts = (
        counted(len(graph.nodes), "variable"),
        (len(graph.edges), len(graph.undirected)),
    )
    if not any(counts):
        return f"No links among {variables}"
    if links_shown < sum(counts):
        return (
            f"The strongest links and drivers: {links_shown:,} of {counted_links(*counts)}, "
            f"{nodes_shown:,} of {variables}"
        )
    whole, hidden = f"{counted_links(*counts)} among {variables}", len(graph.nodes) - nodes_shown
    return f"{whole} ({hidden:,} without a link not shown)" if hidden else whole


def positions(part: Part, aspect: float) -> np.ndarray:
    """A point for each node, with links about 1 long, in a box of about `aspect` wide to 1 high.

    The same part always gets the same points.
    """
    size = len(part.nodes)
    if not size:
        return np.empty((0, 2))
    linked = coo_array((np.ones(len(part.ends)), part.ends.T.astype(np.int32)), (size, size))
    hops = csgraph.shortest_path(linked.tocsr(), directed=False, unweighted=True)
    component = np.isfinite(hops).argmax(axis=1)
    groups = [np.flatnonzero(component == first) for first in np.unique(component)]
    groups.sort(key=len, reverse=True)
    shapes = [_shape(hops[np.ix_(group, group)]) for group in groups]
    sends = np.bincount(part.ends[:, 0], minlength=size)
    for shape, group in zip(shapes, groups, strict=True):
        # Read from left to right, a group's drivers come first.
        if sends[group] @ (shape[:, 0] - shape[:, 0].mean()) > 1e-6:
            shape[:, 0] = shape[:, 0].max() - shape[:, 0]
    points = np.empty((size, 2))
    points[np.concatenate(groups)] = _packed(shapes, aspect)
    return points - points.min(axis=0)


def _shape(hops: np.ndarray) -> np.ndarray:
    """One connected group, lying on its long side."""
    size = len(hops)
    if size <= 2:
        return np.array([[0.0, 0], [1, 0]])[:size]
    # A power below 1 curls long chains, which would otherwise be one thin line.
    points = _least_stress(hops**0.85)
    if size <= _LARGEST_RING and (hops == 1).sum() > 3.6 * size:
        # Among so many links, only a ring keeps them all clear of the nodes.
        turn = np.arctan2(*points.T).argsort().argsort() * 2 * np.pi / size
        points = np.c_[np.sin(turn), np.cos(turn)] * max(size / 6, 0.7)
    else:
        points = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]
        points *= np.where(points[0] > 0, -1, 1)
    crowding = np.median(np.sort(cdist(points, points), axis=1)[:, 1])
    return (points - points.min(axis=0)) * max(0.8 / crowding, 1)


def _least_stress(wanted: np.ndarray) -> np.ndarray:
    """Centred points whose distances are near `wanted`, by stress majorisation."""
    size = len(wanted)
    weights = np.divide(1, wanted**2, out=np.zeros_like(wanted), where=wanted > 0)
    solver = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / size)
    squares = wanted**2 - (wanted**2).mean(axis=0)
    values, vectors = np.linalg.eigh(squares.mean(axis=1, keepdims=True) - squares)
    # Classical scaling is the start. It puts twins on one spot, which the jitter parts.
    points = vectors[:, -2:] * np.sqrt(values[-2:].clip(0) / 2)
    points += np.random.default_rng(0).normal(scale=0.05, size=(size, 2))
    for _ in range(150 if size <= 200 else 40):
        pull = weights * wanted / np.maximum(cdist(points, points), 1e-9)
        points = solver @ (pull.sum(axis=1, keepdims=True) * points - pull @ points)
    return points


def _packed(shapes: list[np.ndarray], aspect: float) -> np.ndarray:
    """The shapes in rows, at the width that lets them be drawn largest."""
    boxes = np.array([shape.max(axis=0) for shape in shapes]) + np.array([0.9, 0.7])
    widths = np.geomspace(boxes[:, 0].max(), boxes[:, 0].sum() + 1e-6, 40)
    trials = [_in_rows(boxes, width) for width in widths]
    corners = min(trials, key=lambda at: ((at + boxes).max(axis=0) / [aspect, 1]).max())
    return np.concatenate([s + c for s, c in zip(shapes, corners, strict=True)]) * [1, -1]


def _in_rows(boxes: np.ndarray, width: float) -> np.ndarray:
    """The corner of each box, in centred rows of at most `width`."""
    rows: list[list[int]] = [[]]
    used = 0.0
    for at, box in enumerate(boxes):
        if used + box[0] > width + 1e-9:
            rows.append([])
            used = 0
        rows[-1].append(at)
        used += box[0]
    corners, top = np.empty_like(boxes), 0.0
    for row in rows:
        across, down = boxes[row].T
        corners[row, 0] = across.cumsum() - across - across.sum() / 2
        corners[row, 1] = top + (down.max() - down) / 2
        top += down.max()
    return corners - corners.min(axis=0)
