"""Quick searches on forked processes give the graph of a serial run, and leave nothing behind."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import tegraph as tg
from tegraph.running import forks, workers
from tegraph_pruners.greedy import Greedy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

DATA = tg.simulate.var(8, 600, max_lag=2).data


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(workers, "_SECONDS_THAT_REPAY_FORKS", 0)
    monkeypatch.setattr(workers, "_SECONDS_THAT_SHOW_A_PACE", 0)
    monkeypatch.setattr(forks, "free_memory", lambda: 2**50)
    before = set(multiprocessing.active_children())
    callbacks, gc.callbacks[:] = gc.callbacks[:], []  # an earlier test may have started Java
    yield
    gc.callbacks[:] = callbacks
    assert set(multiprocessing.active_children()) <= before


def doing(action, forkable=True):
    """`greedy`, which first calls ``action(target, whether in a fork)``."""
    home = os.getpid()

    class Acting(Greedy):
        name = "greedy"

        def select(self, task):
            action(task.target, os.getpid() != home)
            return super().select(task)

    Acting.forkable = forkable
    return Acting()


def discover(pruner, n_jobs=3, **options):
    return tg.discover(DATA, estimator="gaussian", pruner=pruner, n_jobs=n_jobs, **options)


def searched_here(forkable=True, **options):
    here = []
    graph = discover(doing(lambda target, _: here.append(target), forkable), **options)
    return sorted(here), graph


@pytest.mark.parametrize("pruner", ["greedy", "conditional", "pairwise"])
def test_the_graph_is_that_of_a_serial_run(pruner):
    assert discover(pruner) == discover(pruner, n_jobs=1)


def test_only_what_allows_it_is_forked(monkeypatch):
    assert searched_here()[0] == [0, 1]
    for options in (
        {"forkable": False},
        {"n_jobs": 1},
        {"surrogates": lambda values, rng: rng.permutation(values), "targets": [0, 1, 2, 3]},
    ):
        assert searched_here(**options)[0] == options.get("targets", list(range(8)))
    monkeypatch.setattr(forks, "free_memory", lambda: 0)
    assert len(searched_here()[0]) == 8


def test_nothing_is_forked_beside_a_runtime_that_hooks_the_collector():
    gc.callbacks.append(lambda *_: None)
    assert searched_here()[0] == list(range(8))


def test_a_killed_or_refused_fork_costs_only_time(monkeypatch):
    def die(target, forked):
        if forked and target == 5:
            os.kill(os.getpid(), signal.SIGKILL)

    def refuse():
        raise BlockingIOError

    serial = discover("greedy", n_jobs=1).edges
    assert len(serial) > 5
    assert discover(doing(die)).edges.equals(serial)
    monkeypatch.setattr(os, "fork", refuse)
    assert discover("greedy").edges.equals(serial)


def test_warnings_and_errors_reach_the_caller():
    def fail(target, _):
        if target == 6:
            raise tg.InputError("not this one")

    with pytest.warns(tg.TegraphWarning, match="From a fork"):
        discover(doing(lambda _, forked: forked and tg.contracts.warn("From a fork.")))
    with pytest.raises(tg.InputError, match="not this one"):
        discover(doing(fail))


def test_an_interruption_stops_the_forks_and_the_checkpoint_resumes(tmp_path):
    def stall(target, forked):
        if forked and target == 7:
            os.kill(os.getppid(), signal.SIGINT)
            time.sleep(600)

    with pytest.raises(KeyboardInterrupt):
        discover(doing(stall), checkpoint=tmp_path / "run")
    here, graph = searched_here(n_jobs=1, checkpoint=tmp_path / "run")
    assert (0 in here, 7 in here) == (False, True)
    assert graph.edges.equals(discover("greedy", n_jobs=1).edges)


def test_forks_end_when_their_caller_is_killed():
    script = """
import os, time, tegraph as tg
from tegraph_pruners.greedy import Greedy
class Slow(Greedy):
    def select(self, task):
        os.write(1, b"%d\\n" % os.getpid())
        time.sleep(0.3)
        return super().select(task)
tg.discover(tg.simulate.var(600, 50).data, estimator="gaussian", pruner=Slow(), n_jobs=2)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as caller:
        next(line for line in caller.stdout if int(line) != caller.pid)
        assert psutil.Process(caller.pid).children()
        caller.kill()
        assert len(caller.stdout.readlines()) < 100  # the pipe ends only when every fork has
