"""Systems whose variables move together within one time step."""

from dataclasses import replace

import numpy as np

from tegraph.errors import check_choice
from tegraph.series.timeseries import TimeSeries
from tegraph.simulate.system import BURN_IN, System, generator, make_system

# Each has mean 0 and variance 1.
_NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: (rng.gamma(4, size=shape) - 4) / 2,
    "heavy": lambda rng, shape: rng.standard_t(4, shape) / 2**0.5,
    "uniform": lambda rng, shape: rng.uniform(-1, 1, shape) * 3**0.5,
}


def structural(
    n_variables: int = 10,
    n_steps: int = 1000,
    *,
    noise: str = "skewed",
    memory: float = 0.4,
    seed: int = 0,
) -> System:
    """A structural autoregression with no cycle. A variable has about one parent at lag 0, and half
    of them one at lag 1. `noise` is ``"normal"``, ``"skewed"``, ``"heavy"`` or ``"uniform"``.

    >>> sorted({lags for *_, lags in structural().graph.edges(data="lags")})
    [(0,), (1,)]
    """
    rng = generator(seed, n_variables=n_variables, n_steps=n_steps)
    check_choice("noise", noise, _NOISES)
    pairs = rng.permutation(n_variables)[np.transpose(np.triu_indices(n_variables, 1))]
    sources, targets = rng.permutation(pairs)[: 3 * n_variables // 2].T
    lags = (np.arange(len(sources)) >= n_variables).astype(int)
    weights = np.array([np.zeros((n_variables,) * 2), memory * np.eye(n_variables)])
    sizes = rng.uniform(0.3, 0.6, len(lags)) * rng.choice([-1, 1], len(lags))
    weights[lags, sources, targets] = sizes
    total = np.linalg.inv(np.eye(n_variables) - weights[0])
    values = _NOISES[noise](rng, (BURN_IN + n_steps, n_variables)) @ total
    carried = weights[1] @ total
    for now in range(1, len(values)):
        values[now] += values[now - 1] @ carried
    return make_system(values[BURN_IN:], np.transpose([sources, targets, lags]).tolist())


def with_hidden_driver(system: System, *, strength: float = 0.6, seed: int = 0) -> System:
    """`system` with a hidden AR(1) series added to every variable. Its innovations are about
    `strength` times that variable's standard deviation.

    >>> from tegraph.simulate import var
    >>> len(with_hidden_driver(var(5, 300)).data)
    300
    """
    values = system.data.values
    rng = generator(seed, n_steps=len(values))
    loadings = strength * rng.uniform(0.6, 1.4, values.shape[1]) * values.std(axis=0)
    mixed = values + _autoregressions(rng, len(values), np.array([0.7])) * loadings
    return replace(system, data=TimeSeries(mixed, names=system.data.names), out_te={}, in_te={})


def sensors(
    n_variables: int = 6, n_steps: int = 1000, *, n_signals: int = 1, seed: int = 0
) -> System:
    """Noisy sensors that all hear the same hidden AR(1) signals. None drives another.

    >>> sensors(n_signals=3).graph.number_of_edges()
    0
    """
    rng = generator(seed, n_variables=n_variables, n_steps=n_steps, n_signals=n_signals)
    signals = _autoregressions(rng, n_steps, rng.uniform(0.3, 0.95, n_signals))
    noise = rng.normal(size=(n_steps, n_variables)) * rng.uniform(0.4, 1.2, n_variables)
    return make_system(signals @ rng.uniform(0.2, 1, (n_signals, n_variables)) + noise)


def _autoregressions(rng: np.random.Generator, n_steps: int, memories: np.ndarray) -> np.ndarray:
    values = rng.normal(size=(BURN_IN + n_steps, len(memories)))
    for now in range(1, len(values)):
        values[now] += memories * values[now - 1]
    return values[BURN_IN:]
