"""The picture of a causal graph."""

import textwrap
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import ArrowStyle, FancyArrowPatch
from matplotlib.text import Annotation
from scipy.spatial.distance import cdist

from tegraph.errors import check_whole
from tegraph.graph import CausalGraph
from tegraph.output import arrangement
from tegraph.output.plots import canvas
from tegraph.output.plots.labels import Drawing, LabelPlacer, arc
from tegraph.output.text import hidden_drivers, printable, short_names

_LEAST_RADIUS, _LEAST_WIDTH, _MOST_WIDTH = 4.0, 0.7, 3.6
_LONGEST_LINK, _LEGEND_HEIGHT = 130, 42
_MOST_NODES, _AREA_OF_A_NODE = 40, 5000
_LINK_COLOUR = "#8793a0"
# By sign. Blue and vermilion stay apart under the common kinds of colour blindness.
_SIGN_COLOURS = {1: "#5b97c4", -1: "#d0553a", 0: _LINK_COLOUR}
_DRIVER = {"facecolor": canvas.BLUE, "edgecolor": "white"}
_IDLE = {"facecolor": "white", "edgecolor": canvas.GREY}


def network(
    graph: Any,
    *,
    drivers: pd.DataFrame | None = None,
    undirected: bool = True,
    max_nodes: int | None = None,
    max_links: int = 60,
    ax: Axes | None = None,
) -> Axes:
    """Draw who drives whom. An arrow shows TE by its width, sign by its colour, and its lag.

    Parameters
    ----------
    graph : CausalGraph or networkx.DiGraph
    drivers : DataFrame, optional
        From `key_drivers`, to size the nodes by OutTE. Without it they are sized by the summed
        TE of the links that leave them.
    undirected : bool
        Whether to draw the undirected pairs, as dashed lines whose width is their information.
    max_nodes, max_links : int
        A larger graph is cut to its strongest links and those of its top drivers, and the title
        says so. `max_nodes` is 40 by default, or fewer where a cut graph has to fit small axes.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    """
    if not isinstance(graph, CausalGraph):
        graph = CausalGraph.from_networkx(graph)
    if not undirected:
        graph = replace(graph, undirected=graph.undirected[:0])
    if max_nodes is None:
        max_nodes = _nodes_that_fit(ax) if len(graph.nodes) > _MOST_NODES else _MOST_NODES
    limits = check_whole("max_nodes", max_nodes, 2), check_whole("max_links", max_links, 1)
    strengths, measure = arrangement.node_strengths(graph, drivers)
    part = arrangement.strongest_part(graph, strengths, *limits)
    names = short_names(graph.nodes[node] for node in part.nodes)
    ax = canvas.axes_for(ax, _inches(names))
    ax.set_axis_off()
    canvas.set_title(ax, part.caption + hidden_drivers(graph.factors.shape[1]))
    if not part.nodes:
        reason = textwrap.fill(printable(graph.notes[-1]), 76) if graph.notes else ""
        ax.text(0.5, 0.5, reason, ha="center", va="center", fontsize=9, **canvas.VERBATIM)
        return ax

    directed, strengths = np.less(part.links, len(graph.edges)), strengths[part.nodes]
    te = arrangement.finite(arrangement.link_sizes(graph)[part.links])
    points = _spread_over(ax, part, names)
    radii = _radii(strengths, 13 if len(names) <= 15 else 10)
    drawing = Drawing(points, radii, part.ends, _curvatures(points, radii, part.ends))
    signs = arrangement.link_signs(graph)[part.links]
    _draw_links(ax, drawing, _widths(te), directed, signs)
    faces, rims = ([(_DRIVER if s else _IDLE)[part] for s in strengths] for part in _DRIVER)
    ax.scatter(points[:, 0], points[:, 1], (2 * radii) ** 2, faces, edgecolors=rims, zorder=3)
    lags = np.array(arrangement.link_labels(graph), object)[part.links].tolist()
    _label(ax, drawing, names, lags, np.argsort(-strengths, kind="stable"))
    if part.links:
        unit = f" {graph.settings['unit']}" if "unit" in graph.settings else ""
        node_keys = _node_keys(strengths, radii, measure, "" if measure == "Links out" else unit)
        link_keys = _link_keys(te, unit)
        for sign, label in ((1, "raises"), (-1, "lowers")):
            if sign in signs:
                link_keys.append(Line2D([], [], lw=2, color=_SIGN_COLOURS[sign], label=label))
        if not directed.all():
            link_keys.append(Line2D([], [], ls="--", color=_LINK_COLOUR, label="undirected"))
        _add_legend(ax, node_keys + link_keys, any(lags))
    return ax


def _nodes_that_fit(ax: Axes | None) -> int:
    if ax is None or canvas.is_resizable(ax):
        return _MOST_NODES
    return int(np.clip(np.prod(canvas.size_in_points(ax)) / _AREA_OF_A_NODE, 10, _MOST_NODES))


def _inches(names: list[str]) -> tuple[float, float]:
    side = np.clip(1.6 * np.sqrt(len(names)), 3.6, 8)
    return max(6.4, side * (1.3 + max(map(len, names), default=0) / 90)), side


def _spread_over(ax: Axes, part: arrangement.Part, names: list[str]) -> np.ndarray:
    """The nodes' places, on axes whose unit is about one typographic point."""
    size = np.array(canvas.size_in_points(ax))
    ax.set(xlim=(0, size[0]), ylim=(0, size[1]))
    margin = np.minimum([18 + 2 * max(map(len, names)), 32], size / 5)
    below = np.array([0, min(_LEGEND_HEIGHT, size[1] / 4) if part.links else 0])
    room = size - 2 * margin - below
    points = arrangement.positions(part, room[0] / room[1])
    extent = points.max(axis=0)
    scales = np.minimum(room / np.maximum(extent, 1e-6), _LONGEST_LINK)
    scales = np.minimum(scales, 1.6 * scales.min())
    return (points - extent / 2) * scales + (size + below) / 2


