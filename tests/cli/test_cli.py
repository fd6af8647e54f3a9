import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
from support import chain, links

import tegraph as tg
from tegraph.graph import undirected_table
from tegraph.measures import drivers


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
        "--no-same-step",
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
    assert ", the planted driver.\n" in errors
    assert errors.endswith("tegraph demo --out demo.png --out demo.html\n")


@pytest.mark.parametrize(
    ("command", "drawn", "said"),
    [
        ("drivers", "Key drivers", "First by OutTE is"),
        ("drivers --no-prune", "Key drivers", "all other variables"),
        ("discover", "OutTE", "Benjamini and Hochberg 1995"),
        ("discover --min-te 9", "No links", "No link was found"),
        ("connectivity", "Conditional TE", "conditioned on all other variables"),
        ("stability --n-subsamples 2 --links", "a → b", "Worst rank"),
        ("te --source a --target b", "Local transfer entropy: a → b", "95% interval"),
        ("te --source a --target b --by-lag --max-lag 3", "by lag: a → b", "all the lags"),
        ("te --source a --target b --window 1000", "1,000 steps", "all the windows"),
    ],
)
def test_every_command_writes_a_picture_and_a_report(cli, table, tmp_path, command, drawn, said):
    status, output, _ = cli(*command.split(), tmp_path / table, "--out=r.svg", "--out=r.HTML")
    assert (status, bool(output)) == (0, True)
    assert drawn in Path("r.svg").read_text("utf-8")
    page = Path("r.HTML").read_text("utf-8")
    assert said in page
    assert "table.csv" in page
    assert str(tmp_path) not in page


def test_a_report_says_what_was_left_out(cli, tmp_path):
    pd.DataFrame(chain(500)).assign(flat=1).to_csv(tmp_path / "t.csv", index=False)
    outputs = ["--out", tmp_path / "r.html", "--out", tmp_path / "r.png"]
    assert cli("drivers", tmp_path / "t.csv", "--drop", "d", *outputs)[0] == 0
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "as asked: &#39;d&#39;" in page
    assert "linked to nothing: &#39;flat&#39;" in page
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")


def test_dates_reach_json_as_text(cli, tmp_path):
    days = pd.date_range("2024-01-01", periods=400, name="date")
    pd.DataFrame(chain(400), days).to_csv(tmp_path / "t.csv")
    options = ["--source=a", "--target=b", "--window=200", "--out", tmp_path / "te.json"]
    assert cli("te", tmp_path / "t.csv", *options)[0] == 0
    rows = json.loads((tmp_path / "te.json").read_text())["table"]
    assert rows[0]["date"].startswith("2024-04-10")


@pytest.mark.parametrize("command", ["drivers", "discover", "connectivity"])
def test_a_terminal_gets_what_fits_and_a_pipe_everything(cli, tmp_path, monkeypatch, command):
    names = [f"\x1b[31m{'Lactobacillus_' * 5}{letter}" for letter in "abcd"]
    pd.DataFrame(chain(500)).set_axis(names, axis=1).to_csv(tmp_path / "t.csv", index=False)
    piped = cli(command, tmp_path / "t.csv")[1]
    assert names[0].replace("\x1b", r"\x1b") in piped

    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    _, shown, errors = cli(command, tmp_path / "t.csv")
    assert max(map(len, shown.splitlines())) <= 80
    assert "\x1b" not in piped + shown + errors
    assert "bacillus_a" in shown
    assert "columns; a pipe or --out gets them all" in errors


def test_one_wide_row_is_listed_downwards_in_a_terminal(cli, table, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    lines = cli("te", table, "--source=a", "--target=b")[1].splitlines()
    assert (lines[0].split(), lines[-1].split()) == (["source", "a"], ["sign", "1"])


def test_discover_writes_each_format_and_drivers_reads_the_graph(cli, table):
    outputs = ["--out", "g.json", "--out", "g.csv", "--out", "g.GraphML", "--adjacency", "m.csv"]
    status, output, _ = cli("discover", table, "--max-lag", 2, "--alpha", 0.01, *outputs)
    assert (status, len(output.splitlines())) == (0, 3)
    graph = tg.CausalGraph.load("g.json")
    assert links(graph) == set(nx.read_graphml("g.GraphML").edges) == {("a", "b"), ("b", "c")}
    assert len(pd.read_csv("g.csv").dropna()) == 2
    pd.testing.assert_frame_equal(
        pd.read_csv("m.csv", index_col=0), graph.adjacency(), check_names=False
    )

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
        ("discover table.csv --adjacency table.csv", "is an input"),
        ("discover table.csv --adjacency m.csv --out m.csv", "both --out and --adjacency"),
        ("drivers table.csv --no-prune --adjacency m.csv", "needs a graph"),
        ("connectivity table.csv --out m.graphml", "end its name in"),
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


def test_plotting_and_templates_load_only_when_asked_for(table):
    command = [sys.executable, "-X", "importtime", "-m", "tegraph", "drivers", table, "--out=d.csv"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "matplotlib" not in run.stderr
    assert "jinja2" not in run.stderr


def test_undirected_pairs_are_counted_and_on_request_listed_and_exported(cli, table, monkeypatch):
    discover, pairs = drivers.discover_with_analysis, undirected_table([("a", "d", 0.2, 1, 0, 0)])

    def with_a_pair(data, **options):
        graph, analysis = discover(data, **options)
        return replace(graph, undirected=pairs), analysis

    monkeypatch.setattr(drivers, "discover_with_analysis", with_a_pair)
    _, output, errors = cli("discover", table, "--undirected", "--out=pairs.csv")
    assert "Undirected pairs: 1." in errors
    assert output.splitlines()[1].split()[:3] == ["a", "d", "0.2"]
    assert pd.read_csv("pairs.csv").information.tolist() == [0.2]
    for command in ("discover", "drivers"):
        for flags in ([], ["--undirected"]):
            cli(command, table, "--out=g.graphml", *flags)
            assert nx.read_graphml("g.graphml").has_edge("d", "a") == bool(flags)


@pytest.mark.parametrize(
    "command",
    ["drivers", "te --source a --target b", "te --source a --target b --by-lag --max-lag 1"],
)
def test_the_test_can_be_chosen(cli, tmp_path, command):
    path, out = tmp_path / "t.csv", tmp_path / "t.json"
    pd.DataFrame(chain(100))[["a", "b"]].to_csv(path, index=False)
    assert cli(*command.split(), path, "--test", "permutation", "--out", out)[0] == 0
    assert json.loads(out.read_text())["settings"]["test"] == "permutation"
