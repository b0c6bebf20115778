"""How much of this machine is this process's to use."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_GROUPS = Path("/proc/self/cgroup")
_BINDING_LAUNCHERS = ("SLURM_NTASKS_PER_NODE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS")


def _count(variable: str) -> int:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0


def local_ranks() -> int:
    return _count("LOCAL_WORLD_SIZE") or max(1, *map(_count, _BINDING_LAUNCHERS))


def _settings(controller: str, *names: str) -> Iterator[list[str]]:
    """The words in these files, for this process's control group and each one above it."""
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in (_CGROUPS / controllers / part for part in (group, *group.parents)):
                if all((folder / name).is_file() for name in names):
                    yield " ".join((folder / name).read_text() for name in names).split()


def usable_threads() -> int:
    """The cores that affinity and quota allow, shared out among the ranks on this machine."""
    limits = [*_settings("cpu", "cpu.max"), *_settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    quotas = [math.ceil(int(quota) / int(period)) for quota, period in limits if quota.isdecimal()]
    machine = min([os.cpu_count() or 1, *quotas])
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else machine
    # torchrun's ranks share one set of cores; Slurm and MPI have bound each rank to its own already.
    return max(1, min(machine // local_ranks(), allowed // (_count("LOCAL_WORLD_SIZE") or 1)))


def memory_limit() -> int:
    limits = [*_settings("memory", "memory.max"), *_settings("memory", "memory.limit_in_bytes")]
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([installed, *(int(limit) for (limit,) in limits if limit.isdecimal())])
