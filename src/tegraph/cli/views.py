"""Each result's picture and report. Their libraries load only when one is asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

import tegraph as tg
from tegraph.output.report.provenance import Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tegraph.output.report.page import Page


class View(ABC):
    @abstractmethod
    def draw(self, ax: "Axes") -> "Axes": ...

    @abstractmethod
    def page(self, source: Source) -> "Page": ...


@dataclass(frozen=True)
class Network(View):
    """`drivers` gives the ranking on demand. With `ranked`, the picture has it too."""

    graph: "tg.CausalGraph"
    drivers: Callable[[], pd.DataFrame | None]
    ranked: bool = True

    def draw(self, ax: "Axes") -> "Axes":
        from tegraph.output.plots.summary import network_and_drivers

        if (drivers := self.drivers()) is not None and self.ranked:
            return network_and_drivers(self.graph, drivers, ax=ax)
        return self.graph.plot(drivers=drivers, ax=ax)

    def page(self, source: Source) -> "Page":
        from tegraph.output.report.graph_report import graph_page

        return graph_page(self.graph, source, self.drivers())


@dataclass(frozen=True)
class Ranking(View):
    drivers: pd.DataFrame

    def draw(self, ax: "Axes") -> "Axes":
        return tg.plot.drivers(self.drivers, ax=ax)

    def page(self, source: Source) -> "Page":
        from tegraph.output.report.table_reports import ranking_page

        return ranking_page(self.drivers, source)


@dataclass(frozen=True)
class Matrix(View):
    matrix: pd.DataFrame

    def draw(self, ax: "Axes") -> "Axes":
        return tg.plot.connectivity(self.matrix, ax=ax)

    def page(self, source: Source) -> "Page":
        from tegraph.output.report.table_reports import matrix_page

        return matrix_page(self.matrix, source)


@dataclass(frozen=True)
class Subsamples(View):
    found: "tg.Stability"
    links: bool

    def draw(self, ax: "Axes") -> "Axes":
        return tg.plot.stability(self.found, links=self.links, ax=ax)

    def page(self, source: Source) -> "Page":
        from tegraph.output.report.graph_report import graph_page

        return graph_page(self.found.graph, source, self.found.drivers, self.found.links)


@dataclass(frozen=True)
class Profile(View):
    """The TE of the transfer called `name`, by lag or by window."""

    table: pd.DataFrame
    name: str

    def draw(self, ax: "Axes") -> "Axes":
        from tegraph.output.plots.canvas import set_title

        windowed = "window" in self.table.attrs["settings"]
        (tg.plot.time_resolved if windowed else tg.plot.delay_profile)(self.table, ax=ax)
        set_title(ax, f"{ax.get_title()}: {self.name}")
        return ax

    def page(self, source: Source) -> "Page":
        from tegraph.output.report.table_reports import transfer_page

        return transfer_page(self.table.reset_index(), source, self.name, self.draw)


@dataclass(frozen=True)
class Estimate(View):
    result: "tg.TransferEntropy"

    def draw(self, ax: "Axes") -> "Axes":
        return tg.plot.local(self.result, ax=ax)

    def page(self, source: Source) -> "Page":
        from tegraph.output.report.table_reports import transfer_page

        table, lead = self.result.to_frame(), str(self.result).replace("->", "→")
        try:
            return transfer_page(table, source, lead, self.draw)
        except tg.InputError:  # the estimator has no local values to draw
            return transfer_page(table, source, lead, None)
