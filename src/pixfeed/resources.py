"""How much of this machine is this process's to use."""

from __future__ import annotations

import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_GROUPS = Path("/proc/self/cgroup")
_MPI_LOCAL_SIZES = ("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_LOCAL_SIZE")


def _count(variable: str) -> int:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0


def torch_ranks() -> tuple[int, int] | None:
    """The rank and the world size, once torch.distributed has formed its group."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None


def local_ranks() -> int:
    """The ranks on this machine. The answer can change, as Lightning starts its ranks only in `fit`."""
    return _announced_ranks() or _inferred_ranks()


def _announced_ranks() -> int:
    """From the launchers that say how many ranks they start here, and may bind each to cores; else 0."""
    if ranks := _count("LOCAL_WORLD_SIZE"):
        return ranks
    # One task for each machine says nothing, since that task may start the ranks itself.
    ranks = max(map(_count, _MPI_LOCAL_SIZES)) or _srun_tasks() or _count("SLURM_NTASKS_PER_NODE")
    return ranks if ranks > 1 else 0


def _srun_tasks() -> int:
    """Slurm writes "4(x2),3" for two machines with four tasks each and one with three."""
    node = _count("SLURM_NODEID")
    for tasks, times in re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", "")):
        if (node := node - int(times or 1)) < 0:
            return int(tasks)
    return 0


def _inferred_ranks() -> int:
    """Lightning and torch.multiprocessing give only the number of ranks on all machines together."""
    rank, world_size = torch_ranks() or (_count("RANK"), _count("WORLD_SIZE"))
    if world_size <= 1:
        return 1
    if re.fullmatch(r"localhost|::1|127\.[\d.]+", os.environ.get("MASTER_ADDR", "")):
        return world_size  # no other machine could reach that address
    if "LOCAL_RANK" not in os.environ:
        return 1
    local_rank, node = _count("LOCAL_RANK"), _count("NODE_RANK")
    if node and rank > local_rank:
        return max(1, (rank - local_rank) // node)
    # On the first machine, nothing tells how many others there are. It is usual to run one rank for each GPU.
    gpus = int(cuda.device_count()) if (cuda := sys.modules.get("torch.cuda")) else 0
    return min(world_size, max(gpus or world_size, local_rank + 1))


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
    if not hasattr(os, "sched_getaffinity"):
        return max(1, machine // local_ranks())
    own = set(os.sched_getaffinity(0))
    return max(1, min(len(own), min(machine, _cores_of_all_ranks(own) or machine) // local_ranks()))


def _cores_of_all_ranks(own: set[int]) -> int | None:
    """A rank that was bound to some of the cores has had its share, so `own` must not be divided again."""
    if not _announced_ranks():
        return len(own)
    if not _count("LOCAL_WORLD_SIZE") and 0 < _count("SLURM_CPUS_ON_NODE") <= len(own):
        return len(own)  # srun left every task all of the job's cores
    with suppress(OSError):
        if own <= (launcher := set(os.sched_getaffinity(os.getppid()))):
            return len(launcher)
    return None


def memory_limit() -> int:
    limits = [*_settings("memory", "memory.max"), *_settings("memory", "memory.limit_in_bytes")]
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([installed, *(int(limit) for (limit,) in limits if limit.isdecimal())])
