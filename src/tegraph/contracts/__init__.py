"""All that a plugin may import from the engine, besides `tegraph.hooks`."""

from tegraph.contracts.embedding import Embedding, Terms
from tegraph.contracts.estimator import Estimator, Prepared
from tegraph.contracts.neighbours import PreparedNeighbours
from tegraph.contracts.pruner import Link, Problem, Pruner, Selection, Task
from tegraph.contracts.query import Estimates, Query
from tegraph.contracts.search import Search
from tegraph.errors import InputError, PluginError, warn
from tegraph.limits import check_memory
from tegraph.numerics.columns import (
    standardised,
)
from tegraph.numerics.compiling import kernel
from tegraph.numerics.cores import spare_cores
from tegraph.numerics.pvalues import Level, sequential_pvalue, sidak

__all__ = [
    "Embedding",
    "Estimates",
    "Estimator",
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
