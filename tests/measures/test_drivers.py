from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from graphs import mixed_graph, within_a_step
from support import TEXTBOOK, chain, delayed, ignore_warnings, pair

import tegraph as tg
from tegraph.adjusting import plan
from tegraph.contracts import Link, Selection


def mean_isxr(n_seeds, **options):
    systems = (tg.simulate.isxr(100, n_bystanders=6, seed=seed) for seed in range(n_seeds))
    tables = [tg.key_drivers(s.data, unit="bits", n_jobs=1, **TEXTBOOK, **options) for s in systems]
    return pd.concat(tables).groupby(level=0).mean()


@ignore_warnings
def test_isxr_is_within_a_twentieth_of_a_bit_at_100_steps():
    table, truth = mean_isxr(60), tg.simulate.isxr(n_bystanders=6)
    for found, true in ((table.out_te, truth.out_te), (table.in_te, truth.in_te)):
        assert (found - pd.Series(true) / np.log(2)).abs().max() < 0.05
    assert table.out_te_raw["I"] < 1.9  # what the correction is for


def test_unpruned_isxr_shows_the_papers_errors():
    with pytest.warns(tg.TegraphWarning, match="too few"):
        table = mean_isxr(10, prune=False)
    assert table.out_te_raw[["I", "S"]].max() < 0.2  # truly 2 and 1
    assert table.in_te_raw["I"] > 1.8  # truly 0
    assert table.in_te_raw["S"] > 0.9  # truly 0
    assert table.in_te_raw[["X", "R"]].tolist() == pytest.approx([2, 1], abs=0.1)


@ignore_warnings
@pytest.mark.parametrize("seed", [21, 22])
def test_the_planted_driver_among_879_taxa_ranks_first(seed):
    system = tg.simulate.planted_driver(879, 226, seed=seed)
    table = tg.key_drivers(system.data, progress=False)
    assert system.graph.out_degree(table.index[0]) == table.out_degree.iloc[0] == 3


def test_the_table_has_the_rival_centralities():
    table = tg.key_drivers(chain(), alpha=0.01)
    assert list(table.columns) == [
        *("out_te", "in_te", "out_te_raw", "in_te_raw"),
        *("out_degree", "in_degree", "betweenness", "out_te_sum", "in_te_sum"),
        *("out_te_low", "out_te_high", "in_te_low", "in_te_high"),
    ]
    assert table.out_te.is_monotonic_decreasing
    graph = tg.discover(chain(), alpha=0.01).to_networkx()
    assert table.betweenness.to_dict() == pytest.approx(nx.betweenness_centrality(graph))
    assert table.out_degree.to_dict() == dict(graph.out_degree)
    assert table.in_degree.to_dict() == dict(graph.in_degree)
    assert table.out_te["a"] == pytest.approx(tg.transfer_entropy(chain(), "a", "b").value)


def test_a_networkx_graph_prunes_and_another_estimator_measures():
    graph = nx.DiGraph([("a", "b"), ("a", "d"), ("d", "b"), ("b", "b")])
    table = tg.key_drivers(chain(6000), graph=graph, estimator="discrete")

    def te(source, target):
        return tg.transfer_entropy(chain(6000), source, target, estimator="discrete").value

    assert table.out_te["a"] == pytest.approx(te("a", ["b", "d"]))
    assert table.in_te["b"] == pytest.approx(te(["a", "d"], "b"))
    assert table.out_te_sum["a"] == pytest.approx(te("a", "b") + te("a", "d"))
    assert not table.loc["c"].any()


def test_a_graphs_lags_are_used():
    graph = tg.discover(pair(lag=4), max_lag=5)
    for form in (graph, graph.to_networkx()):
        assert tg.key_drivers(pair(lag=4), graph=form).out_te["x"] == pytest.approx(0.347, abs=0.04)


