import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import assert_same_batches, blobs, fresh_folder, largest_difference, noise, one_pair, pairs, save
from support.strategies import sizes

import pixfeed as pf
from pixfeed import _native
from pixfeed import transforms as T
from pixfeed.outputs.stitching import Tiling


def tiled(pixels, model, steps=(), **options):
    data = pf.scan_files(save(fresh_folder() / "a.npy", pixels))
    ((_, result),) = pf.predict_tiles(data, model, steps, decode=pf.Decode(color="keep", depth="keep"), **options)
    return result[0]


@given(sizes, st.tuples(st.integers(8, 40), st.integers(8, 40)), st.floats(0, 0.8), st.integers(1, 9), st.data())
def test_an_identity_model_gives_the_input(size, tile, share, batch_size, data):
    pixels = noise(*size, dtype=data.draw(st.sampled_from([np.uint8, np.uint16])))
    pixels = pixels / np.float32(7) if data.draw(st.booleans()) else pixels
    steps = data.draw(st.sampled_from([[], [T.RandomHorizontalFlip(), T.Pad(3)]]))
    layout, overlap = data.draw(st.sampled_from(["NCHW", "NHWC"])), [int(side * share) for side in tile]
    result = tiled(pixels, lambda tiles: tiles, steps, size=tile, overlap=overlap, batch_size=batch_size, layout=layout)
    assert result.dtype == pixels.dtype
    assert np.array_equal(result, pixels)


@given(st.integers(1, 500), st.integers(1, 60), st.floats(0, 0.99))
def test_tiles_cover_the_image_with_at_least_the_overlap(length, size, share):
    tiling = Tiling(length, size, overlap := int(size * share))
    assert (tiling.starts[0], tiling.starts[-1] + tiling.size) == (0, length)
    assert all(0 < step <= size - overlap for step in np.diff(tiling.starts))


@pytest.mark.parametrize("overlap", [0, 5, 12])
def test_overlaps_are_a_weighted_mean_that_favours_each_tiles_middle(overlap):
    outputs = []

    def model(tiles):
        outputs.append(np.random.default_rng(len(outputs)).normal(size=(1, 16, 16, 4)).astype(np.float32))
        return outputs[-1]

    ours = tiled(noise(41, 50), model, size=16, overlap=overlap)
    ramp = np.r_[np.arange(0.5, 8), np.arange(7.5, 0, -1)] ** 2
    total, weights, remaining = np.zeros((41, 50, 4)), np.zeros((41, 50, 1)), iter(outputs)
    for top in Tiling(41, 16, overlap).starts:
        for left in Tiling(50, 16, overlap).starts:
            total[top : top + 16, left : left + 16] += next(remaining)[0] * np.outer(ramp, ramp)[..., None]
            weights[top : top + 16, left : left + 16] += np.outer(ramp, ramp)[..., None]
    assert largest_difference(ours, total / weights) < 1e-5
    outputs.clear()
    assert np.array_equal(tiled(noise(41, 50), model, size=16, overlap=overlap, kind="scores"), ours.argmax(2))


def test_labels_are_not_blended_and_come_from_the_nearer_tile():
    def model(tiles):
        return np.pad(tiles[:, 2:-2, 2:-2, 0].astype(int), ((0, 0), (2, 2), (2, 2)), constant_values=-1)

    pixels = noise(50, 61)
    assert np.array_equal(tiled(pixels, model, size=16, overlap=4)[2:-2, 2:-2], pixels[2:-2, 2:-2, 0])


def test_steps_views_and_a_stride_apply_to_each_tile():
    shapes = []

    def model(tiles):
        shapes.append((tiles.dtype, tiles.shape[1:]))
        return tiles[:, ::4, ::4]

    steps = [T.Normalize(0, scale=2), T.Views([[], [T.RandomHorizontalFlip(1)]])]
    result = tiled(np.full((10, 70, 3), 9, np.uint8), model, [T.Resize((32, 32)), *steps], size=(8, 16), overlap=4)
    assert set(shapes) == {(np.dtype("float32"), (32, 32, 3))}
    assert largest_difference(result, np.full((10, 70, 3), 18)) < 1e-5


def test_each_image_is_read_once_and_goes_to_the_writer(tmp_path, monkeypatch):
    data, read, start_reading = pairs(tmp_path, [(40, 70), (9, 9)]), [], _native.read

    def counted(paths, *rest):
        read.extend(paths)
        return start_reading(paths, *rest)

    monkeypatch.setattr(_native, "read", counted)
    with pf.Writer(tmp_path / "out") as out:
        for batch, result in pf.predict_tiles(data, lambda tiles: tiles, size=16, overlap=4, batch_size=5):
            out.write(batch, result)
    assert len(read) == len(set(read)) == 4
    for name in "000.png", "001.png":
        assert np.array_equal(Image.open(tmp_path / "out" / name), Image.open(tmp_path / "images" / name))


def test_orientation_labels_and_bad_files_are_as_in_a_loader(tmp_path):
    (exif := Image.Exif())[274] = 6
    save(tmp_path / "cat/a.png", noise(20, 45), exif=exif)
    save(tmp_path / "dog/b.jpg", noise(20, 45), exif=exif)
    data = pf.scan_classes(tmp_path)
    results = pf.predict_tiles(data, lambda tiles: tiles, size=16, overlap=3)
    for (batch, result), expected in zip(results, pf.Loader(data), strict=True):
        assert_same_batches([batch | {"image": result}], [expected])
    (tmp_path / "cat/a.png").write_bytes(b"")
    with pytest.raises(pf.PixfeedError, match=r"a\.png is empty"):
        next(pf.predict_tiles(data, lambda tiles: tiles, size=16))


def test_the_ground_truth_is_there_on_request():
    ids = blobs(30, 30, (0, 1))
    data = one_pair(noise(30, 30), np.array([[9, 0, 0], [0, 9, 0]], np.uint8)[ids])
    ((batch, _),) = pf.predict_tiles(data, lambda tiles: tiles, [T.MaskColors({(9, 0, 0): 0, (0, 9, 0): 1})], size=16)
    assert np.array_equal(pf.source_masks(batch)[0], ids)


def test_a_torch_model_gives_what_it_gives_on_the_whole_image():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    model, pixels = torch.nn.Conv2d(3, 4, 1), noise(40, 50)
    ours = tiled(pixels, model, [T.Normalize(0)], size=16, overlap=4, batch_size=4, framework="torch")
    whole = model(torch.from_numpy(pixels).permute(2, 0, 1) / 255).detach().permute(1, 2, 0)
    assert largest_difference(ours, whole) < 1e-5


@pytest.mark.parametrize(
    ("options", "message"),
    [({"overlap": 16}, "less than size"), ({"overlap": 0.25}, "whole number"), ({"steps": [T.CenterCrop(8)]}, "holes")],
)
def test_unfit_tilings_are_refused(options, message):
    with pytest.raises(pf.PixfeedError, match=message):
        tiled(noise(40, 50), lambda tiles: tiles, size=16, **options)
