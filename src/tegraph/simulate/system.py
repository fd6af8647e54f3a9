"""What every simulator returns."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import networkx as nx
import numpy as np

from tegraph.errors import check_whole
from tegraph.limits import check_size
from tegraph.series.timeseries import TimeSeries

BURN_IN = 200  # steps discarded, so that the initial state is forgotten


@dataclass(frozen=True)
class System:
    """Simulated data with the truth behind them.

    Attributes
    ----------
    data : TimeSeries
    graph : networkx.DiGraph
        The true links, with their ``lags``, and ``te`` in nats where a closed form gives it.
    out_te, in_te : dict
        The true values in nats, where they are known.
    """

    data: TimeSeries
    graph: nx.DiGraph
    out_te: dict[Hashable, float] = field(default_factory=dict)
    in_te: dict[Hashable, float] = field(default_factory=dict)

    def score(self, found: Any) -> tuple[float, float]:
        """The precision and recall of a `CausalGraph` or a collection of (source, target)."""
        links = set(found.to_networkx().edges if hasattr(found, "to_networkx") else found)
        right = len(links & set(self.graph.edges))
        n_true = self.graph.number_of_edges()
        return (right / len(links) if links else 1.0), (right / n_true if n_true else 1.0)


def make_system(values: Any, links: Iterable[tuple[Hashable, Hashable, int]] = ()) -> System:
    """From data and (source, target, lag)."""
    names = range(values.shape[-1]) if isinstance(values, np.ndarray) else None
    data = values if isinstance(values, TimeSeries) else TimeSeries(values, names=names)
    graph = nx.DiGraph()
    graph.add_nodes_from(data.names)
    graph.add_edges_from((source, target, {"lags": (lag,)}) for source, target, lag in links)
    return System(data, graph)


def generator(seed: int, **sizes: int) -> np.random.Generator:
    """Check a simulator's arguments, and give its random numbers."""
    for option, size in sizes.items():
        check_whole(option, size, 1)
    width = sizes.get("n_variables", sizes.get("n_copies", 1))
    check_size(sizes["n_steps"], width, "simulate less")
    return np.random.default_rng(check_whole("seed", seed, 0))