def test_a_graphs_given_variables_stay_given():
    x, z, noise = np.random.default_rng(0).normal(size=(3, 3000))
    data = {"x": x + z, "z": z, "y": delayed(x + 3 * z) + noise}
    assert tg.key_drivers(data, given="z").out_te["x"] == pytest.approx(0.347, abs=0.04)
    unpruned = tg.key_drivers(data, graph=tg.discover(data, given="z"), prune=False)
    assert unpruned.in_te["y"] == pytest.approx(0.347, abs=0.04)


def test_the_table_records_the_search_even_if_it_found_nothing():
    settings = tg.key_drivers(pair(), min_te=9, alpha=0.01).attrs["settings"]
    assert (settings["estimator"], settings["alpha"]) == ("gaussian", 0.01)


def test_an_empty_graph_gives_zeros():
    table = tg.key_drivers(pair(), graph=nx.DiGraph())
    assert table.shape == (2, 13)
    assert not table.any(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"graph": nx.DiGraph([("x", "z")])}, "no variable 'z'"),
        ({"graph": nx.Graph([("x", "y")])}, "DiGraph"),
        ({"prune": False, "alpha": 0.1}, "'alpha' would go to discover"),
    ],
)
def test_bad_options_name_the_remedy(options, message):
    with pytest.raises(tg.InputError, match=message):
        tg.key_drivers(pair(), **options)


def hub(kind, seed=0):
    """0 drives 30 children weakly, and 31 drives one strongly."""
    rng = np.random.default_rng(seed)
    if kind == "symbols":
        values = rng.integers(3, size=(500, 33))
        for source, children, share in ((0, slice(1, 31), 0.4), (31, slice(32, 33), 0.7)):
            copied = rng.random(values[:, children].shape) < share
            values[:, children] = np.where(
                copied, delayed(values[:, [source]]), values[:, children]
            )
        return values
    values = rng.normal(size=(500, 33))
    values[:, 1:31] += 0.5 * delayed(values[:, :1]) ** (1 if kind == "linear" else 2)
    values[:, 32] += 1.2 * delayed(values[:, 31])
    return values


@pytest.mark.parametrize(
    ("kind", "truth"), [("linear", 1.07), ("symbols", 1.08), ("squared", None)]
)
def test_a_hub_with_thirty_children_ranks_first(kind, truth):
    table = tg.key_drivers(hub(kind), progress=False)
    assert list(table.index[:2]) == [0, 31]
    assert table.out_te_low[0] > table.out_te_high[31]
    assert table.out_te[0] == pytest.approx(truth or table.out_te[0], abs=0.12)


def test_links_that_only_just_passed_are_not_overrated():
    truth, corrected, plain, covered = np.log1p(0.13**2) / 2, [], [], []
    for seed in range(40):
        values = np.random.default_rng(seed).normal(size=(500, 10))
        values[:, 5:] += 0.13 * delayed(values[:, :5])
        graph = tg.discover(values)
        found = [
            s for s, t in zip(graph.edges.source, graph.edges.target, strict=True) if t == s + 5
        ]
        table = tg.key_drivers(values, graph=graph).loc[found]
        corrected += table.out_te.tolist()
        covered += ((table.out_te_low <= truth) & (truth <= table.out_te_high)).tolist()
        plain += tg.key_drivers(values, graph=graph.to_networkx()).out_te[found].tolist()
    assert np.mean(plain) > 1.6 * truth
    assert np.mean(corrected) == pytest.approx(truth, rel=0.3)
    assert np.mean(covered) >= 0.92


