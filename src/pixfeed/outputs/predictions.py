"""Takes a model's output from any framework, and settles what it is and how it lies over the model's input."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pixfeed.arguments import choice
from pixfeed.engine.output import Layout
from pixfeed.errors import PixfeedError
from pixfeed.outputs.tracing import Size

Kind = Literal["labels", "scores", "image", "values"]


@dataclass(frozen=True)
class Meaning:
    """What the user says about predictions. `restore` describes each."""

    kind: Kind | None = None
    fill: float | None = None
    layout: Layout | None = None
    align_corners: bool | None = None
    trust_functions: bool = False
    field: str = "image"

    def __post_init__(self) -> None:
        if self.kind is not None:
            choice("kind", self.kind, ("labels", "scores", "image", "values"))
        if self.layout is not None:
            choice("layout", self.layout, ("NCHW", "NHWC"))
        if not isinstance(self.fill, numbers.Real | None):
            raise PixfeedError(f"fill is {self.fill!r}, but must be a number.")

    def is_planar(self, batch_is_planar: bool) -> bool:
        return batch_is_planar if self.layout is None else self.layout == "NCHW"


def to_numpy(predictions: Any) -> NDArray[Any]:
    """The same numbers on the CPU, without a copy where that is possible."""
    if isinstance(predictions, Mapping):
        raise PixfeedError(f"The predictions are a dict with the keys {list(predictions)}. Pass one of its values.")
    if isinstance(predictions, list | tuple):
        samples = [to_numpy(sample) for sample in predictions]
        if len(shapes := {sample.shape for sample in samples}) != 1:
            raise PixfeedError(
                f"The predictions have the shapes {sorted(shapes)}. Pass the model's output for the whole batch."
            )
        return np.stack(samples)
    if hasattr(predictions, "detach"):  # PyTorch
        predictions = predictions.detach().cpu()
        if predictions.is_floating_point() and str(predictions.dtype)[6:] not in ("float16", "float32", "float64"):
            predictions = predictions.float()
    elif hasattr(predictions, "__cuda_array_interface__") and hasattr(predictions, "get"):  # CuPy
        predictions = predictions.get()
    array = np.asarray(predictions)
    if array.dtype.name.startswith(("bfloat", "float8")):
        return array.astype(np.float32)
    if array.dtype.kind not in "biuf":
        raise PixfeedError(f"The predictions must be an array of real numbers, not a {type(predictions).__name__}.")
    return array


def channels_last(array: NDArray[Any], count: int, planar: bool) -> NDArray[Any]:
    """A view of shape (count, height, width, channels)."""
    if array.ndim not in (3, 4) or len(array) != count or not array.size:
        raise PixfeedError(
            f"The predictions have the shape {array.shape}, but this batch needs ({count}, height, width) or "
            f"({count}, {'channels, height, width' if planar else 'height, width, channels'})."
        )
    return array[..., None] if array.ndim == 3 else array.transpose(0, 2, 3, 1) if planar else array


def kind_of(pixels: NDArray[Any], has_channel_axis: bool, given: Kind | None) -> Kind:
    channels, unsigned = pixels.shape[-1], pixels.dtype in (np.uint8, np.uint16)
    if given == "scores" and channels == 1:
        raise PixfeedError('kind="scores" needs a channel for each class. For one channel, pass `scores > threshold`.')
    if given:
        return given
    if pixels.dtype.kind == "f":
        return "values"
    if unsigned and has_channel_axis and channels == 1:
        raise PixfeedError(
            f'One channel of {pixels.dtype} may be class ids or a grey image. Pass kind="labels" or kind="image".'
        )
    return "image" if unsigned and has_channel_axis else "labels"


def aligns_corners(given: Size, predicted: Size, meaning: Meaning, planar: bool) -> bool:
    """Whether a prediction's corner pixels lie on those of the input. Refuses sizes that no stride explains."""
    if meaning.align_corners is not None:
        return meaning.align_corners
    sides = list(zip(given, predicted, strict=True))
    # Only powers of two: 256 pixels in 16 cells have the stride 16, though 255 is 17 * 15.
    if any(all(side - 1 == (cells - 1) << power for side, cells in sides) for power in range(8)):
        return True
    factor, strides = predicted[0] // given[0], range(1, max(given) + 1)
    if all(side * factor == cells for side, cells in sides) or any(
        all(abs(side - stride * cells) < stride for side, cells in sides) for stride in strides
    ):
        return False
    raise PixfeedError(
        f"Read as {'NCHW' if planar else 'NHWC'}, the predictions are {predicted[1]}x{predicted[0]}, which no stride "
        f'makes of {given[1]}x{given[0]} images. If their channels lie elsewhere, pass layout="'
        f'{"NHWC" if planar else "NCHW"}". If they do span the whole image, pass align_corners=False or True.'
    )
