import csv
import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from graphs import mixed_graph
from support import chain, ignore_warnings, links

import tegraph as tg
from tegraph.graph import undirected_table

STORED = Path(__file__).parents[1] / "stored"
NAMES = [
    ["a", "b", "c", "d"],
    [0, 1, 2, 3],
    [1, 2.5, "1", ("left", 2)],
    ["<b>&é", "=1+1", 'say "a,b"', "@d"],
]


def graph_of(names, **options):
    data = dict(zip(names, chain().values(), strict=True))
    return tg.discover(data, alpha=0.01, max_lag=2, **options)


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("min_te", [0, 9])
def test_a_saved_graph_comes_back_whole(tmp_path, names, min_te):
    graph = graph_of(names, min_te=min_te, given=[names[3]], forbidden=[(names[3], names[0])])
    graph.save(tmp_path / "graph.json")
    loaded = tg.CausalGraph.load(tmp_path / "graph.json")
    assert loaded == graph
    assert list(map(repr, loaded.nodes)) == list(map(repr, names))
    assert list(map(repr, loaded.edges.source)) == list(map(repr, graph.edges.source))


@pytest.mark.parametrize("names", NAMES)
def test_names_keep_their_type_in_every_result(names):
    data = dict(zip(names, chain().values(), strict=True))
    for labels in (tg.key_drivers(data).index, tg.connectivity(data).columns):
        assert sorted(map(repr, labels.tolist())) == sorted(map(repr, names))
    assert graph_of(names).children(names[0]) == graph_of(names).parents(names[2]) == [names[1]]


def test_a_graph_of_format_1_opens(tmp_path):
    graph = tg.CausalGraph.load(STORED / "graph-v1.json")
    assert graph.nodes == [1, 2.5, "1", ("left", 2)]
    assert links(graph) == {(1, 2.5), (2.5, "1")}
    assert graph.edges.lags.tolist() == [(1,), (1,)]
    assert (graph.settings["given"], graph.n_samples["1"]) == ([("left", 2)], 1998)
    assert graph.n_candidates == {1: 4, 2.5: 4, "1": 4, ("left", 2): 6}
    assert (graph.threshold, len(graph.undirected)) == (0.01 * 2 / 4, 0)
    graph.write_html(tmp_path / "report.html")
    assert "2 links among 4 variables" in (tmp_path / "report.html").read_text("utf-8")


@ignore_warnings
@pytest.mark.parametrize(
    ("options", "n_sources", "threshold"),
    [
        ({}, {"a": 3, "b": 3, "c": 3, "d": 3}, 0.01 * 2 / 4),
        ({"allowed": [("a", "b"), ("d", "b"), ("b", "c")]}, {"b": 2, "c": 1}, 0.01),
        ({"forbidden": [("a", "b")], "targets": ["b", "d"]}, {"b": 2, "d": 3}, 0.01 / 2),
        ({"given": "d", "correction": "target"}, {"a": 2, "b": 2, "c": 2, "d": 3}, 0.01),
    ],
)
def test_format_1_gets_its_search_back_from_its_settings(tmp_path, options, n_sources, threshold):
    path = tmp_path / "graph.json"
    options = options | {"alpha": 0.01, "max_lag": 2, "same_step": False}
    graph = tg.discover(chain() | {"flat": np.ones(2000)}, **options)
    graph.save(path)
    new = ("undirected", "factors", "n_candidates", "threshold")
    old = {key: value for key, value in json.loads(path.read_text()).items() if key not in new}
    path.write_text(json.dumps(old | {"version": 1}))
    loaded = tg.CausalGraph.load(path)
    assert loaded.n_candidates == {target: 2 * count for target, count in n_sources.items()}
    assert loaded.threshold == pytest.approx(threshold)
    unsigned = graph.edges.assign(effect=np.nan, sign=0)
    assert loaded == replace(graph, edges=unsigned, threshold=loaded.threshold)
    assert graph.threshold == pytest.approx(threshold)


def test_a_graph_of_format_2_opens_and_is_written_the_same(tmp_path):
    graph = tg.CausalGraph.load(STORED / "graph-v2.json")
    assert graph.edges.lags.tolist() == [(0, 1), (1,)]
    assert graph.edges[["effect", "sign"]].to_numpy().tolist() == [[0.87, 1], [-0.82, -1]]
    assert graph.undirected.to_numpy().tolist() == [[1, ("left", 2), 0.2, -0.5, 1e-6, 3e-6]]
    assert (graph.n_candidates[("left", 2)], graph.threshold) == (6, 0.005)
    assert graph.factors["factor_1"].tolist()[:2] == [0.5, -0.25]
    graph.save(tmp_path / "graph.json")
    assert (tmp_path / "graph.json").read_text() == (STORED / "graph-v2.json").read_text()


