"""What a result prints in a terminal, and shows in a notebook."""

import html
from collections.abc import Iterable
from functools import singledispatch
from typing import TypeAlias

import pandas as pd

from tegraph.errors import counted
from tegraph.graph import CausalGraph
from tegraph.measures.stability import Stability
from tegraph.measures.transfer import TransferEntropy
from tegraph.output import text
from tegraph.output.text import printable, printable_table, table_text

Parts: TypeAlias = Iterable[str | pd.DataFrame]

_ROWS_IN_A_REPR = 10


def as_text(result: object) -> str:
    """A result's `__repr__`."""
    return "\n".join(
        printable(part) if isinstance(part, str) else table_text(part, index=False)
        for part in _cut_short(_summary(result))
    )


def as_html(result: object) -> str:
    """A result's `_repr_html_`."""
    body = "".join(
        f"<p>{html.escape(printable(part))}</p>"
        if isinstance(part, str)
        else printable_table(part).to_html(index=False, border=0, float_format="{:.4g}".format)
        for part in _cut_short(_summary(result))
    )
    # These classes stop a notebook from typesetting what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _cut_short(parts: Parts) -> Parts:
    for part in parts:
        if isinstance(part, str):
            yield part
        elif len(part):
            yield part.head(_ROWS_IN_A_REPR)
            if len(part) > _ROWS_IN_A_REPR:
                yield f"... and {len(part) - _ROWS_IN_A_REPR:,} more"


@singledispatch
def _summary(result: object) -> Parts:
    """A result's lines and tables."""
    raise NotImplementedError


@_summary.register
def _of_graph(graph: CausalGraph) -> Parts:
    links = text.counted_links(len(graph.edges), len(graph.undirected))
    title = f"CausalGraph: {counted(len(graph.nodes), 'variable')}, {links}"
    title += text.hidden_drivers(graph.factors.shape[1])
    why_empty = graph.notes[-1:] if graph.edges.empty and graph.undirected.empty else ()
    return [title, *text.untested_lines(graph.untested), graph.edges, graph.undirected, *why_empty]


@_summary.register
def _of_stability(result: Stability) -> Parts:
    ranks = result.drivers[["out_te", "rank", "rank_best", "rank_worst", "top_share"]]
    links = counted(len(result.links), "link")
    title = f"Stability: {links} in any run, {len(result.graph.edges):,} in all the data"
    return [title, ranks.reset_index(), result.links, result.undirected]


@_summary.register
def _of_estimate(te: TransferEntropy) -> Parts:
    """The p-value and interval show once they are known: printing must not start a test."""
    details = [f"raw {te.raw:.4g}", counted(te.n_samples, "sample")]
    if "interval" in vars(te):
        details.append("95% interval {:.3g} to {:.3g}".format(*te.interval))
    if "pvalue" in vars(te):
        details.append(f"p = {te.pvalue:.2g}")
    name = text.transfer_name(te.source, te.target, te.given).replace("→", "->")
    return [f"TE {name}: {te.value:.4g} {te.unit} ({', '.join(details)})"]
