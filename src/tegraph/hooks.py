"""How a plugin announces itself. Importing this module loads nothing heavy."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import pluggy

CONTRACT_VERSION = 2
#: Its `cmi` estimators and its pruners still run unchanged.
OLDEST_CONTRACT = 1

hookspec = pluggy.HookspecMarker("tegraph")
hookimpl = pluggy.HookimplMarker("tegraph")


@dataclass(frozen=True)
class Spec:
    """What is known of a plugin's class without importing it.

    Attributes
    ----------
    name : str
        What users call it.
    path : str
        ``"module:Class"``, imported on first use.
    contract : int
        The contract version that it was written for. Write the number itself.
    requires : tuple of str
        Modules that it cannot run without.
    install : str
        The command that supplies them.
    description : str
        What a methods paragraph calls it, as a noun phrase with any citation: "a linear Gaussian
        model (Barnett et al. 2009)". By default, its name.
    references : tuple of str
        The works that `description` cites, in full.
    """

    name: str
    path: str
    contract: int = field(kw_only=True)
    requires: tuple[str, ...] = field(default=(), kw_only=True)
    install: str = field(default="", kw_only=True)
    description: str = field(default="", kw_only=True)
    references: tuple[str, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True)
class EstimatorSpec(Spec):
    """An estimator, and what it offers to ``"auto"``. Ratings run from 0 to 1.

    Attributes
    ----------
    suits : mapping
        Its rating as the first choice, for each kind of column.
    takes_over : mapping
        Its rating for a target with dependence that the first choice cannot see, where the
        variables are ``"narrow"`` or ``"wide"``.
    """

    suits: Mapping[str, float] = field(default_factory=dict, kw_only=True)
    takes_over: Mapping[str, float] = field(default_factory=dict, kw_only=True)


@dataclass(frozen=True)
class TestSpec(Spec):
    """A test of conditional independence."""

    __test__ = False  # pytest would collect it


@dataclass(frozen=True)
class PrunerSpec(Spec):
    """A graph builder."""


@hookspec
def tegraph_estimators() -> Iterable[EstimatorSpec]:  # type: ignore[empty-body]
    """Return the plugin's estimators."""


@hookspec
def tegraph_tests() -> Iterable[TestSpec]:  # type: ignore[empty-body]
    """Return the plugin's independence tests."""


@hookspec
def tegraph_pruners() -> Iterable[PrunerSpec]:  # type: ignore[empty-body]
    """Return the plugin's pruners."""
