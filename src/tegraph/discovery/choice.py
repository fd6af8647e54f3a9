"""Which estimator serves which target, and why."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import bdtrc

from tegraph import registry
from tegraph.contracts import Embedding, Estimator, Prepared, Query, Terms
from tegraph.contracts.component import option_values
from tegraph.discovery.pilot import forward_selection
from tegraph.errors import InputError, PluginError
from tegraph.hooks import EstimatorSpec
from tegraph.running.workers import Workers
from tegraph.series.timeseries import TimeSeries
from tegraph.significance.method import Method

EstimatorChoice: TypeAlias = str | Estimator | Mapping[Hashable, str | Estimator]
#: By targets, a maker of the query that their estimator is to check.
Models: TypeAlias = Mapping[tuple[int, ...], Callable[[], Query]]

#: Above this `Prepared.load`, an estimate is mostly small-sample bias.
LOAD_THAT_MISLEADS = 4
# Beyond a few columns, nearest-neighbour estimates read low.
_MOST_NARROW_COLUMNS = 3
# The chance that any target switches estimator in a network that the first choice fits.
_NEEDLESS_SWITCHES = 1e-3
# A target's own level in that count. If a third fail, the rest pass for want of power, as a rule.
_WEAK_ALARM, _SHARE_THAT_SWITCHES_ALL = 0.02, 1 / 3


class Chosen(NamedTuple):
    prepared: Prepared
    reason: str


class _OnDemand(Sequence[Query]):
    """Queries that cost nothing unless they are looked at, and are never all held at once."""

    def __init__(self, makers: list[Callable[[], Query]]) -> None:
        self._makers = makers
        #: By place, what stands in for a query's own `given`.
        self.given: dict[int, Terms] = {}

    def __len__(self) -> int:
        return len(self._makers)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[place] for place in range(len(self))[at]]
        query = self._makers[at]()
        return replace(query, given=self.given.get(at, query.given))


class Chooser:
    """Resolves ``estimator=`` options on one embedding, preparing each estimator once.

    Attributes
    ----------
    chosen : dict
        By the targets, and by the estimator that the option gave them at first.
    switched : bool
        Whether "auto" has moved any target off its first estimator.
    """

    def __init__(self, embedding: Embedding, default: EstimatorChoice, test: Any) -> None:
        self._embedding, self._series = embedding, embedding.series
        self._default, self._test = default, test
        self._by_name = cache(registry.estimator)
        self._by_kinds: dict[frozenset, str] = {}
        self._prepared: list[Prepared] = []
        self._misfits: dict[int, tuple[Terms, str]] = {}
        self._piloted: set[tuple[int, ...]] = set()
        self.chosen: dict[tuple[tuple[int, ...], Prepared], Chosen] = {}
        self.switched = False

    @property
    def used(self) -> list[Prepared]:
        return list(dict.fromkeys(chosen.prepared for chosen in self.chosen.values()))

    def choose(
        self, targets: Sequence[int], choice: EstimatorChoice | None, *, pooled: bool = False
    ) -> Prepared:
        """The estimator for `targets` taken together; "auto" where their entries differ.

        For targets that may be `pooled` into one, the samples need only suffice for one.
        """
        wanted = self._wanted(choice, targets)
        first = self._first_choice(targets) if wanted == "auto" else self._prepare(wanted)
        chosen = Chosen(first, "named in the options")
        if wanted == "auto":
            misfits = [self._misfits[target] for target in targets if target in self._misfits]
            chosen = Chosen(first, "it suits these kinds of column")
            if misfits:
                chosen = self._switch(first, targets[:1] if pooled else targets, misfits)
                self.switched |= chosen.prepared is not first
        self.chosen.pop((tuple(targets), first), None)  # so that the latest comes last
        self.chosen[tuple(targets), first] = chosen
        return chosen.prepared

    @contextmanager
    def unrecorded(self) -> Iterator[None]:
        """For choices that no result reports."""
        chosen = self.chosen.copy()
        yield
        self.chosen = chosen

    def flexible(self) -> Iterator[Prepared]:
        """The estimators that take over from one that does not fit, the best rated first."""
        return self._offers("narrow")

    def review(
        self, models: Models, choice: EstimatorChoice | None = None, *, pilot: Workers | None = None
    ) -> None:
        """Check the fit of the targets left to "auto", so that `choose` switches those that fail.

        Each query's `given` are the terms that matter to its targets, and its sources the rest.
        With workers for a `pilot`, forward selection first adds to `given`, once for each target.
        """
        batches: dict[Prepared, list[tuple[int, ...]]] = {}
        for targets in models:
            settled = targets in self._piloted or not self._misfits.keys().isdisjoint(targets)
            if self._wanted(choice, targets) == "auto" and not settled:
                batches.setdefault(self._first_choice(targets), []).append(targets)
        for prepared, batch in batches.items():
            misfits: Sequence[tuple[Terms, str] | None] = [None] * len(batch)
            if prepared.checks_fit:
                queries = _OnDemand([models[targets] for targets in batch])
                if pilot is not None:
                    queries.given = dict(enumerate(forward_selection(prepared, queries, pilot)))
                    self._piloted.update(batch)
                misfits = _misfits(prepared, queries)
            for targets, misfit in zip(batch, misfits, strict=True):
                if misfit := misfit or self._too_wide(prepared, targets):
                    self._misfits |= dict.fromkeys(targets, misfit)

    def _wanted(self, choice: EstimatorChoice | None, targets: Sequence[int]) -> str | Estimator:
        choice = self._default if choice is None else choice
        wanted: Any = choice
        if isinstance(choice, Mapping):
            wanted, *others = (choice.get(self._series.names[t], "auto") for t in targets)
            if not all(_same(other, wanted) for other in others):
                wanted = "auto"
        if not isinstance(wanted, str | Estimator):
            raise InputError(
                f"estimator must be a name, a tegraph.Estimator object or a dict of these by "
                f"target, not {wanted!r}"
            )
        return wanted

    def _prepare(self, estimator: str | Estimator) -> Prepared:
        if isinstance(estimator, str):
            estimator = self._by_name(estimator)
        for prepared in self._prepared:
            if _same(prepared.estimator, estimator):
                return prepared
        self._prepared.append(Method(estimator, self._test).prepare(self._embedding))
        return self._prepared[-1]

    def _first_choice(self, targets: Sequence[int]) -> Prepared:
        columns = (c for target in targets for c in self._series.columns[target])
        own = frozenset(self._sorts[column] for column in columns) - {("constant", False)}
        if own not in self._by_kinds:
            self._by_kinds[own] = _most_suited(self._sorts, own)
        return self._prepare(self._by_kinds[own])

    @cached_property
    def _sorts(self) -> list[tuple[str, bool]]:
        return _sorts(self._series)

    def _switch(self, first: Prepared, targets: Sequence[int], misfits: list[tuple]) -> Chosen:
        """The best-rated estimator for which the samples suffice."""
        terms = [*targets, *(term for culprits, _ in misfits for term in culprits)]
        reason = f"{first.estimator.label} {misfits[0][1]}"
        for prepared in self._offers("wide" if self._is_wide(terms) else "narrow"):
            if self._own_load(prepared, targets) <= LOAD_THAT_MISLEADS:
                return Chosen(prepared, reason)
        return Chosen(first, f"{reason}, but the samples are too few for any other estimator")

    def _offers(self, width: str) -> Iterator[Prepared]:
        offers = {spec.name: spec.takes_over.get(width, 0) for spec in _usable_specs()}
        return map(self._prepare, sorted(filter(offers.get, offers), key=lambda n: -offers[n]))

    def _too_wide(self, prepared: Prepared, targets: Sequence[int]) -> tuple[Terms, str] | None:
        if self._is_wide(targets) and self._own_load(prepared, targets) > 1:
            return [], "has too few samples for so many columns"
        return None

    def _is_wide(self, terms: Terms) -> bool:
        columns, variable = self._series.columns, self._embedding.variable
        return any(len(columns[variable(term)]) > _MOST_NARROW_COLUMNS for term in terms)

    def _own_load(self, prepared: Prepared, targets: Sequence[int]) -> float:
        return prepared.load(self._embedding.terms(targets, 0), self._embedding.terms(targets, 1))


def _misfits(prepared: Prepared, queries: Sequence[Query]) -> list[tuple[Terms, str] | None]:
    """The specification tests' alarms. Many weak ones together count, by a binomial test."""
    alarms = prepared.misfits(queries, _WEAK_ALARM)
    raised = [at for at, alarm in enumerate(alarms) if alarm]
    if len(raised) > 1 and bdtrc(len(raised) - 1, len(alarms), _WEAK_ALARM) < _NEEDLESS_SWITCHES:
        typical = len(raised) >= _SHARE_THAT_SWITCHES_ALL * len(alarms)
        return [alarm or (([], "fits few targets here") if typical else None) for alarm in alarms]
    level = _NEEDLESS_SWITCHES / prepared.embedding.n_variables
    strict = iter(prepared.misfits([queries[at] for at in raised], level) if raised else ())
    return [alarm and next(strict) for alarm in alarms]


