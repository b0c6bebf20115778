"""What steps act on: a group of samples, as sizes and tables. No pixel exists yet."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed import _native
from pixfeed.errors import PixfeedError, SampleFaults
from pixfeed.transforms.stage import Pairs
from pixfeed.transforms.track import Fill, Track


@dataclass(frozen=True)
class Move:
    """One change of geometry, recorded so that predictions can be taken back to the source.

    `kind` and `details`: "resize" (convention), "window" (start), "flip" (axis, chosen),
    or "other" (the step), which cannot be undone.
    """

    kind: str
    before: Pairs
    after: Pairs
    details: tuple[Any, ...]


class Plan:
    """Geometry goes through these methods, so that image and mask stay aligned. Values go to a track."""

    def __init__(self, image: Track, mask: Track | None) -> None:
        self.image = image
        self.mask = mask
        self.tracks = (image,) if mask is None else (image, mask)
        self.moves: list[Move] = []
        self._aligned = mask is None or mask.size is image.size or np.array_equal(mask.size, image.size)

    @property
    def size(self) -> Pairs:
        return self.image.size

    def pairs(self, pair: tuple[int, int]) -> Pairs:
        """The same height and width for every sample."""
        pairs = np.empty_like(self.size)
        pairs[0], pairs[1] = pair
        return pairs

    def resize(self, size: Pairs, interpolation: str, convention: str) -> None:
        self.record("resize", size, convention)
        for track in self.tracks:
            track.resize(size, interpolation, convention)

    def window(self, start: Pairs, size: Pairs, fill: Fill | None = None, mask_fill: float | None = None) -> None:
        """Keeps `size` pixels from `start`, and pads where that reaches past an edge."""
        self.record("window", size, start)
        self.image.window(start, size, fill)
        if self.mask:
            self.mask.window(start, size, None if mask_fill is None else self.checked_mask_fill(mask_fill))

    def flip(self, axis: int, chosen: NDArray[np.bool_]) -> None:
        self.record("flip", self.size, axis, chosen)
        for track in self.tracks:
            track.flip(axis, chosen)

    def checked_mask_fill(self, mask_fill: float) -> float:
        if self.mask and self.mask.labels and mask_fill % 1:
            raise PixfeedError(f"mask_fill is {mask_fill}, but the masks hold whole ids.")
        if self.mask and self.mask.normalized and not 0 <= mask_fill <= 1:
            raise PixfeedError(f"mask_fill is {mask_fill}, but soft masks run from 0 to 1. Pass mask_fill=0.")
        return mask_fill

    def record(self, kind: str, size: Pairs, *details: Any) -> None:
        """Call this before any change of geometry; `size` is the size after it."""
        if not self._aligned:
            raise PixfeedError("your function left images and masks at different sizes, so this cannot move both.")
        if size.size and size.max() > _native.MAX_SIDE:
            sample = int(size.max(axis=0).argmax())
            height, width = size[:, sample]
            cause = f"would become {width}x{height} in {self.image.step}; the limit is {_native.MAX_SIDE} a side"
            raise SampleFaults({sample: cause})
        self.moves.append(Move(kind, self.size, size, details))
