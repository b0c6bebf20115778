"""Which part of each global batch this process takes."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import Any

from pixfeed.arguments import whole
from pixfeed.errors import PixfeedError, warn
from pixfeed.resources import torch_ranks

_LAUNCHERS = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    # Not SLURM_NTASKS: a batch script has that too, though it is a single process.
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)


def _from_jax() -> tuple[int, int] | None:
    jax = sys.modules.get("jax")
    return (jax.process_index(), jax.process_count()) if jax and jax.distributed.is_initialized() else None


def _from_ray() -> tuple[int, int] | None:
    if train := sys.modules.get("ray.train"):
        with suppress(RuntimeError):  # outside a training function
            context = train.get_context()
            return (context.get_world_rank(), size) if (size := context.get_world_size()) else None
    return None


def _from_launcher() -> tuple[int, int] | None:
    for rank, size in _LAUNCHERS:
        if os.environ.get(rank, "").isdecimal() and os.environ.get(size, "").isdecimal():
            return int(os.environ[rank]), int(os.environ[size])
    return None


class Sharding:
    """A Loader's `shard` argument."""

    def __init__(self, shard: Any) -> None:
        self._automatic = isinstance(shard, str) and shard == "auto"
        self._may_warn = shard is None
        self._fixed = (0, 1) if shard is None or self._automatic else _checked(shard)

    def resolve(self) -> tuple[int, int]:
        """The rank and the world size, as things stand now."""
        if self._automatic:
            return _checked(torch_ranks() or _from_jax() or _from_ray() or _from_launcher() or (0, 1))
        if self._may_warn and (found := torch_ranks()) and found[1] > 1:
            self._may_warn = False
            warn(
                f"torch.distributed has {found[1]} ranks but the Loader has no shard, so each loads the same "
                'batches. Pass shard="auto", or shard=(0, 1) if that is what you want.',
            )
        return self._fixed


def _checked(shard: Any) -> tuple[int, int]:
    if not isinstance(shard, tuple | list) or len(shard) != 2:
        raise PixfeedError(f'shard is {shard!r}, but must be (rank, world_size) or "auto".')
    world_size = whole("shard's world size", shard[1], 1)
    return whole("shard's rank", shard[0], 0, world_size - 1), world_size
