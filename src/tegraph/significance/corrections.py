"""Control of false links across a whole network."""

from collections.abc import Sequence

import numpy as np

from tegraph.contracts import Selection

CORRECTIONS = ("fdr", "target")


def correct_links(
    selections: Sequence[Selection], alpha: float, correction: str
) -> tuple[dict[float, float], float]:
    """The Benjamini–Hochberg q-value of each p-value, and the largest p-value that passes.

    There is one test for each target, for each arrow beyond a target's first, and for each
    undirected pair.
    """
    pvalues = np.sort([link.pvalue for s in selections for link in (*s.links, *s.undirected)])
    n_tests = sum(max(len(s.links), 1) + len(s.undirected) for s in selections)
    qvalues = benjamini_hochberg(pvalues, n_tests)
    threshold, passing = alpha, pvalues[qvalues <= alpha]
    if correction == "fdr":
        # Rounding must not put a link that passes above the threshold.
        threshold = passing.max(initial=alpha * max(len(passing), 1) / max(n_tests, 1))
    return dict(zip(pvalues.tolist(), qvalues.tolist(), strict=True)), float(threshold)


def benjamini_hochberg(pvalues: np.ndarray, n_tests: int) -> np.ndarray:
    """The q-values. Those of the `n_tests` that are not among `pvalues` count as 1."""
    order, qvalues = np.argsort(pvalues, kind="stable"), np.empty(len(pvalues))
    scaled = pvalues[order] * (n_tests / np.arange(1, len(pvalues) + 1))
    qvalues[order] = np.minimum.accumulate(np.minimum(scaled, 1)[::-1])[::-1]
    return qvalues
