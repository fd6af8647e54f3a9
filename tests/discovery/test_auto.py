"""What default options find beyond linear links, and which estimator finds it."""

import numpy as np
import pytest
from scipy import stats
from support import BUNDLED, OneMethod, chain, delayed, links

import tegraph as tg
from tegraph.contracts import Embedding, Query
from tegraph.discovery.pilot import forward_selection
from tegraph.running.workers import Workers
from tegraph.significance.method import Method

COUPLINGS = {
    "quadratic": lambda x, noise: 0.5 * x**2 + noise,
    "threshold": lambda x, noise: (np.abs(x) > 1) + noise,
    "variance": lambda x, noise: noise * np.sqrt(0.3 + x**2),
}


def coupled(name, n_steps=1500):
    x, noise, other = np.random.default_rng(3).normal(size=(3, n_steps))
    return {"x": x, "y": COUPLINGS[name](delayed(x), noise), "other": other}


@pytest.mark.parametrize("name", COUPLINGS)
def test_a_nonlinear_link_is_found_and_only_its_target_switches_estimator(name):
    graph = tg.discover(coupled(name))
    assert links(graph) == {("x", "y")}
    assert graph.estimators == {"x": "gaussian", "y": "gam", "other": "gaussian"}
    assert graph.reasons["y"].startswith("gaussian cannot see")
    assert graph.reasons["y"].endswith("'x'")


def test_every_analysis_switches_estimator():
    data = coupled("quadratic")
    result = tg.transfer_entropy(data, "x", "y")
    assert (result.settings["estimator"], "nonlinear" in result.reason) == ("gam", True)
    assert result.value > 0.1
    for conditional in (True, False):
        matrix = tg.connectivity(data, conditional=conditional)
        assert (matrix.loc["x", "y"] > 0.1, matrix.attrs["estimators"]["y"]) == (True, "gam")
    assert tg.key_drivers(data).out_te["x"] > 0.1


def test_a_named_estimator_is_never_replaced():
    graph = tg.discover(coupled("quadratic"), estimator={"y": "gaussian"})
    assert (graph.estimators["y"], graph.reasons["y"]) == ("gaussian", "named in the options")


@pytest.mark.parametrize("seed", range(5))
def test_a_linear_network_stays_with_the_linear_estimator(seed):
    data = tg.simulate.var(20, 3000, seed=seed).data
    auto, linear = (tg.discover(data, max_lag=5, estimator=name) for name in ("auto", "gaussian"))
    assert auto.edges.equals(linear.edges)


def test_a_link_that_a_linear_model_invents_is_withdrawn():
    a, *noise = np.random.default_rng(0).normal(size=(3, 2000))
    data = {"a": a, "b": delayed(a) ** 2 + noise[0], "c": delayed(a, 2) ** 2 + noise[1]}
    assert ("b", "c") in links(tg.discover(data, max_lag=2, estimator="gaussian"))
    assert links(tg.discover(data, max_lag=2)) == {("a", "b"), ("a", "c")}


def test_a_chain_runs_through_a_category_a_real_number_and_a_count():
    rng, n_steps = np.random.default_rng(1), 3000
    changes = np.maximum.accumulate(np.arange(n_steps) * (rng.random(n_steps) < 0.4))
    kind = rng.integers(3, size=n_steps)[changes]
    real = np.array([0, 2, -1.5])[delayed(kind)] + rng.normal(size=n_steps)
    count = rng.poisson(np.exp(0.7 * delayed(real))) * (rng.random(n_steps) < 0.7)
    data = {"kind": np.array(list("uvw"))[kind], "real": real, "count": count}
    graph = tg.discover(data, max_lag=2)
    assert links(graph) == {("kind", "real"), ("real", "count")}
    assert (graph.estimators["kind"], graph.estimators["count"]) == ("discrete", "gam")
    graph = tg.discover(data | {"count": count * 0.37}, max_lag=2)
    assert links(graph) == {("kind", "real"), ("real", "count")}
    assert "within the bins of 'real'" in graph.reasons["count"]


def test_a_significant_link_never_reads_zero():
    class Blind(OneMethod):
        def cmi(self, source, target, given):
            return 0.0

    data = coupled("quadratic")
    (link,) = tg.discover(data, estimator=Blind(), test="score").edges.itertuples()
    statistic = stats.chi2.isf(link.pvalue, 1)
    assert link.te == pytest.approx(statistic / 2 / len(data["x"]), rel=0.05)


