"""Takes the fields of a batch back to pictures of 8-bit RGB."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed.engine.provenance import Provenance, provenance_of
from pixfeed.transforms import BGR, Normalize, Standardize, SubtractImage

# From low values to high ones. Magenta, for what is not a number, is not on the way.
_RAMP, _NOT_A_NUMBER = np.array([(20, 20, 90), (30, 140, 140), (250, 230, 60)]), (255, 0, 255)


def as_array(value: Any) -> NDArray[Any]:
    """A NumPy array from any framework's tensor, on any device."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value
    return np.asarray(value)


def _first_view(value: Any, count: int | None) -> NDArray[Any]:
    return as_array((value[0] if isinstance(value, list) else value)[:count])


def viewable_images(
    batch: Mapping[str, Any], count: int | None = None, provenance: Provenance | None = None, name: str = "image"
) -> NDArray[np.uint8]:
    """The first `count` images of a field as (N, H, W, 3), with normalisation and BGR undone."""
    provenance = provenance or provenance_of(batch)
    images: NDArray[Any] = _first_view(batch[name], count).astype(np.float32)
    images = images.transpose(0, 2, 3, 1) if provenance.planar else images
    black, whites = provenance.formats[name].black, np.full((len(provenance.rows), 1, 1, 1), 255, np.float32)
    for group in provenance.plans[-1][1]:
        whites[group.slots] = group.plan.formats[name].white - black
    whites = whites[:count]

    known = True
    for step in reversed([one.step for segment in provenance.segments for one in segment.steps if one.reaches(name)]):
        if isinstance(step, Normalize):
            images = images * np.asarray(step.std) + np.asarray(step.mean)
            images = images * whites + black if step.scale is None else images / (step.scale or 1)
        elif isinstance(step, SubtractImage) and step.image.shape == images.shape[1:]:
            images = images + step.image
        elif isinstance(step, Standardize | SubtractImage):
            known = False
        if (isinstance(step, BGR) or (isinstance(step, Normalize) and step.bgr)) and images.shape[3] >= 3:
            images = images[..., [2, 1, 0]] if images.shape[3] == 3 else images[..., [2, 1, 0, 3]]

    images = (images[..., :3] if images.shape[3] >= 3 else images[..., [0, 0, 0]]) - black
    images = np.nan_to_num(images, posinf=0, neginf=0) * (255 / whites)
    source = provenance.plans[0][1][0].plan.source_formats.get(name)
    unscaled = source and source.dtype == "float32" and not provenance.decode.value_range
    if unscaled or (len(provenance.plans) > 1 and provenance.dtypes[name] not in ("uint8", "uint16")):
        # A file of floats, or a user's function, may have a scale of its own.
        known = known and images.min() >= -8 and 4 < images.max() <= 263
    if not known:
        images = images - images.min(axis=(1, 2, 3), keepdims=True)
        images = images * (255 / np.maximum(images.max(axis=(1, 2, 3), keepdims=True), 1e-20))
    return np.asarray(np.clip(np.rint(images), 0, 255), np.uint8)


def viewable_masks(
    batch: Mapping[str, Any], count: int | None = None, provenance: Provenance | None = None, name: str = "mask"
) -> NDArray[Any] | None:
    """The first channel of the first `count` masks, or of a dense field, as (N, H, W). Ids are integers."""
    if name not in batch:
        return None
    provenance = provenance or provenance_of(batch)
    masks = _first_view(batch[name], count)
    if masks.ndim == 4:
        masks = masks[:, 0] if provenance.planar else masks[..., 0]
    return masks.astype(np.int64) if provenance.formats[name].ids and masks.dtype.kind == "f" else masks


def heat_map(values: NDArray[Any]) -> NDArray[np.uint8]:
    """One (H, W) array of measurements, from its least to its greatest."""
    finite = np.isfinite(values)
    low, high = (values[finite].min(), values[finite].max()) if finite.any() else (0, 0)
    stops = np.linspace(low, high, len(_RAMP))
    colors = np.stack([np.interp(values, stops, channel) for channel in _RAMP.T], axis=2)
    return np.where(finite[..., None], colors, _NOT_A_NUMBER).astype(np.uint8)
