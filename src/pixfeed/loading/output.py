"""The shape and the types that a batch ends in."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pixfeed.errors import PixfeedError
from pixfeed.loading.rendering import Part
from pixfeed.transforms.track import Track


@dataclass(frozen=True)
class Output:
    planar: bool
    dtype: str | None = None  # None for what the steps give
    mask_dtype: str | None = None
    default_ids: str | None = None  # the type of class ids where `mask_dtype` is None

    def image_type(self, tracks: list[Track]) -> str:
        given = {track.dtype for track in tracks}
        if len(given) > 1 and not (self.dtype and all(track.normalized for track in tracks)):
            raise PixfeedError(
                f"A batch mixes {' and '.join(sorted(given))} images. Use Decode(depth=8) or Decode(depth=16), "
                "or a Normalize step."
            )
        track = tracks[0]
        if len({track.white for track in tracks if not track.normalized}) > 1:
            raise PixfeedError("A batch mixes 8-bit and 16-bit images. Use Decode(depth=16), or a Normalize step.")
        if self.dtype in ("uint8", "uint16") and track.normalized:
            raise PixfeedError(f"dtype={self.dtype!r} cannot hold normalised values. Choose a float type.")
        if self.dtype in ("uint8", "float16") and track.white > 255 and not track.normalized:
            raise PixfeedError(f"dtype={self.dtype!r} cannot hold 16-bit values. Use Decode(depth=8).")
        return self.dtype or track.dtype

    def mask_type(self, tracks: list[Track], preferred: str | None = None) -> str:
        if all(track.labels for track in tracks):
            if self.mask_dtype == "float16":
                raise PixfeedError("mask_dtype='float16' cannot hold every class id. Choose an integer type.")
            widest = max((track.dtype for track in tracks), key=("uint8", "uint16", "int32").index)
            return self.mask_dtype or self.default_ids or preferred or widest
        if self.mask_dtype not in (None, "float16", "float32"):
            raise PixfeedError(f"mask_dtype={self.mask_dtype!r} cannot hold soft masks. Choose a float type.")
        return self.mask_dtype or "float32"


def check_one_shape(parts: list[Part], paths: list[str], kind: str) -> None:
    first = parts[0]
    for part in parts:
        differs = (part.track.size != first.track.size[:, :1]).any(axis=0)
        if not differs.any() and part.track.channels == first.track.channels:
            continue
        sample = int(np.argmax(differs))
        ours, theirs = paths[part.slots[sample]], paths[first.slots[0]]
        if differs.any():
            (height, width), (first_height, first_width) = part.track.size[:, sample], first.track.size[:, 0]
            raise PixfeedError(
                f"The {kind} of a batch must have one size, but {ours} comes out {width}x{height} and {theirs} "
                f"{first_width}x{first_height}. Add a sizing step (Resize((h, w)), CenterCrop, RandomCrop or "
                'PadTo("largest")), or use batch_size=1.'
            )
        raise PixfeedError(
            f"The {kind} of a batch must have the same channels, but {ours} has {part.track.channels} and "
            f'{theirs} has {first.track.channels}. Use Decode(color="rgb").'
        )
