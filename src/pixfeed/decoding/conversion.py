"""Gives decoded pixels the channels and the type that a Reading asks for."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pixfeed.decoding.options import Reading
from pixfeed.errors import FileError


class Decoded(NamedTuple):
    pixels: NDArray[Any]  # (height, width[, channels]), before any EXIF orientation
    orientation: int
    lossy: bool


def converted(decoded: Decoded, reading: Reading) -> Decoded:
    pixels = np.atleast_3d(decoded.pixels)
    holds_ids = reading.stored and reading.channels == 1
    pixels = _one_id_each(pixels, decoded.lossy) if holds_ids else _as_intensities(pixels, reading)
    return decoded._replace(pixels=np.ascontiguousarray(pixels))


def _grey(pixels: NDArray[Any]) -> NDArray[Any]:
    weights = np.array([19595, 38470, 7471])
    if pixels.dtype.kind == "f":
        return (pixels[..., :3] @ (weights / 65536))[..., None].astype(pixels.dtype)  # type: ignore[no-any-return]
    return ((pixels[..., :3] @ weights + 0x8000) >> 16)[..., None].astype(pixels.dtype)  # type: ignore[no-any-return]


def _one_id_each(pixels: NDArray[Any], lossy: bool) -> NDArray[Any]:
    if pixels.shape[2] > 4:
        raise FileError(f"has {pixels.shape[2]} channels, but a mask has one id for each pixel")
    if pixels.shape[2] >= 3 and lossy:
        return _grey(pixels)
    if pixels.shape[2] >= 3 and (coloured := (pixels[..., 1:3] != pixels[..., :1]).any(axis=2)).any():
        raise FileError(
            f"holds colours, such as {tuple(pixels[coloured][0, :3].tolist())}, not class ids",
            "Put MaskColors({(r, g, b): id, ...}) first among the steps",
            "color-mask",
        )
    return as_ids(pixels[..., :1])


def as_ids(values: NDArray[Any]) -> NDArray[Any]:
    """The same ids, in a type that the native core takes."""
    if values.dtype.kind in "bu" and values.itemsize <= 2:
        return values.astype(f"u{values.itemsize}", copy=values.dtype.kind == "b")
    with np.errstate(invalid="ignore"):
        ids = values.astype(np.int32)
    if not np.array_equal(ids, values):
        raise FileError("holds values that are not 32-bit class ids", "For a soft mask, use MaskSoft()")
    return ids


def _as_intensities(pixels: NDArray[Any], reading: Reading) -> NDArray[Any]:
    if pixels.dtype.kind == "b":
        pixels = pixels.astype(np.uint8) * (1 if reading.stored else 255)
    elif pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        pixels = pixels.astype(f"u{pixels.itemsize}", copy=False)
        if reading.depth == 8 and pixels.itemsize == 2:
            pixels = (pixels >> 8).astype(np.uint8)
    elif reading.depth:
        raise FileError(f"holds {pixels.dtype}, which has no white to scale by", 'Use Decode(depth="keep")')
    else:
        pixels = pixels.astype(np.float32)
    pixels = _with_channels(pixels, reading.channels)
    return pixels.astype(np.uint16) * 257 if reading.depth == 16 and pixels.itemsize == 1 else pixels


def _with_channels(pixels: NDArray[Any], wanted: int) -> NDArray[Any]:
    given = pixels.shape[2]
    if wanted in (0, given):
        return pixels
    if given > 4:
        raise FileError(f"has the shape {pixels.shape}, so {given} channels", 'Use Decode(color="keep")')
    if wanted == 1:
        return _grey(pixels) if given >= 3 else pixels[..., :1]
    color = pixels[..., [0, 1, 2] if given >= 3 else [0, 0, 0]]
    if wanted == 3:
        return color
    opaque = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1
    return np.dstack([color, pixels[..., 1] if given == 2 else np.full_like(pixels[..., 0], opaque)])
