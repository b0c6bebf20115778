import numpy as np
import pytest
from PIL import Image
from support import blobs, first_batch, noise, one_pair, pairs, save

import pixfeed as pf
from pixfeed import transforms as T


def turned(tag):
    exif = Image.Exif()
    exif[274] = tag
    return exif


def test_source_masks_keep_their_geometry_and_share_the_batchs_ids(tmp_path):
    sizes = [(30, 41), (25, 18)]
    batch = first_batch(pairs(tmp_path, sizes), [T.RandomResizedCrop(8), T.MaskMap({7: 300})], batch_size=2)
    for number, size in enumerate(sizes):
        mask = blobs(*size, seed=number)
        assert np.array_equal(pf.source_masks(batch, mapped=False)[number], mask)
        assert np.array_equal(pf.source_masks(batch)[number], np.where(mask == 7, 300, mask.astype(int)))


def test_source_masks_of_colours():
    ids, colors = blobs(12, 9, (0, 1)), np.array([[0, 0, 128], [200, 10, 0]], np.uint8)
    data = one_pair(noise(12, 9), colors[ids])
    steps = [T.MaskColors({(0, 0, 128): 0, (200, 10, 0): 1}), T.Resize(4)]
    (bucket,) = pf.shape_buckets(data, steps)
    batch = first_batch(bucket, steps)
    assert np.array_equal(pf.source_masks(batch)[0], ids)
    assert np.array_equal(pf.source_masks(batch, mapped=False)[0], colors[ids])


@pytest.mark.parametrize(("exif", "turns"), [("auto", -1), (False, 0)])
def test_sizes_and_masks_follow_the_orientation_that_was_obeyed(tmp_path, exif, turns):
    save(tmp_path / "images/a.jpg", noise(12, 20), exif=turned(6))
    save(tmp_path / "masks/a.png", blobs(12, 20), exif=turned(6))
    batch = first_batch(pf.scan_pairs(tmp_path / "images", tmp_path / "masks"), decode=pf.Decode(exif=exif))
    expected = np.rot90(blobs(12, 20), turns)
    assert pf.source_sizes(batch) == [expected.shape]
    assert np.array_equal(pf.source_masks(batch)[0], expected)


def test_source_masks_name_what_is_missing(tmp_path):
    batch = first_batch(pairs(tmp_path, [(5, 5)]))
    (tmp_path / "masks/000.png").unlink()
    with pytest.raises(pf.PixfeedError, match=r"masks/000\.png is missing"):
        pf.source_masks(batch)
    with pytest.raises(pf.PixfeedError, match="no masks"):
        pf.source_masks(first_batch(pf.scan_files(tmp_path / "images")))


def test_buckets_hold_each_row_once_and_batch_without_more_padding(tmp_path):
    data = pairs(tmp_path, [(20, 30), (30, 20), (40, 60), (20, 32), (20, 80), (60, 40), (20, 33)] * 6)
    steps = [T.Resize(20), T.PadTo(multiple=8, remainder=1)]
    buckets = pf.shape_buckets(data, steps)
    batches = [first_batch(bucket, steps, batch_size=99) for bucket in buckets]
    assert [batch["mask"].shape for batch in batches] == [(6, 25, 81), (24, 25, 33), (12, 33, 25)]
    assert sorted(path for batch in batches for path in batch["path"]) == [row["path"] for row in data]
    assert len(pf.shape_buckets(data)) == 7
    assert len(pf.shape_buckets(data, [T.Views([[T.Resize((8, 8))], steps])])) == 3
    assert pf.shape_buckets(data[:0]) == []


def test_buckets_see_images_upright(tmp_path):
    save(tmp_path / "a.jpg", noise(12, 20), exif=turned(6))
    save(tmp_path / "b.webp", noise(20, 12))
    assert len(pf.shape_buckets(pf.scan_files(tmp_path))) == 1
    assert len(pf.shape_buckets(pf.scan_files(tmp_path), decode=pf.Decode(exif=False))) == 2


@pytest.mark.filterwarnings("ignore:Skipped")
def test_buckets_refuse_random_sizes_and_report_bad_files(tmp_path):
    data = pairs(tmp_path, [(20, 30)] * 3)
    with pytest.raises(pf.PixfeedError, match="random size"):
        pf.shape_buckets(data, [T.RandomScale(1, 2)])
    (tmp_path / "images/001.png").write_bytes(b"")
    with pytest.raises(pf.PixfeedError, match=r"001\.png is empty"):
        pf.shape_buckets(data)
    with pytest.warns(UserWarning, match="left out 1"):
        (bucket,) = pf.shape_buckets(data, on_error="skip")
    assert list(bucket) == [data[0], data[2]]
