"""The network beside the ranking of its drivers, as one picture."""

import pandas as pd
from matplotlib.axes import Axes

from tegraph.graph import CausalGraph
from tegraph.output.plots import networks, rankings
from tegraph.output.text import short_names

_RANKING_WIDTH, _ROW_HEIGHT = 3.4, 0.3


def network_and_drivers(graph: CausalGraph, drivers: pd.DataFrame, *, ax: Axes) -> Axes:
    """Draw the network on `ax`, which fills its figure, and widen that for the ranking."""
    networks.network(graph, drivers=drivers, ax=ax)
    if graph.edges.empty:
        return ax
    figure = ax.figure.figure
    width, height = figure.get_size_inches()
    top = min(int(height / _ROW_HEIGHT) - 3, 20)
    longest = max(map(len, short_names(drivers.index[:top])))
    figure.set_size_inches(width + _RANKING_WIDTH + 1 + longest / 14, height)
    halves = figure.add_gridspec(1, 2, width_ratios=[width, _RANKING_WIDTH], wspace=0.06)
    ax.set_subplotspec(halves[0])
    ranking = rankings.drivers(drivers, top=top, ax=figure.add_subplot(halves[1]))
    # A short ranking would otherwise be stretched to the network's height.
    rows_high = _ROW_HEIGHT * (len(ranking.get_yticks()) + 1)
    ranking.set(box_aspect=rows_high / _RANKING_WIDTH, anchor="N")
    return ax
