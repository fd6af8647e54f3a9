"""Effects and signs, and the tables with a row for each pair."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import BUNDLED, chain, delayed, ignore_warnings, pair

import tegraph as tg


def signed(n_steps=1500):
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, n_steps))
    return {"a": a, "b": b, "c": c, "y": delayed(a - b + (c + 0.5) ** 2) + noise}


@pytest.mark.parametrize("estimator", BUNDLED)
@pytest.mark.parametrize("sign", [1, -1])
def test_the_effect_is_the_partial_correlation_under_every_estimator(estimator, sign):
    data = pair(600)
    data["y"] *= sign
    rest = [
        v - np.polyval(np.polyfit(data["y"][:-1], v, 1), data["y"][:-1])
        for v in (data["x"][:-1], data["y"][1:])
    ]
    options = {"estimator": estimator, "max_lag": 1, "history": 1}
    edge = tg.discover(data, alpha=0.01, **options).edges.iloc[0]
    alone = tg.transfer_entropy(data, "x", "y", **options)
    assert edge.effect == pytest.approx(np.corrcoef(rest)[0, 1]) == alone.effect
    assert edge.sign == alone.sign == sign


def test_a_link_that_falls_and_then_rises_has_no_sign():
    edges = tg.discover(signed(), alpha=0.01).edges.set_index("source")
    assert edges.sign.to_dict() == {"a": 1, "b": -1, "c": 0}
    assert edges.effect["c"] > 0.3


def test_the_strongest_lag_gives_the_sign():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    edges = tg.discover({"x": x, "y": 0.3 * delayed(x) - delayed(x, 2) + noise}).edges
    assert (edges.lags[0], edges.sign[0]) == ((1, 2), -1)


def test_labels_and_vectors_have_no_effect():
    data = pair()
    for source in (
        np.where(data["x"] > 0, "up", "down"),
        np.column_stack([data["x"], data["x"] ** 3]),
    ):
        found = tg.transfer_entropy(data | {"x": source}, "x", "y", estimator="gaussian")
        assert (np.isnan(found.effect), found.sign) == (True, 0)


def test_signs_reach_every_export(tmp_path):
    graph = tg.discover(signed(), alpha=0.01)
    graph.save(tmp_path / "graph.json")
    graph.write_csv(tmp_path / "graph.csv")
    graph.write_graphml(tmp_path / "graph.graphml")
    assert tg.CausalGraph.load(tmp_path / "graph.json") == graph
    assert pd.read_csv(tmp_path / "graph.csv").sign.tolist() == graph.edges.sign.tolist()
    for network in (nx.read_graphml(tmp_path / "graph.graphml"), graph.to_networkx()):
        assert network.edges["b", "y"]["sign"] == -1
        back = tg.CausalGraph.from_networkx(network).edges.set_index("source").sort_index()
        assert back.sign.tolist() == [1, -1, 0]


@pytest.mark.parametrize("estimator", BUNDLED)
def test_every_pair_is_ranked_with_the_arrows_first(estimator):
    data, options = chain(600), {"estimator": estimator, "max_lag": 1, "history": 1}
    graph = tg.discover(data, alpha=0.01, **options)
    table = tg.rank_links(data, graph, **options)
    assert " ".join(table) == "source target score te effect pvalue qvalue in_graph"
    assert table.in_graph.tolist() == [True] * 2 + [False] * 10
    assert set(zip(table.source[:2], table.target[:2], strict=True)) == {("a", "b"), ("b", "c")}
    assert table.score.is_monotonic_decreasing
    assert sorted(table.te[:2]) == pytest.approx(sorted(graph.edges.te), rel=1e-3)
    assert table.qvalue.tolist() == pytest.approx(stats.false_discovery_control(table.pvalue))


def test_top_cuts_the_ranking_and_leaves_its_rows_as_they_were():
    whole, top = tg.rank_links(chain()), tg.rank_links(chain(), top=2)
    pd.testing.assert_frame_equal(top, whole[:2])
    with pytest.raises(tg.InputError, match="top must be"):
        tg.rank_links(chain(), top=0)
    with pytest.raises(tg.InputError, match="'alpha' would go to discover"):
        tg.rank_links(chain(), tg.discover(chain()), alpha=0.1)


def test_a_shared_season_does_not_outrank_a_link():
    season = 3 * np.sin(np.arange(1500) / 4)
    x, y, z = np.random.default_rng(0).normal(size=(3, 1500))
    data = {"x": x, "y": y + 0.15 * delayed(x), "u": z + season, "v": z[::-1] + delayed(season)}
    assert tg.rank_links(data).loc[0, ["source", "target"]].tolist() == ["x", "y"]


@ignore_warnings
def test_a_constant_variable_comes_last_with_no_figures():
    table = tg.rank_links(pair() | {"flat": np.ones(2000)})
    assert table.score.isna().tolist() == [False] * 2 + [True] * 4
    assert table[2:].pvalue.isna().all()


def test_long_connectivity_is_the_matrix_with_each_pairs_test():
    data, options = chain(), {"unit": "bits", "max_lag": 1, "history": 1}
    matrix, table = (tg.connectivity(data, long=long, **options) for long in (False, True))
    assert " ".join(table) == "source target te low high effect pvalue qvalue"
    assert table.te.tolist() == [
        matrix.loc[s, t] for s, t in zip(table.source, table.target, strict=True)
    ]
    row = table.set_index(["source", "target"]).loc["a", "b"]
    alone = tg.transfer_entropy(data, "a", "b", given=["c", "d"], **options)
    expected = [*alone.interval, alone.effect, alone.pvalue]
    assert row[["low", "high", "effect", "pvalue"]].tolist() == pytest.approx(expected)
    assert (table.qvalue < 0.01).sum() == 2


@pytest.mark.parametrize("command", [["rank-links", "--top", 3], ["connectivity", "--long"]])
def test_the_command_line_writes_pairs_in_every_format(command, cli, tmp_path):
    pd.DataFrame(chain(400)).to_csv(tmp_path / "data.csv", index=False)
    files = [tmp_path / f"pairs.{kind}" for kind in ("csv", "json", "svg", "html")]
    outs = [word for file in files for word in ("--out", file)]
    status, output, errors = cli(command[0], tmp_path / "data.csv", *command[1:], *outs)
    assert status == 0, errors
    assert all(file.stat().st_size for file in files)
    table = pd.read_csv(files[0])
    assert len(table) == len(output.splitlines()) - 1 == (3 if "--top" in command else 12)
    assert table.sort_values("te").iloc[-1][["source", "target"]].tolist() == ["b", "c"]
