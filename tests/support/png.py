"""A PNG writer that can do what Pillow's cannot: any filter on any row, every depth, interlacing, damage."""

import struct
import zlib

import numpy as np

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
PASSES = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def assemble(height, width, stream, bits=8, color_type=2, interlaced=False, chunk_size=1 << 16, extra=b""):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, bits, color_type, 0, 0, interlaced))
    data = b"".join(chunk(b"IDAT", stream[at : at + chunk_size]) for at in range(0, len(stream), chunk_size))
    return SIGNATURE + header + extra + data + chunk(b"IEND", b"")


def filtered(pixels, bits, filters):
    height, _, channels = pixels.shape
    values = pixels.reshape(height, -1)
    if bits < 8:
        rows = np.packbits(np.unpackbits(values[..., None], axis=2)[..., 8 - bits :].reshape(height, -1), axis=1)
    else:
        rows = values.astype(f">u{bits // 8}", order="C").view(np.uint8)
    step = max(1, channels * bits // 8)
    padded = np.pad(rows.astype(int), ((1, 0), (step, 0)))
    left, up, corner = padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]
    near = np.stack([left, up, corner])
    paeth = np.take_along_axis(near, abs(left + up - corner - near).argmin(axis=0)[None], 0)[0]
    kinds = np.resize(filters, height)
    predicted = np.stack([0 * left, left, up, (left + up) // 2, paeth])[kinds, np.arange(height)]
    return np.column_stack([kinds, rows - predicted]).astype(np.uint8).tobytes()


def encode(pixels, bits=8, filters=(4,), interlaced=False, palette=None, level=6, **options):
    """`pixels` is (height, width, channels); `filters` repeats down the rows."""
    parts = [pixels[y::down, x::across] for y, x, down, across in PASSES] if interlaced else [pixels]
    stream = zlib.compress(b"".join(filtered(part, bits, filters) for part in parts if part.size), level)
    if palette is not None:
        options["extra"] = chunk(b"PLTE", palette.tobytes()) + options.get("extra", b"")
    color_type = COLOR_TYPES[pixels.shape[2]] if palette is None else 3
    return assemble(*pixels.shape[:2], stream, bits, color_type, interlaced, **options)
