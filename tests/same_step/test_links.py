"""Links within one step: which pairs, which way, and what becomes of the lagged arrows."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from support import delayed

import tegraph as tg
from tegraph import simulate
from tegraph.numerics.columns import fading_sums, standardised
from tegraph.same_step.innovations import correlation_test


def arrows(graph):
    return set(graph.edges[["source", "target", "lags"]].itertuples(index=False, name=None))


def pairs(graph):
    return set(graph.undirected[["a", "b"]].itertuples(index=False, name=None))


def errors(n_variables, n_steps=2000, seed=0, skewed=False):
    rng = np.random.default_rng(seed)
    shape = n_variables, n_steps
    return rng.gamma(2, size=shape) / 2**0.5 - 2**0.5 if skewed else rng.normal(size=shape)


def lasting(values, memory=0.5):
    return fading_sums(values[:, None], memory)[:, 0]


def fast_then_slow(n_steps=2000):
    a, b, c = errors(3, n_steps, skewed=True)
    return {"a": a, "b": (b := b + 0.7 * a), "c": c + 0.6 * delayed(b)}


BOTH = {("a", "b", (0,)), ("b", "c", (1,))}


@pytest.mark.parametrize("estimator", ["auto", "gaussian", "gam", "discrete", "ksg"])
def test_every_estimator_finds_a_link_within_a_step(estimator):
    graph = tg.discover(fast_then_slow(1000), estimator=estimator)
    assert (arrows(graph), pairs(graph)) == (BOTH, set())
    assert graph.edges.set_index("source").te["a"] == pytest.approx(0.2, abs=0.09)


def test_a_structural_autoregression_is_recovered_with_its_lags():
    systems = [simulate.structural(10, 2000, seed=seed) for seed in range(5)]
    true = [set(system.graph.edges(data="lags")) for system in systems]
    found = [arrows(tg.discover(system.data, estimator="gaussian")) for system in systems]
    right = sum(len(a & b) for a, b in zip(true, found, strict=True))
    assert right >= 0.9 * max(sum(map(len, true)), sum(map(len, found)))


def test_memory_alone_gives_a_direction_and_no_arrow_down_the_chain():
    a, b, c = errors(3)
    b = lasting(b + 0.7 * (a := lasting(a)))
    graph = tg.discover({"c": lasting(c + 0.7 * b), "b": b, "a": a})
    assert (arrows(graph), pairs(graph)) == ({("a", "b", (0,)), ("b", "c", (0,))}, set())


def test_a_collider_gives_directions_and_passes_them_on():
    a, b, c, d = errors(4)
    graph = tg.discover({"a": a, "b": b, "c": (c := c + a - b), "d": d + c})
    assert arrows(graph) == {("a", "c", (0,)), ("b", "c", (0,)), ("c", "d", (0,))}
    assert graph.undirected.empty


@pytest.mark.parametrize("noise", ["skewed", "heavy", "uniform"])
def test_most_arrows_point_the_right_way(noise):
    right = []
    for seed in range(12):
        system = simulate.structural(6, 300, noise=noise, memory=0, seed=seed)
        found = arrows(tg.discover(system.data, estimator="gaussian"))
        right += [system.graph.has_edge(s, t) for s, t, lags in found if 0 in lags]
    assert len(right) > 25
    assert np.mean(right) >= 0.85


@pytest.mark.parametrize("memories", [(0, 0), (0.1, 0.8)])
def test_normal_errors_that_correlate_get_no_arrow(memories):
    graphs = []
    for seed in range(60):
        a, b = errors(2, 500, seed)
        data = {"a": lasting(a, memories[0]), "b": lasting(b + 0.6 * a, memories[1])}
        graphs.append(tg.discover(data, estimator="gaussian"))
    assert all(pairs(graph) or arrows(graph) for graph in graphs)
    assert sum(len(graph.edges) > 0 for graph in graphs) <= 6


def test_a_chain_of_normal_errors_stays_undirected():
    graph = tg.discover(np.cumsum(errors(6), axis=0).T)
    assert (arrows(graph), pairs(graph)) == (set(), {(at, at + 1) for at in range(5)})


def test_counts_are_paired_and_never_turned_round():
    rng = np.random.default_rng(0)
    y = rng.poisson(0.5 + (x := rng.poisson(3, 2000)))
    graph = tg.discover({"x": x, "y": y, "z": rng.poisson(0.5 + y)})
    assert (arrows(graph), pairs(graph)) == (set(), {("x", "y"), ("y", "z")})


def test_one_coincidence_of_rare_events_is_no_pair():
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.03, (300, 6))
    counts[100, :2] = 40
    assert tg.discover(np.column_stack([counts, rng.normal(size=300)])).undirected.empty


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"forbidden": [("b", "a")]}, {("a", "b", (0,))}),
        ({"forbidden": [("a", "b")]}, {("b", "a", (0,))}),
        ({"allowed": [("a", "b")]}, {("a", "b", (0,))}),
        ({"forbidden": [("a", "b"), ("b", "a")]}, set()),
    ],
)
def test_the_users_limits_give_a_direction(options, expected):
    a, b, c = errors(3)
    graph = tg.discover({"a": a, "b": b + a, "c": c}, **options)
    assert (arrows(graph), pairs(graph)) == (expected, set())


def test_targets_and_given_are_no_evidence_of_direction():
    data = fast_then_slow()
    assert arrows(tg.discover(data, targets="b")) == {("a", "b", (0,))}
    assert tg.discover(data, targets="a").edges.empty
    assert list(tg.discover(data, targets="b").estimators) == ["b"]
    assert arrows(tg.discover(data, given="a")) == {("b", "c", (1,))}


def test_a_given_cause_separates_its_children():
    rain, a, b = errors(3)
    graph = tg.discover(
        {"rain": rain, "a": a + rain, "b": b + rain}, given="rain", targets=["a", "b"]
    )
    assert (arrows(graph), pairs(graph)) == (set(), set())


@pytest.mark.parametrize(
    ("options", "looks"),
    [
        ({"max_lag": 1}, True),
        ({"lags": [0, 1]}, True),
        ({"lags": range(2), "pruner": "conditional"}, True),
        ({"adjust": False, "same_step": True}, True),
        ({"adjust": False}, False),
        ({"lags": [1]}, False),
        ({"same_step": False}, False),
        ({"pruner": "pairwise"}, False),
    ],
)
def test_when_it_looks_within_a_step(options, looks):
    graph = tg.discover(fast_then_slow(), estimator="gaussian", **options)
    assert graph.settings["same_step"] is looks
    assert (("a", "b", (0,)) in arrows(graph)) is looks


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"same_step": "yes"}, "True, False or 'auto'"),
        ({"same_step": True, "pruner": "pairwise"}, "cannot look within a step"),
        ({"lags": [0]}, "reach the past"),
        ({"lags": [0, 1], "same_step": False}, "rules out"),
    ],
)
def test_contradictory_options_are_refused(options, message):
    with pytest.raises(tg.InputError, match=message):
        tg.discover(fast_then_slow(100), **options)


def test_gaps_and_a_mask_change_nothing():
    table, rng = pd.DataFrame(fast_then_slow()), np.random.default_rng(1)
    assert arrows(tg.discover(table.mask(rng.random(table.shape) < 0.15))) == BOTH
    assert arrows(tg.discover(table, mask=rng.random(len(table)) < 0.6)) == BOTH


def test_clean_data_keep_weak_links_beside_a_strong_one():
    a, b, c, y = errors(4, 20_000)
    graph = tg.discover({"a": a, "b": b, "c": c, "y": y + 3 * a + 0.1 * b + 0.15 * delayed(c)})
    assert arrows(graph) == {("a", "y", (0,)), ("b", "y", (0,)), ("c", "y", (1,))}


def test_an_inexact_model_loses_what_leaks_past_a_strong_neighbour():
    a, b, c, noise, swing = errors(5, 20_000)
    scale = np.exp(lasting(swing, 0.95) / 6)
    b = b + 3 * a
    data = {"a": a * scale, "b": (b + 0.4 * noise) * scale, "c": (c + b) * scale}
    graph = tg.discover(data, estimator="gaussian")
    assert {frozenset(link[:2]) for link in arrows(graph) | pairs(graph)} == {
        frozenset("ab"),
        frozenset("bc"),
    }
    assert len(tg.rank_links(data, graph, estimator="gaussian")) == 6


def test_siblings_of_a_nonlinear_parent_are_no_pair():
    x, a, b = errors(3)
    graph = tg.discover({"x": x, "a": a + delayed(x) ** 2, "b": b + delayed(x) ** 2})
    assert (arrows(graph), pairs(graph)) == ({("x", "a", (1,)), ("x", "b", (1,))}, set())


def test_a_nonlinear_link_survives_between_variables_that_move_together():
    x, y = errors(2)
    graph = tg.discover({"x": x, "y": y + 0.5 * x + delayed(x) ** 2})
    assert any(link[:2] == ("x", "y") and 1 in link[2] for link in arrows(graph))


def test_symmetric_two_way_links_stay():
    values = errors(2).T.copy()
    for now in range(1, len(values)):
        values[now] += values[now - 1] @ [[0.3, 0.3], [0.3, 0.3]]
    assert arrows(tg.discover(values)) == {(0, 1, (1,)), (1, 0, (1,))}


def test_out_te_counts_lag_0_and_the_raw_columns_do_not():
    table = tg.key_drivers(fast_then_slow(), estimator="gaussian").loc[list("abc")]
    assert table.out_te.tolist() == pytest.approx([0.2, 0.21, 0], abs=0.04)
    assert table.out_te_raw.tolist() == pytest.approx([0, 0.21, 0], abs=0.04)
    assert table.in_te_raw["b"] == 0


def test_an_undirected_pair_leads_the_ranking():
    a, b, *rest = errors(5)
    graph = tg.CausalGraph.from_networkx(nx.DiGraph([(3, 4, {"kind": "undirected"})]))
    ranked = tg.rank_links(np.column_stack([*rest, a, a + b]), graph)
    assert set(ranked.head(2)["source"]) == {3, 4}
    assert not ranked["in_graph"].head(2).any()


def test_a_checkpoint_holds_the_retests(tmp_path):
    data, path = simulate.structural(6, 500).data, tmp_path / "kept"
    graph, whole = tg.discover(data, checkpoint=path), path.read_bytes()
    assert b'"same step ' in whole
    assert tg.discover(data, checkpoint=path) == graph == tg.discover(data)
    assert path.read_bytes() == whole


def test_residuals_that_echo_far_back_seldom_correlate():
    pvalues = []
    for seed in range(400):
        noise = errors(2, 500, seed)
        pair = standardised((noise - np.roll(noise, 20, axis=1)).T).T
        pvalues.append(correlation_test(pair, np.ones(2, dtype=bool), 0)[1])
    assert np.mean(np.less(pvalues, 0.05)) < 0.075
