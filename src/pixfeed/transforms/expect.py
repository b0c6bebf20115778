"""A step that only checks."""

from __future__ import annotations

import numpy as np

from pixfeed.draws import Draws
from pixfeed.errors import SampleFaults
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.step import Size, Step, as_pair, frozen


@frozen
class ExpectSize(Step):
    """Changes nothing. A sample of any other size is an error that names its file."""

    size: Size
    _for_all = True

    def __post_init__(self) -> None:
        self._check_integers("size", (2,))

    def _plan(self, plan: Plan, draws: Draws) -> None:
        height, width = as_pair(self.size)
        wrong = np.flatnonzero((plan.size != plan.pairs((height, width))).any(axis=0)).tolist()
        if wrong:
            raise SampleFaults(
                {i: f"is {plan.size[1, i]}x{plan.size[0, i]} where {self} expects {width}x{height}" for i in wrong}
            )
