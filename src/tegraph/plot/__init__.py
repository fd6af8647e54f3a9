"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the axes."""

from tegraph.plot.curves import delay_profile, local, time_resolved
from tegraph.plot.matrices import connectivity
from tegraph.plot.networks import network
from tegraph.plot.rankings import drivers, stability

__all__ = [
    "connectivity",
    "delay_profile",
    "drivers",
    "local",
    "network",
    "stability",
    "time_resolved",
]
