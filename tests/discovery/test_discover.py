import dataclasses
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from support import BUNDLED, UNTRAINED, OneMethod, chain, delayed, ignore_warnings, links, pair

import tegraph as tg

CHAIN = {("a", "b"), ("b", "c")}


@pytest.mark.parametrize("estimator", [*BUNDLED, OneMethod()])
@pytest.mark.parametrize(
    "pruner", ["greedy", "conditional", "pairwise", ["pairwise", "conditional"]]
)
def test_every_estimator_works_with_every_pruner(estimator, pruner):
    graph = tg.discover(chain(3000), estimator=estimator, pruner=pruner, alpha=0.01, n_jobs=1)
    assert links(graph) == CHAIN


@pytest.mark.parametrize(
    ("pruner", "indirect"),
    [
        ("pairwise", True),
        ("greedy", False),
        ("conditional", False),
        (["pairwise", "greedy"], False),
    ],
)
def test_only_pairwise_keeps_an_indirect_link(pruner, indirect):
    graph = tg.discover(chain(), pruner=pruner, max_lag=2, history=2, alpha=0.01)
    assert links(graph) == CHAIN | ({("a", "c")} if indirect else set())


@pytest.mark.parametrize(("simulate", "max_lag"), [(tg.simulate.var, 5), (tg.simulate.ising, 1)])
def test_networks_are_recovered_with_their_lags(simulate, max_lag):
    system = simulate(30, 10_000, seed=11)
    graph = tg.discover(system.data, max_lag=max_lag, history=max_lag)
    precision, recall = system.score(graph)
    assert min(precision, recall) >= 0.95
    true = graph.edges[
        [
            link in system.graph.edges
            for link in graph.edges[["source", "target"]].to_numpy().tolist()
        ]
    ]
    right = [system.graph.edges[e.source, e.target]["lags"] == e.lags for e in true.itertuples()]
    assert np.mean(right) >= 0.95


def test_a_proxy_that_enters_first_is_eliminated():
    a, b, first, second = np.random.default_rng(0).normal(size=(4, 3000))
    data = {"a": a, "b": b, "proxy": a + b + 0.5 * first, "y": delayed(a + b) + second}
    assert tg.connectivity(data, conditional=False)["y"].idxmax() == "proxy"
    assert tg.discover(data).parents("y") == ["a", "b"]


def test_the_own_past_is_selected_and_blocks_a_reverse_link():
    y, noise = np.random.default_rng(0).normal(size=(2, 3000))
    for now in range(3, 3000):
        y[now] += 0.7 * y[now - 3]
    data = {"y": y, "echo": delayed(y, 2) + noise}
    graph = tg.discover(data, max_lag=2, history=4, alpha=0.01)
    assert graph.histories["y"] == (1, 3)
    assert links(graph) == {("y", "echo")}


@pytest.mark.parametrize("estimator", UNTRAINED)
def test_a_links_te_is_given_the_other_parents(estimator):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 3000))
    data = {"a": a, "b": b, "y": delayed(a + b) + noise}
    edges = tg.discover(data, estimator=estimator, unit="bits").edges.set_index("source")
    alone = tg.transfer_entropy(data, "a", "y", given="b", estimator=estimator, unit="bits")
    assert list(edges.columns) == ["target", "lags", "te", "pvalue", "qvalue", "effect", "sign"]
    assert edges.te["a"] == pytest.approx(alone.value)


@pytest.mark.parametrize("pruner", ["greedy", "conditional", "pairwise", ["greedy", "conditional"]])
def test_a_pvalue_allows_for_every_candidate_even_those_screened_out(pruner):
    data = pair(100) | dict(enumerate(np.random.default_rng(1).normal(size=(4, 100))))
    given = [0, 1, 2, 3] if pruner == "conditional" else []
    alone = tg.transfer_entropy(data, "x", "y", given=given).pvalue
    edges = tg.discover(data, pruner=pruner, targets="y").edges
    assert edges.pvalue.tolist() == pytest.approx([5 * alone], rel=1e-3, abs=0)


def test_fdr_keeps_the_links_of_target_whose_qvalue_passes():
    data = tg.simulate.null("white", 150, 200, seed=2).data.to_frame().assign(**pair(200))
    loose, strict = (tg.discover(data, correction=c) for c in ("target", "fdr"))
    assert links(strict) == {("x", "y")} < links(loose)
    assert loose.edges.pvalue.max() <= 0.05
    assert (loose.edges.qvalue <= 0.05).sum() == 1


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"targets": "c"}, {("b", "c")}),
        ({"allowed": [("a", "b"), ("d", "c")]}, {("a", "b")}),
        ({"allowed": nx.DiGraph([("b", "c")])}, {("b", "c")}),
        ({"allowed": []}, set()),
        ({"forbidden": [("a", "b")]}, {("b", "c")}),
        ({"given": "b", "max_lag": 2}, {("a", "b")}),
        ({"min_te": 0.63}, {("b", "c")}),
    ],
)
def test_options_restrict_the_links(options, expected):
    assert links(tg.discover(chain(), alpha=0.01, **options)) == expected


