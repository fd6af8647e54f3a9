"""The tables of a graph, in which every name keeps its type."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tegraph.series.timeseries import name_index

_EDGES = ("source", "target", "lags", "te", "pvalue", "qvalue", "effect", "sign")
_UNDIRECTED = ("a", "b", "information", "effect", "pvalue", "qvalue")
_TYPES = {"sign": int} | dict.fromkeys(("source", "target", "lags", "a", "b"), object)
#: The fields of a `CausalGraph` that are tables, with their columns. The first two hold names.
TABLES = {"edges": _EDGES, "undirected": _UNDIRECTED, "near_misses": _EDGES}


def edge_table(rows: Iterable[tuple]) -> pd.DataFrame:
    """`CausalGraph.edges` from rows ``(source, target, lags, te, pvalue, qvalue, effect, sign)``.

    A row may end before its effect, which is then unknown.
    """
    return table_of(_EDGES, ((*row, np.nan, 0)[: len(_EDGES)] for row in rows))


def undirected_table(rows: Iterable[tuple]) -> pd.DataFrame:
    """`CausalGraph.undirected` from rows ``(a, b, information, effect, pvalue, qvalue)``."""
    return table_of(_UNDIRECTED, rows)


def factor_table(nodes: Sequence[Hashable], loadings: ArrayLike = ()) -> pd.DataFrame:
    """`CausalGraph.factors` from a row of loadings for each variable."""
    table = (
        np.array(loadings, dtype=float, ndmin=2) if np.size(loadings) else np.empty((len(nodes), 0))
    )
    columns = pd.Index(list(map(factor_name, range(table.shape[-1]))), dtype=object)
    return pd.DataFrame(table, name_index(list(nodes), "variable"), columns)


def factor_name(place: int) -> str:
    return f"factor_{place + 1}"


def table_of(names: tuple[str, ...], rows: Iterable[tuple]) -> pd.DataFrame:
    rows, columns = list(rows), {}
    for at, name in enumerate(names):
        kind = _TYPES.get(name, float)
        values = np.fromiter((row[at] for row in rows), kind, len(rows))
        columns[name] = pd.Series(values, dtype=kind)
    return pd.DataFrame(columns, copy=False)
