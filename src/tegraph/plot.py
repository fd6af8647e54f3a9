"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the axes."""

from tegraph.output.plots.curves import delay_profile, local, time_resolved
from tegraph.output.plots.matrices import connectivity
from tegraph.output.plots.networks import network
from tegraph.output.plots.rankings import drivers, factors, stability

__all__ = [
    "connectivity",
    "delay_profile",
    "drivers",
    "factors",
    "local",
    "network",
    "stability",
    "time_resolved",
]
