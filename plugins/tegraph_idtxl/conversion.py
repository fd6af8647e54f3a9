"""IDTxl's data and results, to and from tegraph's."""

import math
from collections.abc import Hashable, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from typing import Any

import networkx as nx
import numpy as np

import tegraph as tg
from tegraph import TimeSeries
from tegraph.contracts import InputError, warn
from tegraph.errors import listing
from tegraph_idtxl import peer
from tegraph_idtxl.settings import estimator_name


def from_data(data: Any, *, names: Sequence[Hashable] | None = None) -> TimeSeries:
    """An IDTxl ``Data`` as a series, with a trial for each replication."""
    if not isinstance(data, peer.Data) or not data.n_samples:
        raise InputError(
            f"from_data takes an IDTxl Data that holds data, not a {type(data).__name__}"
        )
    return TimeSeries(data.data.T, names=range(data.n_processes) if names is None else names)


def to_data(data: Any, *, normalise: bool = False) -> Any:
    """A series as an IDTxl ``Data``, with a replication for each unbroken run.

    Whole numbers become integers, as IDTxl's discrete estimator needs.
    """
    series = data if isinstance(data, TimeSeries) else TimeSeries(data)
    runs = np.split(series.values, np.flatnonzero(series.age == 0)[1:])
    if wide := [
        name for name, own in zip(series.names, series.columns, strict=True) if len(own) > 1
    ]:
        obstacle = f"has one column for each process, and {listing(wide)} has several"
    elif np.isnan(series.values).any():
        obstacle = "cannot take missing values"
    elif len({len(run) for run in runs}) > 1:
        obstacle = "needs trials of one length with no gaps"
    else:
        values = np.array(runs)
        whole = not normalise and not (values % 1).any() and np.abs(values).max() < 2**53
        with peer.global_seed_kept(), redirect_stdout(StringIO()):
            return peer.Data(values.astype(int) if whole else values, "rsp", normalise=normalise)
    raise InputError(f"IDTxl {obstacle}; use discover with pruner='idtxl', which has no such limit")


def from_results(
    results: Any, *, names: Sequence[Hashable] | None = None, fdr: bool = True
) -> tg.CausalGraph:
    """The results of IDTxl's network inference as a graph, with TE in nats.

    Parameters
    ----------
    names : sequence, optional
        A name for each process.
    fdr : bool
        Keep only what passed IDTxl's FDR correction, from ``analyse_network`` or ``network_fdr``.
    """
    if not hasattr(results, "get_adjacency_matrix"):
        raise InputError(
            f"from_results takes IDTxl's network results, not a {type(results).__name__}"
        )
    n_nodes, settings = results.data_properties.n_nodes, results.settings
    names = list(range(n_nodes) if names is None else names)
    if len(set(names)) != n_nodes or len(names) != n_nodes:
        raise InputError(f"names needs a different name for each of the {n_nodes} processes")
    plain = {
        target: results.get_single_target(target, fdr=False) for target in results.targets_analysed
    }
    kept = _corrected(results, plain) if fdr else plain
    estimator = estimator_name(settings["cmi_estimator"])
    per_unit = math.log(2) if estimator == "JidtDiscreteCMI" else 1

    links = []
    for target, found in kept.items():
        sources = sorted({process for process, _ in plain[target].selected_vars_sources})
        for source in sorted({process for process, _ in found.selected_vars_sources}):
            places = [at for at, (p, _) in enumerate(found.selected_vars_sources) if p == source]
            link = {
                "lags": [int(found.selected_vars_sources[at][1]) for at in places],
                "te": float(np.mean(plain[target].te[sources.index(source)])) * per_unit,
                "pvalue": float(min(found.selected_sources_pval[at] for at in places)),
            }
            links.append((names[source], names[target], link))
    network = nx.DiGraph(unit="nats", history=int(settings.get("max_lag_target", 1)))
    network.add_nodes_from(names)
    network.add_edges_from(links)
    graph = tg.CausalGraph.from_networkx(network)
    own_lags = {
        names[t]: tuple(sorted({1, *(int(lag) for _, lag in plain[t].selected_vars_target)}))
        for t in plain
    }
    return replace(
        graph,
        edges=graph.edges.sort_values("te", ascending=False, kind="stable", ignore_index=True),
        n_samples={target: int(results.data_properties.n_realisations) for _, target, _ in links},
        histories=own_lags,
        estimators=dict.fromkeys(own_lags, estimator),
        notes=("Converted from IDTxl's results, whose TE has no bias correction.",),
    )


def _corrected(results: Any, plain: dict[int, Any]) -> dict[int, Any]:
    try:
        return {target: results.get_single_target(target, fdr=True) for target in plain}
    except RuntimeError:
        # IDTxl notes this setting whenever it tries to correct.
        tried = "fdr_correct_by_target" in results.settings
        wanted = tried or results.settings.get("fdr_correction", True)
        if wanted and any(found.selected_vars_sources for found in plain.values()):
            cause = "had too few permutations" if tried else "was not run"
            warn(
                f"IDTxl stored no FDR-corrected results, since its network_fdr {cause}, so these "
                "links are uncorrected."
            )
        return plain
