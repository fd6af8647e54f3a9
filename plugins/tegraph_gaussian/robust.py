"""How much more a link's evidence varies by chance than the F test assumes."""

import numpy as np
from scipy import fft

from tegraph.contracts import Terms
from tegraph_gaussian import wilks
from tegraph_gaussian.moments import Moments
from tegraph_gaussian.regression import FLOOR


def robust_pvalue(moments: Moments, source: Terms, target: Terms, given: Terms) -> float:
    """The F test's p-value, with its statistic divided by the worst of three inflations.

    Large errors may meet large values of the source (heavy tails, volatility), or their slow
    parts may meet (memory). The same sum of products over frequencies measures the second as it
    measures the first over time. A drifting source has to pass without its level too.
    """
    embedding = moments.embedding
    rows = embedding.complete_rows(source, target, given)
    known = moments.columns(np.concatenate([moments.fixed, moments.positions(given)]), rows)
    variances, axes = np.linalg.eigh(known @ known.T / len(rows))
    whitener = axes[:, variances > FLOOR] / np.sqrt(variances[variances > FLOOR] * len(rows))

    def unexplained(columns: np.ndarray) -> np.ndarray:
        """Orthonormal rows that span what `known` leaves of `columns`."""
        left = columns - (columns @ known.T @ whitener @ whitener.T) @ known
        sizes, turns = np.linalg.eigh(left @ left.T)
        kept = sizes > FLOOR * len(rows)
        return (turns[:, kept] / np.sqrt(sizes[kept])).T @ left

    errors = unexplained(moments.columns(moments.positions(target), rows))
    sources = [moments.columns(moments.positions(source), rows)]
    if (swift := embedding.swift(source, rows)) is not None:
        sources.append(swift.T / np.maximum(swift.std(axis=0), 1e-300)[:, None])
    dof = len(rows) - whitener.shape[1]
    return max(_pvalue(unexplained(columns), errors, dof) for columns in sources)


def _pvalue(source: np.ndarray, errors: np.ndarray, dof: int) -> float:
    if not len(source) or not len(errors):
        return 1.0
    n_samples = source.shape[1]
    shares = np.minimum(np.linalg.svd(source @ errors.T, compute_uv=False) ** 2, 1 - FLOOR)
    size = fft.next_fast_len(n_samples, real=True)
    waves = fft.rfft(np.vstack([source, errors]).astype(np.float32), size)
    powers = waves.real**2 + waves.imag**2
    over_time = n_samples * (source**2).sum(axis=0) @ (errors**2).sum(axis=0)
    over_frequency = (
        2
        * n_samples
        / size**2
        * powers[: len(source)].sum(axis=0)
        @ powers[len(source) :].sum(axis=0)
    )
    # A true link of its own accord adds its share of the variance, twice over and once.
    n_pairs = len(source) * len(errors)
    inflation = max(1, (over_time - shares.sum()) / n_pairs, over_frequency / n_pairs)
    nats = -np.log1p(-shares / inflation).sum() / 2
    return wilks.pvalue(nats, len(source), len(errors), dof)
