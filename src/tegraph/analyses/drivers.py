"""Which variables drive the whole system: OutTE and InTE (Lee 2025)."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from tegraph.analyses.analysis import (
    Analysis,
    Lags,
    Reach,
    check_targets_exist,
    fullest_model,
    left_open,
    overloaded,
)
from tegraph.analyses.candidates import sources_by_target
from tegraph.analyses.choice import EstimatorChoice
from tegraph.analyses.discovery import discover
from tegraph.contracts import Prepared, Query, Terms, TimeSeries
from tegraph.errors import InputError, listing, warn
from tegraph.graph import CausalGraph
from tegraph.series.timeseries import as_series, name_index

_COLUMNS = [
    *("out_te", "in_te", "out_te_raw", "in_te_raw"),
    *("out_degree", "in_degree", "betweenness", "out_te_sum", "in_te_sum"),
]


def key_drivers(
    data: Any,
    *,
    graph: CausalGraph | nx.DiGraph | None = None,
    prune: bool = True,
    estimator: EstimatorChoice = "auto",
    max_lag: Reach = "auto",
    lags: Lags = None,
    history: Reach = "auto",
    adjust: bool = True,
    unit: str = "nats",
    seed: int = 0,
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
        Supplies children, parents and lags. By default, `discover` makes one.
    prune : bool
        If False, every other variable counts as a child and a parent.
    estimator, max_lag, lags, history, adjust, unit, seed
        As for `transfer_entropy`. With a graph, ``"auto"`` lags are the graph's own.
    **discover_options
        Passed to `discover`, such as ``alpha=`` or ``n_jobs=``.

    Returns
    -------
    DataFrame
        A row for each variable, highest OutTE first: ``out_te, in_te`` (bias-corrected),
        ``out_te_raw, in_te_raw``, ``out_degree, in_degree, betweenness``, and ``out_te_sum,
        in_te_sum`` (sums of bivariate TE). ``attrs`` holds what it does for
        `connectivity`.

    Examples
    --------
    >>> from tegraph import simulate
    >>> key_drivers(simulate.isxr(1000).data, unit="bits").out_te.round(1).head(2).to_dict()
    {'I': 2.0, 'S': 1.0}
    """
    series = as_series(data)
    check_targets_exist(series, estimator)
    shared: dict[str, Any] = {"estimator": estimator, "max_lag": max_lag, "lags": lags}
    shared |= {"history": history, "adjust": adjust, "unit": unit, "seed": seed}
    if graph is None and prune:
        graph = discover(series, **shared, **discover_options)
    elif unused := [name for name in discover_options if name not in ("n_jobs", "progress")]:
        raise InputError(f"{listing(unused)} would go to discover, which is not run; remove it")
    if graph is not None and not isinstance(graph, CausalGraph):
        graph = CausalGraph.from_networkx(graph)

    options = shared if graph is None else _as_in_graph(graph, shared)
    analysis = Analysis(series, **options, progress=discover_options.get("progress"))
    neighbours = _Neighbours(analysis, graph, prune)
    neighbours.review()
    table = pd.DataFrame(
        neighbours.joint_te() | _centralities(series, graph) | neighbours.summed_te(),
        index=name_index(series.names, "variable"),
    )
    table = table[_COLUMNS].sort_values("out_te", ascending=False, kind="stable")
    table.attrs = _record(analysis, graph, prune)
    return table


def _record(analysis: Analysis, graph: CausalGraph | None, prune: bool) -> dict[str, Any]:
    """The settings and notes, with the graph's wherever it alone has something to say."""
    inherited, own = graph.settings if graph else {}, analysis.settings() | {"prune": prune}
    settings = own | {key: inherited[key] for key in inherited if own.get(key) in (None, "", [])}
    notes = dict.fromkeys([*analysis.notes(), *(graph.notes if graph else ())])
    return {"settings": settings, "notes": tuple(notes), **analysis.choices()}


def _as_in_graph(graph: CausalGraph, options: dict[str, Any]) -> dict[str, Any]:
    options = dict(options)
    reach = options["max_lag"], options["lags"], options["history"]
    if left_open(*reach) and graph.settings.get("open_ended"):
        # Fixing the lags would blind an estimator to links that it found further back.
        return options
    if options["max_lag"] == "auto" and options["lags"] is None:
        linked = {lag for lags in graph.edges["lags"] for lag in lags}
        options["lags"] = {*graph.settings.get("lags", ()), *linked} or None
    if options["history"] == "auto":
        options["history"] = graph.settings.get("history", "auto")
    return options


