"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the axes."""

from tegraph.plot.networks import network

__all__ = ["network"]
