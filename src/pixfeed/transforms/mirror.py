"""Steps that flip."""

from __future__ import annotations

from typing import ClassVar

from pixfeed.draws import Draws
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.step import Step, frozen


@frozen
class Flip(Step):
    p: float = 0.5
    _axis: ClassVar[int]
    _random = True

    def __post_init__(self) -> None:
        self._check_numbers("p", 0, 1)

    def _plan(self, plan: Plan, draws: Draws) -> None:
        plan.flip(self._axis, draws.chance(self.p))


@frozen
class RandomHorizontalFlip(Flip):
    """Swaps left and right, with probability `p`."""

    _axis = 1


@frozen
class RandomVerticalFlip(Flip):
    """Swaps top and bottom, with probability `p`."""

    _axis = 0
