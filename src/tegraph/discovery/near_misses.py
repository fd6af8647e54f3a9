"""Why a graph came out empty."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri, chndtrinc

from tegraph.discovery.analysis import Analysis
from tegraph.discovery.pruned import Pruned

_N_SHOWN = 3
_POWER = 0.8  # the conventional power, at which the weakest detectable TE is quoted


def explain_empty(
    analysis: Analysis, results: Sequence[Pruned], needed: float, min_te: float
) -> tuple[str, list[tuple]]:
    """A paragraph, and rows of `CausalGraph.near_misses`. A first link `needed` this p-value."""
    tasks = [result.task for result in results]
    if not tasks:
        return "No links: no pair of variables could be tested.", []
    embedding, names = analysis.embedding, analysis.series.names
    failed = [
        (p, r, term)
        for r in results
        for term, p in r.selection.misses.items()
        if term in r.task.family
    ]
    nearest = sorted(failed, key=lambda miss: miss[0])[:_N_SHOWN]
    answers = analysis.estimate(
        [(r.task.prepared, r.task.query(np.array([term]), r.past)) for _, r, term in nearest],
        repeatable=True,
    )
    misses, dofs = [], [1.0]
    for (pvalue, result, term), (raw, te, n_samples, enough) in zip(nearest, answers, strict=True):
        if enough[0]:
            ends = names[embedding.variable(term)], names[result.task.target]
            misses.append((*ends, (int(embedding.lag(term)),), te[0], pvalue, math.nan))
            # An estimator's correction shows how many degrees of freedom its test has.
            dofs.append(2 * n_samples[0] * (raw[0] - te[0]) / analysis.per_nat)

    counts = [len(embedding.complete_rows(embedding.terms(t.target, 0), t.past)) for t in tasks]
    typical, dof = int(np.median(counts)), max(float(np.median(dofs)), 1)
    limit = chdtri(dof, needed / max(len(task.family) for task in tasks))
    weakest = chndtrinc(limit, dof, 1 - _POWER) / 2 / max(typical, 1) * analysis.per_nat
    unit = analysis.options.unit
    text = (
        f"No links. A typical target had {typical} usable samples of {len(analysis.series)} "
        f"rows, and a link needed p <= {needed:.2g}: a TE of about {max(weakest, min_te):.2g} "
        f"{unit} or more, at a lag of at most {analysis.lags[-1]}."
    )
    shown = [f"{s!r} -> {t!r} ({te:.2g} {unit}, p = {p:.2g})" for s, t, _, te, p, _ in misses]
    return text + f" Nearest misses: {', '.join(shown)}." * bool(shown), misses
