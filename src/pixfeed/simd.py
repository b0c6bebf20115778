"""The PIXFEED_SIMD variable, which forces a level of vector instructions."""

from __future__ import annotations

import os

from pixfeed import _native
from pixfeed.errors import PixfeedError


def obey_environment() -> None:
    if not (level := os.environ.get("PIXFEED_SIMD", "").lower()):
        return
    if level not in (levels := _native.simd_levels()):
        raise PixfeedError(f"PIXFEED_SIMD is {level!r}, but this processor runs {', '.join(levels)}.")
    _native.use_simd_level(level)
