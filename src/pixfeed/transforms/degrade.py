"""Steps that blur, add noise or erase. They change only images."""

from __future__ import annotations

import functools
import math
from collections.abc import Sized
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pixfeed.draws import Draws
from pixfeed.errors import PixfeedError
from pixfeed.fields import Fill
from pixfeed.plan.operations import Effect
from pixfeed.plan.plan import Plan
from pixfeed.transforms.step import TINY, Size, Step, as_pair
from pixfeed.values import frozen

MOST_TAPS = 1023
_NOISE_VALUES = 4096  # as in native/render/degrade_effects.cpp


@functools.cache
def _normal_values() -> NDArray[np.float64]:
    from statistics import NormalDist  # slow to import, and rarely needed

    return np.array([NormalDist().inv_cdf((rank + 0.5) / _NOISE_VALUES) for rank in range(_NOISE_VALUES)])


@frozen
class GaussianBlur(Step):
    """With a kernel of odd sides, (width, height) as in torchvision, and a `sigma` drawn from a range."""

    kernel_size: Size
    sigma: float | tuple[float, float] = (0.1, 2.0)

    def __post_init__(self) -> None:
        self._check_integers("kernel_size", (2,), high=MOST_TAPS)
        if not all(side % 2 for side in as_pair(self.kernel_size)):
            self._refuse("kernel_size", "odd")
        (self._check_range if isinstance(self.sigma, Sized) else self._check_numbers)("sigma", TINY, 1 / TINY)

    def plan(self, plan: Plan, draws: Draws) -> None:
        sigma = draws.uniform(*self.sigma) if isinstance(self.sigma, tuple) else self.sigma
        for image in plan.images():
            plan.change(Effect(image.name, "blur", (*as_pair(self.kernel_size)[::-1], sigma)))


@frozen
class GaussianNoise(Step):
    """Adds noise to each value. `mean` and `sigma` are parts of white or, after Normalize, plain values."""

    mean: float = 0.0
    sigma: float = 0.1
    clip: bool = True

    def __post_init__(self) -> None:
        self._check_numbers("mean", -1 / TINY, 1 / TINY)
        self._check_numbers("sigma", 0, 1 / TINY)
        self._check_choice("clip", (True, False))

    @property
    def _needs_white(self) -> bool:
        return True

    def plan(self, plan: Plan, draws: Draws) -> None:
        seeds = draws.seeds()
        for image in plan.images():
            if image.normalized and self.clip:
                raise PixfeedError(
                    "normalised values have no range to clip to. Pass clip=False, or move this step earlier."
                )
            values = (self.mean + self.sigma * _normal_values()) * (
                1 if image.normalized else image.white - image.black
            )
            bounds = (image.black, image.white) if self.clip else (-math.inf, math.inf)
            plan.change(Effect(image.name, "add_noise", (seeds, *bounds), values))


@frozen
class RandomErasing(Step):
    """Sets a box to `value`, with probability `p`. `scale` is its share of the area, `ratio` height to width.

    `value="random"` gives standard normal noise, for normalised images.
    """

    p: float = 0.5
    scale: tuple[float, float] = (0.02, 0.33)
    ratio: tuple[float, float] = (0.3, 3.3)
    value: Fill | Literal["random"] = 0

    def __post_init__(self) -> None:
        self._check_numbers("p", 0, 1)
        self._check_range("scale", 0, 1)
        self._check_range("ratio", TINY, 1 / TINY)
        if isinstance(self.value, str):
            self._check_choice("value", ("random",))
        else:
            self._check_numbers("value", many=True)

    def plan(self, plan: Plan, draws: Draws) -> None:
        attempts = 10
        area = draws.uniform(*self.scale, attempts) * plan.size.prod(axis=0)
        ratio = np.exp(draws.uniform(math.log(self.ratio[0]), math.log(self.ratio[1]), attempts))
        tried = np.rint(np.sqrt([area * ratio, area / ratio])).astype(np.int64)
        fits = (tried < plan.size[:, None]).all(axis=0)
        size = tried[:, fits.argmax(axis=0), np.arange(fits.shape[1])]
        start = draws.below(plan.size - size + 1, 2)
        chosen, seeds = draws.chance(self.p) & fits.any(axis=0), draws.seeds()
        for image in plan.images():
            if self.value == "random" and not image.normalized:
                raise PixfeedError('value="random" is standard normal noise. Put this step after Normalize.')
            values = _normal_values() if self.value == "random" else image.pixel(self.value, "value")
            plan.check_aligned([image])
            scale = image.field._scale
            plan.change(Effect(image.name, "erase", (*start * scale, *size * scale, seeds), values, chosen))
