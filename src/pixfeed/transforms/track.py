"""The passes that a batch's images, or its masks, go through. This is where steps fuse, or do not."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pixfeed import _native
from pixfeed.errors import PixfeedError
from pixfeed.pixel_types import WHITE, holding
from pixfeed.transforms.stage import FILTERS, Affine, Pairs, Rules, Stage

Fill = float | tuple[float, ...]


class Track:
    """Finished passes, the open stage after them, and what its result will be like."""

    def __init__(self, size: Pairs, channels: int, dtype: str, *, labels: bool, drafts: bool = False) -> None:
        """A draft's pixels depend on where stages end, so with `drafts` no sample's size has a say in that."""
        self._drafts = drafts
        self.dtype = dtype
        self.labels = labels
        self.white = WHITE.get(dtype, 255)  # stays as it was when a resize turns integers into floats
        self.normalized = False
        self.bgr = False
        self.has_channel_axis = channels > 1
        self.passes: tuple[_native.Pass, ...] = ()
        self.history: tuple[tuple[object, ...], ...] = ()  # the steps of each finished pass
        self.step: object = None  # the one being planned
        self._stage = Stage(size, channels)

    @property
    def size(self) -> Pairs:
        return self._stage.size

    @property
    def channels(self) -> int:
        return len(self._stage.channels)

    @property
    def stages(self) -> tuple[tuple[object, ...], ...]:
        return (*self.history, self._stage.steps) if self._stage.steps or not self.history else self.history

    def fork(self) -> Track:
        twin = copy.copy(self)
        twin._stage = copy.copy(self._stage)
        return twin

    def resize(self, size: Pairs, interpolation: str, convention: str) -> None:
        if self.labels:
            interpolation = "nearest"
        self._join(fits=self._stage.only_crops).resize(size, interpolation, convention)
        if interpolation != "nearest" and convention not in ("pillow", "opencv"):
            self.dtype = "float32"

    def window(self, start: Pairs, size: Pairs, fill: Fill | None) -> None:
        """`fill` is None where the window cannot reach past the edge."""
        pixel = None if fill is None else self.pixel(fill)
        if pixel and not (self._drafts or (start.size and (start.min() < 0 or (start + size > self.size).any()))):
            pixel = None
        stage = self._join(fits=pixel is None or self._stage.fill in (None, pixel))
        stage.window(start, size)
        stage.fill = pixel or stage.fill

    def flip(self, axis: int, chosen: NDArray[np.bool_]) -> None:
        self._join().flip(axis, chosen)

    def reorder(self, order: tuple[int, ...]) -> None:
        self._join().reorder(order)

    def normalize(self, affine: Affine) -> None:
        self._join(fits=not self._stage.affine and not self._stage.rules).normalize(affine)
        self.dtype, self.labels, self.normalized = "float32", False, True

    def relabel(self, rules: Rules, dtype: str) -> None:
        self._join().relabel(rules)
        self.dtype = dtype

    def effect(
        self,
        name: str,
        arguments: Sequence[ArrayLike] = (),
        constants: ArrayLike = (),
        *,
        chosen: ArrayLike = True,
        dtype: str | None = None,
        channels: int | None = None,
        size: Pairs | None = None,
    ) -> None:
        """Adds a native pass over whole images. Each argument is a number or one for each sample.

        `dtype`, `channels` and `size` describe the result, where it differs from the input.
        """
        if self._stage.steps:
            self._close()
        table = np.empty((self.size.shape[1], 1 + len(arguments)))
        for column, values in enumerate((chosen, *arguments)):
            table[:, column] = values
        self.passes += (_native.effect(name, table, np.ascontiguousarray(constants, np.float64).ravel()),)
        if self.history[-1:] != ((self.step,),):
            self.history += ((self.step,),)
        self.dtype = dtype or self.dtype
        self._stage = Stage(self.size if size is None else size, channels or self.channels)

    def sample(self, name: str, interpolation: str, fill: Fill, arguments: Sequence[ArrayLike], **result: Any) -> None:
        """Adds an effect that fetches each pixel from another place, or takes `fill` where that is outside."""
        filter_ = FILTERS.index("nearest" if self.labels else interpolation)
        self.effect(name, (filter_, *arguments), self.pixel(fill), **result)

    def last_pass(self, dtype: str) -> _native.Fused:
        return self._stage.compile(dtype, self.labels)

    def pixel(self, fill: Fill, name: str = "fill") -> tuple[float, ...]:
        """Checks a fill, and gives it for each channel. Labels widen to hold it."""
        pixel = fill if isinstance(fill, tuple) else (fill,) * self.channels
        if len(pixel) != self.channels:
            raise PixfeedError(f"{name} has {len(pixel)} values, but the images have {self.channels} channels.")
        if self.labels:
            self.dtype = holding(self.dtype, min(pixel), max(pixel))
        elif self.dtype in WHITE and any(value % 1 or not 0 <= value <= WHITE[self.dtype] for value in pixel):
            raise PixfeedError(f"{name} is {fill}, which {self.dtype} pixels cannot hold.")
        return pixel

    def _join(self, *, fits: bool = True) -> Stage:
        if not fits:
            self._close()
        stage = self._stage
        if not stage.steps or stage.steps[-1] is not self.step:
            stage.steps += (self.step,)
        return stage

    def _close(self) -> None:
        self.passes += (self.last_pass(self.dtype),)
        self.history += (self._stage.steps,)
        self._stage = Stage(self.size, self.channels)
