import json
import subprocess
import sys

import networkx as nx
import pandas as pd
import pytest
from support import chain, links

import tegraph as tg


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(chain()).rename_axis("day").to_csv("table.csv")
    return "table.csv"


def test_the_main_job_on_saliva(cli, saliva, tmp_path):
    status, output, errors = cli(
        "drivers",
        saliva,
        "--time",
        "day",
        "--correction",
        "target",
        "--out",
        tmp_path / "s.graphml",
    )
    assert status == 0
    ranking = [line.split() for line in output.splitlines()[1:]]
    out_te = [float(row[1]) for row in ranking]
    assert out_te == sorted(out_te, reverse=True)
    assert "repeats" in errors
    assert "49 gaps" in errors
    assert "Adjusted for: sequencing depth" in errors
    graph = nx.read_graphml(tmp_path / "s.graphml")
    assert len(graph) == len(ranking) == 630
    assert graph.nodes[ranking[0][0]]["out_te"] == pytest.approx(out_te[0], rel=1e-3)
    assert graph.out_degree(ranking[0][0]) > 0


def test_the_demo_finds_its_driver(cli):
    status, _, errors = cli("demo")
    assert status == 0
    assert errors.endswith(", the planted driver.\n")


def test_discover_writes_each_format_and_drivers_reads_the_graph(cli, table):
    outputs = ["--out", "g.json", "--out", "g.csv", "--out", "g.GraphML"]
    status, output, _ = cli("discover", table, "--max-lag", 2, "--alpha", 0.01, *outputs)
    assert (status, len(output.splitlines())) == (0, 3)
    graph = tg.CausalGraph.load("g.json")
    assert links(graph) == set(nx.read_graphml("g.GraphML").edges) == {("a", "b"), ("b", "c")}
    assert len(pd.read_csv("g.csv").dropna()) == 2

    assert cli("drivers", table, "--graph", "g.json", "--out", "d.csv")[0] == 0
    expected = tg.key_drivers(chain(), graph=graph)
    pd.testing.assert_frame_equal(pd.read_csv("d.csv", index_col=0), expected)


def test_te_and_connectivity_agree_with_python(cli, table, tmp_path):
    options = ["--estimator", "discrete:bins=3", "--unit", "bits", "--lags", "2"]
    cli("te", table, "--source", "a,d", "--target", "c", "--out", "te.json", *options)
    cli("connectivity", table, "--no-conditional", "--out", "matrix.csv", *options)
    same = {"estimator": tg.estimator("discrete", bins=3), "unit": "bits", "lags": [2]}
    (row,) = json.loads((tmp_path / "te.json").read_text())["table"]
    assert row["value"] == pytest.approx(
        tg.transfer_entropy(chain(), ["a", "d"], "c", **same).value
    )
    expected = tg.connectivity(chain(), conditional=False, **same).to_numpy()
    assert pd.read_csv("matrix.csv", index_col=0).to_numpy() == pytest.approx(expected)


def test_links_and_pruners_can_be_typed(cli, table):
    pruners = ["--pruner", "pairwise", "--pruner", "conditional:estimator=discrete"]
    _, output, errors = cli("discover", table, "--forbidden", "a->b", *pruners)
    assert [line.split()[:2] for line in output.splitlines()[1:]] == [["b", "c"]]
    assert "gaussian + discrete" in errors


def test_plugins_are_listed(cli):
    assert {"discrete", "gaussian", "greedy"} <= set(cli("plugins")[1].split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("discover absent.csv", "absent.csv: No such file"),
        ("discover table.csv --time dy", "did you mean 'day'"),
        ("discover table.csv --max-lag many", "--max-lag must be a whole number"),
        ("discover table.csv --alpha high", "--alpha"),
        ("discover table.csv --estimator discrete:bin=3", "it takes 'bins'"),
        ("discover table.csv --out graph.docx", "end its name in"),
        ("discover table.csv --out absent/graph.csv", "does not exist"),
        ("discover table.csv --out table.csv", "is an input"),
        ("drivers table.csv --graph table.csv", "not a whole graph"),
        ("te table.csv --source a", "--target"),
        ("te table.csv --source a --target a", "both source and target"),
    ],
)
def test_a_mistake_gives_one_line_and_status_2(cli, table, arguments, message):
    timed = [] if "--time" in arguments else ["--time", "day"]
    status, output, errors = cli(*arguments.split(), *timed)
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert message in errors
    assert len(pd.read_csv(table)) == 2000


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "tegraph", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "drivers" in run.stdout
    assert "numpy" not in run.stderr
