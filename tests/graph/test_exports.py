import csv
import json
import math
import re
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from graphs import awkward_graph, random_graph

import tegraph as tg

seeds = pytest.mark.parametrize("seed", range(12))
GRAPHML = "{http://graphml.graphdrawing.org/xmlns}"
JAVA_PARSES = {
    "double": r"-?(\d+(\.\d+)?(e[-+]\d+)?|Infinity)",
    "int": r"-?\d{1,10}",
    "long": r"-?\d{1,19}",
    "boolean": "true|false",
    "string": "(?s).*",
}


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def in_a_spreadsheet(name):
    return f"'{name}" if name in ("=1+1", "@sum") else str(name)


@seeds
def test_any_graph_survives_saving_as_strict_json(tmp_path, seed):
    graph, path = awkward_graph(seed), tmp_path / "graph.json"
    graph.save(path)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    loaded = tg.CausalGraph.load(path)
    assert loaded == graph
    assert repr(loaded.nodes) == repr(graph.nodes)


@seeds
def test_a_damaged_file_loads_or_says_why(tmp_path, seed):
    path, rng = tmp_path / "graph.json", np.random.default_rng(seed)
    awkward_graph(5).save(path)
    whole = json.loads(path.read_text())
    for key in whole:
        junk = [None, math.inf, "text", [[]], {"a": 1}, [{"source": {}}], -1][rng.integers(7)]
        path.write_text(json.dumps(whole | {key: junk}))
        try:
            outcome = repr(tg.CausalGraph.load(path))
        except tg.InputError as error:
            outcome = str(error)
        assert outcome.startswith(("CausalGraph", str(path)))


@seeds
def test_any_graph_survives_graphml(tmp_path, seed):
    graph, path = awkward_graph(seed), tmp_path / "graph.graphml"
    graph.write_graphml(path)
    read = nx.read_graphml(path)
    assert list(read.nodes(data="label")) == [(str(name), str(name)) for name in graph.nodes]
    back = tg.CausalGraph.from_networkx(read).edges.set_index(["source", "target"])
    assert len(back) == len(graph.edges)
    for source, target, lags, *measures in graph.edges.itertuples(index=False):
        ends = str(source), str(target)
        np.testing.assert_equal(back.sort_index().loc[ends].tolist(), [lags, *measures])
        assert 0 < read.edges[ends].get("weight", 1) < math.inf


def test_graphml_has_one_key_for_each_attribute_and_values_that_java_parses(tmp_path):
    graph = random_graph(3, 6, odd_values=True)
    graph.settings.update(adjust=True, seed=2**40, huge=2**70, lags=[1, 2], targets=None)
    columns = {"count": [1, 2, 3], "gappy": [np.nan, np.inf, 1], "flag": [True, False, True]}
    nodes = pd.DataFrame(columns | {"mixed": np.array([1, 2.5, None], object)}, graph.nodes)
    graph.write_graphml(tmp_path / "graph.graphml", nodes=nodes)
    root = ElementTree.parse(tmp_path / "graph.graphml").getroot()
    keys = {key.get("id"): key.attrib for key in root.iter(f"{GRAPHML}key")}
    assert sorted((key["attr.name"], key["attr.type"]) for key in keys.values()) == sorted(
        [
            *[(name, "string") for name in ("unit", "huge", "lags", "lags", "label")],
            *[(name, "double") for name in ("te", "pvalue", "qvalue", "weight", "gappy", "mixed")],
            *[("adjust", "boolean"), ("flag", "boolean"), ("seed", "long"), ("count", "int")],
            ("sign", "int"),
        ]
    )
    for data in root.iter(f"{GRAPHML}data"):
        assert re.fullmatch(JAVA_PARSES[keys[data.get("key")]["attr.type"]], data.text)


@seeds
def test_any_graph_survives_both_kinds_of_csv(tmp_path, seed):
    graph = awkward_graph(seed)
    names = [in_a_spreadsheet(name) for name in graph.nodes]
    graph.write_csv(tmp_path / "links.csv")
    graph.write_adjacency(tmp_path / "matrix.csv")
    links, (header, *rows) = (read_rows(tmp_path / name) for name in ("links.csv", "matrix.csv"))
    assert header[1:] == [row[0] for row in rows] == names
    assert {name for row in links[1:] for name in row[:2]} - {""} == set(names)

    expected = np.zeros((len(names),) * 2)
    for source, target, _, te, *_ in links[1 : len(graph.edges) + 1]:
        expected[names.index(source), names.index(target)] = float(te or "nan")
    np.testing.assert_equal([[float(cell or "nan") for cell in row[1:]] for row in rows], expected)
    np.testing.assert_equal(expected[tuple(graph.link_ends().T)], graph.edges.te.to_numpy())
    assert graph.adjacency(weighted=False).to_numpy().sum() == len(graph.edges)
