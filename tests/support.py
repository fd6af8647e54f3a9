"""Data and estimators that several test files use."""

import naive
import numpy as np
import pytest

import tegraph as tg

TEXTBOOK = {"max_lag": 1, "history": 1, "adjust": False}
#: For checks to many digits or on thousands of estimates, which training cannot give.
UNTRAINED = ["discrete", "gaussian", "ksg"]
BUNDLED = ["agm", "gam", *UNTRAINED]

ignore_warnings = pytest.mark.filterwarnings("ignore::tegraph.TegraphWarning")


class OneMethod(tg.Estimator):
    """The smallest possible estimator."""

    def cmi(self, source, target, given):
        return naive.gaussian_cmi(source, target, given)


def delayed(values, lag=1):
    return np.roll(values, lag, axis=0)


def pair(n_steps=2000, seed=0, lag=1):
    """TE is log(2) / 2 from x to y, and 0 back."""
    x, noise = np.random.default_rng(seed).normal(size=(2, n_steps))
    return {"x": x, "y": delayed(x, lag) + noise}


def chain(n_steps=2000, seed=0):
    """a drives b, and b drives c, each a step later; d stands apart."""
    a, *noise = np.random.default_rng(seed).normal(size=(4, n_steps))
    b = delayed(a) + 0.7 * noise[0]
    return {"a": a, "b": b, "c": delayed(b) + 0.7 * noise[1], "d": noise[2]}


def links(graph):
    return set(zip(graph.edges.source, graph.edges.target, strict=True))


def within_three_errors(hits, trials, rate):
    return hits <= trials * rate + 3 * (trials * rate * (1 - rate)) ** 0.5


def random_trials(rng, estimator, missing):
    trials = []
    for length in rng.integers(40, 150, rng.integers(1, 4)):
        shape = length, 7
        values = rng.normal(size=shape) if estimator == "gaussian" else rng.integers(3, size=shape)
        if estimator == "ksg":
            values = values + np.round(rng.normal(size=shape), 1) * (np.arange(7) % 2)
        values = np.where(rng.random(shape) < 0.4, delayed(values[:, :1]), values).astype(float)
        values[rng.random(shape) < missing] = np.nan
        trials.append(dict(zip("abcde", np.split(values, [1, 2, 3, 5], axis=1), strict=True)))
    return trials
