"""TIFF, through tifffile. Pillow turns other colour spaces into RGB, and stands in for missing codecs."""

from __future__ import annotations

import io
import logging
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed import _native
from pixfeed.decoding import pillow
from pixfeed.decoding.conversion import Decoded
from pixfeed.decoding.options import Reading
from pixfeed.errors import FileError

_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE = range(4)  # photometric interpretations
_PREMULTIPLIED, _STRAIGHT = 1, 2  # kinds of alpha
_ORIENTATION, _GDAL_NODATA = 274, 42113  # tags
_JPEG = (6, 7, 33007, 34892)  # compressions
_NOT_PAGES = 0b101  # the bits of a subfile's type that mark an overview or a transparency mask

# tifffile logs each oddity that it reads past. Those of the user's own calls still get through.
_ours = threading.local()
logging.getLogger("tifffile").addFilter(lambda _: not getattr(_ours, "reading", False))


def recognise(data: bytes) -> bool:
    return data[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def decode(data: bytes, reading: Reading) -> Decoded:
    import tifffile

    _ours.reading = True
    try:
        with tifffile.TiffFile(io.BytesIO(data)) as file:
            if (whole := _saved_array(file, reading)) is not None:
                return whole
            planes = list(islice(_planes(file), (reading.options.page or 0) + 2))
            page, depth = planes[reading.page_among(len(planes))]
            return _decode_page(page, depth, data, reading)._replace(more_pages=len(planes) > 1)
    finally:
        _ours.reading = False


def _planes(file: Any) -> Iterator[tuple[Any, int]]:
    """Each page, and each slice of a page that is a volume."""
    for number, page in enumerate(file.pages):
        if not number or not page.subfiletype & _NOT_PAGES:
            yield from ((page, depth) for depth in range(page.imagedepth))


def _saved_array(file: Any, reading: Reading) -> Decoded | None:
    """tifffile saves an array of (height, width, bands) as a page for each row, unless it takes it for RGB."""
    if reading.options.page is not None or not file.is_shaped or file.pages.first.samplesperpixel > 1:
        return None
    series = file.series[0]
    if len(shape := series.shape) != 3 or not 1 < shape[2] < min(shape[:2]) or shape[2] > _native.MAX_CHANNELS:
        return None
    reading.check_size(*shape)
    return Decoded(_numbers(series.asarray(maxworkers=1)))


def _decode_page(page: Any, depth: int, data: bytes, reading: Reading) -> Decoded:
    reading.check_size(page.imagelength * page.imagedepth, page.imagewidth, page.samplesperpixel)
    reading.check_size(page.tilelength * page.tiledepth or 1, page.tilewidth or 1, page.samplesperpixel)
    samples, bits = page.samplesperpixel, np.max(page.bitspersample)
    alpha = page.extrasamples[-1] if len(page.extrasamples) else 0
    colors = samples - bool(alpha)
    # What Pillow gives of any other page has lost bits or bands.
    suits_pillow = (bits <= 8 or samples == 1) and not set(page.extrasamples) - {_PREMULTIPLIED, _STRAIGHT}
    needs_colors = page.photometric > _PALETTE or (alpha == _PREMULTIPLIED and colors == 3)
    try:
        if suits_pillow and (needs_colors or page.compression in _JPEG):
            with suppress(FileError, OSError):
                return _by_pillow(page, data, reading)
        pixels = _stored(page, data)[:, depth]
    except (ValueError, ImportError, NotImplementedError, RuntimeError) as error:
        if suits_pillow or (reading.depth == 8 and not reading.options.value_range and colors <= 3):
            with suppress(FileError, OSError):
                return _by_pillow(page, data, reading)
        if isinstance(error, ImportError) or "imagecodecs" in str(error):
            fix = 'Install it, with pip install imagecodecs or the extra "tiff"'
            raise FileError("needs a TIFF codec that is in the package imagecodecs", fix, "system") from None
        raise
    pixels = _numbers(pixels[0] if len(pixels) == 1 else pixels[..., 0].transpose(1, 2, 0))
    if not reading.stored:
        pixels = _as_shown(pixels, page, colors, int(bits), reading)
    orientation = page.tags.valueof(_ORIENTATION)
    orientation = int(orientation) if isinstance(orientation, int) and 1 <= orientation <= 8 else 1
    lossy, rgb_first = page.compression in _JPEG, page.photometric == _RGB
    return Decoded(pixels, orientation, lossy, bool(alpha), rgb_first, nodata=_nodata(page))


def _stored(page: Any, data: bytes) -> NDArray[Any]:
    """Shape (planes, depth, height, width, samples in a plane)."""
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0) > len(data):
        raise ValueError("the file ends before its pixels do")
    if page.dtype is None:
        raise ValueError(f"no type has its samples of {page.bitspersample} bits")
    return np.asarray(page.asarray(squeeze=False, maxworkers=1))


def _numbers(pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.dtype.kind not in "biuf":
        raise FileError(f"holds {pixels.dtype.name}, not real numbers", "Save the parts that you need as bands")
    return pixels


def _as_shown(pixels: NDArray[Any], page: Any, colors: int, bits: int, reading: Reading) -> NDArray[Any]:
    """Black at 0 and white at the top of 8 bits, or else at that of the file's own."""
    if page.photometric == _PALETTE and page.colormap is not None:
        table = (page.colormap.T >> 8).astype(np.uint8)
        return np.dstack([table[pixels[..., 0].astype(np.uint16)], pixels[..., 1:].astype(np.uint8)])
    foreign = page.photometric > _PALETTE and page.compression not in _JPEG and colors > 1
    if foreign and reading.channels and not reading.options.bands:
        name = getattr(page.photometric, "name", page.photometric)
        raise FileError(f"is in the colour space {name}, at {bits} bits", 'Take its values with Decode(color="keep")')
    if pixels.dtype.kind in "bu" and (page.photometric == _MIN_IS_WHITE or bits < 8):
        pixels, top = pixels.astype(f"u{pixels.itemsize}"), (1 << bits) - 1
        if page.photometric == _MIN_IS_WHITE:
            pixels[..., :colors] = top - pixels[..., :colors]
        return (pixels * (255 / top)).round().astype(np.uint8) if bits < 8 else pixels
    return pixels


def _by_pillow(page: Any, data: bytes, reading: Reading) -> Decoded:
    decoded = pillow.decode(data, reading, page.index)
    bits, pixels = np.max(page.bitspersample), decoded.pixels
    if reading.stored and page.photometric in (_MIN_IS_WHITE, _MIN_IS_BLACK) and bits <= 8 and pixels.shape[2] == 1:
        # Pillow gives grey levels, and ids are the stored values.
        top = (1 << bits) - 1
        pixels = pixels.astype(np.uint8) // np.uint8(1 if pixels.dtype == bool else 255 // top)
        pixels = np.uint8(top) - pixels if page.photometric == _MIN_IS_WHITE else pixels
    return decoded._replace(pixels=pixels, nodata=_nodata(page))


def _nodata(page: Any) -> float | None:
    try:
        return float(page.tags.valueof(_GDAL_NODATA))
    except (TypeError, ValueError):
        return None
