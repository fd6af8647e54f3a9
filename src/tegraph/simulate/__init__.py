"""Systems with known answers. Each function returns a `System`, which its seed fixes."""

from tegraph.simulate.networks import ising, logistic, var
from tegraph.simulate.neural import input_driven, spiking_regions
from tegraph.simulate.nuisances import NUISANCES, with_nuisance
from tegraph.simulate.nulls import NULLS, null
from tegraph.simulate.small import isxr, joint_process, linear_gaussian, sr
from tegraph.simulate.system import System
from tegraph.simulate.taxa import planted_driver, sparse_taxa
from tegraph.simulate.within_step import sensors, structural, with_hidden_driver

__all__ = [
    "NUISANCES",
    "NULLS",
    "System",
    "input_driven",
    "ising",
    "isxr",
    "joint_process",
    "linear_gaussian",
    "logistic",
    "null",
    "planted_driver",
    "sensors",
    "sparse_taxa",
    "spiking_regions",
    "sr",
    "structural",
    "var",
    "with_hidden_driver",
    "with_nuisance",
]
