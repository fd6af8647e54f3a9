"""The real IDTxl: as a pruner, as a host for tegraph's estimators, and its objects converted."""

import pickle

import numpy as np
import pytest
from idtxl.stats import network_fdr
from support import OneMethod, chain, delayed, ignore_warnings, links, pair

import tegraph as tg
import tegraph_idtxl as bridge
from tegraph_idtxl.peer import Data, MultivariateTE

# IDTxl's own code is not held to this suite's rule that a warning is an error.
pytestmark = pytest.mark.filterwarnings("ignore:::idtxl")
CHAIN = {("a", "b"), ("b", "c")}
LAGS = {"min_lag_sources": 1, "max_lag_sources": 2, "verbose": False}
STRICT = {f"alpha_{test}": 0.01 for test in ("max_stat", "min_stat", "omnibus", "max_seq")}


def run_idtxl(values, estimator, **settings):
    data = Data(np.asarray(values), "sp", normalise=False, seed=0)
    return MultivariateTE().analyse_network(LAGS | {"cmi_estimator": estimator} | settings, data)


def jidt(name):
    from idtxl import estimators_jidt

    return getattr(estimators_jidt, name)


def test_the_papers_pipeline_is_one_call(java, capsys):
    data = tg.simulate.isxr(400, n_bystanders=2).data
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    table = tg.key_drivers(data, pruner="idtxl", estimator="jidt-discrete", unit="bits", n_jobs=1)
    assert table.out_te.round(1).tolist() == [2, 1, 0, 0, 0, 0]
    assert capsys.readouterr().out == ""
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_symbol_noise_gets_no_parents(java):
    """IDTxl's own null lacks a factor of log 2, and links most of these."""
    noise = tg.simulate.null("white", 5, 1000, n_symbols=4).data
    options = {"estimator": "jidt-discrete", "correction": "target", "n_jobs": 1}
    assert len(tg.discover(noise, pruner="idtxl", **options).edges) <= 1
    own = run_idtxl(noise.values.astype(int), jidt("JidtDiscreteCMI"), n_discrete_bins=4)
    assert len(bridge.from_results(own, fdr=False).edges) > 4


def test_a_lone_link_survives_fdr_among_many_targets():
    data = tg.simulate.null("white", 30, 300).data.to_frame().assign(**pair(300))
    assert links(tg.discover(data, pruner="idtxl", n_jobs=1, progress=False)) == {("x", "y")}


def test_a_proxy_is_pruned():
    a, b, first, second = np.random.default_rng(0).normal(size=(4, 3000))
    data = {"a": a, "b": b, "proxy": a + b + 0.5 * first, "y": delayed(a + b) + second}
    assert tg.discover(data, pruner="idtxl", targets="y").parents("y") == ["a", "b"]
    found = run_idtxl(tg.TimeSeries(data).values, bridge.cmi_estimator("gaussian"), **STRICT)
    assert found.get_target_sources(3, fdr=False).tolist() == [0, 1]


@ignore_warnings
def test_the_pruner_takes_what_idtxl_cannot():
    trials = [chain(length, seed) for seed, length in enumerate([300, 500, 200])]
    for trial in trials:
        trial["a"] = np.column_stack([trial["a"], trial.pop("d")])
        trial["b"][::17] = np.nan
    assert links(tg.discover(trials, pruner="idtxl", lags=[1, 3], alpha=0.01, n_jobs=2)) == CHAIN


def test_nan_is_an_error_in_both_directions():
    class Broken(tg.Estimator):
        def cmi(self, source, target, given):
            return np.nan

    with pytest.raises(tg.PluginError, match="'Broken' returned NaN"):
        tg.discover(pair(100), pruner="idtxl", estimator=Broken(), n_jobs=1)
    with pytest.raises(tg.PluginError, match="'Broken' returned NaN"):
        run_idtxl(tg.TimeSeries(pair(100)).values, bridge.cmi_estimator(Broken()))


@pytest.mark.parametrize("estimator", ["discrete", "gaussian", "ksg", "agm", OneMethod()])
def test_a_script_runs_on_any_tegraph_estimator(estimator):
    values = tg.TimeSeries(pair(400)).values
    found = run_idtxl(values, bridge.cmi_estimator(estimator), max_lag_sources=1, **STRICT)
    graph = bridge.from_results(pickle.loads(pickle.dumps(found)), names="xy")
    assert links(graph) == {("x", "y")}


def test_a_script_keeps_its_settings():
    values = tg.TimeSeries(pair(300)).values
    settings = {"kraskov_k": "9", "local_values": True, "max_lag_sources": 1}
    settings |= {"perm_type": "circular", "max_shift": 250}
    settings |= {f"n_perm_{test}": 50 for test in ("max_stat", "min_stat", "omnibus", "max_seq")}
    found = run_idtxl(values, bridge.cmi_estimator("ksg"), **settings)
    expected = tg.transfer_entropy(values, 0, 1, estimator=tg.estimator("ksg", k=9)).local
    np.testing.assert_allclose(found.get_single_target(1, fdr=False).te.ravel(), expected)
    assert not found.settings.analytical_surrogates


