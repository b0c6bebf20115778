"""Masks as people really have them."""

import numpy as np
import pytest
from PIL import Image
from support import blobs, first_batch, noise, one_pair, pairs, save

import pixfeed as pf
from pixfeed import transforms as T


def mask_of(mask, steps=(), suffix=".png", **options):
    size = np.asarray(mask).shape[:2]
    return first_batch(one_pair(noise(*size), mask, mask_suffix=suffix), steps, **options)["mask"][0]


def paletted(ids, colors=256):
    image = Image.fromarray(np.uint8(ids))
    image.putpalette(noise(colors, 1).tobytes())
    return image


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".bmp"])
def test_a_palette_gives_its_indices(suffix):
    assert mask_of(paletted([[0, 1, 255]]), suffix=suffix).tolist() == [[0, 1, 255]]
    assert mask_of(paletted([[0, 1, 3]], 4), suffix=suffix).tolist() == [[0, 1, 3]]


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".npy"])
def test_one_bit_gives_0_and_1(suffix):
    bits = noise(3, 9, 0) > 127
    mask = mask_of(bits, suffix=suffix)
    assert mask.dtype == np.uint8
    assert np.array_equal(mask, bits)


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".npy"])
def test_16_bit_ids_survive_and_are_never_wrapped(suffix):
    ids = np.uint16([[300, 65535]])
    mask = mask_of(ids, [T.PadTo((1, 3))], suffix)
    assert (mask.dtype, mask.tolist()) == (np.uint16, [[300, 65535, 255]])
    for dtype in "uint8", "int16":
        with pytest.raises(pf.PixfeedError, match=rf"a{suffix} has the id (300|65535), which mask_dtype cannot hold"):
            mask_of(ids, suffix=suffix, mask_dtype=dtype)


def test_wide_and_negative_ids_in_arrays():
    assert mask_of(np.int64([[-1, 70000]]), suffix=".npy").tolist() == [[-1, 70000]]
    assert mask_of(np.float64([[2, 3]]), suffix=".npy").tolist() == [[2, 3]]
    with pytest.raises(pf.PixfeedError, match="MaskSoft"):
        mask_of(np.float32([[0.5]]), suffix=".npy")
    assert mask_of(np.float32([[0.5]]), [T.MaskSoft()], ".npy").tolist() == [[0.5]]


def test_a_fill_or_a_new_id_that_does_not_fit_widens_the_mask():
    assert mask_of(np.uint8([[7]]), [T.PadTo((1, 2), mask_fill=-100)]).tolist() == [[7, -100]]
    assert mask_of(np.uint8([[7, 8]]), [T.MaskMap({7: 1000})]).tolist() == [[1000, 8]]


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".npy"])
def test_grey_saved_as_rgb_gives_ids_and_true_colours_need_a_table(suffix):
    ids = blobs(9, 9)
    colors = np.dstack([ids] * 3)
    assert np.array_equal(mask_of(colors, suffix=suffix), ids)
    colors[-1, -1] = 128, 0, 64
    with pytest.raises(pf.PixfeedError, match=r"holds colours, such as \(128, 0, 64\).*MaskColors"):
        mask_of(colors, [T.CenterCrop(1)], suffix)
    table = {(n, n, n): n + 1 for n in (0, 1, 2, 7)}
    with pytest.raises(pf.PixfeedError, match=rf"masks/a{suffix} has the colour \(128, 0, 64\)"):
        mask_of(colors, [T.MaskColors(table), T.CenterCrop(1)], suffix)
    ids[-1, -1] = 19
    assert np.array_equal(mask_of(colors, [T.MaskColors(table | {(128, 0, 64): 20})], suffix), ids + 1)


def test_mask_colors_reads_a_palettes_colours():
    mask = paletted([[1, 0]])
    colors = [tuple(color) for color in noise(256, 1)[:2, 0].tolist()]
    assert mask_of(mask, [T.MaskColors({colors[0]: 5, colors[1]: 6})]).tolist() == [[6, 5]]


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".avif"])
def test_a_lossy_mask_needs_a_threshold(suffix):
    square = np.pad(np.full((13, 13), 255, np.uint8), 9)
    with pytest.raises(pf.PixfeedError, match=r"MaskBinary\(127\)"):
        mask_of(square, suffix=suffix)
    assert np.array_equal(mask_of(square, [T.MaskBinary(127)], suffix), square > 0)


def test_a_lossless_webp_is_a_fine_mask(tmp_path):
    save(tmp_path / "images/a.png", noise(9, 9))
    save(tmp_path / "masks/a.webp", ids := blobs(9, 9), lossless=True, exif=b"Exif\0\0II*\0\x08\0\0\0\0\0")
    assert np.array_equal(first_batch(pf.scan(tmp_path))["mask"][0], ids)


def test_mask_map_changes_all_ids_at_once_and_respects_order():
    assert mask_of(np.uint8([[6, 9]]), [T.MaskMap({6: 9, 9: 7})]).tolist() == [[9, 7]]
    pad, remap = T.PadTo((1, 2)), T.MaskMap({255: 1})
    assert mask_of(np.uint8([[255]]), [remap, pad]).tolist() == [[1, 255]]
    assert mask_of(np.uint8([[255]]), [pad, remap]).tolist() == [[1, 1]]


def test_soft_masks_are_brightness_and_are_interpolated():
    assert mask_of(np.uint16([[0, 13107, 65535]]), [T.MaskSoft()]).tolist() == [[0, np.float32(0.2), 1]]
    steps = [T.MaskSoft(), T.Resize((1, 3), convention="align_corners")]
    assert mask_of(np.uint8([[0, 255]]), steps).tolist() == [[0, 0.5, 1]]
    with pytest.raises(pf.PixfeedError, match="mask_fill=0"):
        mask_of(np.uint8([[0]]), [T.MaskSoft(), T.Pad(1)])


def turned_pair(folder, orientation, mask_size):
    dataset, exif = pairs(folder, [(6, 8)]), Image.Exif()
    exif[274] = orientation
    save(folder / "images/000.png", noise(6, 8), exif=exif)
    save(folder / "masks/000.png", blobs(*mask_size))
    return dataset


def test_exif_with_a_mask_takes_the_reading_that_fits(tmp_path):
    assert np.array_equal(first_batch(turned_pair(tmp_path, 6, (6, 8)))["image"][0], noise(6, 8))
    assert np.array_equal(first_batch(turned_pair(tmp_path, 6, (8, 6)))["image"][0], np.rot90(noise(6, 8), -1))
    with pytest.raises(pf.PixfeedError, match=r"is 6x8, but .* is 8x6 with EXIF orientation 6"):
        first_batch(turned_pair(tmp_path, 6, (8, 6)), decode=pf.Decode(exif=False))


def test_exif_with_a_mask_that_fits_both_ways_must_be_decided(tmp_path):
    dataset = turned_pair(tmp_path, 3, (6, 8))
    with pytest.raises(pf.PixfeedError, match=r"exif=True.*exif=False"):
        first_batch(dataset)
    for exif, turns in (True, 2), (False, 0):
        batch = first_batch(dataset, decode=pf.Decode(exif=exif))
        assert np.array_equal(batch["image"][0], np.rot90(noise(6, 8), turns))
        assert np.array_equal(batch["mask"][0], blobs(6, 8))
