import errno
import json
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from support import TEXTBOOK, chain, delayed, ignore_warnings, links, pair

import tegraph as tg

STORED = Path(__file__).parents[1] / "stored" / "checkpoint-v1.jsonl"


class Counting(tg.Pruner):
    """`greedy`, noting the targets that it is asked about."""

    def __init__(self):
        self.asked = []

    def select(self, task):
        self.asked.append(task.target)
        return tg.pruner("greedy").select(task)


def interrupting(after):
    def progress(done, total):
        if done >= after:
            raise KeyboardInterrupt

    return progress


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@pytest.mark.parametrize("estimator", ["auto", "discrete"])
def test_an_interrupted_run_resumes_where_it_stopped(path, estimator):
    data, pruner = chain(), Counting()
    options = {"estimator": estimator, "pruner": pruner, "n_jobs": 1}
    with pytest.raises(KeyboardInterrupt):
        tg.discover(data, checkpoint=path, progress=interrupting(3), **options)
    graph = tg.discover(data, checkpoint=path, **options)
    assert pruner.asked[:4] == [0, 1, 2, 3]
    n_asked = len(pruner.asked)
    assert tg.discover(data, checkpoint=path, **options) == graph
    assert len(pruner.asked) == n_asked
    assert graph == tg.discover(data, **options)


def test_a_cut_at_any_byte_ends_in_the_same_graph(path):
    data, _ = with_a_square()
    options = {"pruner": ["pairwise", "conditional"], "checkpoint": path}
    expected, whole = tg.discover(data, **options), path.read_bytes()
    assert "gam" in expected.estimators.values()
    for length in [0, 9, *np.random.default_rng(0).integers(len(whole), size=4)]:
        path.write_bytes(whole[:length])
        assert tg.discover(data, **options) == expected
        assert sorted(path.read_bytes().split(b"\n")) == sorted(whole.split(b"\n"))


