"""A variable that could not be tested is named, in the graph and wherever that is shown."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from support import BUNDLED, chain, ignore_warnings, links

import tegraph as tg

pytestmark = ignore_warnings

STEPS = np.arange(600)
NOISE = np.random.default_rng(3).normal(size=(600, 3))
SAID = "Not tested (too few samples as a target): gdp."


def with_quarterly(linked):
    monthly = chain(600) if linked else {"a": NOISE[:, 0], "b": NOISE[:, 1]}
    return pd.DataFrame(monthly).assign(gdp=np.where(STEPS % 3, np.nan, NOISE[:, 2]))


@pytest.mark.parametrize("estimator", ["auto", *BUNDLED])
def test_a_quarterly_column_among_monthly_ones_is_no_target(estimator):
    with pytest.warns(
        tg.TegraphWarning, match=r"Not tested \(too few samples as a target\): 'gdp'"
    ):
        graph = tg.discover(with_quarterly(False), estimator=estimator)
    assert graph.untested == {"gdp": "too few samples as a target"}


def test_each_reason_is_told_apart():
    data = pd.DataFrame(chain(600)).assign(
        flat=1.0,
        rare=np.where(STEPS % 200, np.nan, NOISE[:, 0]),
        early=np.where(STEPS < 300, NOISE[:, 1], np.nan),
        late=np.where(STEPS > 300, NOISE[:, 2], np.nan),
    )
    graph = tg.discover(data, estimator="gaussian")
    assert graph.untested == {"flat": "constant or empty", "rare": "too few samples"}
    assert "together): ('late', 'early'), ('early', 'late')." in graph.notes[-1]
    assert (
        tg.discover(data, targets="late", estimator="gaussian").untested["early"].endswith("source")
    )
    assert tg.discover(chain(600)).untested == {}


def test_an_empty_graph_counts_only_the_samples_of_what_was_tested():
    graph = tg.discover(with_quarterly(False)[["a", "gdp"]])
    assert "A typical target had 599 usable samples" in graph.notes[-1]


@pytest.mark.parametrize("linked", [False, True])
def test_it_is_named_wherever_the_graph_is_shown(linked, tmp_path, cli):
    with_quarterly(linked).to_csv(table := tmp_path / "table.csv")
    outputs = [tmp_path / f"graph.{kind}" for kind in ("json", "html", "csv", "graphml")]
    status, _, errors = cli("discover", table, *(f"--out={path}" for path in outputs))
    assert (status, errors.count("Not tested")) == (0, 1)
    graph = tg.CausalGraph.load(outputs[0])
    assert bool(links(graph)) == linked
    shown = repr(graph), graph._repr_html_(), outputs[1].read_text(), graph.plot().get_title()
    pyplot.close("all")
    assert all(SAID in " ".join(text.split()) for text in shown)
    assert pd.read_csv(outputs[2]).dropna(subset="untested").source.tolist() == ["gdp"]
    assert tg.CausalGraph.from_networkx(nx.read_graphml(outputs[3])).untested == graph.untested


def test_the_ranking_has_no_value_for_a_role_that_was_not_tested():
    table = tg.key_drivers(with_quarterly(True))
    assert table.index[table.in_te.isna()].tolist() == ["gdp"]
    assert table.out_te["gdp"] == 0
    assert any("'gdp'" in note for note in table.attrs["notes"])
    assert "'gdp'" in tg.connectivity(with_quarterly(True)).attrs["notes"][-1]
