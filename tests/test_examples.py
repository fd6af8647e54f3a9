"""Every script in examples/, on sizes small enough for a test."""

import ast
import importlib
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from support import delayed, ignore_warnings

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"

pytestmark = ignore_warnings


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module


@pytest.fixture
def run(example, tmp_path, capsys):
    """Run a script with its output in `tmp_path`, and give what it printed."""

    def run(name, *arguments):
        example(name).main([*map(str, arguments), "--out", str(tmp_path)])
        return capsys.readouterr().out

    return run


@pytest.fixture
def saved(tmp_path):
    """Read a table that a script saved, with so many index columns."""
    return lambda name, depth=1: pd.read_csv(tmp_path / f"{name}.csv", index_col=[*range(depth)])


def test_scripts_import_only_the_public_interface_and_are_all_in_the_index():
    index = (ROOT / "docs" / "examples.md").read_text("utf-8")
    for script in EXAMPLES.glob("*.py"):
        imports = [
            ast.unparse(node)
            for node in ast.walk(ast.parse(script.read_text("utf-8")))
            if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        assert {line for line in imports if "tegraph" in line} <= {"import tegraph as tg"}
        assert f"`{script.name}`" in index


def test_full_sets_the_long_sizes_and_a_later_option_overrides_it(example):
    parser = example("helpers").command_line("", runs=(2, 50), steps=(10, 99))
    assert parser.parse_args([]).runs == 2
    options = parser.parse_args(["--full", "--steps", "7"])
    assert (options.runs, options.steps) == (50, 7)


def test_pruning_recovers_the_outte_that_bystanders_hide(run, saved):
    run("outte_curves", "--runs", 1, "--lengths", 10, 300)
    curves = saved("outte-curves", 4).xs((6, 300), level=["bystanders", "steps"])
    pruned = curves.xs("pruned", level="pruning")
    assert pruned.truth.tolist() == pytest.approx([1, 0, 0, 1, 2, 1, 0, 0, 0, 0, 2, 1])
    assert pruned.corrected.tolist() == pytest.approx(pruned.truth.tolist(), abs=0.05)
    assert curves["plug-in"][7, "unpruned"] < 0.5


def test_an_error_has_settled_only_once_it_stays_low(example):
    errors = pd.Series([0.0, 0.3, 0.05, 0.01], pd.Index([5, 10, 20, 40], name="steps"))
    assert example("outte_curves").settles_at(errors) == 20
    assert np.isnan(example("outte_curves").settles_at(errors + 0.1))


def test_both_procedures_rank_the_stand_ins_planted_driver_first(run, saved):
    assert "SIMULATED" in run("outte_saliva", "--taxa", 15)
    for procedure in ("paper", "defaults"):
        assert saved(f"saliva-{procedure}-watched")["rank"].tolist() == [1]
    sums = saved("saliva-paper-table-IV", 2).value
    assert sums["out_te_sum"].idxmax().startswith("Planted driver")


def test_the_fit_finds_a_power_laws_exponent(example):
    saliva = example("outte_saliva")
    sizes = np.arange(50) + 0.5
    values = np.r_[np.repeat(sizes, np.rint(1e5 / sizes**2).astype(int)), 50]
    assert saliva.power_law(saliva.histogram(values))["exponent"] == pytest.approx(-2, abs=0.01)


def test_the_planted_driver_survives_every_variant_but_the_control(run, saved):
    run("outte_stability", "--taxa", 15, "--subsamples", 2)
    variants = saved("stability-variants")
    control = variants.index.str.startswith("Control")
    assert (variants["Planted driver"][~control] == 1).all()
    assert variants["its OutTE"][control].max() < variants["its OutTE"][~control].min() / 2
    assert saved("stability-subsamples").rank_worst.iloc[0] == 1


def test_the_papers_drivers_are_found_by_name_in_the_saliva_table(example, saliva):
    microbiome = example("microbiome")
    counts, watched = microbiome.load(microbiome.taxa_command_line("").parse_args([str(saliva)]))
    assert microbiome.called("Fusobacterium", counts) == [
        "Fusobacterium [ASV00017]",
        "Fusobacterium nucleatum [ASV00121]",
    ]
    pooled = example("outte_stability").pooled(counts, watched)
    assert microbiome.called("Corynebacterium durum", pooled) == ["Corynebacterium durum"]
    assert pooled.sum(axis=1).tolist() == pytest.approx(counts.sum(axis=1).tolist())


def test_the_saved_agm_results_are_those_that_the_benchmarks_page_quotes(run, saved):
    run("agm_tables")
    page = (ROOT / "docs" / "agm-benchmarks.md").read_text("utf-8")
    for number, label in enumerate(("Sweep of λ", "0–9 noise", "1–10 copies"), start=1):
        cells = re.search(rf"^\| {label}.*", page, re.MULTILINE)[0].split("|")[2:8]
        table = saved(f"agm-table-{number}").loc[["tegraph", "AGM-TE, published"]]
        found = [*table["LG causal"], *table["JP causal"]]
        assert found == pytest.approx([float(cells[at]) for at in (0, 2, 3, 5)], abs=5e-5)


def test_saved_runs_are_averaged_over_their_seeds(example, tmp_path):
    runs = [{"case": {"n": n, "seed": s}, "result": {"te": n + s}} for n in (1, 5) for s in (0, 2)]
    (path := tmp_path / "runs.jsonl").write_text("\n".join(map(json.dumps, runs)))
    assert example("agm_tables").mean_of_runs(path).te.to_dict() == {1: 2, 5: 6}


def test_agm_nears_the_truth_in_both_systems(run, saved):
    run("agm_convergence", "--lengths", 1000, "--runs", 1, "--trainings", 1, "--steps", 1000)
    lengths, trainings = saved("agm-lengths", 3), saved("agm-trainings", 2)
    # About three standard errors of JP at this length.
    assert (lengths["mean"] - lengths.truth).abs().max() < 0.08
    assert (trainings["max"] - trainings.truth).abs().max() < 0.08


def test_the_inputs_sharpen_forecasts_of_the_regions_and_not_the_reverse(run, saved):
    run("agm_forecasts", "--steps", 600)
    table = saved("agm-forecasts", 2)
    assert table["inside 95% interval"]["Y"].tolist() == pytest.approx([0.95, 0.95], abs=0.04)
    errors = table["squared error"].unstack()
    ratios = errors["with the source"] / errors["own past"]
    assert ratios["Y"] < 0.8
    assert ratios["X"] == pytest.approx(1, abs=0.1)


def test_true_links_between_spiking_regions_outweigh_the_absent_ones(run, saved):
    # Links this weak need more steps than agm could train on in a test.
    run("agm_regions", "--estimator", "gaussian")
    table = saved("agm-regions", 2)
    assert (table["weakest true link"] > table["all absent links"]).all()


def test_recordings_with_different_regions_are_averaged_and_compared(run, saved, tmp_path):
    rng, files = np.random.default_rng(0), [tmp_path / "one.npz", tmp_path / "two.npz"]
    for file, regions in zip(files, (["V1", "LM", "AL", "AL"], ["V1", "LM", "LM"]), strict=True):
        spikes = rng.poisson(1, (600, len(regions)))
        spikes[:, 1] = rng.poisson(0.2 + 2 * delayed(spikes[:, 0]))
        np.savez(file, spikes=spikes.reshape(6, 100, -1), region=regions)
    (anatomy := tmp_path / "anatomy.csv").write_text(",AL,LM,V1\nAL,0,0,0\nLM,0,0,0\nV1,0,1,0\n")
    printed = run("agm_recordings", *files, "--anatomy", anatomy)
    assert saved("agm-recordings").stack().idxmax() == ("V1", "LM")
    assert float(re.search(r"anatomy: ([\d.]+)", printed)[1]) > 0.95


def test_without_recordings_a_stand_in_is_announced(run, saved):
    assert "SIMULATED" in run("agm_recordings", "--steps", 4000, "--regions", "driver", "primary")
    assert saved("agm-recordings").stack().idxmax() == ("driver", "primary")


def test_mixed_estimators_find_the_link_that_a_linear_one_misses():
    found = runpy.run_path(str(EXAMPLES / "mixing.py"))
    assert found["linear"].children("cause") == ["linear"]
    for graph in (found["mixed"], found["staged"]):
        assert graph.children("cause") == ["linear", "squared"]
    assert found["drivers"].index[0] == "cause"


def test_the_exported_graphml_holds_links_and_outte(run, tmp_path):
    assert "Downstream of I: ['R', 'X']" in run("export")
    graph = nx.read_graphml(tmp_path / "export-isxr.graphml")
    assert set(graph.edges) == {("I", "X"), ("I", "R"), ("S", "X")}
    assert graph.nodes["I"]["out_te"] == pytest.approx(2, abs=0.02)


def test_the_plugin_works_and_leaves_the_environment_as_it_was():
    before = importlib.util.find_spec("tegraph_copula")
    script = [sys.executable, EXAMPLES / "install_plugin.py"]
    printed = subprocess.run(script, capture_output=True, text=True, check=True).stdout
    te = {name: float(value) for name, value in map(str.split, printed.splitlines()[-3:])}
    assert te["copula"] == pytest.approx(te["truth"], abs=0.02)
    assert te["gaussian"] < te["truth"] / 2
    importlib.invalidate_caches()
    assert importlib.util.find_spec("tegraph_copula") == before
