"""Hidden drivers, measured hubs, and signals that sensors share."""

import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import tegraph as tg
from tegraph import simulate
from tegraph.numerics.columns import fading_sums
from tegraph.same_step.factors import factor_analysis
from tegraph.same_step.shapes import _functions


def lasting(width, memory, seed, n_steps=2000):
    return fading_sums(np.random.default_rng(seed).normal(size=(n_steps, width)), memory)


def family(lag, hidden=0.0):
    hub = lasting(1, 0.5, 0)
    values = np.hstack([hub, lasting(30, 0.3, 1) + 0.6 * np.roll(hub, lag, axis=0)])
    return values + hidden * lasting(1, 0.8, 2) * np.linspace(0.7, 1.3, 31)


@pytest.fixture(scope="module")
def driven():
    system = simulate.with_hidden_driver(simulate.var(20, 10_000, max_lag=1), strength=0.4)
    return system, tg.discover(system.data, estimator="gaussian")


def test_factor_analysis_recovers_exact_loadings():
    loadings = np.column_stack([np.linspace(0.3, 0.7, 8), np.resize([0.4, -0.3], 8)])
    shared = loadings @ loadings.T
    found = factor_analysis(shared + np.diag(1 - shared.diagonal()), 2)
    assert found @ found.T == pytest.approx(shared, abs=0.01)


def test_the_shape_functions_are_orthonormal_under_normal_errors():
    points, weights = np.polynomial.hermite_e.hermegauss(80)
    table = np.vstack([_functions(points), points**0, points, (points**2 - 1) / 2**0.5])
    assert table * weights / weights.sum() @ table.T == pytest.approx(np.eye(5), abs=1e-9)


@pytest.mark.parametrize(("n_sensors", "n_signals"), [(3, 1), (6, 1), (6, 3)])
def test_sensors_that_share_signals_seldom_get_an_arrow(n_sensors, n_signals):
    systems = [simulate.sensors(n_sensors, n_signals=n_signals, seed=seed) for seed in range(20)]
    assert sum(len(tg.discover(system.data).edges) > 0 for system in systems) <= 3
    assert len(tg.discover(systems[0].data, same_step=False).edges) > 0


def test_a_hidden_driver_is_reported_once():
    graph = tg.discover(family(0)[:, 1:])
    assert (graph.edges.empty, graph.undirected.empty) == (True, True)
    assert graph.factors["factor_1"].tolist() == pytest.approx([0.52] * 30, abs=0.08)
    assert "the past of 1 hidden driver" in graph.settings["adjusted_for"]
    assert "1 hidden driver" in repr(graph)


def test_two_hidden_drivers_are_two():
    values = lasting(20, 0.3, 0) + np.repeat(lasting(2, 0.7, 1), 10, axis=1)
    assert tg.discover(values).factors.shape == (20, 2)


@pytest.mark.parametrize("hidden", [0, 0.6])
@pytest.mark.parametrize("lag", [0, 1])
def test_a_measured_hub_is_the_key_driver(lag, hidden):
    graph = tg.discover(data := family(lag, hidden))
    assert graph.factors.shape[1] == bool(hidden)
    assert len(graph.children(0)) >= max(27, len(graph.edges) - 2)
    assert tg.key_drivers(data, graph=graph, intervals=False).index[0] == 0


def test_links_beside_a_hidden_driver_are_found(driven):
    system, graph = driven
    assert graph.factors.shape[1] == 1
    precision, recall = system.score(graph)
    assert precision > 0.9
    assert recall > 0.7


def test_a_graph_brings_its_hidden_drivers_to_the_rankings(driven):
    system, graph = driven
    tables = (tg.key_drivers(system.data, graph=g, estimator="gaussian") for g in (graph, None))
    pd.testing.assert_frame_equal(*tables)
    ranked = tg.rank_links(system.data, graph, top=3, estimator="gaussian")
    assert "the past of 1 hidden driver" in ranked.attrs["settings"]["adjusted_for"]


def test_factors_reach_every_export(driven, tmp_path):
    _, graph = driven
    graph.save(tmp_path / "graph.json")
    assert tg.CausalGraph.load(tmp_path / "graph.json") == graph
    assert tg.CausalGraph.from_networkx(graph.to_networkx()).factors.equals(graph.factors)
    graph.write_graphml(tmp_path / "graph.graphml")
    loadings = nx.get_node_attributes(nx.read_graphml(tmp_path / "graph.graphml"), "factor_1")
    assert list(loadings.values()) == graph.factors["factor_1"].tolist()
    graph.write_html(tmp_path / "report.html")
    assert "Hidden drivers" in (tmp_path / "report.html").read_text()
    assert "1 hidden driver" in graph.plot().get_title()
    (line,) = tg.plot.factors(graph, top=5).lines
    assert line.get_xdata().tolist() == graph.factors["factor_1"].nlargest(5).tolist()


def test_the_command_line_looks_within_a_step_unless_told_not_to(cli, tmp_path):
    table = pd.DataFrame(simulate.sensors(8).data.values, columns=list("abcdefgh"))
    table.to_csv(path := tmp_path / "sensors.csv", index=False)
    assert re.search(r"Links: 0\..* Hidden drivers: 1\.", cli("discover", path)[2])
    assert "Links: 0." not in cli("discover", path, "--no-same-step")[2]
