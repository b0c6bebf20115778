"""Hands NumPy batches to a framework, without copying them."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed.errors import PixfeedError

FRAMEWORKS = ("numpy", "torch")


def needed(module: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise PixfeedError(f"{purpose} needs {module}, which failed to import: {error}.") from error


@dataclass(frozen=True)
class Handoff:
    framework: str
    device: Any

    def __post_init__(self) -> None:
        needed(self.framework, f"framework={self.framework!r}")
        if self.device is not None and str(self.device) != "cpu":
            raise PixfeedError(f"device is {self.device!r}, but batches can only be made on the CPU.")

    def __call__(self, batch: dict[str, Any], image_type: str) -> dict[str, Any]:
        def converted(key: str, value: Any) -> Any:
            if isinstance(value, np.ndarray):
                return self._array(value, key == "image" and image_type == "bfloat16")
            return [converted(key, view) for view in value] if key in ("image", "mask") else value

        return {key: converted(key, value) for key, value in batch.items()}

    def _array(self, array: NDArray[Any], bfloat16: bool) -> Any:
        if self.framework == "numpy":
            return array.view(needed("ml_dtypes", "bfloat16 in NumPy").bfloat16) if bfloat16 else array
        import torch

        tensor = torch.from_numpy(array)
        return tensor.view(torch.bfloat16) if bfloat16 else tensor
