"""Steps that crop and pad."""

from __future__ import annotations

from dataclasses import field
from typing import Literal

import numpy as np

from pixfeed.draws import Draws
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.stage import Pairs
from pixfeed.transforms.step import Size, Step, as_pair, frozen
from pixfeed.transforms.track import Fill

Padding = int | tuple[int, ...]


@frozen
class Filling(Step):
    fill: Fill = field(default=0, kw_only=True)
    mask_fill: float = field(default=255, kw_only=True)

    def __post_init__(self) -> None:
        self._check_numbers("fill", many=True)
        self._check_numbers("mask_fill", -(2**31), 2**31 - 1)

    def _window(self, plan: Plan, start: Pairs, size: Pairs) -> None:
        plan.window(start, size, self.fill, self.mask_fill)

    def _pad(self, plan: Plan, padding: Padding) -> None:
        left, top, right, bottom = ((padding,) * 4 if isinstance(padding, int) else padding * 2)[:4]
        self._window(plan, plan.pairs((-top, -left)), plan.size + plan.pairs((top + bottom, left + right)))


@frozen
class CenterCrop(Filling):
    """The middle of the image, padded evenly where the image is smaller."""

    size: Size

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_integers("size", (2,))

    def _plan(self, plan: Plan, draws: Draws) -> None:
        size = plan.pairs(as_pair(self.size))
        spare = plan.size - size
        # Halves round as torchvision's do: to even in a crop, and towards the top left in padding.
        self._window(plan, np.where(spare > 0, np.rint(spare / 2).astype(np.int64), -(-spare // 2)), size)


@frozen
class RandomCrop(Filling):
    """A uniformly placed window, after `padding` as in `Pad`. A smaller image is padded bottom and right."""

    size: Size
    padding: Padding = 0
    _random = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_integers("size", (2,))
        self._check_integers("padding", (2, 4), low=0)

    def _plan(self, plan: Plan, draws: Draws) -> None:
        if self.padding:
            self._pad(plan, self.padding)
        size = plan.pairs(as_pair(self.size))
        self._window(plan, draws.below(np.maximum(plan.size - size, 0) + 1, 2), size)


@frozen
class Pad(Filling):
    """On all sides, by (left and right, top and bottom), or by (left, top, right, bottom), as torchvision."""

    padding: Padding

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_integers("padding", (2, 4), low=0)

    def _plan(self, plan: Plan, draws: Draws) -> None:
        self._pad(plan, self.padding)


@frozen
class PadTo(Filling):
    """Bottom and right, to at least `size`, and then until each side is k * `multiple` + `remainder`.

    `size="largest"` stands for the greatest height and width in the batch.
    """

    size: Size | Literal["largest"] | None = None
    multiple: int | None = field(default=None, kw_only=True)
    remainder: int = field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.multiple is not None:
            self._check_integers("multiple")
        elif self.size is None:
            self._refuse("size", "given where `multiple` is not")
        if self.size is not None and not (isinstance(self.size, str) and self.size == "largest"):
            self._check_integers("size", (2,))
        self._check_integers("remainder", low=0, high=(self.multiple or 1) - 1)

    def _plan(self, plan: Plan, draws: Draws) -> None:
        size = plan.size
        if self.size == "largest":
            size = np.maximum(size, size.max(axis=1, keepdims=True, initial=1))
        elif self.size is not None:
            size = np.maximum(size, plan.pairs(as_pair(self.size)))
        if self.multiple:
            size = size + (self.remainder - size) % self.multiple
        self._window(plan, np.zeros_like(size), size)
