"""Hands finished batches to a framework and a device, as dicts or as tuples."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pixfeed.adapters.tensors import FRAMEWORKS, converted, needed
from pixfeed.arguments import choice
from pixfeed.engine.workers import Engine
from pixfeed.loading.arguments import check_keys
from pixfeed.loading.batches import Batch, BatchBuilder


@dataclass(frozen=True)
class Adapter:
    framework: str = "numpy"
    device: Any = None
    keys: tuple[str, ...] | None = None  # of a tuple; None for a dict
    target: Any = field(default=None, init=False, compare=False)  # the device, as its framework has it

    def __post_init__(self) -> None:
        needed(choice("framework", self.framework, tuple(FRAMEWORKS)), f"framework={self.framework!r}")
        if self.device is not None:
            object.__setattr__(self, "target", FRAMEWORKS[self.framework].checked_device(self.device))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.framework, self.device, self.keys)  # JAX's devices cannot be pickled

    def __call__(self, batch: dict[str, Any], dtypes: Mapping[str, str]) -> dict[str, Any]:
        """`dtypes` has the type of each field."""
        if self.framework == "numpy" and "bfloat16" not in dtypes.values():
            return batch
        return converted(batch, FRAMEWORKS[self.framework].convert, dtypes, self.target)

    def deliver(self, built: Batch) -> Any:
        return self._arranged(self(wanted(built, self.keys), built.views[0].dtypes))

    def prepare(self, builder: BatchBuilder, threads: int) -> tuple[BatchBuilder, Engine]:
        """What a loop's batches are to be made with."""
        return builder, Engine(threads)

    def explain(self, builder: BatchBuilder) -> list[str]:
        return []

    def _arranged(self, batch: dict[str, Any]) -> Any:
        return batch if self.keys is None else tuple(batch[key] for key in self.keys)


def wanted(built: Batch, keys: tuple[str, ...] | None) -> dict[str, Any]:
    assert built.values is not None
    if keys is None:
        return built.values
    check_keys(keys, built.values)
    return {key: built.values[key] for key in keys}
