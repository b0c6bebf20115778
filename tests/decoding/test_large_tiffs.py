"""A large TIFF is decoded a band at a time. Here bands are made small, and must add up to Pillow's whole image."""

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import fresh_folder, load, noise, save

import pixfeed as pf
from pixfeed.decoding import pillow, tiff

sides = st.tuples(st.integers(49, 100), st.integers(40, 70))


def banded(path, **decode):
    """The pixels, and how many files they came from."""
    made, real = [], tiff._file
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pillow, "_BAND_PIXELS", 1500)
        patch.setattr(tiff, "_file", lambda *arguments: made.append(1) or real(*arguments))
        return load(path, **decode), len(made)


@given(
    sides,
    st.sampled_from(["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"]),
    st.sampled_from(["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"]),
)
def test_pillows_files(size, mode, compression):
    image = Image.fromarray(noise(*size, 4)).convert(mode)
    path = save(fresh_folder() / "a.tif", image, compression=compression, strip_size=100)
    pixels, bands = banded(path, color="rgba")
    assert bands > 1 and np.array_equal(pixels, Image.open(path).convert("RGBA"))


@pytest.mark.parametrize("mode", ["L", "RGB", "YCbCr"])
def test_jpeg_strips(tmp_path, mode):
    path = save(tmp_path / "a.tif", Image.fromarray(noise(75, 50)).convert(mode), compression="jpeg", strip_size=700)
    pixels, bands = banded(path)
    assert bands > 1 and np.array_equal(pixels, Image.open(path).convert("RGB"))


@given(
    sides,
    st.sampled_from([(3, np.uint8), (0, np.uint8), (0, np.uint16)]),
    st.sampled_from([{"tile": (16, 32)}, {"tile": (48, 16)}, {"rowsperstrip": 7}]),
    st.sampled_from([{}, {"compression": "zlib"}, {"compression": "zlib", "predictor": True}]),
    st.sampled_from([{"byteorder": "<"}, {"byteorder": ">"}, {"bigtiff": True}]),
)
def test_another_writers_strips_and_tiles(size, kind, layout, compression, container):
    expected, path = noise(*size, *kind), fresh_folder() / "a.tif"
    tifffile.imwrite(path, expected, **layout, **compression, **container)
    pixels, bands = banded(path, color="keep", depth="keep")
    assert bands > 1 and np.array_equal(pixels, np.atleast_3d(expected))


def test_unusual_files_are_decoded_whole(tmp_path):
    expected = noise(60, 50)
    tifffile.imwrite(tmp_path / "planes.tif", expected.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    tifffile.imwrite(tmp_path / "one strip.tif", expected, compression="zlib", rowsperstrip=60)
    tifffile.imwrite(tmp_path / "turned.tif", expected[::-1, ::-1], rowsperstrip=5, extratags=[(274, "H", 1, 3)])
    tifffile.imwrite(tmp_path / "miscounted.tif", expected, rowsperstrip=20)
    with tifffile.TiffFile(tmp_path / "miscounted.tif", mode="r+b") as file:
        file.pages[0].tags["StripByteCounts"].overwrite((1000, 3000, 3000))
    for path in tmp_path.iterdir():
        pixels, bands = banded(path)
        assert not bands and np.array_equal(pixels, expected), path


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_file_cut_short_is_refused(tmp_path, compression):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(60, 50), compression=compression, rowsperstrip=5)
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(pf.PixfeedError, match="damaged or cut short"):
        banded(path)