def _sorts(series: TimeSeries) -> list[tuple[str, bool]]:
    """Each column's kind, and whether it holds counts."""
    return list(zip(series.kinds, series.counted.tolist(), strict=True))


def _most_suited(sorts: Sequence[tuple[str, bool]], own: Collection[tuple[str, bool]]) -> str:
    """An estimator has to suit the targets' `own` columns and, on average, those of the table."""
    table = Counter(sort for sort in sorts if sort[0] != "constant")

    def fitness(spec: EstimatorSpec) -> float:
        def rating(kind: str, counted: bool) -> float:
            return spec.suits.get("count" if counted and "count" in spec.suits else kind, 0)

        overall = sum(rating(*sort) * count for sort, count in table.items())
        return min([overall / max(table.total(), 1), *(rating(*sort) for sort in own)])

    if not (specs := [spec for spec in _usable_specs() if spec.suits]):
        raise PluginError("no installed estimator offers itself for 'auto'; name one")
    return max(specs, key=fitness).name


def kernel_lags(series: TimeSeries, choice: EstimatorChoice) -> Sequence[int]:
    """`Estimator.kernel_lags`, where one estimator serves the whole series."""
    if isinstance(choice, str) and choice == "auto":
        # Only symbols can be events, and asking costs other data a look at every column.
        if not set(series.kinds) <= {"symbol", "sparse", "constant"}:
            return ()
        sorts = _sorts(series)
        choice = _most_suited(sorts, set(sorts) - {("constant", False)})
    estimator = _loaded(choice)
    return estimator.kernel_lags(series) if isinstance(estimator, Estimator) else ()


