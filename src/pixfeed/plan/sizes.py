"""How an operation's size follows from the size before it, whatever is drawn."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from pixfeed import _native
from pixfeed.plan.operations import Pairs


class Bounds(NamedTuple):
    """The least and the greatest (height, width) that one sample can have."""

    low: tuple[int, int]
    high: tuple[int, int]

    @staticmethod
    def around(sizes: Iterable[Pairs]) -> Bounds:
        columns = np.hstack(list(sizes))
        low, high = np.clip([columns.min(axis=1), columns.max(axis=1)], 1, _native.MAX_SIDE).tolist()
        return Bounds(tuple(low), tuple(high))

    @property
    def is_exact(self) -> bool:
        return self.low == self.high

    def corners(self) -> Pairs:
        (least_height, least_width), (height, width) = self
        return np.array([[least_height, least_height, height, height], [least_width, width, least_width, width]])


ANY_SIZE = Bounds((1, 1), (_native.MAX_SIDE, _native.MAX_SIDE))

Rule = Callable[[Bounds], Bounds]


class RuledSize(NamedTuple):
    """The samples' new sizes, with the rule that bounds them."""

    size: Pairs
    rule: Rule


def size_rule(before: Pairs, function: Callable[..., Pairs], *drawn: Any, extremes: Iterable[Any] = ()) -> RuledSize:
    """`function(before)`, or `function(before, drawn)` for a draw between `extremes`.

    Each side of the result must only rise, or only fall, with each side of `before` and with the draw.
    """
    cases = [(extreme,) for extreme in extremes] or [()]

    def rule(bounds: Bounds) -> Bounds:
        return Bounds.around(function(bounds.corners(), *case) for case in cases)

    return RuledSize(function(before, *drawn), rule)


def unchanged(bounds: Bounds) -> Bounds:
    return bounds
