"""The element types of images, masks and batches, by name."""

from __future__ import annotations

from typing import Any

import numpy as np

from pixfeed.errors import PixfeedError

# In the order of `Type` in native/core/image.h.
TYPES = ("uint8", "uint16", "int32", "float32", "float16", "bfloat16", "int8", "int16", "int64")
IMAGE_TYPES = ("uint8", "uint16", "float16", "bfloat16", "float32")
MASK_TYPES = ("uint8", "int8", "uint16", "int16", "int32", "int64", "float16", "float32")
WHITE = {"uint8": 255, "uint16": 65535}

_ID_RANGES = {"uint8": (0, 255), "uint16": (0, 65535), "int32": (-(2**31), 2**31 - 1)}


def storage(name: str) -> np.dtype[Any]:
    """NumPy has no bfloat16, so its bits travel as uint16."""
    return np.dtype("uint16" if name == "bfloat16" else name)


def type_name(dtype: object, argument: str, allowed: tuple[str, ...]) -> str:
    """The name of a NumPy, PyTorch, JAX or TensorFlow type, or of a type's name."""
    try:
        name = np.dtype(dtype).name  # type: ignore[call-overload]
    except TypeError:
        name = getattr(dtype, "name", str(dtype)).removeprefix("torch.")
    if name not in allowed:
        raise PixfeedError(f"{argument} is {dtype!r}, but must be one of {', '.join(allowed)}.")
    return str(name)


def holding(name: str, low: float, high: float) -> str:
    """The narrowest type of labels that holds all that `name` does, and ids from `low` to `high`."""
    low, high = min(low, _ID_RANGES[name][0]), max(high, _ID_RANGES[name][1])
    for candidate, (least, most) in _ID_RANGES.items():
        if least <= low and high <= most:
            return candidate
    raise PixfeedError("A mask's ids must fit 32 bits.")
