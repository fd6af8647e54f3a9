"""Why a graph came out empty."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri, chndtrinc

from tegraph.analyses.analysis import Analysis
from tegraph.analyses.network import Pruned
from tegraph.contracts import Level, Prepared

_N_SHOWN = 3
_POWER = 0.8


def explain_empty(
    analysis: Analysis, results: Sequence[Pruned], needed: float, min_te: float
) -> tuple[str, list[tuple]]:
    """A paragraph, and rows of `CausalGraph.near_misses`. A first link `needed` this p-value."""
    tasks = [result.task for result in results]
    if not tasks:
        return "No links: no pair of varying variables was left to test.", []
    leaders: dict[Prepared, list[tuple]] = {}
    for task in tasks:
        scores = task.search(task.past).scores(task.family)
        leaders.setdefault(task.prepared, []).append(
            (scores.max(), task, task.family[scores.argmax()])
        )
    # Scores compare only within one estimator.
    best = [e for group in leaders.values() for e in sorted(group, key=lambda e: -e[0])[:_N_SHOWN]]
    answers = analysis.estimate(
        [(t.prepared, t.query(np.array([term]), t.past)) for _, t, term in best]
    )

    embedding, names, misses, dofs = analysis.embedding, analysis.series.names, [], [1.0]
    for (score, task, term), (raw, te, n_samples, _) in zip(best, answers, strict=True):
        if score > -math.inf and not np.isnan(te[0]):
            level = Level(0.999, needed)
            pvalue = task.search(task.past).test([term], level, task.family)
            ends = names[embedding.variable(term)], names[task.target]
            misses.append((*ends, (int(embedding.lag(term)),), te[0], pvalue, math.nan))
            dofs.append(2 * n_samples[0] * (raw[0] - te[0]) / analysis.per_nat)
    misses = sorted(misses, key=lambda miss: miss[4])[:_N_SHOWN]

    counts = [len(embedding.complete_rows(embedding.terms(t.target, 0), t.past)) for t in tasks]
    typical, dof = int(np.median(counts)), max(float(np.median(dofs)), 1)
    limit = chdtri(dof, needed / max(len(task.family) for task in tasks))
    weakest = chndtrinc(limit, dof, 1 - _POWER) / 2 / max(typical, 1) * analysis.per_nat
    unit = analysis.options.unit
    text = (
        f"No links. A typical target had {typical} usable samples of {len(analysis.series)} "
        f"rows, and a link needed p <= {needed:.2g}: a TE of about {max(weakest, min_te):.2g} {unit} or more, at "
        f"a lag of at most {analysis.lags[-1]}."
    )
    shown = [f"{s!r} -> {t!r} ({te:.2g} {unit}, p = {p:.2g})" for s, t, _, te, p, _ in misses]
    return text + f" Nearest misses: {', '.join(shown)}." * bool(shown), misses