class _Neighbours:
    """The terms that stand for each variable's own past, its parents and its children."""

    def __init__(self, analysis: Analysis, graph: CausalGraph | None, prune: bool) -> None:
        self.analysis, self.terms = analysis, analysis.embedding.terms
        series = analysis.series
        self.n_variables = len(series.names)
        self.given = series.indices(graph.settings.get("given", [])) if graph else []
        self.histories: dict[int, Any] = {}
        self.parents: dict[int, dict[int, Any]] = {}
        if graph is None or not prune:
            varying = analysis.varying()
            sources = [variable for variable in varying if variable not in self.given]
            for target, others in sources_by_target(series, sources, varying).items():
                self.parents[target] = dict.fromkeys(others.tolist(), analysis.lags)
            return
        if graph.settings.get("history") == len(analysis.history):
            self.histories = {series.index(name): lags for name, lags in graph.histories.items()}
        for source, target, lags in graph.edges[["source", "target", "lags"]].to_numpy():
            if series.index(source) in self.given:
                raise InputError(
                    f"the graph has {source!r} both as given and as a source; drop one"
                )
            # Lags that the caller rules out, or a graph that has none, leave the caller's lags.
            kept = [lag for lag in lags if lag in analysis.lags] or analysis.lags
            self.parents.setdefault(series.index(target), {})[series.index(source)] = kept

    def review(self) -> None:
        """Have each target checked given its parents. What it gets, a set with it gets too."""
        models: dict[tuple[int, ...], Query] = {}
        for target in self.parents:
            parents = np.concatenate(self._parent_terms(target))
            models[target,] = fullest_model(*self._question([parents], [target]))
        self.analysis.review(models)

    def joint_te(self) -> dict[str, np.ndarray]:
        children: dict[int, dict[int, Any]] = {}
        for target, parents in self.parents.items():
            for source, lags in parents.items():
                children.setdefault(source, {})[target] = lags
        outward = {
            source: self._question(
                [self.terms(source, sorted(set().union(*targets.values())))], list(targets)
            )
            for source, targets in children.items()
        }
        inward = {
            target: self._question([np.concatenate(self._parent_terms(target))], [target])
            for target in self.parents
        }
        return self._measure("out_te", "OutTE", outward) | self._measure("in_te", "InTE", inward)

    def summed_te(self) -> dict[str, np.ndarray]:
        questions = [self._question(self._parent_terms(t), [t]) for t in self.parents]
        outward, inward = np.zeros((2, self.n_variables))
        for target, answer in zip(self.parents, self.analysis.estimate(questions), strict=True):
            outward[list(self.parents[target])] += answer.corrected
            inward[target] = answer.corrected.sum()
        return {"out_te_sum": outward, "in_te_sum": inward}

    def _parent_terms(self, target: int) -> Any:
        parents = self.parents[target]
        if all(lags is self.analysis.lags for lags in parents.values()):
            return self.terms(list(parents), self.analysis.lags).reshape(len(parents), -1)
        return [self.terms(source, lags) for source, lags in parents.items()]

    def _question(self, sources: list[Terms], targets: list[int]) -> tuple[Prepared, Query]:
        analysis = self.analysis
        if self.histories:
            own = [self.terms(t, self.histories.get(t, analysis.history)) for t in targets]
        else:
            own = [self.terms(targets, analysis.history)]
        others = self.terms([other for other in self.given if other not in targets], analysis.lags)
        query = Query(sources, self.terms(targets, 0), np.concatenate([*own, others]))
        return analysis.prepared(targets), query

    def _measure(
        self, column: str, title: str, questions: dict[int, tuple[Prepared, Query]]
    ) -> dict[str, np.ndarray]:
        corrected, raw = np.zeros((2, self.n_variables))
        answers = self.analysis.estimate(list(questions.values()))
        for variable, answer in zip(questions, answers, strict=True):
            corrected[variable], raw[variable] = answer.corrected[0], answer.raw[0]
        doubtful = [v for v in questions if np.isnan(raw[v]) or overloaded(*questions[v])]
        if names := [self.analysis.series.names[variable] for variable in doubtful]:
            warn(
                f"The samples are too few for the {title} of {listing(names, most=3)}, with so "
                f"many neighbours; compare {column}_sum."
            )
        return {column: corrected, f"{column}_raw": raw}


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
