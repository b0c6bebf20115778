"""Masks drawn over their images."""

from __future__ import annotations

import colorsys
from typing import Any

import numpy as np
from numpy.typing import NDArray

Color = tuple[int, int, int]


def id_color(label: int) -> Color | None:
    """None for 0, which is left untinted, and white for the usual ignore labels."""
    if label == 0:
        return None
    if label == 255 or label < 0:
        return 255, 255, 255
    # Steps of the golden ratio round the colour wheel keep any run of ids far apart.
    # Ids five apart come closest, so each run of five has a shade of its own.
    saturation, value = ((1, 1), (1, 0.55), (0.45, 1))[(label - 1) // 5 % 3]
    red, green, blue = colorsys.hsv_to_rgb((label - 1) * 0.618034 % 1, saturation, value)
    return round(red * 255), round(green * 255), round(blue * 255)


def overlay(image: NDArray[np.uint8], mask: NDArray[Any]) -> NDArray[np.uint8]:
    """One (H, W, 3) image under one mask. A smaller or larger mask is stretched to fit."""
    rows, columns = (np.arange(ours) * theirs // ours for ours, theirs in zip(image.shape, mask.shape, strict=False))
    mask = mask[rows[:, None], columns]
    if mask.dtype.kind == "f":
        tint, strength = np.array(id_color(1)), np.clip(mask, 0, 1) * 0.6
    else:
        ids, places = np.unique(mask, return_inverse=True)
        tint = np.array([id_color(label) or (0, 0, 0) for label in ids.tolist()])[places]
        strength = (mask != 0) * 0.5
    return np.asarray(np.rint(image + (tint - image) * strength[..., None]), np.uint8)
