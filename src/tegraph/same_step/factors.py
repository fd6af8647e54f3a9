"""Hidden drivers: their loadings, and their past as nuisance columns."""

import numpy as np
from scipy.special import chdtri

from tegraph.contracts import Embedding
from tegraph.numerics.columns import products, running_mean, standardised

_MOST_STEPS, _SETTLED = 200, 1e-4
_LEAST_UNIQUENESS = 0.005  # the usual bound against a Heywood case
LAGS, _SPAN_OF_THE_PAST = (1, 2, 3), 4


def factor_analysis(correlations: np.ndarray, count: int) -> np.ndarray:
    """Maximum-likelihood loadings, by orthogonal iteration between Lawley's updates."""
    axes = np.random.default_rng(0).normal(size=(len(correlations), count + 1))
    uniqueness = np.full(len(correlations), 0.5)
    for _ in range(_MOST_STEPS):
        scales = np.sqrt(uniqueness)[:, None]
        axes = np.linalg.qr(correlations @ (axes / scales) / scales)[0]
        sizes, turns = np.linalg.eigh((axes / scales).T @ correlations @ (axes / scales))
        axes = axes @ turns[:, ::-1]
        loadings = (scales * axes * np.sqrt(np.maximum(sizes[::-1] - 1, 1e-3)))[:, :count]
        uniqueness, before = _uniqueness(loadings), uniqueness
        if np.abs(uniqueness - before).max() < _SETTLED:
            break
    return loadings * np.where(loadings.sum(axis=0) < 0, -1, 1)


def score_weights(loadings: np.ndarray) -> np.ndarray:
    """Bartlett's weights, but for a mixing of the factors that no regression notices."""
    return loadings / _uniqueness(loadings)[:, None]


def beside_hubs(
    correlations: np.ndarray, loadings: np.ndarray, n_rows: float
) -> tuple[np.ndarray, list[int]]:
    """The loadings of what is left by the variables that are a factor in themselves, and those.

    Such a variable supplies over half of all that is known about some factor, and a
    likelihood-ratio test finds no noise of its own in it.
    """
    leverages = products((loadings @ score_errors(loadings)).T, score_weights(loadings).T)
    hubs = np.flatnonzero(leverages > 0.5).tolist()
    if not hubs or len(hubs) >= loadings.shape[1]:
        return loadings, []
    rest = correlations - correlations[:, hubs] @ on_hubs(correlations, hubs)
    rest[hubs, hubs] = 1
    scales = np.sqrt(rest.diagonal())
    found = factor_analysis(rest / scales / scales[:, None], loadings.shape[1] - len(hubs))
    of_hubs = np.linalg.slogdet(correlations[np.ix_(hubs, hubs)])[1] + 2 * np.log(scales).sum()
    lost = n_rows * (of_hubs + _log_determinant(found) - _log_determinant(loadings))
    found[hubs] = 0
    return (found * scales[:, None], hubs) if lost < chdtri(len(hubs), 0.001) else (loadings, [])


def on_hubs(correlations: np.ndarray, hubs: list[int]) -> np.ndarray:
    """Each variable's slopes on the `hubs`, shape (hub, variable)."""
    return np.linalg.inv(correlations[np.ix_(hubs, hubs)]) @ correlations[hubs]


def score_errors(loadings: np.ndarray) -> np.ndarray:
    """The covariance of the factors given all the variables."""
    return np.linalg.inv(np.eye(loadings.shape[1]) + loadings.T @ score_weights(loadings))


def factor_scores(embedding: Embedding, loadings: np.ndarray) -> np.ndarray:
    """Each factor's estimate in each row of the series."""
    if not loadings.size:
        return np.empty((len(embedding.series), 0))
    reached, age = np.flatnonzero(loadings.any(axis=1)), embedding.series.age
    values = standardised(embedding.sample(reached, np.arange(len(age))))
    # The loadings are of innovations, which are smaller where a variable is persistent.
    persistence = products(values[1:], values[:-1] * (age[1:, None] > 0)) / (age > 0).sum()
    spreads = np.sqrt(np.maximum(1 - persistence**2, 1 / len(age)))
    return values @ (score_weights(loadings[reached]) / spreads[:, None])


def factor_past(embedding: Embedding, loadings: np.ndarray) -> np.ndarray:
    """The scores at `LAGS`, and their running mean before those.

    The present is left out: it is made of the targets themselves, and so is a collider.
    """
    scores, age = factor_scores(embedding, loadings), embedding.series.age
    rows = np.arange(len(age))
    columns = [scores[rows - np.minimum(age, lag)] * (age >= lag)[:, None] for lag in LAGS]
    return np.hstack([*columns, running_mean(columns[-1], _SPAN_OF_THE_PAST)])


def _uniqueness(loadings: np.ndarray) -> np.ndarray:
    return np.maximum(1 - (loadings**2).sum(axis=1), _LEAST_UNIQUENESS)


def _log_determinant(loadings: np.ndarray) -> float:
    """Of the correlations that they imply. At the maximum, that fixes the likelihood."""
    return np.log(_uniqueness(loadings)).sum() - np.linalg.slogdet(score_errors(loadings))[1]
