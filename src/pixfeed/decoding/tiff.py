"""Cuts a large TIFF into small ones, each a band of its rows. Pillow decodes a file only whole, at 4 bytes a pixel."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from itertools import accumulate

from PIL import TiffImagePlugin as tiff
from PIL.ExifTags import Base as Tag
from PIL.TiffTags import LONG

# What decoding depends on, apart from the height and where the strips or tiles lie.
_KEPT = (
    *(Tag.ImageWidth, Tag.BitsPerSample, Tag.SamplesPerPixel, Tag.SampleFormat, Tag.ExtraSamples, Tag.FillOrder),
    *(Tag.Compression, Tag.Predictor, Tag.JPEGTables, Tag.TileWidth, Tag.TileLength),
    *(Tag.PhotometricInterpretation, Tag.ColorMap, Tag.YCbCrSubSampling, Tag.YCbCrPositioning, Tag.ReferenceBlackWhite),
)
_UNCOMPRESSED, _JPEG, _YCBCR = 1, 7, 6
# With LZW, deflate (twice), PackBits, LZMA and Zstandard: those whose strips need no other tag.
_COMPRESSIONS = (_UNCOMPRESSED, _JPEG, 5, 8, 32946, 32773, 34925, 50000)


def band_files(tags: tiff.ImageFileDirectory_v2, data: bytes, rows: int) -> Iterator[bytes] | None:
    """Files of about `rows` rows each, from the top. None for a file that is at all unusual, or cut short."""
    compression, tiled = tags.get(Tag.Compression, _UNCOMPRESSED), Tag.TileOffsets in tags
    if compression not in _COMPRESSIONS or tags.get(Tag.Orientation, 1) != 1:
        return None
    if tags.get(Tag.PlanarConfiguration, 1) != 1 or (tiled and Tag.StripOffsets in tags):
        return None
    if tags.get(Tag.PhotometricInterpretation) == _YCBCR and compression != _JPEG:
        return None
    width, height = tags[Tag.ImageWidth], tags[Tag.ImageLength]
    if tiled:
        offsets, sizes = tags[Tag.TileOffsets], tags.get(Tag.TileByteCounts, ())
        piece_rows, piece_width = tags.get(Tag.TileLength, 0), tags.get(Tag.TileWidth, 0)
    else:
        offsets, sizes = tags.get(Tag.StripOffsets, ()), tags.get(Tag.StripByteCounts, ())
        piece_rows, piece_width = min(tags.get(Tag.RowsPerStrip, height), height), width
    if compression == _UNCOMPRESSED:
        row_bytes = -(-piece_width * tags.get(Tag.BitsPerSample, (1,))[0] * tags.get(Tag.SamplesPerPixel, 1) // 8)
        if not tiled and len(offsets) == 1 and sizes == (row_bytes * height,):
            tops, piece_rows = range(0, height, rows), rows
            offsets = [offsets[0] + top * row_bytes for top in tops]
            sizes = [min(rows, height - top) * row_bytes for top in tops]
        if min(sizes[:-1], default=0) < row_bytes * piece_rows:  # some writers get these wrong, and Pillow reads on
            return None
    if not 0 < piece_rows < height or piece_width < 1:
        return None
    across = -(-width // piece_width)
    if not len(offsets) == len(sizes) == across * -(-height // piece_rows) or sum(sizes) > len(data):
        return None
    pieces = [memoryview(data)[offset : offset + size] for offset, size in zip(offsets, sizes, strict=True)]
    if sum(map(len, pieces)) < sum(sizes) or not all(sizes):
        return None
    down = max(rows // piece_rows, 1)
    return (
        _file(
            tags,
            pieces[top * across : (top + down) * across],
            min(down * piece_rows, height - top * piece_rows),
            piece_rows,
        )
        for top in range(0, len(pieces) // across, down)
    )


def _file(tags: tiff.ImageFileDirectory_v2, pieces: Sequence[memoryview], height: int, piece_rows: int) -> bytes:
    directory = tiff.ImageFileDirectory_v2(prefix=tags.prefix)
    for tag in _KEPT:
        if tag in tags:
            directory.tagtype[tag], directory[tag] = tags.tagtype[tag], tags[tag]

    def put(tag: Tag, values: int | tuple[int, ...]) -> None:
        directory.tagtype[tag], directory[tag] = LONG, values

    sizes = tuple(map(len, pieces))
    offsets = tuple(accumulate(sizes[:-1], initial=0))
    put(Tag.ImageLength, height)
    if Tag.TileOffsets in tags:
        put(Tag.TileByteCounts, sizes)
        put(Tag.TileOffsets, offsets)
        start = directory.save(io.BytesIO())
        put(Tag.TileOffsets, tuple(start + offset for offset in offsets))
    else:
        put(Tag.RowsPerStrip, piece_rows)
        put(Tag.StripByteCounts, sizes)
        put(Tag.StripOffsets, offsets)  # Pillow counts these from the directory's end
    directory.save(head := io.BytesIO())
    return b"".join([head.getvalue(), *pieces])