def test_exact_lags_find_only_that_delay():
    assert tg.discover(pair(lag=2), lags=[2], targets="y").edges.lags.tolist() == [(2,)]
    assert tg.discover(pair(lag=2), lags=[3], targets="y").edges.empty


def test_auto_chooses_for_each_target():
    data = chain() | {"switch": delayed(chain()["d"]) > 0}
    graph = tg.discover(data, alpha=0.01)
    assert graph.estimators == dict.fromkeys("abcd", "gaussian") | {"switch": "discrete"}
    assert links(graph) == CHAIN | {("d", "switch")}


def test_estimators_mix_by_target_and_by_pruner():
    graph = tg.discover(chain(), estimator={"b": "discrete"})
    assert (graph.estimators["b"], graph.estimators["c"]) == ("discrete", "gaussian")
    stages = [
        tg.pruner("greedy", estimator="gaussian"),
        tg.pruner("conditional", estimator="discrete"),
    ]
    confirmed = tg.discover(chain(), pruner=stages)
    expected = tg.transfer_entropy(chain(), "b", "c", estimator="discrete").value
    assert confirmed.edges.set_index("target").te["c"] == pytest.approx(expected)


def test_conditional_says_when_it_cannot_condition_on_everything():
    system = tg.simulate.isxr(300, n_bystanders=8)
    with pytest.warns(tg.TegraphWarning, match="too few samples to condition"):
        assert system.score(tg.discover(system.data, pruner="conditional", alpha=0.01)) == (1, 1)


@pytest.mark.parametrize("estimator", BUNDLED)
def test_constant_and_empty_columns_stay_as_isolated_nodes(estimator):
    data = pair() | {"flat": np.ones(2000), "empty": np.full(2000, np.nan)}
    with pytest.warns(tg.TegraphWarning, match="'flat', 'empty'") as caught:
        graph = tg.discover(data, estimator=estimator)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert graph.nodes == list(data)
    expected = tg.discover(pair(), estimator=estimator).edges
    assert graph.edges.te.tolist() == pytest.approx(expected.te.tolist())


@pytest.mark.filterwarnings("ignore:Not tested .*'gappy'")
@pytest.mark.parametrize("estimator", [*BUNDLED, OneMethod()])
def test_a_gappy_column_costs_the_others_nothing(estimator):
    gappy = np.r_[np.random.default_rng(9).normal(size=12), np.full(588, np.nan)]
    data = chain(600) | {"gappy": gappy}
    graph = tg.discover(data, estimator=estimator, alpha=0.01, n_jobs=1)
    assert links(graph) == CHAIN
    assert graph.n_samples == {"b": 599, "c": 599}


@pytest.mark.parametrize(("simulate", "max_lag"), [(tg.simulate.var, 5), (tg.simulate.ising, 1)])
def test_values_missing_from_every_column_drop_only_their_own_samples(simulate, max_lag):
    system = simulate(30, 8000, seed=4)
    values = system.data.values.copy()
    values[np.random.default_rng(0).random(values.shape) < 0.03] = np.nan
    graph = tg.discover(values, max_lag=max_lag, progress=False)
    assert min(system.score(graph)) >= 0.93
    assert min(graph.n_samples.values()) > 5000


@pytest.mark.parametrize("pruner", ["greedy", "conditional", "pairwise"])
def test_collinear_columns_cause_no_error(pruner):
    data = chain()
    data |= {"half": data["a"] / 2, "sum": data["a"] + data["d"]}
    with pytest.warns(tg.TegraphWarning, match="interchangeable"):
        assert ("b", "c") in links(tg.discover(data, pruner=pruner, estimator="gaussian"))


@ignore_warnings
@pytest.mark.parametrize("estimator", BUNDLED)
@pytest.mark.parametrize("form", ["trials", "gaps"])
def test_lags_never_cross_a_trial_boundary_or_a_gap(estimator, form):
    rng = np.random.default_rng(0)
    trials = [rng.normal(size=(length, 2)) for length in rng.integers(3, 6, 600)]
    for before, trial in pairwise(trials):
        trial[0, 1] = before[-1, 0]
    time = np.concatenate([10 * at + np.arange(len(trial)) for at, trial in enumerate(trials)])
    data = trials if form == "trials" else tg.TimeSeries(np.vstack(trials), time=time)
    assert tg.discover(data, estimator=estimator, alpha=0.01).edges.empty
    assert links(tg.discover(np.vstack(trials), estimator=estimator, alpha=0.01)) == {(0, 1)}


