"""The result of a discovery."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count, permutations, takewhile
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tegraph import writing
from tegraph.errors import InputError, suggestion
from tegraph.graph import exports, stored
from tegraph.graph.display import Displayed
from tegraph.graph.tables import TABLES, edge_table, factor_name, factor_table, undirected_table
from tegraph.limits import check_size
from tegraph.series.tables import plain_names
from tegraph.series.timeseries import name_index

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

# The settings that say what a graph's links mean, with their types.
_REUSED_SETTINGS = {"unit": str, "history": int, "given": list}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CausalGraph(Displayed):
    """Variables, and the links between them.

    Attributes
    ----------
    nodes : list
        Every variable, linked or not.
    edges : DataFrame
        A row for each arrow, strongest first: ``source, target, lags, te, pvalue, qvalue, effect,
        sign``. `te` is given the target's past and its other parents, and so is `effect`, the
        partial correlation at the strongest lag. `sign` is 0 where that is not told from zero, or
        the link is not monotonic. Lag 0 is within one time step.
    undirected : DataFrame
        A row for each pair that is dependent where the data show no direction:
        ``a, b, information, effect, pvalue, qvalue``.
    factors : DataFrame
        A row for each variable, and a column for each hidden driver that was allowed for: its
        loading, the correlation of the driver with what the variable's past leaves unexplained.
    n_candidates : dict
        For each target searched, the number of terms that its p-values allow for.
    threshold : float or None
        The largest p-value with which a link would have been kept, after the correction across
        targets. None for a graph that no search made.
    n_samples : dict
        For each target with links, the samples behind their `te`.
    histories, estimators, reasons : dict
        For each target searched: the lags of its own past that were used, its estimator, and why.
    settings, versions : dict
        What the options came to, with the seed, and the software that ran.
    notes : tuple of str
        What was done to the data. For a graph without links, the last says why.
    near_misses : DataFrame
        For a graph without links, the few that came nearest, in the form of `edges`.
    untested : dict
        Why a variable could not be tested, as a source, as a target or at all. That it has no such
        link is then no finding.
    """

    nodes: list[Hashable]
    edges: pd.DataFrame
    undirected: pd.DataFrame = field(default_factory=lambda: undirected_table([]))
    factors: pd.DataFrame = field(default_factory=pd.DataFrame)
    n_candidates: dict[Hashable, int] = field(default_factory=dict)
    threshold: float | None = None
    n_samples: dict[Hashable, int] = field(default_factory=dict)
    histories: dict[Hashable, tuple[int, ...]] = field(default_factory=dict)
    estimators: dict[Hashable, str] = field(default_factory=dict)
    reasons: dict[Hashable, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    near_misses: pd.DataFrame = field(default_factory=lambda: edge_table([]))
    untested: dict[Hashable, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.factors.empty:
            object.__setattr__(self, "factors", factor_table(self.nodes))

    def parents(self, name: Hashable) -> list[Hashable]:
        """The sources of the arrows into `name`, in the order of `nodes`."""
        return self._opposite(name, "target", "source")

    def children(self, name: Hashable) -> list[Hashable]:
        """The targets of the arrows out of `name`, in the order of `nodes`."""
        return self._opposite(name, "source", "target")

    def _opposite(self, name: Hashable, near: str, far: str) -> list[Hashable]:
        if name not in self.nodes:
            raise InputError(f"the graph has no variable {name!r}; {suggestion(name, self.nodes)}")
        found = {other for own, other in self.edges[[near, far]].to_numpy() if own == name}
        return [node for node in self.nodes if node in found]

    def to_networkx(self, *, undirected: bool = False) -> "nx.DiGraph":
        """Every node and arrow, with the columns of `edges` and the settings as attributes.

        Each column of `factors` is an attribute of the nodes.

        With `undirected`, each such pair becomes two opposed edges with ``kind="undirected"``, and
        arrows get ``kind="directed"``. An arrow is never replaced by one of those edges.
        """
        import networkx as nx

        graph = nx.DiGraph(**self.settings)
        graph.add_nodes_from(self.nodes)
        nx.set_node_attributes(graph, self.untested, "untested")
        for factor, loadings in self.factors.items():
            nx.set_node_attributes(graph, dict(zip(self.nodes, loadings, strict=True)), factor)
        arrows = self.edges.assign(kind="directed") if undirected else self.edges
        for edge in arrows.to_dict("records"):
            graph.add_edge(edge.pop("source"), edge.pop("target"), **edge)
        for pair in self.undirected.to_dict("records") if undirected else ():
            for ends in permutations([pair.pop("a"), pair.pop("b")]):
                if not graph.has_edge(*ends):
                    graph.add_edge(*ends, kind="undirected", **pair)
        return graph

    @classmethod
    def from_networkx(cls, graph: "nx.DiGraph") -> "CausalGraph":
        """Take a directed graph's nodes and links. Absent attributes become ``()`` and NaN.

        Self-loops are left out, since a target's own past is always conditioned on. Edges with
        ``kind="undirected"`` become undirected pairs.
        """
        import networkx as nx

        if not isinstance(graph, nx.DiGraph) or graph.is_multigraph():
            raise InputError(
                f"the graph must be a CausalGraph or a networkx.DiGraph, not a "
                f"{type(graph).__name__}; convert it, or open a saved one with CausalGraph.load"
            )
        names = dict(zip(graph, plain_names(list(graph)), strict=True))
        edges, pairs = [], dict[frozenset, tuple]()
        for source, target, link in graph.edges(data=True):
            ends = names[source], names[target]
            if source == target:
                continue
            if link.get("kind") == "undirected":
                measures = (link.get(column, np.nan) for column in TABLES["undirected"][2:])
                pairs.setdefault(frozenset(ends), (*ends, *measures))
            else:
                measures = (link.get(column, np.nan) for column in TABLES["edges"][3:-1])
                lags, sign = _as_lags(link.get("lags", link.get("lag", ()))), link.get("sign")
                edges.append((*ends, lags, *measures, sign if sign in (1, -1) else 0))
        settings = {
            key: graph.graph[key]
            for key, kind in _REUSED_SETTINGS.items()
            if isinstance(graph.graph.get(key), kind)
        }
        reasons = graph.nodes(data="untested")
        untested = {names[node]: why for node, why in reasons if isinstance(why, str)}
        factors = takewhile(partial(nx.get_node_attributes, graph), map(factor_name, count()))
        loadings = [[own for _, own in graph.nodes(data=name, default=0)] for name in factors]
        return cls(
            nodes=list(names.values()),
            factors=factor_table(list(names.values()), np.transpose(loadings)),
            edges=edge_table(edges),
            undirected=undirected_table(pairs.values()),
            settings=settings,
            untested=untested,
        )

    def plot(self, **options: Any) -> "Axes":
        """Draw the network. The options are those of `tegraph.plot.network`."""
        from tegraph.output.plots.networks import network

        return network(self, **options)

    def write_graphml(
        self, path: str | PathLike, *, nodes: pd.DataFrame | None = None, undirected: bool = False
    ) -> None:
        """Write ``to_networkx(undirected=undirected)`` as GraphML.

        `nodes`, such as the result of `key_drivers`, adds node attributes.
        """
        exports.write_graphml(self.to_networkx(undirected=undirected), path, nodes)

    def write_csv(self, path: str | PathLike) -> None:
        """Write `edges`. A variable that is untested or has no link gets a row with no target."""
        linked = {*self.edges["source"], *self.edges["target"]}.difference(self.untested)
        lone = [node for node in self.nodes if node not in linked]
        rows = ((node, None, (), *[np.nan] * 3) for node in lone)
        table = edge_table([*self.edges.itertuples(index=False), *rows])
        table["sign"] = [*self.edges["sign"], *[""] * len(lone)]
        if self.untested:
            table["untested"] = [*[None] * len(self.edges), *map(self.untested.get, lone)]
        writing.write_csv(table, path, index=False)

    def adjacency(self, *, weighted: bool = True) -> pd.DataFrame:
        """A matrix with sources in rows: each link's `te`, or 1 if not `weighted`, and else 0."""
        size = len(self.nodes)
        check_size(size, size, "use the list of links")
        matrix = np.zeros((size, size), float if weighted else int)
        matrix[tuple(self.link_ends().T)] = self.edges["te"] if weighted else 1
        return pd.DataFrame(matrix, *(name_index(self.nodes, end) for end in ("source", "target")))

    def link_ends(self, *, undirected: bool = False) -> np.ndarray:
        """The places in `nodes` of each arrow's source and target, shape (n_links, 2).

        With `undirected`, those of each undirected pair follow.
        """
        place = {name: at for at, name in enumerate(self.nodes)}
        names = [*self.edges[["source", "target"]].to_numpy().flat]
        if undirected:
            names += self.undirected[["a", "b"]].to_numpy().flat
        return np.array([place[name] for name in names], dtype=int).reshape(-1, 2)

    def write_adjacency(self, path: str | PathLike, *, weighted: bool = True) -> None:
        """Write `adjacency` as CSV."""
        writing.write_csv(self.adjacency(weighted=weighted), path, index=True)

    def write_html(
        self,
        path: str | PathLike,
        *,
        data: Any = None,
        drivers: pd.DataFrame | None = None,
        files: str | PathLike | Sequence[str | PathLike] = (),
    ) -> None:
        """Write a report that needs nothing but a browser.

        Parameters
        ----------
        data : optional
            What the graph was made from. The report describes it, and holds no measurements.
        drivers : DataFrame, optional
            From `key_drivers`, for the ranking and the sizes of the nodes.
        files : path or list of paths
            Where the data were read from. Only their names and sizes are shown.
        """
        from tegraph.output.report.graph_report import write_report

        write_report(self, path, data, drivers, files)

    def save(self, path: str | PathLike) -> None:
        """Write the whole graph as versioned JSON, for `load`."""
        stored.save(vars(self), path)

    @classmethod
    def load(cls, path: str | PathLike) -> "CausalGraph":
        """Open a file written by `save`. Nothing in it is executed."""
        return cls(**stored.load(path))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, CausalGraph):
            return NotImplemented
        rest = dict.fromkeys([*TABLES, "factors"])
        same_tables = all(getattr(self, key).equals(getattr(other, key)) for key in rest)
        return same_tables and vars(self) | rest == vars(other) | rest


def _as_lags(lags: Any) -> tuple[int, ...]:
    listed = lags.replace(",", " ").split() if isinstance(lags, str) else np.ravel(lags).tolist()
    if not all(str(lag).isdecimal() for lag in listed):
        raise InputError(f"a link has the lags {lags!r}; lags are whole numbers of at least 0")
    return tuple(sorted({int(lag) for lag in listed}))
