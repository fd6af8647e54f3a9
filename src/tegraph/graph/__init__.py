"""The result of a discovery, its stored form and its exports."""

from tegraph.graph.causal_graph import CausalGraph
from tegraph.graph.tables import edge_table, factor_table, undirected_table

__all__ = ["CausalGraph", "edge_table", "factor_table", "undirected_table"]
