"""The search of a whole network: at lags, again beside any hidden drivers, and within a step."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from tegraph.contracts import Link, Pruner
from tegraph.discovery.analysis import Analysis
from tegraph.discovery.candidates import Candidates
from tegraph.discovery.measuring import estimates
from tegraph.discovery.pruned import Pruned
from tegraph.discovery.pruning import as_pruners, prune_network
from tegraph.discovery.sharing import beyond_sharing, retest, retest_task, retested
from tegraph.discovery.within_step import Joined, WithinStep, numeric_variables, partners
from tegraph.errors import collected_warnings, counted
from tegraph.running.checkpoint import Checkpoint
from tegraph.running.progress import reporting
from tegraph.running.scheduling import run_round
from tegraph.significance.corrections import SHARE_WITHIN_A_STEP, corrected


@dataclass(frozen=True)
class Network:
    """What the options ask for."""

    pruners: Sequence[Pruner]
    candidates: Candidates
    given: Sequence[int]
    alpha: float
    correction: str
    checkpoint: Checkpoint | None
    same_step: bool

    def search(self, analysis: Analysis) -> tuple[Analysis, list[Pruned], bool]:
        """With the analysis that allows for any hidden drivers, and whether lag 0 was searched."""
        if not self.same_step or any(pruner.same_step for pruner in self.pruners):
            return analysis, list(self._at_lags(analysis).values()), self.same_step
        # Kernels of rare events are made for steps far shorter than any effect.
        numeric = [] if analysis.kernels else numeric_variables(analysis.embedding)
        n_pairs, results = self.candidates.n_pairs(numeric), self._at_lags(analysis)
        if not n_pairs:
            return analysis, list(results.values()), False
        step = self._residuals(analysis, results, numeric, "")
        if (loadings := step.loadings).size:
            analysis = analysis.beside_factors(loadings)
            results = self._at_lags(analysis, name="factors ")
            step = self._residuals(analysis, results, numeric, "factors ")
        lagged = _arrows(results)
        self._within_a_step(analysis, results, step, n_pairs / len(results))
        if n_lost := len(lagged - _arrows(results)):
            analysis.remarks.append(
                f"Not drawn: {counted(n_lost, 'lagged link')} that what variables share within a "
                "step explains. rank_links lists every pair."
            )
        return analysis, list(results.values()), True

    def _at_lags(
        self, analysis: Analysis, sources: Mapping[int, np.ndarray] | None = None, name: str = ""
    ) -> dict[int, Pruned]:
        sources = self.candidates if sources is None else sources
        options: dict[str, Any] = {"given": self.given, "alpha": self.alpha, "name": name}
        options |= {"checkpoint": self.checkpoint, "same_step": self.same_step}
        return {r.task.target: r for r in prune_network(analysis, self.pruners, sources, **options)}

    def _residuals(
        self, analysis: Analysis, results: dict[int, Pruned], numeric: list[int], name: str
    ) -> WithinStep:
        """Some come from a further search, whose links and warnings the user never sees."""
        targets = [variable for variable in numeric if variable in results]
        others = [variable for variable in numeric if variable not in results]
        others = others and partners(analysis.embedding, targets, others)
        found = {target: results[target] for target in targets}
        aside = replace(self, pruners=as_pruners("greedy"))
        with collected_warnings(), analysis.chooser.unrecorded():
            if analysis.plan.reach:  # an estimator that finds its own lags has no terms for them
                analysis, others, found = analysis.with_chosen_lags(), targets + others, {}
            if others:
                sources = self.candidates.unlimited(others)
                found |= aside._at_lags(analysis, sources, f"{name}residuals ")
            with reporting(analysis.workers.progress, "looking within a step", "", 0):
                return WithinStep(analysis, dict(sorted(found.items())))

    def _within_a_step(
        self, analysis: Analysis, results: dict[int, Pruned], step: WithinStep, n_tests: float
    ) -> None:
        @cache
        def te(target: int, *present: int) -> np.ndarray:
            if target not in results or not results[target].selection.links:
                return np.zeros(0)
            result = results[target]
            if present:
                result = Pruned(retest_task(result, present, ()), result.selection)
            (answer,) = estimates(analysis, [result])
            return np.nan_to_num(answer.corrected) / analysis.per_nat

        with reporting(analysis.workers.progress, "looking within a step", "", 0):
            stated = self.candidates.direction
            pairs = step.joined(n_tests, self._threshold, lambda v: te(v).max(initial=0), stated)
            parents, children = defaultdict[int, list](list), defaultdict[int, list](list)
            doubtful = defaultdict[int, set](set)
            for a, b, directed, _ in pairs:
                if directed:
                    parents[b].append(a)
                    children[a].append(b)
                else:
                    doubtful[a].add(b)
                    doubtful[b].add(a)
            tasks = []
            for target in filter(results.__contains__, step.variables):
                own = beyond_sharing(results[target], partial(te, target), step, parents[target])
                results[target], known = own, (*parents[target], *children[target])
                if own.selection.links and (known or doubtful[target]):
                    # A predictor that did not pass as a pair may still be a parent.
                    others = doubtful[target].union(step.predictors(target)).difference(known)
                    tasks += [retest_task(own, parents[target], others)]
        running = self.pruners[-1], analysis.workers, self.checkpoint, "same step"
        for again in run_round(retest, tasks, *running) if tasks else ():
            results[again.target] = retested(results[again.target], again)
        for pair in pairs:
            self._add(pair, results)

    def _threshold(self, pvalues: Sequence[float]) -> float:
        rule = len(self.candidates), self.alpha, self.correction, SHARE_WITHIN_A_STEP
        return corrected([pvalue for pvalue in pvalues if pvalue <= self.alpha], *rule).threshold

    def _add(self, pair: Joined, results: dict[int, Pruned]) -> None:
        """Unless the options leave it out."""
        permits, (a, b, directed, pvalue) = self.candidates.permits, pair
        if not directed and not permits(a, b):
            a, b = b, a
        if not permits(a, b):
            return
        result = results[b]
        if directed:
            results[b] = result.with_arrow_at_lag_0(a, pvalue)
        else:
            results[b] = result.with_pairs([*result.selection.undirected, Link(a, (0,), pvalue)])


def _arrows(results: Mapping[int, Pruned]) -> set[tuple[int, int]]:
    return {(k.source, target) for target, own in results.items() for k in own.selection.links}
