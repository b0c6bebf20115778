"""Takes a batch's values back to 8-bit RGB."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed.loading.provenance import Provenance, provenance_of
from pixfeed.transforms import BGR, Normalize, Standardize, SubtractImage


def as_array(value: Any) -> NDArray[Any]:
    """A NumPy array from any framework's tensor, on any device."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value
    return np.asarray(value)


def _first_view(value: Any, count: int | None) -> NDArray[Any]:
    return as_array((value[0] if isinstance(value, list) else value)[:count])


def viewable_images(
    batch: Mapping[str, Any], count: int | None = None, provenance: Provenance | None = None
) -> NDArray[np.uint8]:
    """The first `count` images as (N, H, W, 3), with normalisation and BGR undone."""
    provenance = provenance or provenance_of(batch)
    images: NDArray[Any] = _first_view(batch["image"], count).astype(np.float32)
    images = images.transpose(0, 2, 3, 1) if provenance.planar else images
    whites = np.full((len(provenance.rows), 1, 1, 1), 255, np.float32)
    for slots, plan in provenance.plans[-1][1]:
        whites[slots] = plan.image.white
    whites = whites[:count]

    known = True
    for step in reversed([step for segment, _ in provenance.plans for step, _ in segment.steps]):
        if isinstance(step, Normalize):
            images = images * np.asarray(step.std) + np.asarray(step.mean)
            images = images * whites if step.scale is None else images / (step.scale or 1)
        elif isinstance(step, SubtractImage) and step.image.shape == images.shape[1:]:
            images = images + step.image
        elif isinstance(step, Standardize | SubtractImage):
            known = False
        if (isinstance(step, BGR) or (isinstance(step, Normalize) and step.bgr)) and images.shape[3] >= 3:
            images = images[..., [2, 1, 0]] if images.shape[3] == 3 else images[..., [2, 1, 0, 3]]

    images = np.nan_to_num(images[..., :3] if images.shape[3] >= 3 else images[..., [0, 0, 0]]) * (255 / whites)
    if len(provenance.plans) > 1 and provenance.dtype not in ("uint8", "uint16"):
        # A user's function may have scaled the values in a way of its own.
        known = known and images.min() >= -8 and 4 < images.max() <= 263
    if not known:
        images = images - images.min(axis=(1, 2, 3), keepdims=True)
        images = images * (255 / np.maximum(images.max(axis=(1, 2, 3), keepdims=True), 1e-20))
    return np.asarray(np.clip(np.rint(images), 0, 255), np.uint8)


def viewable_masks(
    batch: Mapping[str, Any], count: int | None = None, provenance: Provenance | None = None
) -> NDArray[Any] | None:
    """The first `count` masks as (N, H, W): integer ids, or floats from 0 to 1 where they are soft."""
    if "mask" not in batch:
        return None
    provenance = provenance or provenance_of(batch)
    masks = _first_view(batch["mask"], count)
    if masks.ndim == 4:
        masks = masks[:, 0] if provenance.planar else masks[..., 0]
    track = provenance.plans[-1][1][0][1].mask
    return masks.astype(np.int64) if track and track.labels and masks.dtype.kind == "f" else masks
