import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import chain, delayed, links, pair

import tegraph as tg

STORED = Path(__file__).parent / "stored" / "checkpoint-v1.jsonl"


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
    data = chain(400)
    data["bent"] = delayed(data["d"]) ** 2 + data["a"] / 9
    options = {"pruner": ["pairwise", "conditional"], "checkpoint": path}
    expected, whole = tg.discover(data, **options), path.read_bytes()
    assert "ksg" in expected.estimators.values()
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
