"""Steps that draw from fourteen operations. Those that move pixels move every field."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from pixfeed.draws import Draws
from pixfeed.errors import PixfeedError
from pixfeed.plan.plan import ADJUSTMENTS, Plan
from pixfeed.transforms.warp import Warping, affine, middle, turning
from pixfeed.values import frozen

_SHEAR_X, _SHEAR_Y, _SHIFT_X, _SHIFT_Y, _ROTATE, _IDENTITY, _FIRST_ADJUSTMENT = range(7)
_COLORINGS = "brightness", "saturation", "contrast", "sharpness", "posterize", "solarize", "autocontrast", "equalize"
_ADJUSTMENTS = np.array([*[-1] * _FIRST_ADJUSTMENT, *map(ADJUSTMENTS.index, _COLORINGS)])  # by operation
_SOLARIZE, _POSTERIZE = map(ADJUSTMENTS.index, ("solarize", "posterize"))


@frozen
class Policy(Warping):
    # What the operations do at the greatest magnitude.
    _factor: ClassVar[float]
    _shear: ClassVar[float]
    _degrees: ClassVar[float]
    _lost_bits: ClassVar[int]
    _needs_colors = True

    def _operate(self, plan: Plan, draws: Draws, strength: Any, longest_shift: Any) -> None:
        """One operation for each sample. `strength` runs from 0 to 1, and `longest_shift` is (x, y)."""
        operation = draws.below(len(_ADJUSTMENTS))
        signed = np.where(draws.chance(0.5), -strength, strength)
        adjustment = _ADJUSTMENTS[operation]
        amount = np.where(adjustment == _SOLARIZE, 255 * (1 - strength), 1 + signed * self._factor)
        amount = np.where(adjustment == _POSTERIZE, np.rint(8 - strength * self._lost_bits), amount)
        for image in plan.images():
            if image.dtype != "uint8" and not image.normalized:
                raise PixfeedError(
                    f"the {image.noun} are {image.dtype} here, not 8-bit. Use Decode(depth=8), "
                    'and resize by the "pillow" or "opencv" convention.'
                )
            plan.adjust_colors(image, adjustment, amount, operation >= _FIRST_ADJUSTMENT)

        # Each is zero for the samples that drew another operation.
        moves = signed * (operation == np.arange(_IDENTITY)[:, None])
        a, b, c, d = turning(moves[_ROTATE] * self._degrees)
        linear = a, b + moves[_SHEAR_X] * self._shear, c + moves[_SHEAR_Y] * self._shear, d
        pivot = middle(plan.size) * (operation == _ROTATE)
        shift = np.trunc(moves[[_SHIFT_X, _SHIFT_Y]] * longest_shift)
        self._warp(plan, affine(linear, pivot, pivot + shift), where=operation < _IDENTITY)


@frozen
class TrivialAugmentWide(Policy):
    """One operation, at a magnitude drawn from `num_magnitude_bins`."""

    num_magnitude_bins: int = 31
    _factor, _shear, _degrees, _lost_bits = 0.99, 0.99, 135, 6

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_integers("num_magnitude_bins", low=2)

    def plan(self, plan: Plan, draws: Draws) -> None:
        self._operate(plan, draws, draws.below(self.num_magnitude_bins) / (self.num_magnitude_bins - 1), 32)


@frozen
class RandAugment(Policy):
    """`num_ops` operations in turn, each at `magnitude` on a scale of `num_magnitude_bins`."""

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    _factor, _shear, _degrees, _lost_bits = 0.9, 0.3, 30, 4

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_integers("num_ops", low=0, high=100)
        self._check_integers("num_magnitude_bins", low=2)
        self._check_integers("magnitude", low=0, high=self.num_magnitude_bins - 1)

    def plan(self, plan: Plan, draws: Draws) -> None:
        for _ in range(self.num_ops):
            self._operate(plan, draws, self.magnitude / (self.num_magnitude_bins - 1), plan.size[::-1] * 150 / 331)
