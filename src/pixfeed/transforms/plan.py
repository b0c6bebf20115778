"""What steps act on: a group of samples, as sizes and tables. No pixel exists yet."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
    """Geometry goes through these methods, so that image and mask stay aligned. Values go to a track.

    Within `only`, these methods leave the other samples as they are.
    """

    _active: NDArray[np.bool_] | None = None  # None for all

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

    @contextmanager
    def only(self, chosen: NDArray[np.bool_]) -> Iterator[None]:
        before, self._active = self._active, self.among(chosen)
        try:
            yield
        finally:
            self._active = before

    def among(self, chosen: Any = True) -> Any:
        """Those of the chosen samples that steps now act on. Pass it to every effect."""
        return chosen if self._active is None else chosen & self._active

    def resize(self, size: Pairs, interpolation: str, convention: str) -> None:
        if self._active is not None:
            size = np.where(self._active, size, self.size)
        self.record("resize", size, convention)
        for track in self.tracks:
            track.resize(size, interpolation, convention)

    def window(self, start: Pairs, size: Pairs, fill: Fill | None = None, mask_fill: float | None = None) -> None:
        """Keeps `size` pixels from `start`, and pads where that reaches past an edge."""
        if self._active is not None:
            start, size = start * self._active, np.where(self._active, size, self.size)
        self.record("window", size, start)
        self.image.window(start, size, fill)
        if self.mask:
            self.mask.window(start, size, None if mask_fill is None else self.checked_mask_fill(mask_fill))

    def flip(self, axis: int, chosen: NDArray[np.bool_]) -> None:
        chosen = self.among(chosen)
        self.record("flip", self.size, axis, chosen)
        for track in self.tracks:
            track.flip(axis, chosen)

    def extend(self, before: Pairs, size: Pairs, border: int) -> None:
        """Pads with the images' own pixels. `border` is a `Border` of native/render/rows.h."""
        chosen = self.among((size != self.size).any(axis=0))
        size = np.where(chosen, size, self.size)
        self.record("window", size, -before * chosen)
        for track in self.tracks:
            track.effect("extend", (border, *before, *size), chosen=chosen, size=size)

    def warp(
        self,
        name: str,
        arguments: Sequence[ArrayLike],
        interpolation: str,
        fill: Fill,
        mask_fill: float,
        *,
        size: Pairs | None = None,
        chosen: Any = True,
    ) -> None:
        """Runs one of the sampling effects on image and mask alike."""
        chosen = self.among(chosen)
        size = self.size if size is None else np.where(chosen, size, self.size)
        self.record("other", size, self.image.step)
        self.image.sample(name, interpolation, fill, arguments, chosen=chosen, size=size)
        if self.mask:
            self.mask.sample(
                name, interpolation, self.checked_mask_fill(mask_fill), arguments, chosen=chosen, size=size
            )

    def checked_mask_fill(self, mask_fill: float) -> float:
        if self.mask and self.mask.labels and mask_fill % 1:
            raise PixfeedError(f"mask_fill is {mask_fill}, but the masks hold whole ids.")
        if self.mask and self.mask.normalized and not 0 <= mask_fill <= 1:
            raise PixfeedError(f"mask_fill is {mask_fill}, but soft masks run from 0 to 1. Pass mask_fill=0.")
        return mask_fill

    def check_aligned(self) -> None:
        if not self._aligned:
            raise PixfeedError("your function left images and masks at different sizes, so this cannot move both.")

    def record(self, kind: str, size: Pairs, *details: Any) -> None:
        """Call this before any change of geometry; `size` is the size after it."""
        self.check_aligned()
        if size.size and size.max() > _native.MAX_SIDE:
            sample = int(size.max(axis=0).argmax())
            height, width = size[:, sample]
            cause = f"would become {width}x{height} in {self.image.step}; the limit is {_native.MAX_SIDE} a side"
            raise SampleFaults({sample: cause})
        self.moves.append(Move(kind, self.size, size, details))
