"""The memory and cores that this process may use: the machine's, a container's or a SLURM job's."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_MEMBERSHIP, _HIERARCHY = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The files of a group's limit and its usage, and the prefix in memory.stat: cgroup v2, then v1.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)
_QUOTA_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))
_MEGABYTE = 2**20


def free_memory() -> int:
    """The bytes that are left under the tightest limit."""
    import psutil

    process = psutil.Process()
    free = [psutil.virtual_memory().available, *_free_in_control_groups()]
    per_core = _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE")
    if megabytes := _slurm("MEM_PER_NODE") or per_core:
        free.append(megabytes * _MEGABYTE - process.memory_info().rss)
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(limit - process.memory_info().vms)
    return max(int(min(free)), 0)


def visible_cores() -> int:
    """Those that the process may be scheduled on, which is what libraries size their pools by."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def usable_cores() -> int:
    """As many of `visible_cores` as a CPU quota or a SLURM allocation allows."""
    allocated = _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")
    return min(filter(None, (visible_cores(), allocated, *_quotas())))


def _slurm(name: str) -> int:
    """0 where it is not set. SLURM may enforce these without a control group."""
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdecimal() else 0


def _control_groups(controller: str) -> Iterator[Path]:
    """The folder of this process's group and those above it, any of which may hold a limit."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, place = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                root, own = _HIERARCHY / (controllers and controller), Path(place.lstrip("/"))
                yield from (root / folder for folder in (own, *own.parents))


def _free_in_control_groups() -> Iterator[int]:
    for group in _control_groups("memory"):
        for *files, prefix in _MEMORY_FILES:
            with suppress(OSError, ValueError):  # no such file, or a limit of "max"
                limit, used = (int((group / name).read_text()) for name in files)
                stats = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                # Cached files count as used, but the kernel gives them up on demand.
                cached = (stats.get(f"{prefix}{state}_file", 0) for state in ("active", "inactive"))
                yield limit - used + sum(map(int, cached))


@cache
def _quotas() -> list[int]:
    quotas = []
    for group in _control_groups("cpu"):
        for files in _QUOTA_FILES:
            with suppress(OSError, ValueError):
                quota, period = (
                    int(n) for name in files for n in (group / name).read_text().split()
                )
                quotas += [math.ceil(quota / period)] * (quota > 0)
    return quotas
