"""Checks on a Loader's plain arguments."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed.datasets.table import Table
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


def sample_weights(weights: Any, table: Table) -> NDArray[np.float64]:
    """One for each row. With "balanced", every class is drawn equally often."""
    if isinstance(weights, str):
        choice("weights", weights, ("balanced",))
        if "label" not in table.field_names:
            raise PixfeedError('weights="balanced" needs a dataset with labels.')
        _, classes, counts = np.unique(np.asarray(table.column("label")), return_inverse=True, return_counts=True)
        return np.asarray(1 / counts[classes])
    array = np.asarray(weights)
    if array.shape != (len(table),) or array.dtype.kind not in "biuf":
        raise PixfeedError(f"weights must be one number for each of the {len(table)} rows, not shape {array.shape}.")
    if not (np.isfinite(array).all() and array.min() >= 0 and array.max() > 0):
        raise PixfeedError("weights must be finite and not negative, and at least one must be above zero.")
    return array.astype(np.float64)
