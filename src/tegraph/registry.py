"""Installed plugins: finding them, listing them, and making objects from their names."""

import inspect
import pkgutil
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from typing import Any

import pandas as pd
import pluggy

from tegraph import hooks
from tegraph.contracts import Estimator, IndependenceTest, Pruner
from tegraph.errors import InputError, PluginError, listing, suggestion, warn

_SPEC_TYPES: dict[str, type[hooks.Spec]] = {
    "estimator": hooks.EstimatorSpec,
    "test": hooks.TestSpec,
    "pruner": hooks.PrunerSpec,
}
_PERMUTATION = hooks.TestSpec(
    "permutation",
    "tegraph.significance.permutation:Permutation",
    contract=hooks.CONTRACT_VERSION,
    description="a permutation test",
)


@dataclass(frozen=True)
class Entry:
    """An estimator, a test, a pruner, or (of kind "plugin") a plugin that could not be loaded."""

    name: str
    kind: str
    provider: str
    module: str
    spec: hooks.Spec | None = None
    obstacle: str = ""


def plugins() -> pd.DataFrame:
    """List the installed estimators, tests and pruners, and any plugin that failed to load.

    Returns
    -------
    DataFrame
        Columns ``name, kind, provider, available, reason``.

    Examples
    --------
    >>> bool(plugins().set_index("name").available["greedy"])
    True
    """
    rows = []
    for entry in installed():
        reason = _clash(entry) or entry.obstacle
        rows.append((entry.name, entry.kind, entry.provider, not reason, reason))
    return pd.DataFrame(rows, columns=["name", "kind", "provider", "available", "reason"])


def estimator(name: str, /, **options: Any) -> Estimator:
    """Make the estimator called `name`, with its own `options`.

    >>> estimator("discrete", bins=3)
    Discrete(bins=3)
    """
    return _make("estimator", Estimator, name, options)


def independence_test(name: str, /, **options: Any) -> IndependenceTest:
    """Make the independence test called `name`, with its own `options`.

    >>> independence_test("kernel")
    KernelTest()
    """
    return _make("test", IndependenceTest, name, options)


def pruner(name: str, /, **options: Any) -> Pruner:
    """Make the pruner called `name`. Every pruner takes ``estimator=``.

    >>> pruner("greedy", estimator="gaussian")
    Greedy(pairs='auto', estimator='gaussian')
    """
    return _make("pruner", Pruner, name, options)


@cache
def installed() -> tuple[Entry, ...]:
    entries = [entry for point in entry_points(group="tegraph") for entry in _load(point)]
    entries.append(Entry(_PERMUTATION.name, "test", "tegraph", "tegraph", _PERMUTATION))
    return tuple(sorted(entries, key=lambda entry: (entry.kind, entry.name, entry.provider)))


def _load(point: EntryPoint) -> list[Entry]:
    provider = point.dist.name if point.dist else point.module
    # A manager for each plugin, so that one's faults cannot touch another.
    manager = pluggy.PluginManager("tegraph")
    manager.add_hookspecs(hooks)
    try:
        manager.register(point.load(), name=point.name)
        manager.check_pending()
        entries = []
        for kind, spec_type in _SPEC_TYPES.items():
            for specs in getattr(manager.hook, f"tegraph_{kind}s")():
                for spec in specs:
                    if not isinstance(spec, spec_type):
                        raise TypeError(f"{spec!r} is not a {spec_type.__name__}")
                    entry = Entry(spec.name, kind, provider, point.module, spec, _obstacle(spec))
                    entries.append(entry)
        if not manager.get_hookcallers(manager.get_plugin(point.name)):
            raise TypeError("it has no function marked with @hookimpl")
    except Exception as error:
        reason = f"it failed to load ({type(error).__name__}: {error})"
        warn(f"The plugin {point.name!r} from {provider} is not in use: {reason}.")
        return [Entry(point.name, "plugin", provider, point.module, obstacle=reason)]
    return entries


def _obstacle(spec: hooks.Spec) -> str:
    if spec.contract not in range(hooks.OLDEST_CONTRACT, hooks.CONTRACT_VERSION + 1):
        return (
            f"it was written for contract {spec.contract} and this tegraph has contract "
            f"{hooks.CONTRACT_VERSION}; upgrade whichever is older"
        )
    if absent := [name for name in spec.requires if find_spec(name.partition(".")[0]) is None]:
        return f"it needs {listing(absent)}; run {spec.install or 'pip install ' + absent[0]}"
    return ""


def _named(kind: str, name: str) -> list[Entry]:
    return [entry for entry in installed() if (entry.kind, entry.name) == (kind, name)]


def _clash(entry: Entry) -> str:
    claims = [f"{other.provider} ({other.module})" for other in _named(entry.kind, entry.name)]
    return f"{' and '.join(claims)} both provide it; uninstall one" if len(claims) > 1 else ""


def _make(kind: str, base: type, name: str, options: dict[str, Any]) -> Any:
    found = _named(kind, name)
    if not found:
        known = [entry.name for entry in installed() if entry.kind == kind]
        broken = "".join(
            f" (the plugin {entry.name!r} is not in use: {entry.obstacle})"
            for entry in installed()
            if entry.spec is None
        )
        raise InputError(f"there is no {kind} {name!r}{broken}; {suggestion(name, known)}")

    entry = found[0]
    unavailable = f"the {kind} {name!r} is not available"
    if (reason := _clash(entry) or entry.obstacle) or entry.spec is None:
        raise PluginError(f"{unavailable}: {reason}")
    try:
        maker = pkgutil.resolve_name(entry.spec.path)
    except PluginError as error:
        raise PluginError(f"{unavailable}: {error}") from error
    except Exception as error:
        reason = f"{entry.spec.path} failed to load ({error}); reinstall {entry.provider}"
        raise PluginError(f"{unavailable}: {reason}") from error
    if not (isinstance(maker, type) and issubclass(maker, base)):
        raise PluginError(f"{unavailable}: {entry.spec.path} is not a tegraph.{base.__name__}")

    if options:
        signature = inspect.signature(maker)
        try:
            signature.bind(**options)
        except TypeError as error:
            known_options = listing(signature.parameters) or "no options"
            raise InputError(f"the {kind} {name!r} {error}; it takes {known_options}") from None
    made = maker(**options)
    object.__setattr__(made, "name", name)  # also on a frozen dataclass
    return made
