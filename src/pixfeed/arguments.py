"""Checks on the plain arguments of functions."""

from __future__ import annotations

import numbers
from typing import Any

from pixfeed.errors import PixfeedError


def whole(name: str, value: Any, low: int | None, high: int = 2**62) -> int:
    integral = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not integral or (low is not None and not low <= value <= high):
        bounds = "" if low is None else f" of at least {low}" if high == 2**62 else f" from {low} to {high}"
        raise PixfeedError(f"{name} is {value!r}, but must be a whole number{bounds}.")
    return int(value)


def choice(name: str, value: Any, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise PixfeedError(f"{name} is {value!r}, but must be one of {', '.join(map(repr, choices))}.")
    return value
