"""Neural activity after Kornai et al. (2025), who give the equations but not their values."""

import numpy as np

from tegraph.simulate.system import BURN_IN, System, generator, make_system

_LEAK = 0.25  # the most for which the delayed leak of `_activity` does not oscillate
_MEAN_COUNT = 0.65
#: The state equation makes an input or a neighbour felt two steps later.
_LAG = 2


def input_driven(n_steps: int = 10_000, *, seed: int = 0) -> System:
    """Three on-off inputs X drive three linear regions Y, each of which excites the next.

    >>> input_driven(100).data.values.shape
    (100, 6)
    """
    rng = generator(seed, n_steps=n_steps)
    inputs = _switches(rng, BURN_IN + n_steps, 3, mean_on=10, mean_off=20)
    coupling = 0.1 * np.eye(3, k=-1) - _LEAK * np.eye(3)
    activity = _activity(coupling, 0.3 * inputs, 0.1, rng)
    return make_system({"X": inputs[BURN_IN:], "Y": activity[BURN_IN:]}, [("X", "Y", _LAG)])


def spiking_regions(n_steps: int = 16_000, *, relay: bool = False, seed: int = 0) -> System:
    """Three regions of five Poisson neurons, of which a driver excites the other two.

    With `relay`, the primary region excites the secondary too.

    >>> list(spiking_regions(100).graph.edges)
    [('driver', 'primary'), ('driver', 'secondary')]
    """
    rng = generator(seed, n_steps=n_steps)
    names, size = ["driver", "primary", "secondary"], 5
    between = np.array([[0, 0, 0], [0.1, 0, 0], [0.1, 0.25 * relay, 0]])
    coupling = np.kron(between - _LEAK * np.eye(3), np.eye(size))
    drive = np.zeros((BURN_IN + n_steps, 3 * size))
    drive[:, :size] = 0.5 * _switches(rng, len(drive), size, mean_on=2, mean_off=6)
    rates = np.exp(_activity(coupling, drive, 0.2, rng)[BURN_IN:])
    spikes = rng.poisson(rates * _MEAN_COUNT / rates.mean(axis=0))
    links = [(names[source], names[target], _LAG) for target, source in np.argwhere(between)]
    return make_system(dict(zip(names, np.split(spikes, 3, axis=1), strict=True)), links)


def _switches(
    rng: np.random.Generator, n_steps: int, n_inputs: int, *, mean_on: float, mean_off: float
) -> np.ndarray:
    """Markov chains of 0 and 1, which stay in each state for so many steps on average."""
    chances, states = rng.random((n_steps, n_inputs)), np.zeros((n_steps, n_inputs))
    for now in range(1, n_steps):
        states[now] = chances[now] < np.where(states[now - 1], 1 - 1 / mean_on, 1 / mean_off)
    return states


def _activity(
    coupling: np.ndarray, drive: np.ndarray, noise: float, rng: np.random.Generator
) -> np.ndarray:
    """The neural state equation, their Equation 13."""
    activity = rng.normal(scale=noise, size=drive.shape)
    for now in range(_LAG, len(activity)):
        activity[now] += activity[now - 1] + coupling @ activity[now - _LAG] + drive[now - _LAG]
    return activity
