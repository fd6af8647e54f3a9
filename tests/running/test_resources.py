"""A container's or a job's limits, and a machine on which nothing can be cached."""

import logging
import os
import runpy
from pathlib import Path

import numpy as np
import pytest
from support import TEXTBOOK, chain
from threadpoolctl import threadpool_info

import tegraph as tg
from tegraph import resources
from tegraph.contracts import kernel, spare_cores
from tegraph.resources import free_memory

MB = 2**20
GROUPS = {
    "v2, limited above": (
        "0::/job/step\n",
        {
            "job/step/memory.max": "max",
            "job/step/cpu.max": "max 100000",
            "job/memory.max": 300 * MB,
            "job/memory.current": 250 * MB,
            "job/memory.stat": f"anon 1\nactive_file {50 * MB}\ninactive_file {100 * MB}",
            "job/cpu.max": "250000 100000",
        },
    ),
    "v1, as Docker mounts it": (
        "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:name=systemd:/\n",
        {
            "memory/memory.limit_in_bytes": 300 * MB,
            "memory/memory.usage_in_bytes": 250 * MB,
            "memory/memory.stat": f"inactive_file 1\ntotal_inactive_file {150 * MB}",
            "cpu/cpu.cfs_quota_us": 300_000,
            "cpu/cpu.cfs_period_us": 100_000,
        },
    ),
}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """One with 64 cores, in the control groups given."""

    def set_up(membership="", files=()):
        for name, content in {"membership": membership, **dict(files)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}")
        resources._quotas.cache_clear()

    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(resources, "_HIERARCHY", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    set_up()
    yield set_up
    resources._quotas.cache_clear()


@pytest.mark.parametrize("name", GROUPS)
def test_a_control_groups_limits_are_seen(name, machine):
    assert spare_cores() == 64
    machine(*GROUPS[name])
    assert (free_memory(), spare_cores()) == (200 * MB, 3)


@pytest.mark.parametrize("memory", [{"MEM_PER_NODE": "4000"}, {"MEM_PER_CPU": "1000"}])
def test_a_slurm_jobs_limits_are_seen(memory, machine, monkeypatch):
    for name, value in {"CPUS_ON_NODE": "4", "CPUS_PER_TASK": "2", **memory}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert spare_cores() == 2
    assert 0 < free_memory() < 4000 * MB


def test_a_quota_of_one_core_keeps_every_pool_to_it(machine):
    machine("0::/\n", {"cpu.max": "100000 100000"})
    seen = set()

    class Watching(tg.Pruner):
        def prune(self, problem):
            seen.update(p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas")
            return problem.map(self.select)

        def select(self, task):
            seen.add(spare_cores())
            return tg.contracts.Selection(task.target, [])

    tg.discover(chain(100), pruner=Watching())
    assert seen == {1}


@pytest.mark.parametrize("options", [{}, {"estimator": "gaussian", **TEXTBOOK}])
@pytest.mark.parametrize("analysis", [tg.discover, tg.connectivity])
def test_the_working_copies_of_a_long_table_are_counted(analysis, options, machine):
    series = tg.TimeSeries(np.random.default_rng(0).random((1_500_000, 5)))
    files = {"memory.max": 120 * MB, "memory.current": 0, "memory.stat": ""}
    machine("0::/\n", files)
    with pytest.raises(tg.InputError, match=r"analysing 1,500,000 × \d values needs"):
        analysis(series, **options)


SOURCE = "from tegraph.contracts import kernel\n\n@kernel\ndef double(x):\n    return 2 * x\n"


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_truncated_cache_is_compiled_again_and_mended(pattern, tmp_path):
    (module := tmp_path / "doubling.py").write_text(SOURCE)

    def load():
        return runpy.run_path(str(module), run_name=__name__)["double"]

    first = load()
    assert first(2) == 4
    (stored,) = Path(first.stats.cache_path).glob(pattern)
    stored.write_bytes(stored.read_bytes()[:40])
    assert load()(3) == 6
    mended = load()
    assert (mended(4), sum(mended.stats.cache_hits.values())) == (8, 1)


def test_with_nowhere_to_cache_a_kernel_still_compiles(monkeypatch, caplog):
    def unwritable(_):
        raise PermissionError

    def double(x):
        return 2 * x

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", unwritable)
    double.__module__ = "tegraph_read_only"
    with caplog.at_level(logging.WARNING):
        assert kernel(double)(2) == 4
    assert "in every run, unless NUMBA_CACHE_DIR" in caplog.text
