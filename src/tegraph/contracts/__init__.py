"""All that a plugin may import from the engine, besides `tegraph.hooks`."""

from tegraph.contracts.algebra import inverse_lower
from tegraph.contracts.binning import binning, binning_note
from tegraph.contracts.columns import (
    at_lag,
    fading_sums,
    midranks,
    products,
    running_mean,
    standardised,
    unit_columns,
)
from tegraph.contracts.compiling import kernel
from tegraph.contracts.cores import is_forked, spare_cores
from tegraph.contracts.embedding import NO_TERMS, Embedding, Terms
from tegraph.contracts.estimator import Estimator, Lagged, Prepared
from tegraph.contracts.neighbours import PreparedNeighbours
from tegraph.contracts.nuisance import Nuisance
from tegraph.contracts.pruner import Link, Problem, Pruner, Selection, Task
from tegraph.contracts.query import Estimates, Misfit, Query
from tegraph.contracts.search import Search
from tegraph.contracts.significance import Level, sequential_pvalue, sidak
from tegraph.contracts.surrogates import Surrogates
from tegraph.errors import InputError, PluginError, check_choice, check_whole, listing, warn
from tegraph.limits import check_memory, check_working_memory
from tegraph.resources import free_memory, usable_cores
from tegraph.series.kinds import Kind, column_kinds, transposed
from tegraph.series.timeseries import TimeSeries

__all__ = [
    "NO_TERMS",
    "Embedding",
    "Estimates",
    "Estimator",
    "InputError",
    "Kind",
    "Lagged",
    "Level",
    "Link",
    "Misfit",
    "Nuisance",
    "PluginError",
    "Prepared",
    "PreparedNeighbours",
    "Problem",
    "Pruner",
    "Query",
    "Search",
    "Selection",
    "Surrogates",
    "Task",
    "Terms",
    "TimeSeries",
    "at_lag",
    "binning",
    "binning_note",
    "check_choice",
    "check_memory",
    "check_whole",
    "check_working_memory",
    "column_kinds",
    "fading_sums",
    "free_memory",
    "inverse_lower",
    "is_forked",
    "kernel",
    "listing",
    "midranks",
    "products",
    "running_mean",
    "sequential_pvalue",
    "sidak",
    "spare_cores",
    "standardised",
    "transposed",
    "unit_columns",
    "usable_cores",
    "warn",
]
