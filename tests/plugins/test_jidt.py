"""JIDT inside tegraph, on the real JVM."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import naive
import numpy as np
import pytest
from support import TEXTBOOK, chain, delayed, ignore_warnings, links, pair, random_trials

import tegraph as tg
from tegraph.numerics.cores import own_cores

pytestmark = pytest.mark.usefixtures("java")


@ignore_warnings
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("native", ["discrete", "gaussian", "ksg"])
def test_native_estimates_equal_jidts(native, seed):
    rng = np.random.default_rng(seed)
    trials = random_trials(rng, "discrete" if native == "discrete" else "gaussian", 0.01)
    if native == "ksg":
        trials = [{n: v + rng.normal(size=v.shape) for n, v in t.items()} for t in trials]
    source, target, given = (p.tolist() for p in np.split(rng.permutation([*"abcde"]), [2, 3]))
    options = {"given": given[: seed % 3], "lags": [[1], [2], [1, 3]][seed // 4]}
    options |= {"history": 1 + seed % 2, "adjust": False, "unit": ["nats", "bits"][seed % 2]}
    ours, theirs = (
        tg.transfer_entropy(trials, source, target, estimator=name, **options)
        for name in (native, f"jidt-{native}")
    )
    assert ours.raw == pytest.approx(theirs.raw, abs=1e-9)
    assert theirs.local.mean() == pytest.approx(theirs.raw, abs=1e-9)
    if native != "gaussian":
        np.testing.assert_allclose(ours.local, theirs.local, atol=1e-9)
    if native == "ksg":
        assert ours.value == pytest.approx(theirs.value, abs=1e-9)
    if native == "discrete":
        roles = source, target, options["given"], options["lags"], options["history"]
        nats = max(naive.discrete_cmi(*naive.te_samples(trials, *roles), corrected=True), 0)
        assert theirs.value == pytest.approx(nats / np.log(2) ** (seed % 2), abs=1e-9)


def test_k_and_the_theiler_window_reach_jidt():
    data = {name: values.cumsum() for name, values in pair(500).items()}
    estimators = (tg.estimator(name, k=7, theiler=9) for name in ("ksg", "jidt-ksg"))
    ours, theirs = (
        tg.transfer_entropy(data, "x", "y", estimator=e, **TEXTBOOK) for e in estimators
    )
    assert ours.raw == pytest.approx(theirs.raw, abs=1e-9)


def test_ties_do_not_inflate_ksg_or_make_it_random():
    data = {name: np.round(values) for name, values in pair(4000).items()}
    first, second = (tg.transfer_entropy(data, "x", "y", estimator="jidt-ksg").raw for _ in "12")
    assert first == second == pytest.approx(0.29, abs=0.05)


def test_real_numbers_are_binned_and_any_symbols_relabelled():
    result = tg.transfer_entropy(pair(), "x", "y", estimator="jidt-discrete")
    assert "4 quantile bins" in result.notes[0]
    assert result.raw == pytest.approx(
        tg.transfer_entropy(pair(), "x", "y", estimator="discrete").raw, abs=0.005
    )
    codes = {name: np.digitize(values, [-1, 1]) for name, values in pair().items()}
    forms = (codes, {name: np.array([-7, 0, 2**40])[values] for name, values in codes.items()})
    plain, odd = (tg.transfer_entropy(f, "x", "y", estimator="jidt-discrete").raw for f in forms)
    assert plain == pytest.approx(odd)


def test_a_noiseless_copy_is_finite_and_says_so():
    data = {"x": pair()["x"], "y": delayed(pair()["x"])}
    with pytest.warns(tg.TegraphWarning, match="unbounded"):
        assert 5 < tg.transfer_entropy(data, "x", "y", estimator="jidt-gaussian").value < np.inf


@pytest.mark.parametrize("workers", ["threads", "processes"])
@pytest.mark.parametrize("name", ["jidt-discrete", "jidt-ksg"])
def test_parallel_runs_after_the_jvm_has_started_equal_serial_ones(name, workers):
    pruner = tg.pruner("pairwise")
    pruner.workers = workers
    data = {
        key: values > 0 if name == "jidt-discrete" else values for key, values in pair(200).items()
    }
    serial, parallel = (tg.discover(data, estimator=name, pruner=pruner, n_jobs=n) for n in (1, 2))
    assert serial == parallel
    assert links(serial) == {("x", "y")}


def test_a_long_history_fits_and_a_vast_table_is_refused():
    symbols = np.random.default_rng(0).integers(4, size=(20_000, 24))
    options = {"estimator": "jidt-discrete", "max_lag": 1, "adjust": False}
    with pytest.warns(tg.TegraphWarning, match="too few"):
        assert tg.transfer_entropy(symbols, 0, 1, history=14, **options).raw < 0.01
    with pytest.raises(tg.InputError, match=r"too large for JIDT.*use fewer"):
        tg.transfer_entropy(symbols, list(range(12)), list(range(12, 24)), history=1, **options)


def test_the_jar_may_be_named(tmp_path):
    jar = tmp_path / "my jidt.jar"
    jar.write_bytes(Path(find_spec("idtxl").origin).with_name("infodynamics.jar").read_bytes())
    named = tg.transfer_entropy(chain(), "a", "b", estimator=tg.estimator("jidt-gaussian", jar=jar))
    assert named.raw == tg.transfer_entropy(chain(), "a", "b", estimator="jidt-gaussian").raw
    (tmp_path / "notes.jar").write_text("no archive")
    for wrong in ("absent.jar", "notes.jar"):
        with pytest.raises(tg.PluginError, match=r"is not JIDT's infodynamics\.jar; name that"):
            tg.transfer_entropy(
                chain(), "a", "b", estimator=tg.estimator("jidt-ksg", jar=tmp_path / wrong)
            )


@pytest.mark.parametrize(
    ("setup", "remedy"),
    [
        (
            "import jpype._jvmfinder as f; f.JVMFinder.find_libjvm = lambda *_: None",
            "apt install default-jre-headless",
        ),
        ("import sys; sys.modules['idtxl'] = None", "tegraph[jidt]"),
    ],
    ids=["no Java", "no jar"],
)
def test_what_is_missing_gets_one_sentence(setup, remedy, tmp_path):
    tg.TimeSeries(pair(50)).to_frame().to_csv(tmp_path / "pair.csv", index=False)
    command = [sys.executable, "-c", f"{setup}; from tegraph.cli import main; main()"]
    arguments = ["te", tmp_path / "pair.csv", "--source=x", "--target=y", "--estimator=jidt-ksg"]
    run = subprocess.run([*command, *arguments], capture_output=True, text=True)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert remedy in run.stderr


@pytest.mark.parametrize(
    "start",
    [
        "tg.estimator('jidt-ksg').start(); np.linalg.inv(np.eye(300))",
        "import jpype; jpype.startJVM()",  # as an IDTxl script does
    ],
)
def test_large_matrices_survive_a_running_jvm(start):
    work = "tg.connectivity(tg.simulate.null('evoked', 150, 3000).data, estimator='gaussian')"
    code = f"import numpy as np, tegraph as tg; {start}; {work}"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_nan_from_jidt_is_an_error_and_not_the_upper_limit(java, monkeypatch):
    monkeypatch.setattr("tegraph_jidt.continuous._Continuous._compute", lambda *_: np.nan)
    with pytest.raises(tg.PluginError, match="'jidt-gaussian' returned NaN"):
        tg.transfer_entropy(pair(100), "x", "y", estimator="jidt-gaussian")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_signals_work_as_ever_beside_java(java, name, tmp_path):
    script = f"""
import os, signal, time, tegraph as tg
tg.estimator("jidt-ksg").start()
try:
    os.kill(os.getpid(), signal.{name})
    time.sleep(30)
except KeyboardInterrupt:
    os._exit(7)
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False)
    assert run.returncode == {"SIGINT": 7, "SIGTERM": -15}[name]
    assert not list(tmp_path.iterdir())


def test_jidts_neighbour_search_keeps_to_its_jobs_cores(java):
    estimator, (x, y) = tg.estimator("jidt-ksg"), np.random.default_rng(0).normal(size=(2, 50, 1))
    with own_cores(1):
        assert (
            estimator._compute(lambda c: str(c.getProperty("NUM_THREADS")), x, y, x[:, :0]) == "1"
        )
