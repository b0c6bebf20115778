"""How files become pixels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from pixfeed import _native
from pixfeed.errors import FileError, PixfeedError
from pixfeed.values import Value, frozen

CHANNELS = {"rgb": 3, "gray": 1, "rgba": 4, "keep": 0}


@frozen
class Decode(Value):
    """Options for reading images. docs/decoding.md describes each."""

    color: Literal["rgb", "gray", "rgba", "keep"] = "rgb"
    depth: Literal[8, 16, "keep"] = 8
    exif: Literal["auto"] | bool = "auto"
    dct: Literal["accurate", "fast"] = "accurate"
    draft: bool = False
    max_pixels: int = 2**28

    def __post_init__(self) -> None:
        self._check_choice("color", tuple(CHANNELS))
        self._check_choice("depth", (8, 16, "keep"))
        self._check_choice("exif", ("auto", True, False))
        self._check_choice("dct", ("accurate", "fast"))
        self._check_choice("draft", (False, True))
        self._check_integers("max_pixels", high=2**62)


def checked_decode(decode: object) -> Decode:
    if not isinstance(decode, Decode):
        raise PixfeedError(f"decode is {decode!r}, but must be a pf.Decode(...).")
    return decode


@dataclass(frozen=True)
class Reading:
    """What one field's files are decoded to."""

    decode: Decode  # for its orientation, DCT and limit
    channels: int  # 0 keeps the file's
    depth: int  # 0 keeps the file's
    stored: bool = False  # palette indices and low-bit values stay as they are; with one channel, they are ids
    lossless: bool = False  # a file compressed with loss is a fault
    draft: bool = False
    scale: int = 1  # the file's sides, over the image's
    whole: bool = False  # decodes all of it at once, for a file that is rendered more than once

    def native(self) -> _native.Reading:
        fast_dct, limit = self.decode.dct == "fast", self.decode.max_pixels
        return _native.Reading(self.channels, self.depth, self.stored, fast_dct, self.draft, self.whole, limit)

    def check_size(self, height: int, width: int) -> None:
        if height * width > (limit := self.decode.max_pixels):
            raise FileError(
                f"claims {width}x{height} pixels, more than the limit of {limit}",
                "If that is its real size, raise Decode(max_pixels=...)",
            )
        if not 0 < min(height, width) <= max(height, width) <= _native.MAX_SIDE:
            raise FileError(f"is {width}x{height}, but a side must have from 1 to {_native.MAX_SIDE} pixels")
