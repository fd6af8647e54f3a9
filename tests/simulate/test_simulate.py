import numpy as np
import pytest

import tegraph as tg

SYSTEMS = ["var", "logistic", "ising", "sr", "isxr", "linear_gaussian", "joint_process", "null"]


@pytest.mark.parametrize(
    "name", [*SYSTEMS, "sparse_taxa", "planted_driver", "input_driven", "spiking_regions"]
)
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


@pytest.mark.parametrize("simulate", [tg.simulate.linear_gaussian, tg.simulate.joint_process])
def test_copies_add_te_and_noise_channels_do_not(simulate):
    system = simulate(20_000, n_copies=3, n_noise=2)
    assert [len(columns) for columns in system.data.columns] == [5, 5]
    assert system.out_te["X"] == pytest.approx(3 * simulate(10).out_te["X"])
    x, y = np.split(system.data.values, 2, axis=1)
    linked = np.abs(np.corrcoef(x[:-1].T, y[1:].T)[:5, 5:]) > 0.05
    assert (linked == np.diag([1, 1, 1, 0, 0])).all()


def test_the_input_driven_model_follows_its_state_equation():
    x, y = np.split(tg.simulate.input_driven().data.values, 2, axis=1)
    weights = np.linalg.lstsq(np.hstack([x, y])[:-2], y[2:] - y[1:-1], rcond=None)[0].T
    expected = np.hstack([0.3 * np.eye(3), 0.1 * np.eye(3, k=-1) - 0.25 * np.eye(3)])
    assert weights == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("relay", [False, True])
def test_spiking_regions_have_the_papers_statistics_and_their_stated_links(relay):
    system = tg.simulate.spiking_regions(relay=relay)
    spikes = system.data.values
    assert (spikes.mean(), spikes.std()) == pytest.approx((0.65, 0.85), abs=0.05)
    cells = tg.connectivity(system.data, estimator="gaussian", max_lag=8, history=8).stack()
    assert set(cells.index[cells > 0.008]) == set(system.graph.edges)
    assert len(system.graph.edges) == 2 + relay
