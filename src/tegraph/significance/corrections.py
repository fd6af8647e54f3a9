"""Control of false links across a whole network."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tegraph.contracts import Selection

CORRECTIONS = ("fdr", "target")
#: Of the chance of a first false link. Lagged links keep most, and so nearly all their power.
SHARE_WITHIN_A_STEP = 0.25


class Corrected(NamedTuple):
    """The q-value of each p-value, and the largest p-value that passes."""

    qvalues: dict[float, float]
    threshold: float


def correct_links(
    selections: Sequence[Selection], alpha: float, correction: str, same_step: bool
) -> tuple[Corrected, Corrected]:
    """For lagged arrows, and for those at lag 0 together with undirected pairs.

    Each kind has a test for each target, and lagged arrows one more for each beyond a target's
    first. Each holds its own share of false links to `alpha`. Where nothing is linked any link is
    false, so they divide the first step between them.
    """
    lagged = [[k.pvalue for k in s.links if 0 not in k.lags] for s in selections]
    within = [k.pvalue for s in selections for k in s.links if 0 in k.lags]
    within += [k.pvalue for s in selections for k in s.undirected]
    share, n_tests = (
        SHARE_WITHIN_A_STEP * bool(same_step or within),
        sum(max(len(own), 1) for own in lagged),
    )
    return (
        corrected([p for own in lagged for p in own], n_tests, alpha, correction, 1 - share),
        corrected(within, len(selections), alpha, correction, SHARE_WITHIN_A_STEP),
    )


def corrected(
    pvalues: Sequence[float], n_tests: int, alpha: float, correction: str, share: float
) -> Corrected:
    ordered, n_tests = np.sort(pvalues), max(n_tests, len(pvalues), 1)
    qvalues = benjamini_hochberg(ordered, n_tests, share)
    threshold, passing = alpha * share, ordered[qvalues <= alpha]
    if correction == "fdr":
        # Rounding must not put a link that passes above the threshold.
        threshold = passing.max(initial=alpha * (max(len(passing), 1) - 1 + share) / n_tests)
    return Corrected(dict(zip(ordered.tolist(), qvalues.tolist(), strict=True)), float(threshold))


def benjamini_hochberg(pvalues: np.ndarray, n_tests: int, share: float = 1) -> np.ndarray:
    """The q-values. Those of the `n_tests` that are not among `pvalues` count as 1.

    The ranks start from `share` in place of 1.
    """
    order, qvalues = np.argsort(pvalues, kind="stable"), np.empty(len(pvalues))
    scaled = pvalues[order] * (n_tests / (np.arange(len(pvalues)) + share))
    qvalues[order] = np.minimum.accumulate(np.minimum(scaled, 1)[::-1])[::-1]
    return qvalues
