"""A quick forward selection, whose models "auto" checks before any pruner runs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, chdtri

from tegraph.contracts import Estimates, Prepared, Query
from tegraph.errors import collected_warnings
from tegraph.numerics.pvalues import sidak
from tegraph.running.scheduling import run_queries
from tegraph.running.workers import Workers

# As the default alpha, so that a model holds about the terms that a pruner would keep.
_ALPHA = 0.05
# These bound the time. The last terms of a larger model hardly change its residuals.
_MOST_STEPS, _MOST_ADDED = 8, 16
# Terms that enter together may be redundant, so they must leave room for those still to come.
_LOAD_OF_A_STEP = 0.25
_TERMS_AT_ONCE = 2**19


def forward_selection(
    prepared: Prepared, queries: Sequence[Query], workers: Workers
) -> list[np.ndarray]:
    """For each query, its `given` and those of its sources, one term each, that prove significant.

    All targets advance together, with one batch of estimates for each step. A step adds the terms
    that pass a likelihood-ratio test, and drops those that fail it given the rest.
    """
    size = max(_TERMS_AT_ONCE // (prepared.embedding.n_variables * len(prepared.embedding.lags)), 1)
    blocks = (queries[first : first + size] for first in range(0, len(queries), size))
    # An estimator's warnings would be about models that the user never sees.
    with collected_warnings():
        return [terms for block in blocks for terms in _select(prepared, block, workers)]


def _select(prepared: Prepared, queries: Sequence[Query], workers: Workers) -> list[np.ndarray]:
    models, kept = list(queries), [list[int]() for _ in queries]
    entries = [list[int]() for _ in queries]
    growing = [at for at, query in enumerate(queries) if len(query.sources)]
    for _ in range(_MOST_STEPS):
        asked, growing = growing, []
        answers = run_queries(prepared, [models[at] for at in asked], workers) if asked else []
        for at, answer in zip(asked, answers, strict=True):
            query = queries[at]
            passing = np.asarray(query.sources)[_significant(answer), 0].tolist()
            if not (new := [term for term in passing if term not in kept[at]][:_MOST_ADDED]):
                continue
            # A term that has come back stays, or correlated terms could take turns for ever.
            old = [term for term in kept[at] if term in passing or entries[at].count(term) > 1]
            target, given = query.target, [*query.given, *old]
            while len(new) > 1 and prepared.load(target, given + new) > _LOAD_OF_A_STEP:
                new = new[: len(new) // 2]
            kept[at], models[at] = old + new, replace(query, given=np.array(given + new))
            entries[at] += new
            growing.append(at)
    return [np.asarray(model.given) for model in models]


def _significant(answer: Estimates) -> np.ndarray:
    """The places of the sources that pass, strongest first, with Šidák's correction for them all.

    Under the null, 2n·raw is χ². Its mean, the degrees of freedom, is 2n times the bias.
    """
    raw, corrected, n_samples, enough = answer
    level, excess = sidak(_ALPHA, 1 / len(raw)), 2 * n_samples * corrected
    # One degree of freedom needs the least excess over the mean, which spares most p-values.
    places = np.flatnonzero((excess > chdtri(1, level) - 1) & enough)
    statistic, excess = 2 * n_samples[places] * raw[places], excess[places]
    passes = chdtrc(np.maximum(statistic - excess, 1), statistic) <= level
    return places[passes][np.argsort(-excess[passes], kind="stable")]
