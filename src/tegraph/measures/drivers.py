"""Which variables drive the whole system: OutTE and InTE (Lee 2025)."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from tegraph.adjusting.filters import PREWHITENED
from tegraph.adjusting.plan import Lags, Reach, left_open
from tegraph.contracts.nuisance import Nuisance
from tegraph.discovery.analysis import Analysis
from tegraph.discovery.choice import EstimatorChoice, kernel_lags, looks_back
from tegraph.discovery.discover import NAMING, discover, discover_with_analysis
from tegraph.discovery.options import PER_NAT, Options
from tegraph.discovery.rows import series_for
from tegraph.discovery.untested import NO_ROLE, NO_SOURCE, NO_TARGET
from tegraph.errors import InputError, listing
from tegraph.graph import CausalGraph
from tegraph.limits import check_pairs
from tegraph.measures.neighbours import Neighbours
from tegraph.running.workers import Workers
from tegraph.series.timeseries import TimeSeries, name_index
from tegraph.significance.winners_curse import selection_shrinkage

_BYTES_PER_PAIR = 160
RUNNING = "n_jobs", "executor", "progress"
_COLUMNS = [
    *("out_te", "in_te", "out_te_raw", "in_te_raw"),
    *("out_degree", "in_degree", "betweenness", "out_te_sum", "in_te_sum"),
    *("out_te_low", "out_te_high", "in_te_low", "in_te_high"),
]


def key_drivers(
    data: Any,
    *,
    graph: CausalGraph | nx.DiGraph | None = None,
    prune: bool = True,
    intervals: bool | None = None,
    estimator: EstimatorChoice = "auto",
    test: Any = "auto",
    max_lag: Reach = "auto",
    lags: Lags = None,
    history: Reach = "auto",
    adjust: bool = True,
    unit: str = "nats",
    seed: int = 0,
    mask: Any = None,
    surrogates: Any = None,
    **discover_options: Any,
) -> pd.DataFrame:
    """Rank the variables by how much they drive the rest of the system.

    OutTE is the TE from a variable to all its children together, and InTE the TE into it from
    all its parents together. Neither is a sum over links.

    Parameters
    ----------
    data
        A `TimeSeries`, or anything that it takes.
    graph : CausalGraph or networkx.DiGraph, optional
        Its arrows give the children, parents and lags. By default, `discover` makes one.
    prune : bool
        If False, every other variable counts as a child and a parent.
    intervals : bool, optional
        Whether to compute them. By default, unless `prune` is False.
    estimator, test, max_lag, lags, history, adjust, unit, seed, mask, surrogates
        As for `transfer_entropy`. With a graph, ``"auto"`` lags are the graph's own.
    **discover_options
        Passed to `discover`, such as ``alpha=`` or ``n_jobs=``.

    Returns
    -------
    DataFrame
        A row for each variable, highest OutTE first: ``out_te, in_te`` (corrected for small samples
        and for the choice of neighbours), ``out_te_raw, in_te_raw``, ``out_degree, in_degree,
        betweenness``, ``out_te_sum, in_te_sum`` (sums of bivariate TE), and 95% intervals
        ``out_te_low, out_te_high, in_te_low, in_te_high``. ``attrs`` is as for `connectivity`.

    Examples
    --------
    >>> from tegraph import simulate
    >>> key_drivers(simulate.isxr(1000).data, unit="bits").out_te.round(1).head(2).to_dict()
    {'I': 2.0, 'S': 1.0}
    """
    series = series_for(data, mask, surrogates, graph, *map(discover_options.get, NAMING))
    options = Options(estimator, max_lag, lags, history, adjust, unit, seed, mask, surrogates, test)
    if graph is None and prune:
        _, rank = discover_and_rank(series, **vars(options), **discover_options)
        return rank(intervals=intervals)
    if not prune:
        check_pairs(len(series.names), len(series.names), _BYTES_PER_PAIR, "use fewer, or prune")
    options = options_beside_a_graph(vars(options) | discover_options)
    if graph is not None and not isinstance(graph, CausalGraph):
        graph = CausalGraph.from_networkx(graph)
    return _ranking(series, graph, options, discover_options, prune=prune, intervals=intervals)


def options_beside_a_graph(given: dict[str, Any]) -> Options:
    """The shared options among those `given`, which may hold none that only a search uses."""
    shared = [field.name for field in fields(Options)]
    if unused := [name for name in given if name not in (*shared, *RUNNING)]:
        raise InputError(f"{listing(unused)} would go to discover, which is not run; remove it")
    given = (discover.__kwdefaults__ or {}) | given
    return Options(*(given[name] for name in shared))


def discover_and_rank(data: Any, **options: Any) -> tuple[CausalGraph, Callable[..., pd.DataFrame]]:
    """`discover`, and ``rank(intervals=None)``: its `key_drivers`, with the same nuisance terms."""
    graph, analysis = discover_with_analysis(data, **options)
    # The analysis itself is not kept, so that its prepared estimators are freed.
    shared = analysis.as_given, graph, analysis.options, options
    return graph, partial(_ranking, *shared, nuisance=analysis.embedding.nuisance)


def _ranking(
    series: TimeSeries,
    graph: CausalGraph | None,
    options: Options,
    running: dict[str, Any],
    *,
    prune: bool = True,
    intervals: bool | None = None,
    nuisance: Nuisance | None = None,
) -> pd.DataFrame:
    options = options if graph is None else as_in_graph(series, graph, options)
    with Workers(*map(running.get, RUNNING)) as workers:
        analysis = analysis_beside(series, graph, options, workers, nuisance)
        neighbours = Neighbours(analysis, graph, prune)
        neighbours.review()
        columns = neighbours.joint_te(intervals=prune if intervals is None else intervals)
        columns |= _centralities(series, graph) | neighbours.summed_te()
    if graph is not None and prune:
        _remove_selection_bias(columns, series, graph)
        _blank_untested(columns, series, graph)
    table = pd.DataFrame(columns, index=name_index(series.names, "variable"))
    table = table[_COLUMNS].sort_values("out_te", ascending=False, kind="stable")
    table.attrs = _record(analysis, graph, prune, neighbours.notes)
    return table


def _remove_selection_bias(
    columns: dict[str, np.ndarray], series: TimeSeries, graph: CausalGraph
) -> None:
    """Scale each variable's TE by its links' `selection_shrinkage`, weighted by their TE."""
    edges, size = graph.edges.dropna(subset=["te", "pvalue"]), len(series.names)
    if graph.threshold is None or edges.empty:
        return
    nats = edges["te"].to_numpy() / PER_NAT[graph.settings["unit"]]
    n_samples, n_candidates = np.transpose(
        [(graph.n_samples[target], graph.n_candidates[target]) for target in edges["target"]]
    )
    pvalues = edges["pvalue"].to_numpy()
    shrinkage = selection_shrinkage(nats, pvalues, n_samples, n_candidates, graph.threshold)
    weights = nats + 1e-12  # links whose TE is 0 weigh equally
    for measure, end in (("out_te", "source"), ("in_te", "target")):
        variables = [series.index(name) for name in edges[end]]
        kept, whole = (np.bincount(variables, w, size) for w in (weights * shrinkage, weights))
        for column in (measure, f"{measure}_low"):
            columns[column] *= np.divide(kept, whole, out=np.ones(size), where=whole > 0)


def _blank_untested(columns: dict[str, np.ndarray], series: TimeSeries, graph: CausalGraph) -> None:
    """A 0 would say that the variable was tested in that role, and had no link."""
    for measure, reason in (("out_te", NO_SOURCE), ("in_te", NO_TARGET)):
        unknown = [graph.untested.get(name) in (reason, NO_ROLE) for name in series.names]
        for column in (name for name in columns if name.startswith(measure)):
            columns[column] = np.where(unknown, np.nan, columns[column])


def _record(
    analysis: Analysis, graph: CausalGraph | None, prune: bool, notes: list[str]
) -> dict[str, Any]:
    """The settings and notes, with the graph's wherever it alone has something to say."""
    inherited, own = graph.settings if graph else {}, analysis.settings() | {"prune": prune}
    own["test"] = ""  # only the search ran tests
    settings = own | {key: inherited[key] for key in inherited if own.get(key) in (None, "", [])}
    notes = [*analysis.notes(), *(graph.notes if graph else ()), *notes]
    return {"settings": settings, "notes": tuple(dict.fromkeys(notes)), **analysis.choices()}