def _radii(strengths: np.ndarray, largest: float) -> np.ndarray:
    shares = strengths / (strengths.max() or 1)
    return np.sqrt(_LEAST_RADIUS**2 + shares * (largest**2 - _LEAST_RADIUS**2))


def _widths(te: np.ndarray) -> np.ndarray:
    if not te.any():
        return np.full(len(te), 2 * _LEAST_WIDTH)
    return _LEAST_WIDTH + (_MOST_WIDTH - _LEAST_WIDTH) * te / te.max()


def _curvatures(points: np.ndarray, radii: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Each link's least curvature that clears other nodes, and other links between its ends."""
    pairs, chosen, curvatures = set(map(tuple, ends.tolist())), dict[tuple, float](), []
    for source, target in ends.tolist():
        choices = (0.1, 0.2, 0.36) if (target, source) in pairs else (0, 0.14, -0.14, 0.28, -0.28)
        clearances = []
        for curvature in choices:
            path = arc(points[source], points[target], curvature, np.linspace(0, 1, 30))
            gaps = np.delete(cdist(points, path).min(axis=1) - radii, [source, target])
            clearances.append(gaps.min(initial=7))
        # An undirected pair may also have an arrow, which comes first.
        beside = chosen.get((source, target))
        chosen[source, target] = choices[np.argmax(clearances)] if beside is None else beside + 0.25
        curvatures.append(chosen[source, target])
    return np.array(curvatures)


def _draw_links(
    ax: Axes, drawing: Drawing, widths: np.ndarray, directed: np.ndarray, signs: np.ndarray
) -> None:
    for at, ((source, target), width) in enumerate(zip(drawing.ends, widths, strict=True)):
        head = ArrowStyle("-|>", head_length=4.5 + width / 2, head_width=2 + width / 5)
        arrow = FancyArrowPatch(
            drawing.points[source],
            drawing.points[target],
            arrowstyle=head if directed[at] else "-",
            linestyle="-" if directed[at] else "--",
            connectionstyle=f"arc3,rad={drawing.curvatures[at]}",
            shrinkA=drawing.radii[source] + 1,
            shrinkB=drawing.radii[target] + 1.5,
            linewidth=width,
            color=_SIGN_COLOURS[signs[at]],
            joinstyle="miter",
            capstyle="butt",
        )
        ax.add_artist(arrow)


def _label(
    ax: Axes, drawing: Drawing, names: list[str], lags: list[str], order: np.ndarray
) -> None:
    def write(text: str, at: np.ndarray, size: float, colour: str, opacity: float) -> Annotation:
        backing = {"boxstyle": "round,pad=0.1", "fc": "white", "ec": "none", "alpha": opacity}
        label = ax.annotate(text, tuple(at), (0, 0), textcoords="offset points", **canvas.VERBATIM)
        label.set(ha="center", va="center", fontsize=size, color=colour, bbox=backing)
        label.set(zorder=4, in_layout=False)
        return label

    size, points = 10 if len(names) <= 15 else 8, drawing.points
    name_labels = {at: write(names[at], points[at], size, canvas.INK, 0.75) for at in order}
    lag_labels = {
        link: write(text, points[drawing.ends[link]].mean(axis=0), size - 1.5, canvas.ORANGE, 1)
        for link, text in enumerate(lags)
        if text
    }
    ax.add_artist(LabelPlacer(ax, drawing, name_labels, lag_labels))


def _node_keys(strengths: np.ndarray, radii: np.ndarray, measure: str, unit: str) -> list[Line2D]:
    keys = []
    for label, at in _extremes(strengths, measure, unit).items():
        look = _DRIVER if strengths[at] else _IDLE
        colours: dict[str, Any] = {f"marker{part}": colour for part, colour in look.items()}
        keys.append(Line2D([], [], ls="", marker="o", ms=2 * radii[at], label=label, **colours))
    return keys


def _link_keys(te: np.ndarray, unit: str) -> list[Line2D]:
    widths = _widths(te)
    return [
        Line2D([], [], lw=widths[at], color=_LINK_COLOUR, solid_capstyle="butt", label=label)
        for label, at in (_extremes(te, "TE", unit) if te.any() else {}).items()
    ]


def _extremes(values: np.ndarray, measure: str, unit: str) -> dict[str, int]:
    """The legend's words for the largest and the least value, with their places."""
    most, least = int(values.argmax()), int(values.argmin())
    keys = {f"{measure} {values[most]:.2g}{unit}": most}
    if f"{values[least]:.2g}" != f"{values[most]:.2g}":
        keys[f"{values[least]:.2g}"] = least
    return keys


def _add_legend(ax: Axes, keys: list[Line2D], has_lags: bool) -> None:
    if has_lags:
        mark: dict[str, Any] = {"marker": "$1$", "ms": 6, "mew": 0, "color": canvas.ORANGE}
        keys = [*keys, Line2D([], [], ls="", label="lag, in steps", **mark)]
    width = canvas.size_in_points(ax)[0]
    ax.legend(
        handles=keys,
        loc="lower center",
        ncols=3 if width < 340 else len(keys) if width > 70 * len(keys) else 4,
        fontsize=8 if width > 420 or canvas.is_resizable(ax) else 6.5,
        frameon=False,
        labelspacing=1.6,  # the largest node is taller than a line
        columnspacing=1.1,
        handletextpad=1.2,
        borderpad=0.9,
    ).set_in_layout(False)
