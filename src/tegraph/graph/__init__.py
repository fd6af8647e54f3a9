"""The result of a discovery, and its stored form."""

from tegraph.graph.causal_graph import CausalGraph, edge_table

__all__ = ["CausalGraph", "edge_table"]
