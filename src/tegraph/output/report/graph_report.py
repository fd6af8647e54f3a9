"""The report on a causal graph and its drivers."""

from collections.abc import Hashable, Sequence
from os import PathLike
from typing import Any

import pandas as pd

from tegraph.errors import counted
from tegraph.graph import CausalGraph
from tegraph.measures.stability import Stability
from tegraph.output.report import methods
from tegraph.output.report.explorer import network_data
from tegraph.output.report.page import Page
from tegraph.output.report.provenance import Source, setting_facts
from tegraph.output.report.tables import Table, drivers_table, table
from tegraph.output.text import (
    cell_text,
    counted_links,
    hidden_drivers,
    printable,
    settings_of,
    unit_of,
    untested_lines,
)
from tegraph.series.timeseries import as_series


def write_report(
    graph: CausalGraph,
    path: str | PathLike,
    data: Any,
    drivers: pd.DataFrame | None,
    files: str | PathLike | Sequence[str | PathLike],
) -> None:
    """`CausalGraph.write_html`."""
    paths = [files] if isinstance(files, str | PathLike) else files
    source = Source(None if data is None else as_series(data, graph), paths)
    graph_page(graph, source, drivers).write(path)


def graph_page(
    graph: CausalGraph,
    source: Source,
    drivers: pd.DataFrame | None = None,
    subsamples: Stability | None = None,
) -> Page:
    linked = not (graph.edges.empty and graph.undirected.empty)
    network = network_data(graph, drivers) if linked else None
    nodes = {name: at for at, name in enumerate(graph.nodes)} if linked else {}
    of_drivers = {} if drivers is None else settings_of(drivers)
    paragraph = [methods.discovery(graph.settings, graph.versions)]
    tables = []
    if drivers is not None and (linked or (drivers["out_te"] > 0).any()):
        paragraph.append(methods.ranking(of_drivers, graph.settings))
        tables.append(drivers_table(drivers, nodes))
    tables += _link_tables(graph, nodes)
    if subsamples is not None:
        paragraph.append(methods.SUBSAMPLING)
        caption = "The share of subsamples in which each link was found."
        for key, title, frame in (
            ("stability", "Stability", subsamples.links),
            ("pair-stability", "Stability of undirected pairs", subsamples.undirected),
        ):
            shown = frame.assign(in_graph=frame["in_graph"].map({True: "yes", False: "no"}))
            tables.append(table(key, title, caption, shown, nodes))
    reason = [] if linked else graph.notes[-1:]
    notes = source.notes(graph.notes, () if drivers is None else drivers.attrs.get("notes", ()))
    return Page(
        title=source.title("Who drives whom"),
        lead=_lead(graph, drivers),
        cautions=untested_lines(graph.untested) + (_cautions if linked else _why_empty)(graph),
        network=network,
        tables=[shown for shown in tables if shown.rows],
        facts=source.facts(),
        notes=[note for note in notes if note not in reason],
        methods=" ".join(paragraph),
        settings=setting_facts(graph.settings),
        versions=setting_facts(graph.versions),
    )


def _lead(graph: CausalGraph, drivers: pd.DataFrame | None) -> str:
    variables = counted(len(graph.nodes), "variable") + hidden_drivers(graph.factors.shape[1])
    if graph.edges.empty and graph.undirected.empty:
        return f"No link was found among {variables}."
    lead = f"{counted_links(len(graph.edges), len(graph.undirected))} among {variables}."
    if drivers is None or not (drivers["out_te"] > 0).any():
        return lead
    first = drivers["out_te"].argmax()
    value = f"{cell_text(drivers['out_te'].iloc[first])} {unit_of(drivers)}".strip()
    return f"{lead} First by OutTE is {printable(drivers.index[first])}, with {value}."


def _cautions(graph: CausalGraph) -> list[str]:
    if graph.settings.get("correction") != "target":
        return []
    alpha, n_targets = graph.settings["alpha"], len(graph.histories) or len(graph.nodes)
    expected = float(f"{alpha * n_targets:.2g}")
    return [
        "Errors were controlled for each target, not over the whole graph. Chance alone could "
        f"give a parent to about {expected:g} of the "
        f"{counted(n_targets, 'target')}. Of these links, "
        f"{(graph.edges['qvalue'] <= alpha).sum():,} would also pass a false discovery rate of "
        f"{alpha:g}."
    ]


def _why_empty(graph: CausalGraph) -> list[str]:
    # The near misses get a table.
    reason = [note.partition(" Nearest misses: ")[0] for note in graph.notes[-1:]]
    return [
        *(printable(text.removeprefix("No links. ").replace("<=", "≤")) for text in reason),
        "That is no proof of independence: a weaker link could have gone unseen. More samples, "
        "or fewer variables, lower the bar.",
    ]


def _link_tables(graph: CausalGraph, nodes: dict[Hashable, int]) -> list[Table]:
    unit = f" (in {graph.settings['unit']})" if "unit" in graph.settings else ""
    meaning = (
        f"TE{unit} is what the source's past adds to predicting the target, beyond the target's "
        "own past and other parents. p allows for the search over one target's candidates, and q "
        "for the whole graph. Effect is the partial correlation. A link has no sign where that is "
        "not told from zero, or where the link both rises and falls."
    )
    if any(0 in lags for lags in graph.edges["lags"]):
        meaning += " At lag 0, the source's value in the same time step counts."
    undirected = (
        f"These pairs share information{unit}, but the data show no direction: the effect may be "
        "within one time step, or both may follow a hidden cause. They do not count in OutTE."
    )
    hidden = (
        "Many variables share each of these, and none in the table accounts for it. A loading is "
        "its correlation with what a variable's past leaves unexplained. Its past was allowed for, "
        "and the pairs that it explains are not listed."
    )
    loadings = graph.factors[graph.factors.any(axis=1)].reset_index()
    misses = graph.near_misses.drop(columns=["qvalue", "effect", "sign"])
    return [
        table("links", "Links", meaning, graph.edges, nodes),
        table("undirected", "Undirected pairs", undirected, graph.undirected, nodes),
        table("factors", "Hidden drivers", hidden, loadings, nodes),
        table("misses", "Near misses", "These came closest, and did not pass.", misses, nodes),
    ]
