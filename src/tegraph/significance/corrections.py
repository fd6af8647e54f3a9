"""Control of false links across a whole network."""

from collections.abc import Sequence

import numpy as np

from tegraph.contracts import Selection

CORRECTIONS = ("fdr", "target")


def link_qvalues(selections: Sequence[Selection]) -> dict[tuple[int, int], float]:
    """Benjamini–Hochberg q-values by (source, target).

    There is one test for each target, and one for each link beyond a target's first.
    """
    pvalues = {(link.source, s.target): link.pvalue for s in selections for link in s.links}
    n_tests = sum(max(len(selection.links), 1) for selection in selections)
    ranked = sorted(pvalues, key=pvalues.__getitem__)
    ranks = np.arange(1, len(ranked) + 1)
    scaled = np.array([pvalues[pair] for pair in ranked]) * (n_tests / ranks)
    qvalues = np.minimum.accumulate(np.minimum(scaled, 1)[::-1])[::-1]
    return dict(zip(ranked, qvalues.tolist(), strict=True))