def analysis_beside(
    series: TimeSeries,
    graph: CausalGraph | None,
    options: Options,
    workers: Workers,
    nuisance: Nuisance | None,
) -> Analysis:
    """With the graph's hidden drivers allowed for, unless its `nuisance` is at hand."""
    changes = graph.settings.get("rescaled", ()) if graph else ()
    whitened = options.adjust and any(note.startswith(PREWHITENED) for note in changes)
    analysis = Analysis(series, options, workers, nuisance=nuisance, whitened=whitened)
    if graph is None or graph.factors.empty or nuisance is not None or not options.adjust:
        return analysis
    loadings = dict(zip(graph.nodes, graph.factors.to_numpy(), strict=True))
    none = np.zeros(graph.factors.shape[1])
    rows = np.array([loadings.get(name, none) for name in series.names])
    return analysis.beside_factors(rows) if rows.any() else analysis


def as_in_graph(series: TimeSeries, graph: CausalGraph, options: Options) -> Options:
    """`options`, with the graph's lags and history where they are "auto"."""
    lags, history = options.lags, options.history
    is_open = left_open(options.max_lag, lags, history) and graph.settings.get("open_ended")
    if is_open and (looks_back(options.estimator) or kernel_lags(series, options.estimator)):
        # Fixing the lags would blind the estimator to links that it found further back.
        return options
    if options.max_lag == "auto" and lags is None:
        # Lag 0 is in every embedding, and applies only to the arrows that have it.
        lags = set(graph.settings.get("lags", ())).union(*graph.edges["lags"]) - {0} or None
    if history == "auto":
        history = graph.settings.get("history", "auto")
    return replace(options, lags=lags, history=history)


def _centralities(series: TimeSeries, graph: CausalGraph | None) -> dict[str, np.ndarray]:
    """Degrees and betweenness in `graph`, or without one, in the complete graph."""
    size = len(series.names)
    degrees, betweenness = np.full((2, size), 0 if graph else size - 1), np.zeros(size)
    if graph is not None:
        pairs = graph.edges[["source", "target"]].to_numpy()
        linked = nx.DiGraph([(series.index(s), series.index(t)) for s, t in pairs])
        for node, n_paths in nx.betweenness_centrality(linked, normalized=False).items():
            degrees[:, node] = linked.out_degree(node), linked.in_degree(node)
            betweenness[node] = n_paths / max((size - 1) * (size - 2), 1)
    return {"out_degree": degrees[0], "in_degree": degrees[1], "betweenness": betweenness}
