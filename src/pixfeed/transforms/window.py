"""Steps that crop and pad."""

from __future__ import annotations

from dataclasses import field
from typing import Literal

import numpy as np

from pixfeed.draws import Draws
from pixfeed.errors import PixfeedError
from pixfeed.transforms.mask import HIGHEST_ID, LOWEST_ID, ids_of
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.stage import Pairs
from pixfeed.transforms.step import Looking, Size, Step, as_pair, frozen
from pixfeed.transforms.track import Fill

Padding = int | tuple[int, ...]
PADDING_MODES = ("edge", "reflect", "symmetric", "constant")
TRIES = 10  # windows that a crop looks at before it takes the next one unseen


@frozen
class Filling(Step):
    fill: Fill = field(default=0, kw_only=True)
    mask_fill: float = field(default=255, kw_only=True)

    def __post_init__(self) -> None:
        self._check_numbers("fill", many=True)
        self._check_numbers("mask_fill", -(2**31), 2**31 - 1)

    def _window(self, plan: Plan, start: Pairs, size: Pairs) -> None:
        plan.window(start, size, self.fill, self.mask_fill)


@frozen
class Bordering(Filling):
    padding_mode: str = field(default="constant", kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_choice("padding_mode", PADDING_MODES)

    def _pad(self, plan: Plan, padding: Padding) -> None:
        left, top, right, bottom = ((padding,) * 4 if isinstance(padding, int) else padding * 2)[:4]
        self._grow(plan, plan.pairs((top, left)), plan.size + plan.pairs((top + bottom, left + right)))

    def _grow(self, plan: Plan, before: Pairs, size: Pairs) -> None:
        if self.padding_mode == "constant":
            self._window(plan, -before, size)
        else:
            plan.extend(before, size, PADDING_MODES.index(self.padding_mode))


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
class RandomCrop(Bordering):
    """A uniformly placed window, after `padding` as in `Pad`. A smaller image is padded bottom and right.

    With `pad_if_needed=False` it stays smaller, for a later PadTo.
    With `cat_max_ratio`, windows are drawn until one has several classes and none with that share of it.
    """

    size: Size
    padding: Padding = 0
    pad_if_needed: bool = field(default=True, kw_only=True)
    cat_max_ratio: float = field(default=1, kw_only=True)
    ignore_index: int = field(default=255, kw_only=True)
    _random = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_integers("size", (2,))
        self._check_integers("padding", (2, 4), low=0)
        self._check_choice("pad_if_needed", (True, False))
        self._check_numbers("cat_max_ratio", 0, 1)
        self._check_integers("ignore_index", low=LOWEST_ID, high=HIGHEST_ID)

    @property
    def _looks(self) -> bool:  # type: ignore[override]
        return self.cat_max_ratio < 1

    def _plan(self, plan: Plan, draws: Draws) -> Looking | None:
        if self.padding:
            self._pad(plan, self.padding)
        size = plan.pairs(as_pair(self.size))
        if self.cat_max_ratio < 1 and plan.mask:
            return self._plan_by_mask(plan, draws, size)
        self._crop(plan, draws.below(np.maximum(plan.size - size, 0) + 1, 2), size)
        return None

    def _plan_by_mask(self, plan: Plan, draws: Draws, size: Pairs) -> Looking:
        if not (mask := ids_of(plan)) or mask.channels != 1:
            raise PixfeedError("cat_max_ratio needs masks of one channel of ids. Put MaskColors before this step.")
        seen, count = np.minimum(plan.size, size), size.shape[1]
        starts = draws.below(np.tile(plan.size - seen + 1, (TRIES + 1, 1)), 2 * (TRIES + 1))
        plan.check_aligned()
        look = mask.fork()
        arguments = (*seen, self.cat_max_ratio, self.ignore_index, *starts[:-2])
        look.effect("first_mixed_window", arguments, dtype="uint8", size=np.ones_like(size))
        found = np.array((yield look), np.int64).reshape(count)
        # The frames of a clip share their draws, and must share the window too: the first frame's.
        _, firsts, clips = np.unique(draws.keys(), return_index=True, return_inverse=True)
        rows = 2 * found[firsts[clips]] + np.arange(2)[:, None]
        self._crop(plan, np.take_along_axis(starts, rows, axis=0), size)

    def _crop(self, plan: Plan, start: Pairs, size: Pairs) -> None:
        if not self.pad_if_needed:
            size = np.minimum(plan.size, size)
        elif self.padding_mode != "constant":
            self._grow(plan, np.zeros_like(size), np.maximum(plan.size, size))
        self._window(plan, start, size)


@frozen
class Pad(Bordering):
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

    @property
    def _compares(self) -> bool:  # type: ignore[override]
        return self.size == "largest"

    def _plan(self, plan: Plan, draws: Draws) -> None:
        size = plan.size
        if self.size == "largest":
            size = np.maximum(size, size.max(axis=1, keepdims=True, initial=1))
        elif self.size is not None:
            size = np.maximum(size, plan.pairs(as_pair(self.size)))
        if self.multiple:
            size = size + (self.remainder - size) % self.multiple
        self._window(plan, np.zeros_like(size), size)
