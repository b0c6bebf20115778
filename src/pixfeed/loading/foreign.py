"""Decodes what the native core does not: other formats and rare JPEG flavours by Pillow, and .npy."""

from __future__ import annotations

import io
import itertools
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pixfeed import _native
from pixfeed.errors import PixfeedError
from pixfeed.loading.decode import Reading

if TYPE_CHECKING:
    from PIL.Image import Image

_ORIENTATION_TAG, _BITS_TAG = 274, 258
# Pillow has others, which start outside programs or guess at any bytes.
_FORMATS = ("JPEG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM", "JPEG2000")
_ARRAY_FIELDS = (rb"'descr': *'([<>|=]?[a-zA-Z]\d*)'", rb"'fortran_order': *(True|False)", rb"'shape': *\(([\d, L]*)\)")
_BAND_PIXELS = 1 << 19
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


class Decoded(NamedTuple):
    pixels: NDArray[Any]  # (height, width, channels), as stored
    orientation: int
    lossy: bool


def decode_foreign(data: bytes, reading: Reading) -> Decoded:
    """A PixfeedError from here completes a sentence that starts with the file's path."""
    try:
        pixels, orientation, lossy = (_load_array if data.startswith(b"\x93NUMPY") else _load_image)(data, reading)
    except PixfeedError:
        raise
    except MemoryError:
        raise PixfeedError("needs more memory than is free") from None
    except Exception as error:  # Pillow's decoders raise many kinds
        raise PixfeedError(f"is damaged or cut short: {error}") from error
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    pixels = _as_ids(pixels, lossy) if reading.labels else _as_intensities(pixels, reading)
    return Decoded(np.ascontiguousarray(pixels), orientation, lossy)


def _check_size(height: int, width: int, reading: Reading) -> None:
    if height * width > reading.max_pixels:
        raise PixfeedError(
            f"claims {width}x{height} pixels, more than the limit of {reading.max_pixels}. "
            "If that is its real size, raise Decode(max_pixels=...)"
        )
    if not 0 < min(height, width) <= max(height, width) <= _native.MAX_SIDE:
        raise PixfeedError(f"is {width}x{height}, but a side must have from 1 to {_native.MAX_SIDE} pixels")


def _load_array(data: bytes, reading: Reading) -> Decoded:
    start = 10 if data[6] == 1 else 12
    end = start + int.from_bytes(data[8:start], "little")
    # Not by NumPy's reader: it uses `ast`, which in some Python releases fails now and then when threads overlap.
    descr, fortran, sides = (re.search(field, data[start:end]) for field in _ARRAY_FIELDS)
    if not (descr and fortran and sides):
        raise PixfeedError("is not a plain array of numbers, or its header is damaged")
    dtype, shape = np.dtype(descr[1].decode()), tuple(map(int, re.findall(rb"\d+", sides[1])))
    if dtype.kind not in "biuf" or len(shape) not in (2, 3) or not 0 < (*shape, 1)[2] <= _native.MAX_CHANNELS:
        raise PixfeedError(f"holds {dtype} of shape {shape}, not numbers of shape (height, width[, channels])")
    _check_size(shape[0], shape[1], reading)
    values = np.frombuffer(data, dtype, int(np.prod(shape)), end)
    return Decoded(values.reshape(shape, order="F" if fortran[1] == b"True" else "C"), 1, False)


def _open(data: bytes) -> Image:
    from PIL import Image, UnidentifiedImageError

    Image.init()
    try:
        return Image.open(io.BytesIO(data), formats=[name for name in _FORMATS if name in Image.OPEN])
    except Image.DecompressionBombError as error:
        raise PixfeedError(
            f"is too large: {error} If that is its real size, raise PIL.Image.MAX_IMAGE_PIXELS "
            "and Decode(max_pixels=...)"
        ) from None
    except UnidentifiedImageError:
        if data[:256].lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"<", b"{"):
            raise PixfeedError("is text, such as a web page saved in place of the image") from None
        raise PixfeedError("is not an image in a format that pixfeed reads, or its header is damaged") from None


def _load_image(data: bytes, reading: Reading) -> Decoded:
    image = _open(data)
    _check_size(image.height, image.width, reading)
    exif = image.getexif()
    orientation = exif.get(_ORIENTATION_TAG)
    orientation = orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1
    tiff = image.format == "TIFF"
    if tiff and reading.depth != 8 and image.mode in ("RGB", "RGBA") and np.max(exif.get(_BITS_TAG, 8)) > 8:
        raise PixfeedError("is a 16-bit colour TIFF, which Pillow reads only at 8 bits. Save it as PNG or .npy")
    lossy = (
        image.format in ("JPEG", "MPO", "AVIF")
        or "jpeg" in str(image.info.get("compression"))
        or (image.format == "WEBP" and _is_lossy_webp(data))
    )
    pixels = _pixels_by_bands(image, data, reading)
    if tiff:  # Pillow turns a TIFF upright as it loads it
        pixels = pixels.swapaxes(0, 1) if orientation >= 5 else pixels
        pixels = pixels[:: -1 if orientation in (3, 4, 6, 7) else 1, :: -1 if orientation in (2, 3, 7, 8) else 1]
    return Decoded(pixels, orientation, lossy)


