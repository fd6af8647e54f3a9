"""Other threads, processes and machines give the graph of a serial run."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster
from support import OneMethod, chain, delayed, ignore_warnings, pair
from threadpoolctl import threadpool_info

import tegraph as tg
from tegraph.contracts import spare_cores

SPAWN = multiprocessing.get_context("spawn")


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=2, **local) as cluster, Client(cluster) as c:
        yield c


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, SPAWN) as pool:
        yield pool


@pytest.fixture(scope="module")
def threads():
    with ThreadPoolExecutor(3) as pool:
        yield pool


@pytest.fixture(params=["client", "processes", "threads"])
def executor(request):
    return request.getfixturevalue(request.param)


def mixed():
    """Under "auto", its targets go to three estimators."""
    data = chain(600)
    return data | {"square": delayed(data["d"]) ** 2 + data["a"] / 9, "coin": data["c"][::-1] > 0}


def third_party(folder=None, fatal=False):
    """Defined in a function, as in a notebook, so that workers cannot import it."""

    class Linear(tg.Estimator):
        def prepare(self, embedding):
            if folder:
                with (folder / "prepared").open("a") as log:
                    log.write(f"{os.getpid()}\n")
            return super().prepare(embedding)

        def cmi(self, source, target, given):
            if fatal and multiprocessing.parent_process() and not (folder / "killed").exists():
                (folder / "killed").touch()
                os._exit(1)

            def spread(*parts):
                return np.linalg.slogdet(np.atleast_2d(np.cov(np.hstack(parts).T)))[1]

            apart = spread(source, given) + spread(target, given)
            return (apart - spread(given) - spread(source, target, given)) / 2

    return Linear()


def test_the_graph_is_that_of_a_serial_run(executor):
    serial = tg.discover(mixed(), n_jobs=1)
    assert set(serial.estimators.values()) == {"discrete", "gaussian", "gam"}
    assert tg.discover(mixed(), executor=executor) == serial


@pytest.mark.parametrize("name", ["agm", "jidt-gaussian"])
def test_torch_and_java_run_on_a_cluster(client, name, request):
    if name != "agm":
        request.getfixturevalue("java")
    options = {"estimator": name, "max_lag": 1, "history": 1, "pruner": "pairwise"}
    serial = tg.discover(pair(200), n_jobs=1, **options)
    assert serial.parents("y") == ["x"]
    assert tg.discover(pair(200), executor=client, **options) == serial


def test_matrices_and_rankings_run_there_too(client):
    for analysis in (tg.connectivity, tg.key_drivers):
        there = analysis(chain(300), estimator="ksg", executor=client)
        assert there.equals(analysis(chain(300), estimator="ksg", n_jobs=1))


def test_each_worker_takes_in_the_data_once(executor, tmp_path):
    estimator, data = third_party(tmp_path), chain(150)
    stages = ["pairwise", "conditional"]
    graph = tg.discover(data, estimator=estimator, pruner=stages, executor=executor)
    processes = (tmp_path / "prepared").read_text().split()
    assert len(processes) == len(set(processes))
    assert graph == tg.discover(data, estimator=estimator, pruner=stages, n_jobs=1)


def test_a_job_does_not_carry_the_data():
    sizes = []

    class Measuring(ProcessPoolExecutor):
        def submit(self, function, *arguments):
            sizes.append(sum(len(part) for part in arguments if isinstance(part, bytes)))
            return super().submit(function, *arguments)

    with Measuring(1, SPAWN) as pool:
        tg.discover(chain(20_000), executor=pool)
    assert len(sizes) == 4
    assert max(sizes) < 5000


def test_a_worker_may_be_killed_in_mid_run(client, tmp_path):
    estimator = third_party(tmp_path, fatal=True)
    graph = tg.discover(chain(150), estimator=estimator, executor=client)
    assert (tmp_path / "killed").exists()
    assert graph == tg.discover(chain(150), estimator=estimator, n_jobs=1)


def test_a_broken_pool_says_how_to_go_on(tmp_path):
    with ProcessPoolExecutor(1, SPAWN) as pool, pytest.raises(tg.TegraphError, match="checkpoint="):
        tg.discover(pair(100), estimator=third_party(tmp_path, fatal=True), executor=pool)


def test_warnings_and_errors_come_back_from_workers(executor):
    class Doubtful(tg.Pruner):
        def select(self, task):
            tg.contracts.warn(f"About target {task.target}.")
            if task.level.alpha < 0.05:
                raise tg.InputError("too strict")
            return tg.contracts.Selection(task.target, [])

    with pytest.warns(tg.TegraphWarning, match="About target 1"):
        tg.discover(pair(), pruner=Doubtful(), targets="y", executor=executor)
    with pytest.raises(tg.InputError, match="too strict"):
        tg.discover(pair(), pruner=Doubtful(), alpha=0.01, executor=executor)


@ignore_warnings
def test_the_command_line_takes_a_scheduler(client, cli, tmp_path):
    tg.TimeSeries(chain()).to_frame().to_csv(table := tmp_path / "table.csv")
    there = cli("drivers", table, "--scheduler", client.scheduler.address)
    assert there == cli("drivers", table)
    assert there[0] == 0
    status, _, errors = cli("discover", table, "--scheduler", tmp_path / "absent.json")
    assert (status, "no scheduler file" in errors) == (2, True)


def test_what_cannot_be_sent_or_used_is_named(processes):
    estimator = OneMethod()
    estimator.lock = threading.Lock()
    with pytest.raises(tg.PluginError, match="cannot be sent"):
        tg.discover(pair(100), estimator=estimator, executor=processes)
    with pytest.raises(tg.InputError, match="executor must be"):
        tg.discover(pair(100), executor="tcp://127.0.0.1:1")


def test_threads_keep_to_one_core_each_and_leave_blas_as_it_was(threads):
    seen = set()

    def blas():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    class Watching(tg.Pruner):
        def select(self, task):
            seen.update([*blas(), spare_cores()])
            return tg.contracts.Selection(task.target, [])

    tg.discover(chain(100), pruner=Watching(), n_jobs=2)
    before = blas()
    tg.discover(chain(100), pruner=Watching(), executor=threads)
    assert (seen, blas()) == ({1}, before)


FORKING = """
import multiprocessing, sys, tegraph as tg
from concurrent.futures import ProcessPoolExecutor
data = tg.simulate.linear_gaussian(150).data
options = dict(estimator=sys.argv[1], max_lag=1, history=1, pruner="pairwise", alpha=0.2)
for _ in range(2):
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        try:
            print(tg.discover(data, executor=pool, **options).parents(data.names[1]) != [])
        except tg.PluginError as error:
            print(error)
    tg.transfer_entropy(data, *data.names, estimator=sys.argv[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.parametrize(
    ("name", "second"), [("jidt-ksg", "get_context('spawn')"), ("agm", "True")]
)
def test_a_forking_pool_works_or_says_what_does(name, second, request):
    if name != "agm":
        request.getfixturevalue("java")
    command, threaded = [sys.executable, "-c", FORKING, name], os.environ | {"OMP_NUM_THREADS": "2"}
    ended = subprocess.run(command, env=threaded, capture_output=True, timeout=240, check=True)
    lines = ended.stdout.decode().splitlines()
    assert (lines[0], second in lines[1]) == ("True", True)


@pytest.mark.filterwarnings("ignore")
def test_a_lost_scheduler_says_how_to_resume(tmp_path):
    class Slow(tg.Pruner):
        def select(self, task):
            time.sleep(0.3)
            return tg.pruner("greedy").select(task)

    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50, "processes": False}
    options = {"pruner": Slow(), "checkpoint": tmp_path / "run"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, protocol="tcp", **local) as cluster,
        Client(cluster.scheduler_address, timeout=1, set_as_default=False) as lost,
    ):
        for _ in ("in mid-run", "before the run"):
            with pytest.raises(tg.TegraphError, match=r"scheduler was lost.*checkpoint="):
                tg.discover(
                    chain(200), executor=lost, progress=lambda *_: cluster.close(), **options
                )
    assert tg.discover(chain(200), **options) == tg.discover(chain(200), pruner=Slow())
