"""One fused pass under construction: crop, resize, crop again, mirror, pad, reorder, normalise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed import _native
from pixfeed.pixel_types import TYPES

# Shape (2, samples): the vertical values, then the horizontal ones. Never changed in place.
Pairs = NDArray[np.int64]
# Rows of (low, high, slope, offset): the first whose range holds an id makes it id * slope + offset.
Rules = NDArray[np.int64]

# In the order of the enums in native/render/taps.h.
FILTERS = ("nearest", "bilinear", "bicubic")
CONVENTIONS = ("pillow", "opencv", "tf2", "tf1", "align_corners")

_PLAIN_VALUES = _native.value_encoder(0, 1, [], [])
_PLAIN_LABELS = _native.label_encoder([])


@dataclass(frozen=True)
class Affine:
    """(x * scale - mean) / std in float32, with x / scale where `divides`."""

    scale: float
    divides: bool
    mean: tuple[float, ...]
    std: tuple[float, ...]

    def of(self, pixel: tuple[float, ...]) -> tuple[float, ...]:
        values, mean, std = np.array([pixel, self.mean, self.std], np.float32)
        scaled = values / np.float32(self.scale) if self.divides else values * np.float32(self.scale)
        return tuple(((scaled - mean) / std).tolist())

    def encoder(self) -> _native.Encoder:
        return _native.value_encoder(0 if self.scale == 1 else 1 + self.divides, self.scale, self.mean, self.std)


def relabelled(label: float, rules: Rules) -> float:
    matches = rules[(rules[:, 0] <= label) & (label <= rules[:, 1])]
    return float(label * matches[0, 2] + matches[0, 3]) if len(matches) else label


class Stage:
    """The methods assume that their change fits; `Track` starts a new stage where it does not."""

    def __init__(self, size: Pairs, channels: int) -> None:
        zero = np.zeros_like(size)
        self.crop_start, self.crop_size, self.resized = zero, size, size
        self.content_start, self.content_size = zero, size
        self.flips: NDArray[Any] = zero
        self.place, self.size = zero, size
        self.resampling: tuple[str, str] | None = None
        self.mirrored = False
        self.channels = tuple(range(channels))
        self.affine: Affine | None = None
        self.rules: tuple[Rules, ...] = ()
        self.fill: tuple[float, ...] | None = None  # as it is in the result; None while nothing is padded
        self.steps: tuple[object, ...] = ()

    @property
    def only_crops(self) -> bool:
        return not (self.resampling or self.mirrored or self.affine or self.rules or self.fill)

    def resize(self, size: Pairs, interpolation: str, convention: str) -> None:
        self.crop_start, self.crop_size = self.content_start, self.content_size
        self.content_start = self.place
        self.resized = self.content_size = self.size = size
        self.resampling = interpolation, convention

    def window(self, start: Pairs, size: Pairs) -> None:
        end = self.place + self.content_size
        low, high = np.maximum(self.place, start), np.minimum(end, start + size)
        cut = np.where(self.flips, end - high, low - self.place) if self.mirrored else low - self.place
        kept = high > low
        self.content_start = (self.content_start + cut) * kept
        self.content_size = (high - low) * kept
        self.place = (low - start) * kept
        self.size = size

    def flip(self, axis: int, chosen: NDArray[np.bool_]) -> None:
        flips = np.zeros_like(self.size)
        flips[axis] = chosen
        self.place = np.where(flips, self.size - self.place - self.content_size, self.place)
        self.flips = self.flips ^ flips
        self.mirrored = True

    def reorder(self, order: tuple[int, ...]) -> None:
        def picked(values: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(values[channel] for channel in order)

        self.channels = picked(self.channels)
        self.fill = self.fill and picked(self.fill)
        if affine := self.affine:
            self.affine = Affine(affine.scale, affine.divides, picked(affine.mean), picked(affine.std))

    def normalize(self, affine: Affine) -> None:
        self.affine = affine
        self.fill = self.fill and affine.of(self.fill)

    def relabel(self, rules: Rules) -> None:
        self.rules += (rules,)
        self.fill = self.fill and tuple(relabelled(label, rules) for label in self.fill)

    def compile(self, dtype: str, labels: bool) -> _native.Fused:
        columns = [self.crop_start, self.crop_size, self.resized, self.content_start, self.content_size]
        windows = np.concatenate([*columns, self.flips, self.place, self.size]).T.astype(np.int32, order="C")
        interpolation, convention = self.resampling or (FILTERS[0], CONVENTIONS[0])
        if labels:
            encoder = _native.label_encoder(self.rules) if self.rules else _PLAIN_LABELS
        else:
            encoder = self.affine.encoder() if self.affine else _PLAIN_VALUES
        return _native.fused(
            windows,
            FILTERS.index(interpolation),
            CONVENTIONS.index(convention),
            self.channels,
            encoder,
            self.fill or (0,) * len(self.channels),
            TYPES.index(dtype),
        )
