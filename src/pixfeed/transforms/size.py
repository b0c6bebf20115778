"""Steps that resample."""

from __future__ import annotations

import math
from dataclasses import field

import numpy as np

from pixfeed.draws import Draws
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.stage import CONVENTIONS, Pairs
from pixfeed.transforms.step import Size, Step, as_pair, frozen

TINY = 1e-6


@frozen
class Resampling(Step):
    interpolation: str = field(default="bilinear", kw_only=True)
    convention: str = field(default="pillow", kw_only=True)

    def __post_init__(self) -> None:
        self._check_interpolation()
        self._check_choice("convention", CONVENTIONS)

    def _resize(self, plan: Plan, size: Pairs) -> None:
        plan.resize(np.maximum(size, 1), self.interpolation, self.convention)


@frozen
class Resize(Resampling):
    """To (height, width), or, given one int, to that short side with the long one at most `max_size`."""

    size: Size
    max_size: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_integers("size", (2,))
        if self.max_size is not None:
            self._check_integers("max_size")
            if not isinstance(self.size, int) or self.max_size < self.size:
                self._refuse("max_size", "at least `size`, which must then be one number")

    def _plan(self, plan: Plan, draws: Draws) -> None:
        if not isinstance(self.size, int):
            return self._resize(plan, plan.pairs(self.size))
        size = self.size * plan.size // plan.size.min(axis=0)
        if self.max_size:
            longest = size.max(axis=0)
            size = np.where(longest > self.max_size, self.max_size * size // longest, size)
        self._resize(plan, size)


@frozen
class ResizeToFit(Resampling):
    """To the largest size with the same aspect ratio that fits in the box `size`.

    With `either_way` the box turns to suit the image. `ratio_range` scales the box by a uniform draw.
    """

    size: Size
    ratio_range: tuple[float, float] | None = field(default=None, kw_only=True)
    either_way: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_integers("size", (2,))
        self._check_choice("either_way", (False, True))
        if self.ratio_range is not None:
            self._check_range("ratio_range", TINY, 1 / TINY)

    @property
    def _random(self) -> bool:  # type: ignore[override]
        return self.ratio_range is not None

    def _plan(self, plan: Plan, draws: Draws) -> None:
        box, sides = plan.pairs(as_pair(self.size)), plan.size
        if self.ratio_range:
            box = (box * draws.uniform(*self.ratio_range)).astype(np.int64)
        if self.either_way:
            box, sides = np.sort(box, axis=0), np.sort(sides, axis=0)
        self._resize(plan, (plan.size * (box / sides).min(axis=0) + 0.5).astype(np.int64))


@frozen
class RandomScale(Resampling):
    """Both sides by one factor, drawn uniformly from `low` to `high`."""

    low: float
    high: float
    _random = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_numbers("low", TINY, 1 / TINY)
        self._check_numbers("high", self.low, 1 / TINY)

    def _plan(self, plan: Plan, draws: Draws) -> None:
        factor = draws.uniform(self.low, self.high).astype(np.float32)
        self._resize(plan, (plan.size.astype(np.float32) * factor).astype(np.int64))


@frozen
class RandomResizedCrop(Resampling):
    """A window with a share of the area in `scale` and a width-to-height ratio in `ratio`, resized."""

    size: Size
    scale: tuple[float, float] = (0.08, 1.0)
    ratio: tuple[float, float] = (3 / 4, 4 / 3)
    _random = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_integers("size", (2,))
        self._check_range("scale", 0, 1 / TINY)
        self._check_range("ratio", TINY, 1 / TINY)

    def _plan(self, plan: Plan, draws: Draws) -> None:
        attempts = 10
        height, width = plan.size
        area = draws.uniform(*self.scale, attempts) * (height * width)
        ratio = np.exp(draws.uniform(math.log(self.ratio[0]), math.log(self.ratio[1]), attempts))
        tried = np.rint(np.sqrt([area / ratio, area * ratio])).astype(np.int64)
        fits = ((tried > 0) & (tried <= plan.size[:, None])).all(axis=0)
        size = tried[:, fits.argmax(axis=0), np.arange(len(height))]
        start = draws.below(plan.size - size + 1, 2)
        if not (found := fits.any(axis=0)).all():
            # The largest central window whose ratio is allowed.
            allowed = np.rint([width / self.ratio[0], height * self.ratio[1]]).astype(np.int64)
            size = np.where(found, size, np.clip(allowed, 1, plan.size))
            start = np.where(found, start, (plan.size - size) // 2)
        plan.window(start, size)
        self._resize(plan, plan.pairs(as_pair(self.size)))
