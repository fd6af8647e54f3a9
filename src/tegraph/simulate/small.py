"""Small systems whose transfer entropy has a closed form."""

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from tegraph.errors import check_whole
from tegraph.numerics.columns import fading_sums
from tegraph.simulate.system import BURN_IN, System, generator, make_system


def sr(n_steps: int = 300, *, n_bystanders: int = 0, seed: int = 0) -> System:
    """A sender S of fresh bits, and a receiver R that XORs each one in (Lee 2025)."""
    rng = generator(seed, n_steps=n_steps)
    sent = rng.integers(2, size=n_steps)
    variables = {"S": sent, "R": _receiver(sent, rng)}
    return _bit_system(variables, [("S", "R")], n_bystanders, rng)


def isxr(n_steps: int = 300, *, n_bystanders: int = 0, seed: int = 0) -> System:
    """I sends one bit to X and another to R, and S sends one to X (Lee 2025)."""
    rng = generator(seed, n_steps=n_steps)
    first, second, sent = rng.integers(2, size=(3, n_steps))
    variables = {
        "I": 2 * first + second,
        "S": sent,
        "X": 2 * _receiver(first, rng) + _receiver(sent, rng),
        "R": _receiver(second, rng),
    }
    return _bit_system(variables, [("I", "X"), ("S", "X"), ("I", "R")], n_bystanders, rng)


def linear_gaussian(
    n_steps: int = 10_000,
    *,
    coupling: float = 0.5,
    n_copies: int = 1,
    n_noise: int = 0,
    seed: int = 0,
) -> System:
    """Two AR(1) processes, with X driving Y.

    X and Y each have a column for every independent copy, then `n_noise` of white noise.

    >>> round(linear_gaussian(100).out_te["X"], 4)
    0.1276
    """
    rng = generator(seed, n_steps=n_steps, n_copies=n_copies)
    x_memory, y_memory, variance = 0.4, 0.8, 0.2
    x_noise, y_noise = rng.normal(scale=variance**0.5, size=(2, BURN_IN + n_steps, n_copies))
    x = fading_sums(x_noise, x_memory)
    y_noise[1:] += coupling * x[:-1]
    y = fading_sums(y_noise, y_memory)

    var_x = variance / (1 - x_memory**2)
    cov = x_memory * coupling * var_x / (1 - x_memory * y_memory)
    var_y = (variance + coupling**2 * var_x + 2 * y_memory * coupling * cov) / (1 - y_memory**2)
    te = math.log1p(coupling**2 * (var_x - cov**2 / var_y) / variance) / 2
    return _stacked_pair(x[BURN_IN:], y[BURN_IN:], te, n_noise, rng)


def joint_process(
    n_steps: int = 10_000,
    *,
    threshold: float = 0.0,
    correlation: float = 0.9,
    n_copies: int = 1,
    n_noise: int = 0,
    seed: int = 0,
) -> System:
    """Y follows the last X, but only while the last Y was at or above `threshold`.

    It has copies and noise as `linear_gaussian` does.

    >>> round(joint_process(100).out_te["X"], 4)
    0.4152
    """
    rng = generator(seed, n_steps=n_steps, n_copies=n_copies)
    x, y, noise = rng.normal(size=(3, n_steps, n_copies))
    coupled = correlation * x[:-1] + (1 - correlation**2) ** 0.5 * noise[1:]
    for column, following in zip(y.T, coupled.T.tolist(), strict=True):
        values = column.tolist()
        for step, value in enumerate(following):
            if values[step] >= threshold:
                values[step + 1] = value
        column[:] = values
    share_coupled = math.erfc(threshold / 2**0.5) / 2
    return _stacked_pair(x, y, -share_coupled * math.log1p(-(correlation**2)) / 2, n_noise, rng)


def _receiver(bits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.cumsum(np.r_[rng.integers(2), bits[:-1]]) % 2


def _bit_system(
    variables: dict, links: list[tuple[str, str]], n_bystanders: int, rng: np.random.Generator
) -> System:
    shape = check_whole("n_bystanders", n_bystanders, 0), len(variables["S"])
    bystanders = {f"C{n}": bits for n, bits in enumerate(rng.integers(2, size=shape), start=1)}
    return _additive(variables | bystanders, dict.fromkeys(links, math.log(2)))


def _stacked_pair(
    x: np.ndarray, y: np.ndarray, te_of_each: float, n_noise: int, rng: np.random.Generator
) -> System:
    noise = rng.normal(size=(2, len(x), check_whole("n_noise", n_noise, 0)))
    both = np.concatenate([[x, y], noise], axis=2)
    variables = dict(zip("XY", both[..., 0] if both.shape[2] == 1 else both, strict=True))
    return _additive(variables, {("X", "Y"): te_of_each * x.shape[1]} if te_of_each else {})


def _additive(variables: dict, te: dict[tuple[str, str], float]) -> System:
    """A system whose links carry independent information, so that their TEs add up."""
    system = make_system(variables, [(*link, 1) for link in te])
    graph = system.graph
    for link, value in te.items():
        graph.edges[link]["te"] = value
    out_te: dict[Hashable, float] = dict(graph.out_degree(weight="te"))
    return replace(system, out_te=out_te, in_te=dict(graph.in_degree(weight="te")))
