"""Causal graphs and key drivers from time series, by transfer entropy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0.dev0"

if TYPE_CHECKING:
    from tegraph import plot as plot
    from tegraph import simulate as simulate
    from tegraph import testing as testing
    from tegraph.contracts import Estimator as Estimator
    from tegraph.contracts import IndependenceTest as IndependenceTest
    from tegraph.contracts import Pruner as Pruner
    from tegraph.discovery.discover import discover as discover
    from tegraph.errors import InputError as InputError
    from tegraph.errors import PluginError as PluginError
    from tegraph.errors import TegraphError as TegraphError
    from tegraph.errors import TegraphWarning as TegraphWarning
    from tegraph.graph import CausalGraph as CausalGraph
    from tegraph.measures.comparison import compare_connectivity as compare_connectivity
    from tegraph.measures.connectivity import connectivity as connectivity
    from tegraph.measures.drivers import key_drivers as key_drivers
    from tegraph.measures.profiles import delay_profile as delay_profile
    from tegraph.measures.profiles import time_resolved as time_resolved
    from tegraph.measures.ranking import rank_links as rank_links
    from tegraph.measures.stability import Stability as Stability
    from tegraph.measures.stability import stability as stability
    from tegraph.measures.transfer import TransferEntropy as TransferEntropy
    from tegraph.measures.transfer import transfer_entropy as transfer_entropy
    from tegraph.reading.read import read as read
    from tegraph.registry import estimator as estimator
    from tegraph.registry import independence_test as independence_test
    from tegraph.registry import plugins as plugins
    from tegraph.registry import pruner as pruner
    from tegraph.series.compositions import compositional as compositional
    from tegraph.series.timeseries import TimeSeries as TimeSeries

# Names load on first use, so that `tegraph --help` does not wait for pandas.
_HOMES = {
    "CausalGraph": "graph",
    "Estimator": "contracts",
    "IndependenceTest": "contracts",
    "InputError": "errors",
    "PluginError": "errors",
    "Pruner": "contracts",
    "Stability": "measures.stability",
    "TegraphError": "errors",
    "TegraphWarning": "errors",
    "TimeSeries": "series.timeseries",
    "TransferEntropy": "measures.transfer",
    "compare_connectivity": "measures.comparison",
    "compositional": "series.compositions",
    "connectivity": "measures.connectivity",
    "delay_profile": "measures.profiles",
    "discover": "discovery.discover",
    "estimator": "registry",
    "independence_test": "registry",
    "key_drivers": "measures.drivers",
    "plot": "plot",
    "plugins": "registry",
    "pruner": "registry",
    "rank_links": "measures.ranking",
    "read": "reading.read",
    "simulate": "simulate",
    "stability": "measures.stability",
    "testing": "testing",
    "time_resolved": "measures.profiles",
    "transfer_entropy": "measures.transfer",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tegraph' has no attribute {name!r}")
    module = import_module(f"tegraph.{_HOMES[name]}")
    return module if name == _HOMES[name] else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
