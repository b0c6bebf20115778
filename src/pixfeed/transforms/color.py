"""Steps that change colours. They take grey or RGB images that are not yet normalised."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pixfeed.draws import Draws
from pixfeed.errors import PixfeedError
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.step import Step, as_range, frozen

Spread = float | tuple[float, float]
NOT_COLORS = (
    "the images are normalised here, so they are no longer colours. Move this step before the one that normalises."
)
_LARGEST_FACTOR = 1000


class Adjustment(IntEnum):
    """In the order of the enum in native/render/color_effects.cpp. From SHARPNESS on they need 8 bits."""

    BRIGHTNESS = 0
    CONTRAST = 1
    SATURATION = 2
    HUE = 3
    OFFSET = 4
    HSV_SATURATION = 5
    SOLARIZE = 6
    SHARPNESS = 7
    POSTERIZE = 8
    AUTOCONTRAST = 9
    EQUALIZE = 10


def adjust(plan: Plan, adjustment: ArrayLike, amount: ArrayLike, chosen: Any = True) -> None:
    image = plan.image
    if image.normalized:
        raise PixfeedError(NOT_COLORS)
    if image.bgr:
        raise PixfeedError("the images are BGR here, not RGB. Move this step before BGR().")
    if image.channels not in (1, 3):
        raise PixfeedError(f'the images have {image.channels} channels, not grey or RGB. Use Decode(color="rgb").')
    image.effect("adjust", (adjustment, amount), image.white, chosen=plan.among(chosen))


@frozen
class Coloring(Step):
    _random = _needs_colors = True


@frozen
class ColorJitter(Coloring):
    """Brightness, contrast and saturation by factors around 1, and hue by a part of a turn, in random order."""

    brightness: Spread = 0
    contrast: Spread = 0
    saturation: Spread = 0
    hue: Spread = 0

    def __post_init__(self) -> None:
        for name in "brightness", "contrast", "saturation", "hue":
            if getattr(self, name) is None:  # torchvision's way to leave one out
                self._set(name, 0)
            self._check_spread(name, *((0.5, -0.5, 0.5) if name == "hue" else (_LARGEST_FACTOR, 0, _LARGEST_FACTOR)))

    def _plan(self, plan: Plan, draws: Draws) -> None:
        spreads = self.brightness, self.contrast, self.saturation, self.hue
        ranges = [*(np.maximum(as_range(spread, 1), 0) for spread in spreads[:3]), as_range(self.hue)]
        amounts = np.array([draws.uniform(low, high) for low, high in ranges])
        used, samples = np.flatnonzero([bool(spread) for spread in spreads]), np.arange(amounts.shape[1])
        for adjustment in used[draws.keys(len(used)).argsort(axis=0)]:
            adjust(plan, adjustment, amounts[adjustment, samples])


@frozen
class PhotoMetricDistortion(Coloring):
    """mmsegmentation's: brightness, saturation, hue, and contrast before or after those two, each half the time.

    `brightness_delta` is in 255ths of white, and `hue_delta` in 180ths of a turn.
    """

    brightness_delta: float = 32
    contrast_range: tuple[float, float] = (0.5, 1.5)
    saturation_range: tuple[float, float] = (0.5, 1.5)
    hue_delta: int = 18

    def __post_init__(self) -> None:
        self._check_numbers("brightness_delta", 0, 255)
        self._check_range("contrast_range", 0, _LARGEST_FACTOR)
        self._check_range("saturation_range", 0, _LARGEST_FACTOR)
        self._check_integers("hue_delta", low=0, high=90)

    def _plan(self, plan: Plan, draws: Draws) -> None:
        brightens, contrasts, saturates, turns, early = draws.uniform(count=5) < 0.5
        offset = draws.uniform(*as_range(self.brightness_delta * plan.image.white / 255))
        contrast = draws.uniform(*self.contrast_range)
        adjust(plan, Adjustment.OFFSET, offset, brightens)
        # Its contrast scales about black, which is what Pillow calls brightness.
        adjust(plan, Adjustment.BRIGHTNESS, contrast, contrasts & early)
        adjust(plan, Adjustment.HSV_SATURATION, draws.uniform(*self.saturation_range), saturates)
        adjust(plan, Adjustment.HUE, (draws.below(2 * self.hue_delta) - self.hue_delta) / 180, turns)
        adjust(plan, Adjustment.BRIGHTNESS, contrast, contrasts & ~early)


@frozen
class Grayscale(Coloring):
    """Luma, as one channel or as three equal ones."""

    num_output_channels: int = 1
    _random = False

    def __post_init__(self) -> None:
        self._check_choice("num_output_channels", (1, 3))

    @property
    def _for_all(self) -> bool:  # type: ignore[override]
        return self.num_output_channels == 1

    def _plan(self, plan: Plan, draws: Draws) -> None:
        adjust(plan, Adjustment.SATURATION, 0)
        if plan.image.channels != self.num_output_channels:
            plan.image.reorder((0,) * self.num_output_channels)


@frozen
class RandomGrayscale(Coloring):
    """Luma in every channel, with probability `p`."""

    p: float = 0.1

    def __post_init__(self) -> None:
        self._check_numbers("p", 0, 1)

    def _plan(self, plan: Plan, draws: Draws) -> None:
        adjust(plan, Adjustment.SATURATION, 0, draws.chance(self.p))


@frozen
class RandomSolarize(Coloring):
    """Inverts the values from `threshold` up, with probability `p`."""

    threshold: float
    p: float = 0.5

    def __post_init__(self) -> None:
        self._check_numbers("threshold", 0, 65536)
        self._check_numbers("p", 0, 1)

    def _plan(self, plan: Plan, draws: Draws) -> None:
        adjust(plan, Adjustment.SOLARIZE, self.threshold, draws.chance(self.p))