def test_a_wide_variable_goes_to_the_neural_estimator():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000, 5))
    graph = tg.discover({"x": x, "y": delayed(x) ** 2 + noise})
    assert (links(graph), graph.estimators) == ({("x", "y")}, {"x": "gaussian", "y": "agm"})


def xor(n_bystanders=6, n_steps=1000):
    rng = np.random.default_rng(2)
    data = dict(enumerate(rng.random((2 + n_bystanders, n_steps)) < 0.5))
    return data | {"y": delayed(data[0] ^ data[1]) ^ (rng.random(n_steps) < 0.1)}


@pytest.mark.parametrize("estimator", ["auto", "discrete", "ksg"])
def test_parents_that_act_only_together_are_found(estimator):
    graph = tg.discover(xor(), estimator=estimator, targets="y")
    assert graph.parents("y") == [0, 1]
    alone = tg.pruner("greedy", pairs=False)
    assert tg.discover(xor(), estimator=estimator, targets="y", pruner=alone).edges.empty


def test_a_product_of_signs_is_found_among_real_numbers():
    a, b, c, noise = np.random.default_rng(1).normal(size=(4, 1500))
    data = {"a": a, "b": b, "c": c, "y": delayed(np.sign(a * b)) + noise}
    assert links(tg.discover(data, alpha=0.01)) == {("a", "y"), ("b", "y")}


def test_a_small_difference_of_two_sources_is_found():
    a, gap, noise = np.random.default_rng(0).normal(size=(3, 1000))
    data = {"a": a, "b": a + 0.02 * gap, "y": delayed(gap) + noise}
    assert tg.discover(data, estimator="gaussian").parents("y") == ["a", "b"]


def test_a_source_may_pair_with_the_targets_further_past():
    x = np.random.default_rng(0).integers(2, size=1000)
    y = x.copy()
    for now in range(2, 1000):
        y[now] = y[now - 2] ^ x[now - 1]
    graph = tg.discover({"x": x, "y": y}, max_lag=1, history=3, targets="y")
    assert (links(graph), graph.histories["y"]) == ({("x", "y")}, (1, 2))


def test_pairs_are_tried_where_they_are_slow_only_on_request():
    data, options = xor(250, 400), {"targets": "y", "max_lag": 1}
    assert tg.discover(data, **options).edges.empty
    assert tg.discover(data, pruner=tg.pruner("greedy", pairs=True), **options).parents("y") == [
        0,
        1,
    ]
    with pytest.raises(tg.InputError, match="pairs must be"):
        tg.pruner("greedy", pairs="yes")


@pytest.mark.parametrize("estimator", BUNDLED)
def test_reasons_are_saved_with_the_graph(estimator, tmp_path):
    graph = tg.discover(chain(300), estimator={"b": estimator})
    graph.save(tmp_path / "graph.json")
    assert tg.CausalGraph.load(tmp_path / "graph.json").reasons == graph.reasons != {}


def test_a_whole_graph_pruner_is_called_once_with_the_estimators_settled():
    calls = []

    class Recording(tg.Pruner):
        def prune(self, problem):
            calls.append({task.target: task.prepared.estimator.label for task in problem.tasks})
            return problem.map(tg.pruner("greedy").select)

    assert links(tg.discover(coupled("quadratic"), pruner=Recording())) == {("x", "y")}
    assert calls == [{0: "gaussian", 1: "gam", 2: "gaussian"}]


def test_the_pilot_selects_in_one_batch_for_each_step(monkeypatch):
    a, b, c, noise, other = np.random.default_rng(0).normal(size=(5, 2000))
    # b matters only once a is known, and the proxy only until then.
    y = delayed(a) + noise
    data = {"a": a + b, "b": b, "proxy": a + b + c, "y": y, "other": other}
    embedding = Embedding(tg.TimeSeries(data), [1])
    prepared, sizes = Method(tg.estimator("gaussian")).prepare(embedding), []
    estimate = prepared.estimate
    monkeypatch.setattr(prepared, "estimate", lambda qs: sizes.append(len(qs)) or estimate(qs))
    sources = embedding.terms([0, 1, 2], 1)
    queries = [Query(sources[:, None], [t], embedding.terms(t, 1)) for t in (3, 4)]
    models = forward_selection(prepared, queries, Workers())
    assert [embedding.names(model) for model in models] == [["y", "a", "b"], ["other"]]
    assert sizes == [2, 1, 1]