def looks_back(choice: EstimatorChoice) -> bool:
    """Whether this is one estimator that finds its own lags."""
    choice = _loaded(choice)
    return isinstance(choice, Estimator) and choice.looks_back


def may_be_linear(choice: EstimatorChoice) -> bool:
    choice = _loaded(choice)
    return choice.linear if isinstance(choice, Estimator) else isinstance(choice, str)


def takes_any_scale(choice: EstimatorChoice) -> bool:
    """Whether every estimator named does. A choice that is no estimator is refused later."""
    if isinstance(choice, Mapping):
        return all(map(takes_any_scale, choice.values()))
    choice = _loaded(choice)
    return not isinstance(choice, Estimator) or choice.takes_any_scale


def _loaded(choice: EstimatorChoice) -> EstimatorChoice:
    """The estimator that a name stands for. Any other choice, "auto" too, stays as it is."""
    return registry.estimator(choice) if isinstance(choice, str) and choice != "auto" else choice


def _same(first: Any, second: Any) -> bool:
    try:
        return first is second or bool(first == second)
    except (ValueError, RuntimeError):
        # A dataclass compares its fields with ==, which for arrays and tensors is no one answer.
        if type(first) is not type(second) or not isinstance(first, Estimator):
            return False
        pairs = zip(option_values(first).values(), option_values(second).values(), strict=True)
        with suppress(ValueError, RuntimeError, TypeError):
            return all(a is b or np.array_equal(a, b) for a, b in pairs)
        return False


def _usable_specs() -> list[EstimatorSpec]:
    specs = (entry.spec for entry in registry.installed() if not entry.obstacle)
    return [spec for spec in specs if isinstance(spec, EstimatorSpec)]
