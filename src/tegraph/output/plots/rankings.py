"""Variables and links in order, each on its own row."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tegraph.errors import check_choice, check_whole
from tegraph.output.plots import canvas
from tegraph.output.text import short_names

if TYPE_CHECKING:
    from tegraph.graph import CausalGraph
    from tegraph.measures.stability import Stability

_MEASURES = {"out_te": "OutTE", "in_te": "InTE"}


def drivers(
    table: pd.DataFrame, *, top: int = 15, by: str = "out_te", ax: Axes | None = None
) -> Axes:
    """Draw the `top` variables of a `key_drivers` table, with their 95% intervals.

    `by` is ``"out_te"`` or ``"in_te"``. A table longer than `top` loses the variables at 0.
    """
    check_choice("by", by, _MEASURES)
    canvas.check_table(table, [by], "key_drivers")
    shown = _leaders(table, by, top)
    rest = len(table) - len(shown)
    rest_is_idle = len(shown) > 0 and rest > 1 and int((table[by] == 0).sum()) == rest
    labels = zip(short_names(shown.index), shown[by].isna(), strict=True)
    names = [name + " (not measured)" * unknown for name, unknown in labels]
    names += [f"{rest:,} others"] * rest_is_idle
    ax = _rows(ax, names, f"Every variable has an {_MEASURES[by]} of 0")
    if rest_is_idle:
        ax.plot(0, len(shown), "o", color=canvas.GREY, mfc="white", clip_on=False, zorder=3)
    rows, label = np.arange(len(shown)), canvas.with_unit(_MEASURES[by], table)
    bounds = shown.reindex(columns=[f"{by}_low", f"{by}_high"]).to_numpy(float)
    if np.isfinite(bounds).any():
        ax.hlines(rows, *bounds.T, color=canvas.PALE_BLUE, linewidth=5)
        label += ", with 95% interval"
    ax.plot(shown[by].to_numpy(), rows, "o", color=canvas.BLUE, clip_on=not len(shown), zorder=3)
    ax.set_xlim(left=0)
    ax.locator_params(axis="x", nbins=6)
    ax.set_xlabel(label)
    canvas.set_title(ax, _title("Key drivers" if by == "out_te" else "Most driven", shown, table))
    return ax


def stability(
    result: "Stability", *, links: bool = False, top: int = 15, ax: Axes | None = None
) -> Axes:
    """Draw how far each driver's rank moves in subsamples, or how often each link is found."""
    if links:
        return _link_frequencies(result, check_whole("top", top, 1), ax)
    shown = _leaders(result.drivers, "out_te", top)
    ax = _rows(ax, short_names(shown.index), "Every variable has an OutTE of 0")
    rows = np.arange(len(shown))
    ax.hlines(rows, shown["rank_best"], shown["rank_worst"], color=canvas.PALE_BLUE, linewidth=5)
    ax.plot(shown["rank"].to_numpy(), rows, "o", color=canvas.BLUE)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlabel("Rank by OutTE, and its range in 90% of subsamples")
    canvas.set_title(ax, _title("Stability of the drivers", shown, result.drivers))
    return ax


def factors(graph: "CausalGraph", *, top: int = 25, ax: Axes | None = None) -> Axes:
    """Draw each hidden driver's loadings, for the `top` variables that they reach most."""
    loadings = graph.factors[graph.factors.any(axis=1)]
    order = np.argsort(-(loadings.to_numpy() ** 2).sum(axis=1), kind="stable")
    shown = loadings.iloc[order[: check_whole("top", top, 1)]]
    ax = _rows(ax, short_names(shown.index), "No hidden driver was found")
    if len(shown):
        for name, column in shown.items():
            ax.plot(column.to_numpy(), range(len(shown)), "o", label=str(name).replace("_", " "))
        ax.set(xlim=(-1, 1), xlabel="Loading")
        ax.legend(frameon=False)
    canvas.set_title(ax, _title("Hidden drivers", shown, loadings))
    return ax


def _link_frequencies(result: "Stability", top: int, ax: Axes | None) -> Axes:
    pairs = result.undirected.rename(columns={"a": "source", "b": "target"}).assign(mark="–")
    links = result.links.assign(mark="→")
    if len(pairs):
        links = pd.concat([links, pairs]) if len(links) else pairs
        links = links.sort_values("frequency", ascending=False, kind="stable")
    shown = links.head(top)
    ends = list(dict.fromkeys([*shown["source"], *shown["target"]]))
    short = dict(zip(ends, short_names(ends, 20), strict=True))
    names = [f"{short[row.source]} {row.mark} {short[row.target]}" for row in shown.itertuples()]
    ax = _rows(ax, names, "No run found a link")
    colours = np.where(shown["in_graph"], canvas.BLUE, canvas.PALE_BLUE).tolist()
    ax.barh(range(len(shown)), shown["frequency"].to_numpy(), 0.6, color=colours or None)
    ax.set(xlim=(0, 1), xlabel="Share of subsamples (dark: also found in all the data)")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    canvas.set_title(ax, _title("Stability of the links", shown, links))
    return ax


def _leaders(table: pd.DataFrame, by: str, top: int) -> pd.DataFrame:
    ranked = table.sort_values(by, ascending=False, kind="stable")
    # Variables that tie at 0 are in no order, so a few of them would pass for runners-up.
    return ranked[ranked[by] > 0].head(top) if len(table) > check_whole("top", top, 1) else ranked


def _rows(ax: Axes | None, names: Sequence[str], when_empty: str) -> Axes:
    width = 5.2 + max(map(len, names), default=0) / 16
    ax = canvas.axes_for(ax, (width, 1.3 + 0.27 * max(len(names), 3)))
    canvas.lighten(ax, grid="x")
    ax.set_yticks(range(len(names)), names, **canvas.VERBATIM)
    ax.tick_params(axis="y", length=0, pad=6)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    if not names:
        ax.text(0.5, 0.5, when_empty, ha="center", va="center", transform=ax.transAxes)
        ax.set_axis_off()
    return ax


def _title(subject: str, shown: pd.DataFrame, whole: pd.DataFrame) -> str:
    if len(shown) in (0, len(whole)):
        return subject
    return f"{subject}: top {len(shown)} of {len(whole):,}"
