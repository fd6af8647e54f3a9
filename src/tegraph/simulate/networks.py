"""Random networks with about three parents to a variable, after Novelli et al. (2019)."""

from collections.abc import Callable

import numpy as np

from tegraph.simulate.system import BURN_IN, System, generator, make_system


def var(n_variables: int = 10, n_steps: int = 1000, *, max_lag: int = 5, seed: int = 0) -> System:
    """A linear network: an AR(1) coefficient of 0.5, parents' weights that sum to 0.4, and noise.

    >>> var(5, 300).data
    <TimeSeries: 5 variables (0, 1, 2, 3 and 1 more), 300 rows, 1 trial>
    """
    return _weighted(n_variables, n_steps, max_lag, seed, lambda drive, noise: drive + noise)


def logistic(
    n_variables: int = 10, n_steps: int = 1000, *, max_lag: int = 5, seed: int = 0
) -> System:
    """The network of `var`, passed through a noisy logistic map."""
    return _weighted(
        n_variables, n_steps, max_lag, seed, lambda a, noise: (4 * a * (1 - a) + noise) % 1
    )


def ising(n_variables: int = 10, n_steps: int = 1000, *, seed: int = 0) -> System:
    """Spins of ±1, each in a field of 0.4 × its own last spin and ±0.35 × each parent's."""
    rng = generator(seed, n_variables=n_variables, n_steps=n_steps)
    links = _random_links(n_variables, 1, rng)
    weights = rng.choice([-0.35, 0.35], links.shape[1])
    # A logistic threshold gives P(+1) = 1 / (1 + exp(-2 × field)).
    noise = rng.logistic(scale=0.5, size=(BURN_IN + n_steps, n_variables))
    return _run(links, 0.4, weights, noise, lambda field, noise: np.where(field > noise, 1, -1))


def _weighted(n_variables: int, n_steps: int, max_lag: int, seed: int, step: Callable) -> System:
    rng = generator(seed, n_variables=n_variables, n_steps=n_steps, max_lag=max_lag)
    links = _random_links(n_variables, max_lag, rng)
    weights = 0.4 / np.bincount(links[1])[links[1]]
    noise = rng.normal(scale=0.1, size=(BURN_IN + n_steps, n_variables))
    return _run(links, 0.5, weights, noise, step)


def _random_links(n_variables: int, max_lag: int, rng: np.random.Generator) -> np.ndarray:
    """Rows of sources, targets and lags."""
    linked = rng.random((n_variables, n_variables), dtype=np.float32) < 3 / n_variables
    np.fill_diagonal(linked, False)
    return np.vstack([*np.nonzero(linked), rng.integers(1, max_lag + 1, linked.sum())])


def _run(
    links: np.ndarray, memory: float, weights: np.ndarray, noise: np.ndarray, step: Callable
) -> System:
    sources, targets, lags = links
    values = np.zeros_like(noise)
    for now in range(len(values)):
        parents = np.bincount(targets, weights * values[now - lags, sources], noise.shape[1])
        values[now] = step(memory * values[now - 1] + parents, noise[now])
    return make_system(values[BURN_IN:], links.T.tolist())
