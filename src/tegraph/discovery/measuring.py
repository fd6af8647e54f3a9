"""The last steps of a discovery: correct across targets, and measure the links that remain."""

import platform
from functools import cache, partial
from importlib.metadata import version
from operator import is_not
from typing import Any

import numpy as np

from tegraph import registry
from tegraph.contracts import Estimates, Selection
from tegraph.discovery.analysis import Analysis
from tegraph.discovery.near_misses import explain_empty
from tegraph.discovery.pruned import Pruned
from tegraph.discovery.twins import interchangeable
from tegraph.discovery.undirected import measure_pairs
from tegraph.discovery.untested import find_untested
from tegraph.errors import warn
from tegraph.graph import CausalGraph, edge_table, factor_table, undirected_table
from tegraph.numerics.pvalues import implied_information
from tegraph.significance.corrections import correct_links
from tegraph.significance.effects import Effects

_version = cache(version)


def build_graph(
    analysis: Analysis, results: list[Pruned], search: dict[str, Any], varying: list[int]
) -> CausalGraph:
    """`search` holds the options that only `discover` has."""
    alpha, correction, min_te = search["alpha"], search["correction"], search["min_te"]
    selections = [result.selection for result in results]
    lagged, within = correct_links(selections, alpha, correction, search["same_step"])
    results = [result.below(lagged.threshold, within.threshold) for result in results]

    names, (final, arrows) = analysis.series.names, _measure_arrows(analysis, results, min_te)
    scan, edges, pairs = analysis.plan.reach, [], []
    delays = scan().delays({target for target, *_ in arrows}) if scan and arrows else {}
    effects = Effects(analysis.embedding)
    signed = {
        (link.source, r.task.target): effect
        for r in final
        if r.selection.links
        for link, effect in zip(r.selection.links, effects.of(r.measure), strict=True)
    }
    for target, link, te, _ in arrows:
        lags, ends = link.lags, (link.source, target)
        if any(lags) and ends in delays:
            lags = (0,) * (0 in lags) + delays[ends]
        qvalues = (within if 0 in lags else lagged).qvalues
        measures = te, link.pvalue, qvalues[link.pvalue], *signed[ends]
        edges.append((*(names[end] for end in ends), lags, *measures))
    for target, link, information, effect in measure_pairs(analysis, final, effects):
        if not information < min_te:
            a, b = (names[end] for end in sorted((link.source, target)))
            pairs.append((a, b, information, effect, link.pvalue, within.qvalues[link.pvalue]))

    settings, notes, near_misses = analysis.settings(), analysis.notes(), list[tuple]()
    untested = find_untested(analysis.embedding, results, varying)
    for note in untested.notes:
        warn(note)
    notes = (*notes, *interchangeable(results), *untested.notes)
    if not edges and not pairs:
        needed = correct_links(
            [Selection(r.task.target, []) for r in results], alpha, correction, search["same_step"]
        )[0].threshold
        emptied = [result.keeping(lambda _: False) for result in untested.tested]
        explanation, near_misses = explain_empty(analysis, emptied, needed, min_te)
        notes = (*notes, explanation)
    return CausalGraph(
        nodes=list(names),
        edges=edge_table(sorted(edges, key=lambda edge: (np.isnan(edge[3]), -edge[3]))),
        undirected=undirected_table(sorted(pairs, key=lambda pair: (np.isnan(pair[2]), -pair[2]))),
        factors=factor_table(names, analysis.loadings),
        n_samples={names[target]: count for target, _, _, count in arrows},
        n_candidates={names[result.task.target]: len(result.task.family) for result in results},
        threshold=lagged.threshold,
        histories={names[result.task.target]: result.history for result in results},
        **analysis.choices(),
        settings=settings | search,
        versions=_versions(),
        notes=notes,
        near_misses=edge_table(near_misses),
        untested=untested.reasons,
    )


def _measure_arrows(
    analysis: Analysis, results: list[Pruned], min_te: float
) -> tuple[list[Pruned], list[tuple]]:
    """The results less arrows below `min_te`, and (target, link, TE, samples) for the others."""
    final, arrows = {result.task.target: result for result in results}, list[tuple]()
    while results := [result for result in results if result.selection.links]:
        unsettled = []
        for result, (_, te, n_samples, _) in zip(
            results, estimates(analysis, results), strict=True
        ):
            target, links = result.task.target, result.selection.links
            if analysis.options.adjust and (te == 0).any():
                te = te + _implied(result, te == 0, n_samples) * analysis.per_nat
            if (te < min_te).any():
                # One at a time: a parent's TE may rise once another is gone.
                final[target] = result.keeping(partial(is_not, links[int(np.nanargmin(te))]))
                unsettled.append(final[target])
            else:
                rows = zip(links, te.tolist(), n_samples.tolist(), strict=True)
                arrows += [(target, *row) for row in rows]
        results = unsettled
    return list(final.values()), arrows


def _implied(result: Pruned, unmeasured: np.ndarray, n_samples: np.ndarray) -> np.ndarray:
    """For links that pass a test given the other parents but are too weak for their estimator, the
    `implied_information`. For the rest, 0."""
    prepared, query, implied = result.task.prepared, result.measure, np.zeros(len(n_samples))
    rng, level = np.random.default_rng([prepared.embedding.seed, *query.target]), result.task.level
    search = prepared.search(query.target, query.given, rng)
    for at in np.flatnonzero(unmeasured).tolist():
        link = result.selection.links[at]
        pvalue = link.pvalue if 0 in link.lags else search.screen(list(query.sources[at]), level)
        if pvalue <= level.alpha:
            implied[at] = implied_information(pvalue, n_samples[at])
    return implied


def estimates(analysis: Analysis, results: list[Pruned]) -> list[Estimates]:
    """The answer to each result's `measure`, in the user's unit."""
    questions = [(r.task.prepared, r.measure) for r in results if r.measured is None]
    new = iter(analysis.estimate(questions, repeatable=True))
    return [
        next(new) if r.measured is None else analysis.in_unit(r.task.prepared, r.measured)
        for r in results
    ]


def _versions() -> dict[str, str]:
    providers = {entry.provider for entry in registry.installed()}
    packages = sorted({"numba", "numpy", "pandas", "scipy", *providers})
    return {"python": platform.python_version()} | {name: _version(name) for name in packages}