def test_undirected_pairs_are_no_arrows_unless_asked_for():
    graph = mixed_graph()
    assert (graph.parents("y"), graph.parents("w"), graph.children("z")) == (["x"], [], [])
    assert list(graph.to_networkx().edges(data="lags")) == [("x", "y", (0,)), ("y", "z", (1,))]
    both = graph.to_networkx(undirected=True)
    pair = {"information": 0.2, "effect": -0.5, "pvalue": 1e-6, "qvalue": 3e-6}
    assert both.edges["z", "w"] == both.edges["w", "z"] == pair | {"kind": "undirected"}
    assert tg.CausalGraph.from_networkx(both) == graph


def test_an_undirected_pair_never_replaces_an_arrow():
    graph = replace(mixed_graph(), undirected=undirected_table([("y", "z", 0.2, 0.5, 0.0, 0.0)]))
    kinds = nx.get_edge_attributes(graph.to_networkx(undirected=True), "kind")
    assert (kinds["y", "z"], kinds["z", "y"]) == ("directed", "undirected")


def test_graphml_holds_lag_0_and_on_request_undirected_pairs(tmp_path):
    graph, path = mixed_graph(), tmp_path / "graph.graphml"
    graph.write_graphml(path)
    assert len(nx.read_graphml(path).edges) == 2
    graph.write_graphml(path, undirected=True)
    assert nx.read_graphml(path).edges["w", "z"]["weight"] == 0.2
    assert tg.CausalGraph.from_networkx(nx.read_graphml(path)) == graph


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:200], "not a whole graph"),
        (lambda text: "[1]", "not a whole graph"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "upgrade tegraph"),
        (lambda text: text.replace('"source": "a"', '"source": "z"'), "damaged"),
    ],
)
def test_a_file_that_cannot_load_says_why(tmp_path, change, message):
    path = tmp_path / "graph.json"
    graph_of(NAMES[0]).save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(tg.InputError, match=message):
        tg.CausalGraph.load(path)


def test_networkx_round_trips_even_without_attributes(tmp_path):
    graph = graph_of(NAMES[2])
    back = tg.CausalGraph.from_networkx(graph.to_networkx())
    assert back.nodes == graph.nodes
    assert sorted(back.edges.to_numpy().tolist(), key=repr) == sorted(
        graph.edges.to_numpy().tolist(), key=repr
    )
    bare = tg.CausalGraph.from_networkx(nx.DiGraph([(np.int64(1), "b")]))
    bare.save(tmp_path / "bare.json")
    assert tg.CausalGraph.load(tmp_path / "bare.json") == bare


@pytest.mark.parametrize("min_te", [0, 9])
def test_graphml_keeps_every_node_and_types_its_attributes(tmp_path, min_te):
    graph = graph_of(NAMES[3], min_te=min_te)
    graph.write_graphml(tmp_path / "graph.graphml")
    read = nx.read_graphml(tmp_path / "graph.graphml")
    assert list(read) == NAMES[3]
    assert read.graph["alpha"] == 0.01
    back = tg.CausalGraph.from_networkx(read).edges.sort_values("te", ascending=False)
    assert back.to_numpy().tolist() == graph.edges.to_numpy().tolist()


def test_csv_keeps_every_node_and_no_name_becomes_a_formula(tmp_path):
    graph_of(NAMES[3]).write_csv(tmp_path / "graph.csv")
    rows = list(csv.reader((tmp_path / "graph.csv").read_text("utf-8").splitlines()))
    assert sorted(row[:3] for row in rows[1:]) == [
        ["'=1+1", 'say "a,b"', "1"],
        ["'@d", "", ""],
        ["<b>&é", "'=1+1", "1"],
    ]


@pytest.mark.parametrize("names", [NAMES[2], ["a\x01", "b", "c", "d"]])
def test_graphml_refuses_names_that_it_would_corrupt(tmp_path, names):
    with pytest.raises(tg.InputError, match="rename"):
        graph_of(names).write_graphml(tmp_path / "graph.graphml")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(tree, file, **options):
        file.write(b"<graphml")
        raise OSError("No space left on device")

    monkeypatch.setattr(ElementTree.ElementTree, "write", fill_the_disk)
    path = tmp_path / "graph.graphml"
    path.write_text("old")
    with pytest.raises(OSError, match="No space"):
        graph_of(NAMES[0]).write_graphml(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "graph.json"
    path.touch(0o600)
    graph_of(NAMES[0]).save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    assert json.loads(path.read_text())["format"] == "tegraph.graph"