def test_greedy_finds_idtxls_parents_on_its_own_example(java):
    data = Data(seed=1)
    data.generate_mute_data(n_samples=1500, n_replications=1)
    settings = LAGS | STRICT | {"max_lag_sources": 3, "fdr_correction": False}
    settings["cmi_estimator"] = jidt("JidtGaussianCMI")
    theirs = bridge.from_results(MultivariateTE().analyse_network(dict(settings), data))
    ours = tg.discover(bridge.from_data(data), **bridge.from_settings(settings))
    # Either may draw a chance link, each at its own 1% for a target.
    assert len(links(ours) ^ links(theirs)) <= 1
    assert len(ours.edges) >= 3
    both = ours.edges.merge(theirs.edges, on=["source", "target", "lags"])
    assert both.te_x.tolist() == pytest.approx(both.te_y.tolist(), abs=0.005)


def test_discrete_results_come_in_nats_and_save(java, tmp_path):
    data = tg.simulate.sr(500).data
    graph = bridge.from_results(
        run_idtxl(data.values.astype(int), jidt("JidtDiscreteCMI")), names="SR"
    )
    assert graph.edges.loc[0, ["source", "target", "te"]].tolist() == [
        "S",
        "R",
        pytest.approx(np.log(2), abs=0.02),
    ]
    graph.save(tmp_path / "graph.json")
    assert tg.CausalGraph.load(tmp_path / "graph.json") == graph
    assert tg.key_drivers(data, graph=graph).index[0] == "S"


def test_results_that_idtxl_could_not_correct_say_so():
    data = tg.simulate.null("white", 8, 200).data.to_frame().assign(**pair(200))
    found = run_idtxl(data, bridge.cmi_estimator("gaussian"), max_lag_sources=1)
    with pytest.warns(tg.TegraphWarning, match="uncorrected"):
        assert ("x", "y") in links(bridge.from_results(found, names=list(data)))


@pytest.mark.parametrize("scale", [1, 0.5])
def test_data_go_there_and_back(scale):
    values = np.random.default_rng(0).integers(3, size=(4, 30, 2)) * scale
    data = bridge.to_data(values)
    assert (data.data.shape, data.data.dtype.kind) == ((2, 30, 4), "i" if scale == 1 else "f")
    assert bridge.from_data(data).to_frame().equals(tg.TimeSeries(values).to_frame())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": np.eye(5)}, "has several"),
        ({"x": [1, np.nan, 3]}, "missing values"),
        ([np.eye(3), np.eye(3)[:2]], "one length"),
    ],
)
def test_data_that_idtxl_cannot_hold_are_refused(data, message):
    with pytest.raises(tg.InputError, match=message):
        bridge.to_data(data)


SETTINGS = LAGS | {"cmi_estimator": "JidtKraskovCMI"}


def test_settings_become_options():
    changes = {"max_lag_sources": 7, "tau_sources": 3, "max_lag_target": 2, "theiler_t": "5"}
    assert bridge.from_settings(SETTINGS | STRICT | changes | {"fdr_correction": False}) == {
        "estimator": tg.estimator("ksg", theiler=5),
        **{"lags": [1, 4, 7], "history": 2, "alpha": 0.01, "correction": "target"},
        **{"adjust": False, "progress": False},
    }


@pytest.mark.parametrize(
    "change",
    [
        {"min_lag_sources": 0},
        {"tau_target": 2},
        {"add_conditionals": "faes"},
        {"perm_type": "block"},
        {"cmi_estimator": "RudeltBBC"},
        {"cmi_estimator": "JidtDiscreteCMI", "discretise_method": "equal"},
        {"max_lag_source": 3},
        {"alpha_omnibus": 0.01},
    ],
)
def test_a_setting_without_an_equivalent_is_an_error(change):
    with pytest.raises(tg.InputError, match=r"no equivalent|one alpha"):
        bridge.from_settings(SETTINGS | change)


def test_a_correction_made_after_single_targets_is_followed():
    settings = {"cmi_estimator": bridge.cmi_estimator("gaussian"), "verbose": False}
    settings |= {"min_lag_sources": 1, "max_lag_sources": 1, "n_perm_omnibus": 2000}
    settings |= {f"alpha_{test}": 0.9 for test in ("max_stat", "min_stat", "omnibus", "max_seq")}
    data = Data(tg.TimeSeries(chain(400)).values, "sp", seed=0)
    first, *rest = (
        MultivariateTE().analyse_single_target(dict(settings), data, t) for t in range(4)
    )
    with pytest.warns(tg.TegraphWarning, match="network_fdr was not run"):
        bridge.from_results(rest[0])
    corrected = network_fdr({"alpha_fdr": 0.02}, first, *rest)
    matrix = corrected.get_adjacency_matrix("binary", fdr=True).edge_matrix
    assert links(bridge.from_results(corrected)) == set(zip(*matrix.nonzero(), strict=True))
    assert links(bridge.from_results(corrected)) < links(bridge.from_results(corrected, fdr=False))


def test_idtxls_defaults_mean_the_same_written_out():
    defaults = {"fdr_constant": 2, "correct_by_target": True, "fdr_correction": True}
    assert bridge.from_settings(SETTINGS | defaults) == bridge.from_settings(SETTINGS)
    found = run_idtxl(tg.TimeSeries(pair(200)).values, bridge.cmi_estimator("gaussian"))
    assert bridge.from_settings(found.settings)["alpha"] == 0.05
