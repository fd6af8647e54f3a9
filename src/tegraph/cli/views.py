"""Each result's picture and report. A view is made only on demand, since it loads libraries."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

import tegraph as tg
from tegraph.output.report.provenance import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tegraph.output.report.page import Page


class View(NamedTuple):
    """``draw(ax=...)`` and ``page(source)``."""

    draw: Callable[..., "Axes"]
    page: Callable[[Source], "Page"]


def network(graph: "tg.CausalGraph", drivers: pd.DataFrame | None, *, ranked: bool = True) -> View:
    """With `ranked`, the picture has the ranking too."""
    from tegraph.output.report.graph_report import graph_page

    def draw(ax: "Axes") -> "Axes":
        from tegraph.output.plots.summary import network_and_drivers

        if drivers is not None and ranked:
            return network_and_drivers(graph, drivers, ax=ax)
        return graph.plot(drivers=drivers, ax=ax)

    return View(draw, partial(graph_page, graph, drivers=drivers))


def ranking(drivers: pd.DataFrame) -> View:
    from tegraph.output.report.table_reports import ranking_page

    return View(partial(tg.plot.drivers, drivers), partial(ranking_page, drivers))


def matrix(table: pd.DataFrame) -> View:
    from tegraph.output.report.table_reports import matrix_page

    return View(partial(tg.plot.connectivity, table), partial(matrix_page, table))


def pairs(table: pd.DataFrame) -> View:
    from tegraph.output.report.table_reports import pairs_page

    return View(partial(tg.plot.connectivity, table), partial(pairs_page, table))


def subsamples(found: "tg.Stability", links: bool) -> View:
    from tegraph.output.report.graph_report import graph_page

    page = partial(graph_page, found.graph, drivers=found.drivers, subsamples=found)
    return View(partial(tg.plot.stability, found, links=links), page)


def profile(table: pd.DataFrame, name: str) -> View:
    """The TE of the transfer called `name`, by lag or by window."""
    from tegraph.output.plots.canvas import set_title
    from tegraph.output.report.table_reports import transfer_page

    def draw(ax: "Axes") -> "Axes":
        windowed = "window" in table.attrs["settings"]
        (tg.plot.time_resolved if windowed else tg.plot.delay_profile)(table, ax=ax)
        set_title(ax, f"{ax.get_title()}: {name}")
        return ax

    return View(draw, partial(transfer_page, table.reset_index(), name=name, draw=draw))


def estimate(result: "tg.TransferEntropy") -> View:
    from tegraph.output.report.table_reports import transfer_page

    draw = partial(tg.plot.local, result)

    def page(source: Source) -> "Page":
        table, lead = result.to_frame(), str(result).replace("->", "→")
        try:
            return transfer_page(table, source, lead, draw)
        except tg.InputError:  # the estimator has no local values to draw
            return transfer_page(table, source, lead, None)

    return View(draw, page)
