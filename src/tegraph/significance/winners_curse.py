"""The winner's curse: a link that only just passed was, as a rule, measured on a lucky day."""

from collections.abc import Hashable

import numpy as np
from scipy.special import log_ndtr, ndtri

from tegraph.graph import CausalGraph

_BEYOND_DOUBT = 4  # standard errors above the threshold


def honest_shares(graph: CausalGraph) -> dict[str, dict[Hashable, float]]:
    """By "source" and "target": the share of each variable's TE that is not owed to selection.

    Empty for a graph that does not say how its links were chosen.
    """
    settings, edges = graph.settings, graph.edges.dropna(subset=["te", "pvalue"])
    if "alpha" not in settings or edges.empty:
        return {"source": {}, "target": {}}
    threshold = settings["alpha"]
    if settings["correction"] == "fdr":
        threshold *= len(edges) / (len(graph.histories) + len(edges) - edges["target"].nunique())
    n_candidates = max(len(graph.nodes) - 1, 1) * len(settings["lags"])
    limit = -ndtri(threshold / n_candidates / 2)

    nats = edges["te"].to_numpy() * (np.log(2) if settings["unit"] == "bits" else 1)
    n_samples = np.array([graph.n_samples[target] for target in edges["target"]])
    # Small p-values are only bounds, so a link's size may vouch for it instead.
    scores = np.maximum(
        -ndtri(edges["pvalue"].to_numpy() / n_candidates / 2), np.sqrt(n_samples * nats)
    )
    weights = nats + 1e-12
    kept = weights * _shares(np.minimum(scores, limit + _BEYOND_DOUBT), limit)
    shares: dict[str, dict[Hashable, float]] = {}
    for end in ("source", "target"):
        sums: dict[Hashable, np.ndarray] = {}
        for name, pair in zip(edges[end], np.column_stack([kept, weights]), strict=True):
            sums[name] = sums.get(name, 0) + pair
        shares[end] = {name: float(part / whole) for name, (part, whole) in sums.items()}
    return shares


def _shares(scores: np.ndarray, limit: float) -> np.ndarray:
    """The mean square of the true score given that it passed, over the same if all had."""
    truths = np.linspace(0, limit + _BEYOND_DOUBT + 5, 200)
    passing = np.logaddexp(log_ndtr(truths - limit), log_ndtr(-truths - limit))
    likelihoods = np.exp(-((scores[:, None] - truths) ** 2) / 2 - passing)
    shares = np.minimum(likelihoods @ truths**2 / likelihoods.sum(axis=1) / (scores**2 + 1), 1)
    return np.where(scores < limit + _BEYOND_DOUBT, shares, 1)
