"""The table of decoders. The native core decodes JPEG and PNG by region, unless an option needs all of a file."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from pixfeed import _native
from pixfeed.decoding import npy, pillow, tiff
from pixfeed.decoding.conversion import Decoded, converted
from pixfeed.decoding.doubts import doubts
from pixfeed.decoding.options import Reading
from pixfeed.errors import Fault, FileError

_FRAME_COUNT = re.compile(rb"\0\0\0\x08acTL(.{4})", re.DOTALL)  # of an animated PNG


class Decoder(NamedTuple):
    recognise: Callable[[bytes], bool]
    # It calls `reading.check_size` before it allocates, and gives None for a file that it leaves to the next.
    decode: Callable[[bytes, Reading], Decoded | None]


def _decode_natively(data: bytes, reading: Reading) -> Decoded | None:
    before_pixels = data[: data.find(b"IDAT")] if data[1:4] == b"PNG" else b""
    frames = _FRAME_COUNT.search(before_pixels)
    if (animated := frames is not None and int.from_bytes(frames[1]) > 1) and reading.options.page:
        return None
    # A PNG's transparent colour becomes an alpha channel only where one is asked for.
    wants_alpha = reading.channels or reading.options.background is not None
    keyed = wants_alpha and not reading.stored and b"tRNS" in before_pixels
    as_stored = replace(reading, channels=4 * bool(keyed), depth=0, draft=False)
    pixels, orientation, lossy, fault = _native.decode(data, as_stored.native(in_core=True))
    if fault:
        raise FileError(fault[1], fault[2], fault[0])
    if pixels is None:
        return None
    reading.page_among(1)
    return Decoded(pixels, orientation, lossy, alpha=pixels.shape[2] in (2, 4), more_pages=animated)


DECODERS = (
    Decoder(lambda data: data.startswith((b"\xff\xd8\xff", b"\x89PNG")), _decode_natively),
    Decoder(npy.recognise, npy.decode),
    Decoder(tiff.recognise, tiff.decode),
    Decoder(lambda _: True, pillow.decode),
)


def decode(data: bytes, reading: Reading) -> tuple[Decoded, list[Fault]]:
    """The pixels as the Reading asks for them, and any doubts. Raises FileError, or MemoryError."""
    decoded = _as_stored(data, reading)
    return decoded._replace(pixels=converted(decoded, reading)), list(doubts(decoded, reading))


def inspect(data: bytes, reading: Reading) -> list[Fault]:
    """Only the doubts. Whoever decodes the file meets its faults."""
    with suppress(FileError):
        return list(doubts(_as_stored(data, reading), reading))
    return []


def _as_stored(data: bytes, reading: Reading) -> Decoded:
    try:
        results = (decoder.decode(data, reading) for decoder in DECODERS if decoder.recognise(data))
        return next(decoded for decoded in results if decoded is not None)
    except (FileError, MemoryError):
        raise
    except Exception as error:  # codecs raise many types
        raise FileError(f"is damaged or cut short: {error}") from error
