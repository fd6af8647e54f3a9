"""Transfer entropy between each variable and all its children, or all its parents."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from tegraph.contracts import Prepared, Query, Terms
from tegraph.discovery.analysis import Analysis, fullest_model
from tegraph.discovery.candidates import Candidates
from tegraph.discovery.choice import LOAD_THAT_MISLEADS
from tegraph.errors import InputError, collected_warnings, listing, warn
from tegraph.graph import CausalGraph
from tegraph.measures.pooling import Part, pooled_information
from tegraph.significance.intervals import Uncertain


class Neighbours:
    """The terms that stand for each variable's own past, its parents and its children."""

    def __init__(self, analysis: Analysis, graph: CausalGraph | None, prune: bool) -> None:
        self.analysis, self.terms = analysis, analysis.embedding.terms
        series = analysis.series
        self.n_variables = len(series.names)
        self.given = series.indices(graph.settings.get("given", [])) if graph else []
        self._pruned = graph is not None and prune
        self.notes: list[str] = []
        self.histories: dict[int, Any] = {}
        self.parents: dict[int, dict[int, Any]] = {}
        self.undirected: dict[int, list[int]] = {}
        if graph is None or not prune:
            varying = analysis.varying()
            sources = [variable for variable in varying if variable not in self.given]
            for target, others in Candidates(series, sources, varying).items():
                self.parents[target] = dict.fromkeys(others.tolist(), analysis.lags)
            return
        for ends in graph.undirected[["a", "b"]].to_numpy().tolist():
            for own, other in permutations(map(series.index, ends)):
                self.undirected.setdefault(own, []).append(other)
        if graph.settings.get("history") == analysis.plan.history:
            self.histories = {series.index(name): lags for name, lags in graph.histories.items()}
        for source, target, lags in graph.edges[["source", "target", "lags"]].to_numpy():
            if series.index(source) in self.given:
                raise InputError(
                    f"the graph has {source!r} both as given and as a source; drop one"
                )
            # Lags that the caller rules out, or a graph that has none, leave the caller's lags.
            kept = [lag for lag in lags if lag == 0 or lag in analysis.lags] or analysis.lags
            self.parents.setdefault(series.index(target), {})[series.index(source)] = kept

    def review(self) -> None:
        """Settle each target's estimator given its parents. A set that holds it gets the same."""

        def model(target: int) -> Query:
            parents = np.concatenate(self._parent_terms(target))
            return fullest_model(*self._question([parents], [target]))

        self.analysis.review({(target,): partial(model, target) for target in self.parents})

    def joint_te(self, *, intervals: bool) -> dict[str, np.ndarray]:
        """Lag 0 counts, as in directed information. The raw columns are the paper's, without it."""
        columns = self._joint_te(intervals=intervals)
        if self._pruned and any(
            0 in lags for own in self.parents.values() for lags in own.values()
        ):
            lagged, n_notes = copy(self), len(self.notes)
            lagged.parents = {
                target: {s: [lag for lag in lags if lag] for s, lags in own.items() if any(lags)}
                for target, own in self.parents.items()
                if any(map(any, own.values()))
            }
            with collected_warnings():
                raw = lagged._joint_te(intervals=False)
            del self.notes[n_notes:]
            columns |= {name: raw[name] for name in ("out_te_raw", "in_te_raw")}
        return columns

    def _joint_te(self, *, intervals: bool) -> dict[str, np.ndarray]:
        children: dict[int, dict[int, Any]] = {}
        for target, parents in self.parents.items():
            for source, lags in parents.items():
                children.setdefault(source, {})[target] = lags
        outward = {
            source: self._question(
                [self.terms(source, sorted(set().union(*targets.values())))], list(targets)
            )
            for source, targets in children.items()
        }
        inward = {
            target: self._question([np.concatenate(self._parent_terms(target))], [target])
            for target in self.parents
        }

        def outward_parts(source: int, query: Query) -> list[Part]:
            """The chain rule over the children, taking together those at one lag."""
            by_lag: dict[int, list[int]] = {}
            for target, lags in children[source].items():
                by_lag.setdefault(min(lags), []).append(target)
            parts, given = [], query.given
            for targets in by_lag.values():
                lags = sorted(set().union(*(children[source][target] for target in targets)))
                parts.append(Part(self.terms(source, lags), self.terms(targets, 0), given))
                given = np.concatenate([given, parts[-1].many])
            return parts

        def inward_parts(_: int, query: Query) -> list[Part]:
            return [Part(query.target, query.sources[0], query.given)]

        return self._measure("out_te", "OutTE", outward, outward_parts, intervals) | self._measure(
            "in_te", "InTE", inward, inward_parts, intervals
        )

    def summed_te(self) -> dict[str, np.ndarray]:
        questions = [self._question(self._parent_terms(t), [t]) for t in self.parents]
        outward, inward = np.zeros((2, self.n_variables))
        for target, answer in zip(self.parents, self.analysis.estimate(questions), strict=True):
            outward[list(self.parents[target])] += answer.corrected
            inward[target] = answer.corrected.sum()
        return {"out_te_sum": outward, "in_te_sum": inward}

    def beside_parents(self, target: int, sources: np.ndarray) -> tuple[Prepared, Query]:
        """Each of `sources` given the target's other parents. A parent is taken at its own lags,
        and an undirected neighbour at lag 0 too."""
        parents, lags = self.parents.get(target, {}), self.analysis.lags
        own = dict.fromkeys(self.undirected.get(target, ()), (0, *lags)) | parents
        terms = [self.terms(source, own.get(source, lags)) for source in sources.tolist()]
        prepared, query = self._question(terms, [target])
        known = (self.terms(source, own) for source, own in parents.items())
        return prepared, replace(query, given=np.concatenate([query.given, *known]))

    def _parent_terms(self, target: int) -> Any:
        parents = self.parents[target]
        if all(lags is self.analysis.lags for lags in parents.values()):
            return self.terms(list(parents), self.analysis.lags).reshape(len(parents), -1)
        return [self.terms(source, lags) for source, lags in parents.items()]

    def _question(self, sources: Sequence[Terms], targets: list[int]) -> tuple[Prepared, Query]:
        analysis = self.analysis
        prepared = analysis.prepared(targets, pooled=self._pruned)
        if self.histories:
            own = [self.terms(t, self.histories.get(t, 1)) for t in targets]
        else:
            own = [analysis.past(targets, prepared)]
        others = self.terms([other for other in self.given if other not in targets], analysis.lags)
        query = Query(sources, self.terms(targets, 0), np.concatenate([*own, others]))
        return prepared, query

    def _measure(
        self,
        column: str,
        title: str,
        questions: dict[int, tuple[Prepared, Query]],
        parts: Callable[[int, Query], list[Part]],
        intervals: bool,
    ) -> dict[str, np.ndarray]:
        analysis, pooled, doubtful = self.analysis, [], []
        corrected, raw = np.zeros((2, self.n_variables))
        bounds = np.full((2, self.n_variables), 0 if intervals else np.nan, dtype=float)
        answers = analysis.estimate(list(questions.values()))
        for (variable, (prepared, query)), answer in zip(questions.items(), answers, strict=True):
            corrected[variable], raw[variable] = answer.corrected[0], answer.raw[0]
            (roles,), value = query, answer.corrected[0] / analysis.per_nat
            load = prepared.load(query.target, [*query.given, *roles[0]])
            found = None
            if (
                self._pruned
                and load > 1
                and len(self.analysis.embedding.names([*roles[0], *roles[1]])) > 2
            ):
                found = pooled_information(prepared, parts(variable, query))
            # Both are biased low, so the larger is the better.
            if found and not found.value <= value:
                pooled.append(analysis.series.names[variable])
                corrected[variable] = found.value * analysis.per_nat
            elif np.isnan(value) or load > LOAD_THAT_MISLEADS:
                doubtful.append(analysis.series.names[variable])
            if intervals and not np.isnan(corrected[variable]):
                if not found or found.value <= value:
                    found = Uncertain(value, answer.n_samples[0], *prepared.standard_error(*roles))
                bounds[:, variable] = np.multiply(found.interval, analysis.per_nat)
        if pooled:
            self.notes.append(
                f"The neighbours of {listing(pooled, most=3)} are too many to take one by one, so "
                f"its {title} is that with a forecast made from them all, and is a lower bound."
            )
        if doubtful:
            warn(
                f"The samples are too few for the {title} of {listing(doubtful, most=3)}, with so "
                f"many neighbours; compare {column}_sum."
            )
        low, high = np.where(np.isnan(corrected), np.nan, bounds)
        return {
            column: corrected,
            f"{column}_raw": raw,
            f"{column}_low": np.minimum(low, corrected),
            f"{column}_high": high,
        }
