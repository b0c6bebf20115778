"""The layout and the types that a batch ends in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pixfeed.arguments import choice
from pixfeed.engine.rendering import Group
from pixfeed.errors import PixfeedError
from pixfeed.fields import Image, Mask
from pixfeed.pixel_types import IMAGE_TYPES, MASK_TYPES, type_name
from pixfeed.plan.formats import Format

Layout = Literal["NCHW", "NHWC"]

_LARGEST_FLOAT16 = 65504


@dataclass(frozen=True)
class Output:
    planar: bool
    dtype: str | None = None  # of images; None for what the steps give
    mask_dtype: str | None = None
    default_ids: str | None = None  # the type of class ids where `mask_dtype` is None

    @staticmethod
    def of(framework: str, layout: str | None, dtype: Any, mask_dtype: Any = None) -> Output:
        """From a Loader's arguments."""
        torch = framework == "torch"
        return Output(
            torch if layout is None else choice("layout", layout, ("NCHW", "NHWC")) == "NCHW",
            None if dtype is None else type_name(dtype, "dtype", IMAGE_TYPES),
            None if mask_dtype is None else type_name(mask_dtype, "mask_dtype", MASK_TYPES),
            "int64" if torch else None,
        )

    def type_of(self, formats: Sequence[Format], preferred_ids: str | None = None) -> str:
        """For one field, whose samples have these formats."""
        if isinstance(formats[0].field, Image):
            return self._image_type(formats)
        return self._mask_type(formats, preferred_ids) if isinstance(formats[0].field, Mask) else "float32"

    def _image_type(self, formats: Sequence[Format]) -> str:
        first, given = formats[0], {format.dtype for format in formats}
        one_scale = len({format.white for format in formats if not format.normalized}) < 2
        if len(given) > 1 and not (self.dtype and one_scale):
            fix = 'Pass dtype="float32"' if one_scale else "Use Decode(depth=8) or Decode(depth=16)"
            raise PixfeedError(f"A batch mixes {' and '.join(sorted(given))} {first.noun}. {fix}, or a Normalize step.")
        if not one_scale:
            raise PixfeedError(
                f"A batch mixes 8-bit and 16-bit {first.noun}. Use Decode(depth=16), or a Normalize step."
            )
        if self.dtype in ("uint8", "uint16") and first.normalized:
            raise PixfeedError(f"dtype={self.dtype!r} cannot hold normalised values. Choose a float type.")
        if self.dtype in ("uint8", "float16") and first.white > 255 and not first.normalized:
            raise PixfeedError(f"dtype={self.dtype!r} cannot hold 16-bit values. Use Decode(depth=8).")
        if self.dtype in ("uint8", "uint16") and (first.black < 0 or first.white < 255) and first.dtype == "float32":
            raise PixfeedError(f"dtype={self.dtype!r} cannot hold the floats of that value_range. Use Decode(depth=8).")
        if self.dtype == "float16" and first.peak > _LARGEST_FLOAT16:
            raise PixfeedError(
                f"dtype='float16' cannot hold {first.peak:g}, which Normalize or a fill gives. Choose 'float32'."
            )
        return self.dtype or first.dtype

    def _mask_type(self, formats: Sequence[Format], preferred: str | None) -> str:
        if all(format.ids for format in formats):
            if self.mask_dtype == "float16":
                raise PixfeedError("mask_dtype='float16' cannot hold every class id. Choose an integer type.")
            widest = max((format.dtype for format in formats), key=("uint8", "uint16", "int32").index)
            return self.mask_dtype or self.default_ids or preferred or widest
        if self.mask_dtype not in (None, "float16", "float32"):
            raise PixfeedError(f"mask_dtype={self.mask_dtype!r} cannot hold soft masks. Choose a float type.")
        return self.mask_dtype or "float32"


def check_one_shape(groups: Sequence[Group], name: str, paths: Sequence[str]) -> None:
    first = groups[0]
    if len(groups) == 1 and first.one_size(name):
        return
    first_size, first_format = first.size(name)[:, :1], first.plan.formats[name]
    for group in groups:
        differs, format = group.size(name) != first_size, group.plan.formats[name]
        if not differs.any() and format.channels == first_format.channels:
            continue
        sample = int(np.argmax(differs.any(axis=0)))
        ours, theirs = paths[group.slots[sample]], paths[first.slots[0]]
        if differs.any():
            (height, width), (first_height, first_width) = group.size(name)[:, sample], first_size[:, 0]
            raise PixfeedError(
                f"The {format.noun} of a batch must have one size, but {ours} comes out {width}x{height} and {theirs} "
                f"{first_width}x{first_height}. Add a sizing step (Resize((h, w)), CenterCrop, RandomCrop or "
                'PadTo("largest")), or use batch_size=1.'
            )
        fix = (
            'Use Decode(color="rgb"), or choose with bands=[...].'
            if isinstance(format.field, Image)
            else "Save all its files alike."
        )
        raise PixfeedError(
            f"The {format.noun} of a batch must have the same channels, but {ours} has {format.channels} and "
            f"{theirs} has {first_format.channels}. {fix}"
        )
