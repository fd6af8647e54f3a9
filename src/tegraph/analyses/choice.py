"""Which estimator serves which target."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

from tegraph import registry
from tegraph.contracts import Estimator, TimeSeries
from tegraph.errors import InputError, PluginError
from tegraph.hooks import EstimatorSpec

EstimatorChoice: TypeAlias = str | Estimator | Mapping[Hashable, str | Estimator]


class Chooser:
    """Resolves an ``estimator=`` option on one series, making each estimator once."""

    def __init__(self, series: TimeSeries) -> None:
        self._series = series
        self._by_name: dict[str, Estimator] = {}
        self._by_kinds: dict[frozenset[str], str] = {}

    def choose(self, choice: EstimatorChoice, targets: Sequence[int]) -> Estimator:
        """The estimator for `targets` taken together; "auto" where their entries differ."""
        wanted: Any = choice
        if isinstance(choice, Mapping):
            wanted, *others = (choice.get(self._series.names[t], "auto") for t in targets)
            if any(other != wanted for other in others):
                wanted = "auto"
        if isinstance(wanted, Estimator):
            return wanted
        if not isinstance(wanted, str):
            raise InputError(
                f"estimator must be a name, a tegraph.Estimator object or a dict of these by "
                f"target, not {wanted!r}"
            )
        name = self._most_suited(targets) if wanted == "auto" else wanted
        if name not in self._by_name:
            self._by_name[name] = registry.estimator(name)
        return self._by_name[name]

    def _most_suited(self, targets: Sequence[int]) -> str:
        """An estimator has to suit both the targets and, on average, the possible sources."""
        series = self._series
        own = frozenset(series.kinds[c] for t in targets for c in series.columns[t]) - {"constant"}
        if own not in self._by_kinds:
            table = Counter(kind for kind in series.kinds if kind != "constant")

            def fitness(spec: EstimatorSpec) -> float:
                overall = sum(spec.suits.get(kind, 0) * count for kind, count in table.items())
                return min([overall / max(table.total(), 1), *(spec.suits.get(k, 0) for k in own)])

            specs = [
                entry.spec
                for entry in registry.installed()
                if isinstance(entry.spec, EstimatorSpec) and entry.spec.suits and not entry.obstacle
            ]
            if not specs:
                raise PluginError("no installed estimator offers itself for 'auto'; name one")
            self._by_kinds[own] = max(specs, key=fitness).name
        return self._by_kinds[own]
