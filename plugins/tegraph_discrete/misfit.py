"""Where a table of counts sees less than a regression would."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, ndtri

from tegraph.contracts import Prepared, Query, Terms
from tegraph.errors import listing
from tegraph.numerics.columns import midranks
from tegraph_discrete.terms import CodedTerms

#: Below this many rows, weak parents of a two-valued target are lost in the strata of the others.
FEW_ROWS = 1000
# Nats left in such a target. With less, its links are strong, and may be any logical function.
_NOISY = 0.35


def lost_in_strata(prepared: Prepared, query: Query, level: float) -> tuple[Terms, str] | None:
    """Whether a noisy two-valued target has parents, and so is likely to have weaker ones too."""
    embedding, target = prepared.embedding, query.target
    own = embedding.variable(np.asarray(query.given)) == embedding.variable(target[0])
    if own.all():
        return None
    parents = np.asarray(query.given)[~own]
    # What a target tells about itself is its entropy.
    gain, entropy = prepared.estimate(
        [Query([terms], target, query.given) for terms in (parents, target)]
    )
    statistic = 2 * gain.n_samples[0] * gain.raw[0]
    dof = max(statistic - 2 * gain.n_samples[0] * gain.corrected[0], 1)
    if entropy.raw[0] < _NOISY or chdtrc(dof, statistic) * len(query.sources) > level:
        return None
    names = listing(embedding.names(parents))
    return parents, f"has too few samples to see weak links beside those from {names}"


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
