"""Every installed plugin conforms and combines with every other; wrong ones are caught."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import OneMethod, delayed, ignore_warnings, pair

import tegraph as tg
from tegraph.contracts import Level, Selection
from tegraph.testing import ConformanceError, check_estimator, check_pruner

INSTALLED = tg.plugins().query("available")
ESTIMATORS, PRUNERS = (
    INSTALLED.name[INSTALLED.kind == k].tolist() for k in ("estimator", "pruner")
)
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    if request.param.startswith("jidt"):
        request.getfixturevalue("java")
    return request.param


def test_each_estimator_conforms(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("pruner", PRUNERS)
def test_each_pruner_conforms(pruner):
    check_pruner(pruner)


@ignore_warnings
@pytest.mark.parametrize("pruner", PRUNERS)
def test_each_estimator_and_each_pruner_give_out_te_and_in_te(estimator, pruner):
    x, *noise = np.random.default_rng(1).normal(size=(3, 250))
    data = {"x": x, "y": delayed(x) + 0.6 * noise[0], "idle": noise[1]}
    table = tg.key_drivers(
        data, estimator=estimator, pruner=pruner, alpha=0.02, n_jobs=1, progress=False
    )
    assert (table.out_degree["x"], table.in_degree["y"]) == (1, 1)
    assert table.out_te[["y", "idle"]].max() < 0.05  # a chance link is weak
    # The truth is 0.66 nats, of which two bins keep a third.
    assert 0.15 < table.out_te["x"] == pytest.approx(table.in_te["y"])
    assert table.out_te["x"] < 0.8


def wrong(cmi, **methods):
    return type("Wrong", (OneMethod,), {"cmi": staticmethod(cmi), **methods})()


RIGHT, COUNTED = tg.estimator("gaussian").cmi, tg.estimator("discrete").cmi


@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        (wrong(lambda x, y, z: RIGHT(x, y, z) / np.log(2)), "in nats"),
        (wrong(lambda x, y, z: COUNTED(x, y, z) / np.log(2)), "in nats"),
        (wrong(lambda x, y, z: RIGHT(x, y, z[:, :0])), "conditions on"),
        (wrong(lambda x, y, z: RIGHT(x[:, :1], y, z)), "every column"),
        (wrong(lambda x, y, z: RIGHT(x, y, z) if x.std() else np.nan), "constant"),
        (wrong(lambda x, y, z: RIGHT(x, y, z) + np.random.default_rng().random() / 1e4), "repeats"),
        (wrong(lambda x, y, z: RIGHT(np.multiply(x, 2, out=x), y, z)), "spares its input"),
        (wrong(RIGHT, local=lambda self, x, y, z: x[:, 0]), "local values"),
    ],
)
def test_a_wrong_estimator_fails(estimator, check):
    with pytest.raises(ConformanceError, match=check):
        check_estimator(estimator)


class KeepsNothing(tg.Pruner):
    def select(self, task):
        return Selection(task.target, [])


class IgnoresTheFamily(tg.Pruner):
    def select(self, task):
        search = task.search(task.past)
        pvalues = {term: search.test([term], Level(1, 1)) for term in task.candidates}
        return Selection(
            task.target, task.links({t: p for t, p in pvalues.items() if p < task.level.alpha})
        )


class RollsTheSeries(tg.Pruner):
    def select(self, task):
        embedding, values = task.embedding, task.embedding.series.values.T
        shifted = {
            t: delayed(values[embedding.variable(t)], embedding.lag(t)) for t in task.candidates
        }
        strong = [t for t in shifted if np.corrcoef(shifted[t], values[task.target])[0, 1] > 0.3]
        return Selection(task.target, task.links(dict.fromkeys(strong, 1e-6)))


@pytest.mark.parametrize(
    ("pruner", "check"),
    [
        (KeepsNothing(), "finds links"),
        (IgnoresTheFamily(), "allows for the search"),
        (RollsTheSeries(), "spans two trials"),
        (RollsTheSeries(), "conditions on"),
    ],
)
def test_a_wrong_pruner_fails(pruner, check):
    with pytest.raises(ConformanceError, match=check):
        check_pruner(pruner)


@pytest.mark.filterwarnings("ignore:::tigramite")
def test_the_pcmci_example_says_when_trials_are_too_short(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES / "tegraph-pcmci")
    pruner = importlib.import_module("tegraph_pcmci.pruner").PCMCI()
    trials = [pair(4, seed) for seed in range(100)]
    with pytest.raises(tg.InputError, match=r"runs of 5 .* lower max_lag and history"):
        tg.discover(trials, pruner=pruner, max_lag=2)
    assert tg.discover(trials, pruner=pruner, max_lag=1, history=1).parents("y") == ["x"]


def test_the_example_packages_install_and_work_by_name(tmp_path):
    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        run = subprocess.run(
            [sys.executable, *arguments],
            capture_output=True,
            text=True,
            env=environment,
            cwd=tmp_path,
        )
        assert run.returncode == 0, run.stderr
        return run.stdout

    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    python("-m", "pip", "install", *offline, "--target", "site", *EXAMPLES.glob("tegraph-*"))
    checks = "tg.testing.check_estimator('copula'); tg.testing.check_pruner('pcmci')"
    assert "tegraph-pcmci" in python(
        "-c", f"import tegraph as tg; {checks}; print(tg.plugins().provider)"
    )

    np.exp(3 * tg.TimeSeries(pair(500)).to_frame()).to_csv(tmp_path / "skewed.csv", index=False)
    np.exp(tg.TimeSeries(pair(500)).to_frame() / 3).to_csv(tmp_path / "mild.csv", index=False)
    linear = tg.transfer_entropy(pair(500), "x", "y").value
    for file, pruner in (("skewed.csv", "greedy"), ("mild.csv", "pcmci:pc_alpha=0.1")):
        output = python("-m", "tegraph", "discover", file, "--estimator=copula", "--pruner", pruner)
        ((source, target, _, te, *_),) = map(str.split, output.splitlines()[1:])
        assert (source, target, float(te)) == ("x", "y", pytest.approx(linear, abs=0.02))
