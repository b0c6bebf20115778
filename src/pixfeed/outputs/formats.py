"""Turns a restored prediction into the bytes of a file."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pixfeed.errors import PixfeedError
from pixfeed.outputs.predictions import Kind
from pixfeed.outputs.restoring import Prediction

Ids = Mapping[int, int] | Sequence[int]
Palette = Mapping[int, Sequence[int]] | Sequence[Sequence[int]] | bool

# By extension: Pillow's name for the format, its options, and the channel counts that it keeps as they are.
_PICTURES: dict[str, tuple[str, dict[str, Any], tuple[int, ...]]] = {
    "png": ("PNG", {"compress_level": 3}, (1, 2, 3, 4)),
    "tif": ("TIFF", {"compression": "tiff_adobe_deflate"}, (1, 2, 3, 4)),
    "jpg": ("JPEG", {"quality": 95}, (1, 3)),
}
_ALIASES = {"jpeg": "jpg", "tiff": "tif"}


class Format:
    def __init__(self, suffix: str, palette: Palette, ids: Ids | None) -> None:
        _, dot, extension = str(suffix).lower().rpartition(".")
        self._extension = _ALIASES.get(extension, extension)
        if not dot or self._extension not in (*_PICTURES, "npy") or {"/", "\\", "\0"} & set(suffix):
            raise PixfeedError(f"suffix is {suffix!r}, but must end a file's name with .png, .npy, .tif or .jpg.")
        self._palette = None if palette is False else _voc_palette() if palette is True else _checked_palette(palette)
        self._ids = None if ids is None else _checked_ids(ids)

    def settled(self, prediction: Prediction, given: Kind | None, input_channels: int) -> Prediction:
        """Decides what floats are where the user did not say, and refuses what this format cannot hold."""
        kind, channels, extension = prediction.kind, prediction.channels, self._extension
        if kind == "values" and extension != "npy" and not given:
            if channels in (1, 3, input_channels):
                labels = "scores" if channels > 1 else "labels"
                raise PixfeedError(
                    f"Floats with {channels} channel{'s' * (channels > 1)} can be saved in several ways. Pass "
                    f'kind="{labels}" for class ids, kind="image" for a picture from 0 to 1, or suffix=".npy" for '
                    'the numbers. A .tif holds one channel of them with kind="values".'
                )
            kind = "scores"
        if self._ids is not None and kind not in ("labels", "scores"):
            raise PixfeedError(f'ids is for labels, but the predictions are of kind="{kind}".')
        if extension == "jpg" and kind in ("labels", "scores"):
            raise PixfeedError('JPEG makes up ids along edges. Use suffix=".png" for labels.')
        if extension != "npy":
            deep = prediction.views[0].pixels.dtype == np.uint16
            fits = {
                "scores": True,
                "labels": channels == 1,
                "image": channels == 1 and extension != "jpg" if deep else channels in _PICTURES[extension][2],
                "values": channels == 1 and extension == "tif",
            }
            if not fits[kind]:
                raise PixfeedError(
                    f"A .{extension} file cannot hold {channels} channel{'s' * (channels > 1)} of "
                    f'{prediction.views[0].pixels.dtype} with kind="{kind}". Use suffix=".npy".'
                )
        return replace(prediction, kind=kind)

    def save(self, prediction: Prediction, file: BinaryIO) -> None:
        pixels, labels = prediction.restored(), prediction.kind in ("labels", "scores")
        if pixels.shape[2] == 1 and (labels or self._extension != "npy" or not prediction.has_channel_axis):
            pixels = pixels[..., 0]
        if self._ids is not None:
            pixels = _mapped(pixels, self._ids)
        if self._extension == "npy":
            return np.save(file, np.ascontiguousarray(pixels), allow_pickle=False)
        if labels:
            pixels = _narrowed(pixels, prediction.path)
        picture = Image.fromarray(pixels.astype(np.float32) if pixels.dtype.kind == "f" else pixels)
        if labels and self._palette and pixels.dtype == np.uint8:
            picture.putpalette(self._palette)
        name, options, _ = _PICTURES[self._extension]
        picture.save(file, name, **options)


def _narrowed(labels: NDArray[Any], path: str) -> NDArray[Any]:
    low, high = int(labels.min()), int(labels.max())
    if low < 0 or high > 65535:
        raise PixfeedError(
            f"The prediction for {path} has the id {low if low < 0 else high}, but a picture holds 0 to 65535. "
            'Map it with ids=, or use suffix=".npy".'
        )
    return labels.astype(np.uint16 if high > 255 or labels.dtype == np.uint16 else np.uint8, copy=False)


def _mapped(labels: NDArray[Any], ids: NDArray[np.int64]) -> NDArray[Any]:
    old, new = ids
    dtype = np.result_type(labels, np.min_scalar_type(new.min()), np.min_scalar_type(new.max()))
    mapped = np.empty(labels.shape, dtype)
    for top in range(0, len(labels), 256):  # the places take eight bytes a pixel
        strip = labels[top : top + 256]
        places = old.searchsorted(strip).clip(max=len(old) - 1)
        mapped[top : top + 256] = np.where(old[places] == strip, new[places], strip)
    return mapped


def _by_id(given: Any) -> Iterable[tuple[Any, Any]]:
    return given.items() if isinstance(given, Mapping) else enumerate(given)


def _checked_ids(ids: Ids) -> NDArray[np.int64]:
    try:
        pairs = np.array(sorted((operator.index(old), operator.index(new)) for old, new in _by_id(ids)), np.int64)
    except (TypeError, OverflowError):
        pairs = np.empty(0, np.int64)
    if not pairs.size:
        raise PixfeedError(f"ids is {ids!r}, but must be a dict or a list that gives the saved id for a predicted one.")
    return pairs.T.copy()


def _checked_palette(palette: Any) -> bytes:
    """Ids that it leaves out keep their usual colour."""
    colors = bytearray(_voc_palette())
    try:
        for label, (red, green, blue) in _by_id(palette):
            start = 3 * range(256).index(label)
            colors[start : start + 3] = bytes([red, green, blue])
    except (TypeError, ValueError):
        raise PixfeedError(
            "palette must be True, False, or a dict or a list that gives (r, g, b) for an id, all from 0 to 255."
        ) from None
    return bytes(colors)


def _voc_palette() -> bytes:
    """PASCAL VOC's colours: an id's bits are dealt out to red, green and blue in turn, from the top bit down."""
    ids, channels = np.arange(256)[:, None], np.arange(3)
    colors = np.sum([((ids >> (3 * turn + channels)) & 1) << (7 - turn) for turn in range(3)], axis=0)
    return bytes(colors.ravel().tolist())
