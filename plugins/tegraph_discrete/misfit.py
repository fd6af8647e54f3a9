"""Whether binning has hidden part of what the conditioning terms tell about a target."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from tegraph.contracts import Query, Terms
from tegraph.errors import listing
from tegraph.numerics.columns import midranks
from tegraph_discrete.terms import CodedTerms


def hidden_by_bins(
    coded: CodedTerms, binned: Sequence[bool], query: Query, level: float
) -> tuple[Terms, str] | None:
    """Look for a trend of the target along each binned column, within strata.

    A source that knows what the bins hide would seem to be a parent.
    """
    embedding = coded.embedding
    members = embedding.series.columns
    terms = [t for t in query.given if any(binned[c] for c in members[embedding.variable(t)])]
    if not terms:
        return None
    crosstab = coded.crosstab(query.target, query.given)
    if len(crosstab.order) < 2:
        return None
    rows, bounds = embedding.rows[crosstab.order], crosstab.stratum_bounds
    sizes = np.diff(bounds)

    def within_strata(term: int) -> np.ndarray:
        ranks = midranks(embedding.sample([term], rows))
        means = np.add.reduceat(ranks, bounds[:-1]) / sizes[:, None]
        return np.round(ranks - np.repeat(means, sizes, axis=0), 9)

    target = np.hstack([within_strata(term) for term in query.target])
    # Taking out a stratum's mean leaves it one sample fewer to vary.
    variance = target**2 * np.repeat(sizes / np.maximum(sizes - 1, 1), sizes)[:, None]
    scores = []
    for source in map(within_strata, terms):
        scores.append(np.abs(source.T @ target) / np.sqrt((source**2).T @ variance + 1e-12))
    best = int(np.argmax([score.max() for score in scores]))
    if scores[best].max() < -ndtri(level / 2 / sum(score.size for score in scores)):
        return None
    names = listing(embedding.names([terms[best]]))
    return [terms[best]], f"cannot see what matters within the bins of {names}"
