"""Whatever the table, an analysis gives sound numbers or an error that a user can act on."""

from contextlib import contextmanager
from itertools import product

import numpy as np
import pytest
from support import BUNDLED, delayed, ignore_warnings

import tegraph as tg


def awkward_series(rng):
    n_steps = rng.choice([5, 12, 30, 90, 200])
    base = rng.normal(size=n_steps)
    makers = [
        lambda: base * rng.normal(),
        lambda: delayed(base),
        lambda: delayed(base) + rng.normal(size=n_steps),
        lambda: np.arange(n_steps) * 1.0,
        lambda: np.full(n_steps, rng.choice([0, 0.1, np.nan])),
        lambda: 1.0 * (rng.random(n_steps) < rng.random() ** 2),
        lambda: rng.poisson(rng.lognormal(0, 2, n_steps)) * 1.0,
        lambda: rng.normal(size=(n_steps, 2))[:, [0, 1, 1]],
    ]
    data = {}
    for name in range(rng.integers(2, 7)):
        data[name] = makers[rng.integers(len(makers))]()
        data[name][rng.random(n_steps) < rng.choice([0, 0, 0.1, 0.7])] = np.nan
    if rng.random() < 0.3:
        data["label"] = rng.choice(["a", "b", "c", None], n_steps)
    return tg.TimeSeries(data, time=np.cumsum(rng.choice([1, 1, 1, 1, 1, 3], n_steps)))


@contextmanager
def unless_too_short():
    try:
        yield
    except tg.InputError as error:
        if "samples" not in str(error):
            raise


@ignore_warnings
@pytest.mark.parametrize(
    ("estimator", "seed"), [*product(["auto", *BUNDLED], range(40)), *product(["agm"], range(14))]
)
def test_awkward_tables_give_sound_numbers_or_a_clear_error(estimator, seed):
    rng = np.random.default_rng(seed)
    series = awkward_series(rng)
    options = {"estimator": estimator, "max_lag": rng.integers(1, 3), "history": rng.integers(1, 3)}
    with unless_too_short():
        result = tg.transfer_entropy(series, 0, 1, **options)
        assert 0 <= result.interval[0] <= result.value <= result.interval[1] < np.inf
        assert 0 < result.pvalue <= 1
        assert result.local.mean() == pytest.approx(result.raw, abs=1e-8)
    with unless_too_short():
        pruner = ["greedy", "conditional", "pairwise"][seed % 3]
        graph = tg.discover(series, pruner=pruner, n_jobs=1, **options)
        assert graph.nodes == series.names
        assert graph.edges.pvalue.between(0, graph.edges.qvalue, inclusive="right").all()
        assert not (graph.edges.te < 0).any()
        for table in (
            tg.key_drivers(series, graph=graph, prune=bool(seed % 2), **options),
            tg.connectivity(series, conditional=bool(seed % 2), n_jobs=1, **options),
        ):
            # Held-out gains and neighbour counts scatter about 0 where the source is only noise.
            plain = estimator in ("discrete", "gaussian")
            signed = [name for name in table if not plain and str(name).endswith("_raw")]
            assert not table.drop(columns=signed).lt(0).any(axis=None)
            assert not np.isinf(table).any(axis=None)
