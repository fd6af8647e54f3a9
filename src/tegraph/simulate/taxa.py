"""Tables like a microbiome's: many variables, few days, mostly zeros."""

import numpy as np

from tegraph.errors import check_whole
from tegraph.simulate.system import BURN_IN, System, generator, make_system


def sparse_taxa(n_variables: int = 879, n_steps: int = 226, *, seed: int = 0) -> System:
    """Independent taxa, each absent or at level 1 or 2, that repeat yesterday half the time."""
    rng = generator(seed, n_variables=n_variables, n_steps=n_steps)
    return make_system(independent_taxa(rng, n_steps, n_variables))


def planted_driver(n_variables: int = 879, n_steps: int = 226, *, seed: int = 0) -> System:
    """`sparse_taxa`, but three taxa copy a fourth a day later, each with probability 0.6.

    >>> system = planted_driver(50, 100)
    >>> max(dict(system.graph.out_degree).values())
    3
    """
    rng = generator(seed, n_steps=n_steps)
    levels = independent_taxa(rng, n_steps + 1, check_whole("n_variables", n_variables, 4))
    driver, *followers = rng.choice(n_variables, 4, replace=False).tolist()
    levels[:, driver] = rng.integers(3, size=n_steps + 1)
    copies = rng.random((n_steps, 3)) < 0.6
    levels[1:, followers] = np.where(copies, levels[:-1, [driver]], levels[1:, followers])
    return make_system(levels[1:], [(driver, follower, 1) for follower in followers])


def independent_taxa(rng: np.random.Generator, n_steps: int, n_variables: int) -> np.ndarray:
    shape = BURN_IN + n_steps, n_variables
    levels = (rng.random(shape) < rng.beta(0.6, 2, n_variables)) * rng.integers(1, 3, shape)
    for day, repeats in enumerate(rng.random(shape)[1:] < 0.5, start=1):
        levels[day, repeats] = levels[day - 1, repeats]
    return levels[BURN_IN:]