def test_the_correction_for_selection_counts_only_the_candidates_searched():
    values = np.random.default_rng(3).normal(size=(500, 30))
    values[:, 1] += 0.2 * delayed(values[:, 0])
    others = list(range(2, 30))

    def kept(**options):
        graph = tg.discover(values, targets=[1], **TEXTBOOK, **options)
        plain = tg.key_drivers(values, graph=graph.to_networkx()).out_te[0]
        return tg.key_drivers(values, graph=graph).out_te[0] / plain, graph.n_candidates[1]

    among_all, alone = kept(), kept(allowed=[(0, 1)])
    assert (among_all[1], alone[1], kept(given=others[:5])[1]) == (29, 1, 24)
    assert kept(forbidden=[(other, 1) for other in others]) == pytest.approx(alone)
    assert among_all[0] + 0.05 < alone[0] < 1


@pytest.mark.parametrize("analyse", [tg.key_drivers, partial(tg.stability, n_subsamples=2)])
def test_each_discovery_and_its_ranking_share_one_nuisance_search(monkeypatch, analyse):
    searches, find = [], plan.find_nuisance
    monkeypatch.setattr(plan, "find_nuisance", lambda *a: searches.append(a) or find(*a))
    analyse(chain(500))
    assert len(searches) == (1 if analyse is tg.key_drivers else 3)


def test_the_shared_nuisance_terms_give_the_table_of_a_second_search():
    data = {name: values + np.linspace(0, 5, 2000) for name, values in chain().items()}
    table = tg.key_drivers(data)
    assert table.attrs["settings"]["adjusted_for"]
    pd.testing.assert_frame_equal(table, tg.key_drivers(data, graph=tg.discover(data)))


@pytest.mark.parametrize("options", [{}, {"max_lag": 2}, {"estimator": "ksg"}])
def test_out_te_counts_arrows_at_lag_0_and_no_undirected_pair(options):
    table = tg.key_drivers(within_a_step(), graph=mixed_graph(), **options).loc[list("xyzw")]
    assert table.out_te.tolist() == pytest.approx([0.347, 0.347, 0, 0], abs=0.05)
    assert table.in_te.tolist() == pytest.approx([0, 0.347, 0.347, 0], abs=0.05)
    assert table.out_degree.tolist() == [1, 1, 0, 0]


class Oracle(tg.Pruner):
    """Returns `mixed_graph`."""

    same_step = True

    def select(self, task):
        links = {1: [Link(0, (0,), 1e-9)], 2: [Link(1, (1,), 1e-9)]}.get(task.target, [])
        return Selection(task.target, links, undirected=[Link(2, (0,), 1e-9)] * (task.target == 3))


@pytest.mark.parametrize("estimator", ["auto", "discrete"])
def test_stability_follows_arrows_at_lag_0_and_no_undirected_pair(estimator):
    found = tg.stability(within_a_step(), pruner=Oracle(), estimator=estimator, n_subsamples=2)
    assert len(found.graph.undirected) == 1
    assert set(zip(found.links.source, found.links.target, strict=True)) == {("x", "y"), ("y", "z")}
    assert found.links.frequency.tolist() == [1, 1]
    assert found.undirected.to_numpy().tolist() == [["z", "w", 1, True]]
    assert set(found.drivers.query("out_te > 0.15").index) == {"x", "y"}


def test_stability_tells_solid_links_from_marginal_ones(cli, tmp_path):
    data = chain(1000)
    data["e"] = 0.16 * delayed(data["d"]) + np.random.default_rng(5).normal(size=1000)
    found = tg.stability(data, top=2)
    frequency = found.links.set_index(["source", "target"]).frequency
    assert frequency["a", "b"] == frequency["b", "c"] == 1
    assert 0 < frequency["d", "e"] < 0.9
    assert found.drivers.loc["b", ["rank", "rank_best", "rank_worst", "top_share"]].tolist() == [
        1,
        1,
        1,
        1,
    ]
    assert found.drivers.rank_worst["d"] > found.drivers.rank_best["d"] >= 3
    pd.DataFrame(data).to_csv(tmp_path / "data.csv", index=False)
    status, output, _ = cli("stability", tmp_path / "data.csv", "--n-subsamples=3")
    assert (status, "rank_worst" in output) == (0, True)
