"""Links at lag 0, and pairs without a direction."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tegraph.contracts import Link, Query
from tegraph.discovery.analysis import Analysis
from tegraph.discovery.pruned import Pruned, link_terms
from tegraph.errors import PluginError
from tegraph.numerics.pvalues import implied_information
from tegraph.significance.effects import Effects


def merge_pairs(results: dict[int, Pruned]) -> dict[int, Pruned]:
    """Keep a pair that both ends report at one of them: that with the larger p-value."""
    reports = {(k.source, t): k.pvalue for t, r in results.items() for k in r.selection.undirected}

    def own(link: Link, target: int) -> bool:
        return (link.pvalue, target) > (reports.get((target, link.source), -1), link.source)

    return results | {
        t: results[t].with_pairs(k for k in results[t].selection.undirected if own(k, t))
        for t in {target for _, target in reports}
    }


def check_directions(results: Mapping[int, Pruned], names: Sequence[Hashable], label: str) -> None:
    """At lag 0, a pair has one arrow or is undirected. No term is in both an arrow and a pair."""
    seen = set()
    for target, result in results.items():
        for link in (*result.selection.links, *result.selection.undirected):
            for lag in set(link.lags):
                key = (link.source, target, lag) if lag else frozenset((link.source, target))
                if key in seen:
                    raise PluginError(
                        f"the pruner {label!r} joined {names[link.source]!r} and {names[target]!r} "
                        f"at lag {lag} in two ways, where it has to choose one arrow or an "
                        "undirected link; report this to its author"
                    )
                seen.add(key)


def carry_over(before: Pruned, after: Pruned) -> Pruned:
    """A pruner that does not look within a step leaves the earlier one's findings there alone."""
    earlier = before.selection
    if not (arrows := [k for k in earlier.links if 0 in k.lags]) and not earlier.undirected:
        return after
    for old in arrows:
        after = after.with_arrow_at_lag_0(old.source, old.pvalue)
    pairs = {link.source: link for link in (*earlier.undirected, *after.selection.undirected)}
    return Pruned(after.task, replace(after.selection, undirected=[*pairs.values()]))


def measure_pairs(
    analysis: Analysis, results: Sequence[Pruned], effects: Effects
) -> list[tuple[int, Link, float, float]]:
    """(target, link, information, effect) of each pair, given both ends' pasts and parents."""
    embedding, by_target = analysis.embedding, {result.task.target: result for result in results}
    pairs = [(result.task, link) for result in results for link in result.selection.undirected]
    questions = []
    for task, link in pairs:
        (source,), present = link_terms(embedding, [link]), embedding.terms(task.target, 0)
        if other := by_target.get(link.source):
            theirs = other.measure.given
        else:
            theirs = analysis.past([link.source], task.prepared)
        given = np.union1d(by_target[task.target].measure.given, theirs)
        questions.append(
            (task.prepared, Query([source], present, np.setdiff1d(given, [*source, *present])))
        )
    answers = analysis.estimate(questions, repeatable=True)
    rows = []
    for (task, link), (_, query), answer in zip(pairs, questions, answers, strict=True):
        information = float(answer.corrected[0])
        if information == 0 and analysis.options.adjust:  # too weak for its estimator
            information = implied_information(link.pvalue, answer.n_samples[0]) * analysis.per_nat
        rows.append((task.target, link, information, effects.of(query)[0].correlation))
    return rows
