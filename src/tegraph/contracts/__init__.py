"""What a plugin implements, or is handed."""

from tegraph.contracts.embedding import Embedding, Terms
from tegraph.contracts.estimator import Estimator, Prepared
from tegraph.contracts.independence import IndependenceTest
from tegraph.contracts.neighbours import PreparedNeighbours
from tegraph.contracts.pruner import Link, Problem, Pruner, Selection, Task
from tegraph.contracts.query import Estimates, Query
from tegraph.contracts.search import UPGRADE_STEP, Search
from tegraph.errors import InputError, PluginError, warn
from tegraph.limits import check_memory
from tegraph.numerics.columns import standardised
from tegraph.numerics.compiling import kernel
from tegraph.numerics.cores import spare_cores
from tegraph.numerics.pvalues import Level, sequential_pvalue, sidak

__all__ = [
    "Embedding",
    "Estimates",
    "Estimator",
    "IndependenceTest",
    "InputError",
    "Level",
    "Link",
    "PluginError",
    "Prepared",
    "PreparedNeighbours",
    "Problem",
    "Pruner",
    "Query",
    "Search",
    "Selection",
    "Task",
    "Terms",
    "check_memory",
    "kernel",
    "sequential_pvalue",
    "sidak",
    "spare_cores",
    "standardised",
    "warn",
]


def __getattr__(name: str) -> None:
    # A Search of contract 1 imports these, and so would fail before it could be told why.
    if name in ("NO_TERMS", "Misfit"):
        raise PluginError(
            f"{name} belongs to contract 1. For a Search, {UPGRADE_STEP}; "
            "misfits() now returns plain (terms, reason) tuples"
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
