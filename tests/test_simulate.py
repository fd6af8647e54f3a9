import numpy as np
import pytest

import tegraph as tg

SYSTEMS = ["var", "logistic", "ising", "sr", "isxr", "linear_gaussian", "joint_process", "null"]


@pytest.mark.parametrize("name", [*SYSTEMS, "sparse_taxa", "planted_driver"])
def test_a_seed_fixes_a_system(name):
    first, again, other = (getattr(tg.simulate, name)(seed=seed).data.values for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("name", tg.simulate.NULLS)
def test_nulls_have_the_size_asked_for_and_no_links(name):
    system = tg.simulate.null(name, 4, 500)
    assert system.data.values.shape == (500, 4)
    assert not system.graph.edges


def test_var_has_its_stated_weights():
    system = tg.simulate.var(10, 30_000, seed=3)
    values = system.data.values
    target = max(system.graph, key=system.graph.in_degree)
    terms = [(target, 1), *((s, lags[0]) for s, _, lags in system.graph.in_edges(target, "lags"))]
    past = np.column_stack([values[5 - lag : -lag, source] for source, lag in terms])
    weights = np.linalg.lstsq(past, values[5:, target], rcond=None)[0]
    assert weights == pytest.approx([0.5, *[0.4 / len(terms[1:])] * len(terms[1:])], abs=0.02)


def test_a_lone_spin_stays_with_its_stated_probability():
    spins = tg.simulate.ising(1, 30_000).data.values[:, 0]
    assert np.mean(spins[1:] == spins[:-1]) == pytest.approx(1 / (1 + np.exp(-0.8)), abs=0.01)


def test_the_joint_process_is_coupled_only_above_its_threshold():
    x, y = tg.simulate.joint_process(30_000, threshold=0.5).data.values.T
    above = y[:-1] >= 0.5
    correlations = [np.corrcoef(x[:-1][rows], y[1:][rows])[0, 1] for rows in (above, ~above)]
    assert correlations == pytest.approx([0.9, 0], abs=0.025)
