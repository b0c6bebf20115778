"""Hands finished batches to a framework and a device, as dicts or as tuples."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from pixfeed.loading.arguments import check_keys, choice
from pixfeed.loading.engine import Engine
from pixfeed.loading.frameworks.tensors import FRAMEWORKS, converted, needed
from pixfeed.loading.producer import Made, Producer


@dataclass(frozen=True)
class Handoff:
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

    def __call__(self, batch: dict[str, Any], image_type: str) -> dict[str, Any]:
        if self.framework == "numpy" and image_type != "bfloat16":
            return batch
        return converted(batch, FRAMEWORKS[self.framework].convert, image_type == "bfloat16", self.target)

    def deliver(self, made: Made) -> Any:
        return self._arranged(self(wanted(made, self.keys), made.provenances[0].dtype))

    def equip(self, producer: Producer, threads: int) -> tuple[Producer, Engine]:
        """What a loop's batches are to be made with."""
        return producer, Engine(threads)

    def explain(self, producer: Producer) -> list[str]:
        return []

    def _arranged(self, batch: dict[str, Any]) -> Any:
        return batch if self.keys is None else tuple(batch[key] for key in self.keys)


def wanted(made: Made, keys: tuple[str, ...] | None) -> dict[str, Any]:
    assert made.batch is not None
    if keys is None:
        return made.batch
    check_keys(keys, made.batch)
    return {key: made.batch[key] for key in keys}


def best_handoff(framework: str, device: Any, keys: tuple[str, ...] | None) -> Handoff:
    plain = Handoff(framework, device, keys)
    if framework == "torch" and device is not None and plain.target.type == "cuda":
        from pixfeed.loading.frameworks.cuda import CudaHandoff

        return CudaHandoff(framework, device, keys)
    return plain
