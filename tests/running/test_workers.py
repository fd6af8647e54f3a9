"""The three ways to run on this machine give one graph, and end promptly on Ctrl-C."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from support import chain
from threadpoolctl import threadpool_info, threadpool_limits

import tegraph as tg
from tegraph.numerics.cores import check_cancelled

posix = pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")


def doing(action, sharing="threads"):
    """`greedy`, which first calls ``action(target)``."""

    class Acting(tg.Pruner):
        workers = sharing

        def select(self, task):
            action(task.target)
            return tg.pruner("greedy").select(task)

    return Acting()


def discover(pruner, **options):
    return tg.discover(chain(300), estimator="gaussian", pruner=pruner, **options)


def interrupt():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.mark.parametrize("sharing", ["threads", "processes", "serial"])
def test_the_graph_is_that_of_one_worker(sharing):
    pruner = doing(lambda _: None, sharing)
    graph = discover(pruner, n_jobs=2)
    assert (graph.parents("c"), graph) == (["b"], discover(pruner, n_jobs=1))


def test_a_quick_estimator_runs_in_turn_and_leaves_blas_its_threads():
    def blas():
        return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    seen = set()
    with threadpool_limits(tg.resources.usable_cores(), "blas"):
        discover(doing(lambda _: seen.add((threading.get_ident(), blas()))))
        assert seen == {(threading.get_ident(), blas())}


@posix
def test_an_interruption_stops_the_targets_that_check():
    started, stopped = threading.Barrier(2, timeout=30), threading.Barrier(3, timeout=10)

    def endless(_):
        if started.wait() == 0:
            interrupt()
        try:
            for _ in range(3000):
                check_cancelled()
                time.sleep(0.01)
        finally:
            stopped.wait()

    with pytest.raises(KeyboardInterrupt):
        discover(doing(endless), n_jobs=2)
    stopped.wait()


def test_a_target_that_never_checks_is_not_waited_for_and_the_checkpoint_resumes(tmp_path):
    stalled, released, asked, ended = threading.Event(), threading.Event(), [], []

    def stall(target):
        asked.append(target)
        if target == 3 and not released.is_set():
            stalled.set()
            ended.append(released.wait(30))

    def progress(done, _):
        if done == 3 and stalled.wait(30):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        discover(doing(stall), n_jobs=2, checkpoint=tmp_path / "run", progress=progress)
    assert not ended
    released.set()
    asked.clear()
    graph = discover(doing(stall), n_jobs=1, checkpoint=tmp_path / "run")
    assert (asked[:], graph) == ([3], discover(doing(stall)))


def test_a_cancelled_run_leaves_the_users_threads_usable():
    def fail(_):
        raise tg.InputError("not this one")

    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(tg.InputError, match="not this one"):
            discover(doing(fail), executor=pool)
        assert pool.submit(check_cancelled).exception() is None


def test_processes_are_kept_for_the_next_run_and_replaced_when_one_dies(tmp_path):
    def note(_):
        (tmp_path / str(os.getpid())).touch()

    for _ in range(3):
        discover(doing(note, "processes"), n_jobs=2)
    workers = {int(file.name) for file in tmp_path.iterdir()}
    assert (os.getpid() in workers, len(workers) <= 2) == (False, True)
    idle = [psutil.Process(worker) for worker in workers]
    idle[0].kill()
    while any(worker.is_running() for worker in idle):  # until the pool has noticed
        time.sleep(0.01)
    assert discover(doing(note, "processes"), n_jobs=2).parents("c") == ["b"]
    with pytest.raises(tg.TegraphError, match="checkpoint="):
        discover(doing(lambda _: os._exit(1), "processes"), n_jobs=2)
    assert discover(doing(note, "processes"), n_jobs=2).parents("c") == ["b"]


def test_a_daemon_process_runs_in_turn(monkeypatch):
    monkeypatch.setattr("multiprocessing.process.BaseProcess.daemon", True)
    seen = []
    discover(doing(seen.append, "processes"), n_jobs=2)
    assert seen == [0, 1, 2, 3]


def test_a_test_that_cannot_share_a_process_gets_processes():
    class Alone(tg.contracts.IndependenceTest):
        workers = "processes"

        def pvalue(self, source, given, level, rivals):
            tg.contracts.warn(f"Away: {os.getpid() != home}.")
            return 1.0

    home = os.getpid()
    with pytest.warns(tg.TegraphWarning, match="Away: True"):
        discover("greedy", test=Alone(), n_jobs=2)


UNGUARDED = """
import os, sys, time, tegraph as tg
class Endless(tg.Pruner):
    workers = sys.argv[1]
    def select(self, task):
        os.write(1, b"%d\\n" % os.getpid())
        time.sleep(600)
tg.discover(tg.simulate.var(12, 200).data, estimator="gaussian", pruner=Endless(), n_jobs=2)
"""


@posix
@pytest.mark.parametrize("sharing", ["threads", "processes"])
def test_ctrl_c_ends_a_script_that_has_no_main_guard(sharing, tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, script, sharing], **pipes) as caller:
        try:
            busy = [psutil.Process(int(caller.stdout.readline())) for _ in range(2)]
            caller.send_signal(signal.SIGINT)
            errors = caller.communicate(timeout=30)[1]
        finally:
            caller.kill()
    assert (errors.count(b"Traceback"), errors.split()[-1]) == (1, b"KeyboardInterrupt")
    assert not psutil.wait_procs(busy, timeout=10)[1]