def test_a_killed_process_loses_only_the_target_in_flight(path):
    script = f"""
import os, tegraph as tg
data = tg.simulate.var(9, 500).data
tg.discover(data, checkpoint={str(path)!r}, progress=lambda done, _: done == 5 and os._exit(9))
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    data, reports = tg.simulate.var(9, 500).data, []
    graph = tg.discover(data, checkpoint=path, progress=lambda done, _: reports.append(done))
    assert (reports, graph) == ([6, 7, 8, 9], tg.discover(data))


def test_a_batched_estimator_resumes_without_training(path, monkeypatch):
    graph = tg.discover(pair(200), estimator="agm", checkpoint=path)
    monkeypatch.setattr("tegraph_agm.fitting.train", None)
    assert tg.discover(pair(200), estimator="agm", checkpoint=path) == graph
    assert links(graph) == {("x", "y")}


def test_a_pruner_of_the_whole_network_is_not_run_twice(path):
    runs = []

    class Whole(tg.Pruner):
        def prune(self, problem):
            runs.append(len(problem.tasks))
            return map(tg.pruner("greedy").select, problem.tasks)

    graphs = [tg.discover(chain(), pruner=Whole(), checkpoint=path) for _ in range(2)]
    assert (runs, graphs[0]) == ([4], graphs[1])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"data": chain(300, seed=1)}, "other data"),
        ({"data": [chain(150, seed=0)] * 2}, "other data"),
        ({"alpha": 0.01}, "alpha"),
        ({"seed": 1}, "seed"),
        ({"max_lag": 2}, "max_lag"),
        ({"mask": np.arange(300) > 9}, "mask"),
        ({"forbidden": [("a", "b")]}, "forbidden"),
        ({"estimator": tg.estimator("discrete", bins=2)}, "estimator"),
        ({"pruner": tg.pruner("greedy", pairs=False)}, "pruner"),
        ({"surrogates": lambda values, rng: values[::-1]}, "surrogates"),
    ],
)
def test_another_run_is_refused_and_the_file_kept(path, change, named):
    run = {"data": chain(300), "estimator": tg.estimator("discrete", bins=3), "checkpoint": path}
    tg.discover(**run)
    before = path.read_bytes()
    with pytest.raises(tg.InputError, match=named):
        tg.discover(**run | change)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"day,a\n1,2\n", "is no checkpoint"),
        (b"notes with no line break", "is no checkpoint"),
        (b"\x80\x04\n\x95", "is no checkpoint"),
        (b'{"format": "tegraph.checkpoint", "version": 99, "run": {}}\n', "later tegraph"),
        (b'{"format": "tegraph.checkpoint", "version": 1, "run": {}}\n[]\n', "other data"),
    ],
)
def test_another_file_is_left_alone(path, content, message):
    path.write_bytes(content)
    with pytest.raises(tg.InputError, match=message):
        tg.discover(pair(), checkpoint=path)
    assert path.read_bytes() == content


def stored_data():
    """Made without random numbers, which a later NumPy may draw otherwise."""
    bits = [bin(n**5 // 7).count("1") % 2 for n in range(300)]
    return {"x": bits, "y": delayed(bits), "z": bits[::-1]}


def test_a_checkpoint_of_format_1_resumes(path):
    shutil.copy(STORED, path)
    reports = []
    graph = tg.discover(stored_data(), checkpoint=path, progress=lambda n, _: reports.append(n))
    assert (reports, links(graph)) == ([3], {("x", "y")})
    assert json.loads(path.read_text().splitlines()[0])["version"] == 2
    assert tg.discover(stored_data(), checkpoint=path, progress=pytest.fail) == graph


@pytest.mark.parametrize("stored", ["v2", "v2-method-2"])
def test_a_checkpoint_of_format_2_resumes_and_is_what_this_method_gives(path, stored):
    """If this fails after a change of the method, raise `METHOD` and store a new file beside it."""
    shutil.copy(STORED.with_name(f"checkpoint-{stored}.jsonl"), path)
    graph = tg.discover(stored_data(), checkpoint=path, progress=pytest.fail)
    assert json.loads(path.read_text().splitlines()[0])["method"] == {"tegraph": 2}
    afresh = tg.discover(stored_data())
    assert links(graph) == links(afresh) == {("x", "y")}
    assert graph.edges.pvalue[0] == pytest.approx(afresh.edges.pvalue[0], rel=1e-6, abs=0)


def as_release_wrote_it(path, data, **options):
    """Format 1 and method 1, cut short after two targets."""
    tg.discover(data, checkpoint=path, n_jobs=1, **options)
    header, *jobs = map(json.loads, path.read_text().splitlines())
    jobs = [job for job in jobs if job["job"].startswith("0 first")][:2]
    lines = [{"format": header["format"], "version": 1, "run": header["run"]}]
    lines += [{key: job[key] for key in ("job", "targets", "warnings", "notes")} for job in jobs]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path.read_bytes()


def copying(n_symbols):
    rng = np.random.default_rng(0)
    x, noise = rng.integers(n_symbols, size=(2, 12_000))
    data = {"x": x + 0.5, "y": np.where(rng.random(len(x)) < 0.9, delayed(x), noise) + 0.5}
    return data, {"estimator": tg.estimator("discrete", bins=n_symbols), "max_lag": 1, "history": 1}


def with_a_walk():
    walk = np.random.default_rng(1).normal(size=400).cumsum()
    return chain(400) | {"walk": walk}, {"estimator": "gaussian"}


def with_a_square():
    data, noise = chain(400), np.random.default_rng(1).normal(size=400)
    return data | {"square": delayed(data["d"]) ** 2 + noise / 9}, {}


@pytest.mark.parametrize(("case", "reason"), [(with_a_walk, "drifting"), (with_a_square, "auto")])
def test_method_1_is_left_alone_where_the_computation_has_changed(path, case, reason):
    data, options = case()
    before = as_release_wrote_it(path, data, **options)
    with pytest.raises(tg.InputError, match=rf"{reason}.*resume it with tegraph 0\.1\.0"):
        tg.discover(data, checkpoint=path, **options)
    assert path.read_bytes() == before


def test_method_1_is_left_alone_where_it_switched_an_estimator_and_this_run_does_not(path):
    before = STORED.read_text().replace("0 first 0 1", "0 handed-over 0 1")
    path.write_text(before)
    with pytest.raises(tg.InputError, match="switches estimators"):
        tg.discover(stored_data(), checkpoint=path)
    assert path.read_text() == before


@ignore_warnings
@pytest.mark.parametrize("n_symbols", [52, 53])
def test_method_1_resumes_only_while_its_robust_test_could_run(path, n_symbols):
    """12,000 samples × 53² pairs of symbols is the first count above 2²⁵."""
    data, options = copying(n_symbols)
    header = as_release_wrote_it(path, data, **options).decode().splitlines()[0]
    line = STORED.read_text().splitlines()[2]  # x drives y
    path.write_text(before := f"{header}\n{line}\n")
    if n_symbols == 52:
        reports = []
        tg.discover(data, checkpoint=path, progress=lambda n, _: reports.append(n), **options)
        assert reports == [2]
    else:
        with pytest.raises(tg.InputError, match="too large for the robust test"):
            tg.discover(data, checkpoint=path, **options)
        assert path.read_text() == before


def test_a_setting_that_only_the_file_has_is_another_run(path):
    before = STORED.read_text().replace('"run": {', '"run": {"test": "0", ')
    path.write_text(before)
    with pytest.raises(tg.InputError, match=r"settings \('test'"):
        tg.discover(stored_data(), checkpoint=path)
    assert path.read_text() == before


def test_any_changed_digit_is_noticed_and_changes_nothing(path):
    options = {"estimator": "gaussian", "checkpoint": path, **TEXTBOOK}
    expected, whole = tg.discover(chain(200), **options), path.read_bytes()
    digits = [at for at, code in enumerate(whole) if chr(code).isdigit()]
    version = whole.index(b'"version": 2') + len(b'"version": ')
    for at in [version, *np.random.default_rng(0).choice(digits, 120, replace=False)]:
        path.write_bytes(
            whole[:at] + str((int(chr(whole[at])) - 1) % 10).encode() + whole[at + 1 :]
        )
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always")
            assert tg.discover(chain(200), **options) == expected
        # The 17th digit of a number may change and leave it the same number.
        assert heard or json.loads(line_at(whole, at)) == json.loads(line_at(path.read_bytes(), at))
        assert sorted(path.read_bytes().split(b"\n")) == sorted(whole.split(b"\n"))


def line_at(content, at):
    return content.split(b"\n")[content[:at].count(b"\n")]


def test_only_the_damaged_target_runs_again(path):
    pruner = Counting()
    tg.discover(chain(200), pruner=pruner, checkpoint=path, n_jobs=1)
    path.write_bytes(path.read_bytes().replace(b'"target": 2', b'"target": 1'))
    with pytest.warns(tg.TegraphWarning, match="damaged in 1 of its lines"):
        tg.discover(chain(200), pruner=pruner, checkpoint=path, n_jobs=1)
    assert pruner.asked == [0, 1, 2, 3, 2]


@pytest.mark.parametrize(
    "change", [('"source": 0', '"source": 7'), ('"history": [1]', '"history": [9]'), ("]]", "]")]
)
def test_a_line_of_format_1_that_cannot_be_right_runs_again(path, change):
    path.write_text(STORED.read_text().replace(*change))
    with pytest.warns(tg.TegraphWarning, match="damaged"):
        assert tg.discover(stored_data(), checkpoint=path) == tg.discover(stored_data())


@pytest.mark.parametrize(("stored", "release"), [("v1", r"0\.1\.0"), ("v2", r"0\.2\.0")])
def test_another_method_is_never_mixed_in(path, monkeypatch, stored, release):
    before = STORED.with_name(f"checkpoint-{stored}.jsonl").read_bytes()
    path.write_bytes(before)
    monkeypatch.setattr("tegraph.running.fingerprint.METHOD", 99)
    with pytest.raises(tg.InputError, match=f"resume it with tegraph {release}"):
        tg.discover(stored_data(), checkpoint=path)
    assert path.read_bytes() == before


def test_format_1_says_what_resumes_it_where_the_data_are_now_read_otherwise(path):
    shutil.copy(STORED, path)
    with pytest.raises(tg.InputError, match=r"tegraph 0\.1\.0 read the data otherwise: time="):
        tg.discover(stored_data() | {"z": np.arange(300) % 3}, checkpoint=path)
    assert path.read_bytes() == STORED.read_bytes()


def test_a_full_disk_costs_the_checkpoint_and_not_the_run(path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.warns(tg.TegraphWarning, match="run.checkpoint takes no more"):
        assert tg.discover(chain(), checkpoint=path) == tg.discover(chain())
