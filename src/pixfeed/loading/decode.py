"""How files become pixels."""

from __future__ import annotations

from typing import Literal

from pixfeed import _native
from pixfeed.transforms.step import Value, frozen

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


class Reading:
    """What one kind of file is decoded to. Zero channels or depth keep the file's own."""

    def __init__(self, decode: Decode, masks: str | None = None, *, whole: bool = False) -> None:
        """`masks` is None for images, else a Program's `mask_reading`. `whole` decodes at once, entirely."""
        self.masks = masks
        self.whole = whole
        self.labels = masks in ("labels", "binary")
        self.max_pixels = decode.max_pixels
        if masks is None:
            self.channels, self.depth = CHANNELS[decode.color], 0 if decode.depth == "keep" else decode.depth
        else:
            self.channels, self.depth = (3, 8) if masks == "colors" else (1, 0)
        self._fast_dct = decode.dct == "fast"
        self.draft = decode.draft and masks is None

    def native(self) -> _native.Reading:
        return _native.Reading(
            self.channels, self.depth, self.labels, self._fast_dct, self.draft, self.whole, self.max_pixels
        )