def _is_lossy_webp(data: bytes) -> bool:
    at = 12
    while (at < len(data) and data[at : at + 3] != b"VP8") or data[at : at + 4] == b"VP8X":
        at += 8 + (int.from_bytes(data[at + 4 : at + 8], "little") + 1) // 2 * 2
    return data[at : at + 4] != b"VP8L"


def _pixels_by_bands(image: Image, data: bytes, reading: Reading) -> NDArray[Any]:
    """Converting and exporting each copy the image, so a large one is taken a band of rows at a time."""
    bands = (_pixels_of(band, reading) for band in _bands(image, data))
    first, top = next(bands), 0
    # Pillow widens 16-bit PPM to 32 bits.
    pixels = np.empty(
        (image.height, *first.shape[1:]), np.uint16 if (image.format, image.mode) == ("PPM", "I") else first.dtype
    )
    for band in itertools.chain([first], bands):
        pixels[top : top + len(band)] = band
        top += len(band)
    return pixels


def _bands(image: Image, data: bytes) -> Iterable[Image]:
    from PIL.TiffImagePlugin import TiffImageFile

    from pixfeed.loading.tiff import band_files

    rows = max(_BAND_PIXELS // image.width, 1)
    if isinstance(image, TiffImageFile) and rows < image.height and (files := band_files(image.tag_v2, data, rows)):
        return map(_open, files)
    image.load()
    width, height = image.size
    if rows >= height:
        return [image]
    return (image.crop((0, top, width, min(top + rows, height))) for top in range(0, height, rows))


def _pixels_of(image: Image, reading: Reading) -> NDArray[Any]:
    if image.mode.startswith(("I", "F")) or (reading.labels and image.mode in ("1", "P", "PA")):
        return np.asarray(image)
    if reading.labels or not reading.channels:
        grey = image.mode in ("1", "L", "LA")
        return np.asarray(image.convert(("L" if grey else "RGB") + "A" * image.has_transparency_data))
    # By way of RGBA, as Pillow warns of any other conversion that drops a palette's transparency.
    image = image.convert("RGBA") if image.mode == "P" else image
    return np.asarray(image.convert(_MODES[reading.channels]))


def _grey(pixels: NDArray[Any]) -> NDArray[Any]:
    weights = np.array([19595, 38470, 7471])
    if pixels.dtype.kind == "f":
        return (pixels[..., :3] @ (weights / 65536))[..., None].astype(pixels.dtype)  # type: ignore[no-any-return]
    return ((pixels[..., :3] @ weights + 0x8000) >> 16)[..., None].astype(pixels.dtype)  # type: ignore[no-any-return]


def _as_ids(pixels: NDArray[Any], lossy: bool) -> NDArray[Any]:
    if pixels.shape[2] > 4:
        raise PixfeedError(f"has {pixels.shape[2]} channels, but a mask has one id for each pixel")
    if pixels.shape[2] >= 3 and lossy:
        return _grey(pixels)
    if pixels.shape[2] >= 3 and (coloured := (pixels[..., 1:3] != pixels[..., :1]).any(axis=2)).any():
        raise PixfeedError(
            f"holds colours, such as {tuple(pixels[coloured][0, :3].tolist())}, not class ids. "
            "Put MaskColors({(r, g, b): id, ...}) first among the steps"
        )
    return as_labels(pixels[..., :1])


def as_labels(values: NDArray[Any]) -> NDArray[Any]:
    """The same ids, in a type that the native core takes."""
    if values.dtype.kind in "bu" and values.itemsize <= 2:
        return values.astype(f"u{values.itemsize}", copy=values.dtype.kind == "b")
    with np.errstate(invalid="ignore"):
        ids = values.astype(np.int32)
    if not np.array_equal(ids, values):
        raise PixfeedError("holds values that are not 32-bit class ids. For a soft mask, use MaskSoft()")
    return ids


def _as_intensities(pixels: NDArray[Any], reading: Reading) -> NDArray[Any]:
    if pixels.dtype.kind == "b":
        pixels = pixels.astype(np.uint8) * 255
    elif pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        pixels = pixels.astype(f"u{pixels.itemsize}", copy=False)
        if reading.depth == 8 and pixels.itemsize == 2:
            pixels = (pixels >> 8).astype(np.uint8)
    elif reading.depth:
        raise PixfeedError(f'holds {pixels.dtype}, which has no white to scale by. Use Decode(depth="keep")')
    else:
        pixels = pixels.astype(np.float32)
    pixels = _with_channels(pixels, reading.channels)
    return pixels.astype(np.uint16) * 257 if reading.depth == 16 and pixels.itemsize == 1 else pixels


def _with_channels(pixels: NDArray[Any], wanted: int) -> NDArray[Any]:
    given = pixels.shape[2]
    if wanted in (0, given):
        return pixels
    if given > 4:
        raise PixfeedError(f'has the shape {pixels.shape}, so {given} channels. Use Decode(color="keep")')
    if wanted == 1:
        return _grey(pixels) if given >= 3 else pixels[..., :1]
    color = pixels[..., [0, 1, 2] if given >= 3 else [0, 0, 0]]
    if wanted == 3:
        return color
    opaque = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1
    return np.dstack([color, pixels[..., 1] if given == 2 else np.full_like(pixels[..., 0], opaque)])