@ignore_warnings
@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        ("discrete", tg.simulate.planted_driver(120).data),
        ("gaussian", tg.simulate.var(12, 500).data),
        (OneMethod(), chain(150)),
    ],
)
def test_a_seed_gives_one_result_on_any_number_of_workers(estimator, data):
    options = {"estimator": estimator, "correction": "target", "seed": 7, "progress": False}
    serial, parallel = (tg.discover(data, n_jobs=n_jobs, **options) for n_jobs in (1, 3))
    assert len(serial.edges)
    assert serial == parallel


def test_global_random_state_is_left_alone():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    tg.discover(tg.simulate.isxr(60).data)
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_progress_goes_to_a_callback_or_to_standard_error(capsys):
    calls = []
    tg.discover(chain(), progress=lambda *counts: calls.append(counts))
    assert calls == [(1, 4), (2, 4), (3, 4), (4, 4)]
    assert capsys.readouterr() == ("", "")
    tg.discover(chain(), progress=True)
    output, errors = capsys.readouterr()
    assert not output
    assert "4/4" in errors


def test_the_graph_records_how_it_was_made():
    graph = tg.discover(pair(), seed=3)
    expected = {"estimator": "gaussian", "pruner": "greedy", "max_lag": 1, "history": 1, "seed": 3}
    assert expected.items() <= graph.settings.items()
    assert graph.versions["tegraph"] == tg.__version__


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 5}, "alpha must lie between"),
        ({"correction": "holm"}, "'fdr', 'target'"),
        ({"min_te": np.nan}, "min_te must be"),
        ({"pruner": []}, "pruner must be"),
        ({"pruner": "gredy"}, "did you mean 'greedy'"),
        ({"allowed": ["xy"]}, "is no pair"),
        ({"targets": ["z"]}, "no variable 'z'"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_options_name_the_remedy(options, message):
    with pytest.raises(tg.InputError, match=message):
        tg.discover(pair(), **options)


def test_an_empty_graph_explains_itself(tmp_path):
    x, noise, other = np.random.default_rng(0).normal(size=(3, 400))
    graph = tg.discover({"x": x, "y": 0.1 * delayed(x) + noise, "other": other}, alpha=0.001)
    assert graph.edges.empty
    assert graph.near_misses.loc[0, ["source", "target", "lags"]].tolist() == ["x", "y", (1,)]
    assert "399 usable samples" in repr(graph)
    # A score of 3.76 passes, and one 0.84 above that does so four times in five.
    assert f"about {(3.76 + 0.84) ** 2 / 2 / 399:.2g} nats" in repr(graph)
    graph.save(tmp_path / "graph.json")
    assert tg.CausalGraph.load(tmp_path / "graph.json") == graph


@ignore_warnings
def test_a_link_of_unknown_strength_shields_no_weak_one_and_comes_last():
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 3000))

    class Unsure(tg.contracts.Prepared):
        def estimate(self, queries):
            answers = super().estimate(queries)
            for query, answer in zip(queries, answers, strict=True):
                answer.enough[[self.embedding.names(s) == ["a"] for s in query.sources]] = False
            return answers

    class Linear(OneMethod):
        def prepare(self, embedding):
            return Unsure(self, embedding)

    class Every(tg.Pruner):
        def select(self, task):
            pvalues = dict.fromkeys(task.candidates.tolist(), 1e-9)
            return tg.contracts.Selection(task.target, task.links(pvalues))

    data = {"a": a, "b": b, "c": c, "y": delayed(a + 0.1 * b + c) + noise}
    options = {"estimator": Linear(), "pruner": Every(), "targets": "y", "n_jobs": 1}
    assert tg.discover(data, **options).edges.source.tolist() == ["c", "b", "a"]
    assert tg.discover(data, min_te=0.1, **options).edges.source.tolist() == ["c", "a"]


def test_a_pruners_own_estimator_gets_the_lags_that_it_needs():
    class FarSighted(OneMethod):
        looks_back = True

    pruner = tg.pruner("greedy", estimator="gaussian")
    graph = tg.discover(pair(lag=4), estimator=FarSighted(), pruner=pruner)
    assert graph.edges[["source", "lags"]].to_numpy().tolist() == [["x", (4,)]]


def test_dataclass_estimators_may_hold_arrays():
    @dataclasses.dataclass(frozen=True)
    class Weighted(OneMethod):
        weights: np.ndarray

    by_target = {"a": Weighted(np.ones(2)), "b": Weighted(np.ones(2)), "c": Weighted(np.zeros(3))}
    graph = tg.discover(chain(200), estimator=by_target, n_jobs=1)
    assert (links(graph), len(graph.settings["estimator_options"])) == (CHAIN, 3)
    assert tg.key_drivers(chain(200), estimator=by_target, prune=False).out_te.max() > 0.3
