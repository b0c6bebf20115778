import pickle

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import blobs, first_batch, fresh_folder, largest_difference, noise, pairs, save
from support.formulas import tf1_bilinear
from support.strategies import CONVENTIONS, geometry_steps, seeds, sizes

import pixfeed as pf
from pixfeed import transforms as T
from pixfeed.engine.provenance import provenance_of
from pixfeed.plan.operations import Resample

SIZES = [(37, 50), (45, 29), (20, 20)]


@pytest.fixture(scope="module")
def data():
    return pairs(fresh_folder(), SIZES)


def scores(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def bilinear(pixels, size):
    return cv2.resize(pixels, size[::-1], interpolation=cv2.INTER_LINEAR)


def test_padding_to_the_largest_member_and_a_stride_comes_off_again(data):
    batch = first_batch(data, [T.PadTo("largest", multiple=8, remainder=1)], batch_size=3)
    assert batch["image"].shape == (3, 49, 57, 3)
    assert pf.source_sizes(batch) == SIZES
    images, masks = pf.restore(batch, batch["image"]), pf.restore(batch, batch["mask"])
    for number, size in enumerate(SIZES):
        assert images[number].dtype == np.uint8
        assert np.array_equal(images[number], noise(*size, seed=number))
        assert np.array_equal(masks[number], blobs(*size, seed=number))


@given(sizes, st.lists(geometry_steps, max_size=4), seeds)
def test_each_pixel_comes_back_to_its_place(size, steps, seed):
    """The mask numbers its pixels, so it tells where each restored label came from."""
    folder, numbers = fresh_folder(), np.arange(size[0] * size[1], dtype=np.uint16).reshape(size) + 256
    save(folder / "images/a.png", noise(*size))
    save(folder / "masks/a.png", numbers)
    batch = first_batch(pf.scan_pairs(folder / "images", folder / "masks"), steps, seed=seed)
    (restored,) = pf.restore(batch, batch["mask"], fill=-1)
    assert restored.shape == size
    resizes = [
        one.operation for one in provenance_of(batch).plans[0][1][0].plan.record if isinstance(one.operation, Resample)
    ]
    if not any((resize.after < resize.before).any() for resize in resizes):
        shown = np.isin(numbers, batch["mask"])
        assert np.array_equal(restored[restored != -1], numbers[restored != -1])
        assert shown[restored != -1].all()
        if not resizes:
            assert np.array_equal(restored != -1, shown)


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_values_keep_the_geometry_of_their_convention(convention):
    ramps = np.stack(np.meshgrid(np.arange(60.0), np.arange(40.0)), axis=2).astype(np.float32)
    data = pf.scan_files(save(fresh_folder() / "a.npy", ramps))
    steps = [T.Pad((3, 1, 0, 4)), T.RandomHorizontalFlip(1), T.Resize((108, 189), convention=convention), T.Pad(2)]
    batch = first_batch(data, steps, decode=pf.Decode(color="keep", depth="keep"))
    (restored,) = pf.restore(batch, batch["image"])
    assert largest_difference(restored[2:-2, 2:-2], ramps[2:-2, 2:-2]) < 1e-3


def test_scores_match_other_libraries_resizing(data):
    output = scores(1, 24, 32, 5)
    (ours,) = pf.restore(first_batch(data, [T.Resize((24, 32))]), output)
    assert largest_difference(ours, bilinear(output[0], SIZES[0])) < 1e-4
    (ours,) = pf.restore(first_batch(data, [T.Resize((24, 32), convention="tf1")]), output)
    assert largest_difference(ours, tf1_bilinear(output[0], SIZES[0])) < 1e-4


def test_labels_match_pillows_enlarging(data):
    labels = noise(11, 16, 0)
    (ours,) = pf.restore(first_batch(data, [T.Resize((11, 16))]), labels[None])
    assert np.array_equal(ours, Image.fromarray(labels).resize(SIZES[0][::-1], Image.NEAREST))


def test_padding_does_not_leak_into_the_edge(data):
    batch = first_batch(data, [T.Resize((10, 10)), T.Pad(3)])
    output = np.pad(np.ones((1, 10, 10), np.float32), ((0, 0), (3, 3), (3, 3)), constant_values=1000)
    assert largest_difference(pf.restore(batch, output)[0], np.ones(SIZES[0])) < 1e-6


@pytest.mark.parametrize(("remainder", "cells", "corners"), [(0, (6, 7), False), (1, (7, 8), True)])
def test_a_lower_stride_is_enlarged_as_torch_does(data, remainder, cells, corners):
    torch = pytest.importorskip("torch")
    batch = first_batch(data, [T.PadTo("largest", multiple=8, remainder=remainder)], batch_size=3, framework="torch")
    output = torch.from_numpy(scores(3, 4, *cells))
    full = torch.nn.functional.interpolate(output, batch["image"].shape[2:], mode="bilinear", align_corners=corners)
    values, labels = pf.restore(batch, output), pf.restore(batch, output, kind="scores")
    for slot, (height, width) in enumerate(SIZES):
        assert largest_difference(values[slot], full[slot, :, :height, :width]) < 1e-5
        assert np.array_equal(labels[slot], full[slot, :, :height, :width].argmax(0))


def test_a_size_that_corners_would_fit_by_chance_is_taken_by_centres():
    output = scores(1, 8, 8, 2)
    (ours,) = pf.restore(first_batch(pairs(fresh_folder(), [(64, 64)])), output)
    assert largest_difference(ours, bilinear(output[0], (64, 64))) < 1e-5


def test_labels_at_a_lower_stride(data):
    labels = noise(10, 13, 0)
    (ours,) = pf.restore(first_batch(data, [T.PadTo(multiple=4)]), labels[None])
    assert np.array_equal(ours, labels.repeat(4, 0).repeat(4, 1)[:37, :50])


def test_large_sources_are_restored_in_strips_without_seams():
    batch = first_batch(pairs(fresh_folder(), [(301, 400)]), [T.Resize((40, 48))])
    output = scores(1, 40, 48, 300)
    expected = np.dstack([bilinear(output[0, ..., start : start + 4], (301, 400)) for start in range(0, 300, 4)])
    (labels,) = pf.restore(batch, output, kind="scores")
    assert labels.dtype == np.uint16
    assert (expected.max(2) - np.take_along_axis(expected, labels[..., None], 2)[..., 0]).max() < 1e-4


def test_flips_and_scales_are_averaged(data):
    views = T.Views([[], [T.RandomHorizontalFlip(1)], [T.RandomScale(2, 2), T.RandomVerticalFlip(1)]])
    batch = first_batch(data, [views])
    outputs = [scores(*view.shape[:3], 4, seed=seed) for seed, view in enumerate(batch["image"])]
    expected = (outputs[0][0] + outputs[1][0, :, ::-1] + bilinear(outputs[2][0, ::-1], SIZES[0])) / 3
    assert largest_difference(pf.restore(batch, outputs)[0], expected) < 1e-5
    with pytest.raises(pf.PixfeedError, match="3 views"):
        pf.restore(batch, outputs[0])
    with pytest.raises(pf.PixfeedError, match="cannot be averaged"):
        pf.restore(batch, batch["mask"])


def test_a_pixel_is_averaged_over_the_views_that_saw_it(data):
    batch = first_batch(data[2:], [T.Views([[T.CenterCrop((10, 20))], [T.CenterCrop((20, 10))]])])
    (mean,) = pf.restore(batch, [np.full((1, 10, 20), 2.0), np.full((1, 20, 10), 4.0)])
    assert np.array_equal(mean[[10, 0, 10, 0], [0, 10, 10, 0]], [2, 4, 3, np.nan], equal_nan=True)


def test_what_a_crop_cut_away_is_filled(data):
    batch = first_batch(data[2:], [T.CenterCrop(10)])
    assert np.array_equal(pf.restore(batch, batch["mask"])[0], np.pad(batch["mask"][0], 5, constant_values=255))
    assert np.array_equal(pf.restore(batch, batch["image"])[0], np.pad(batch["image"][0], ((5, 5), (5, 5), (0, 0))))
    assert pf.restore(batch, scores(1, 10, 10, 2), kind="scores", fill=-100)[0][0, 0] == -100


def test_a_ruled_out_class_stays_ruled_out_and_nan_is_refused(data):
    batch, output = first_batch(data, [T.Resize((37, 25))]), scores(1, 37, 25, 4)
    output[..., 0] = -np.inf
    assert set(np.unique(pf.restore(batch, output, kind="scores")[0])) == {1, 2, 3}
    output[0, 5, 5, 1] = np.nan
    with pytest.raises(pf.PixfeedError, match=r"000\.png hold NaN"):
        pf.restore(batch, output, kind="scores")


def test_float_images_run_from_0_to_1(data):
    batch = first_batch(data)
    assert np.array_equal(pf.restore(batch, batch["image"] / 255, kind="image")[0], batch["image"][0])
    with pytest.raises(pf.PixfeedError, match="not from 0 to 1"):
        pf.restore(batch, batch["image"] / 1, kind="image")


def test_results_do_not_share_the_predictions_memory(data):
    batch = first_batch(data)
    assert not np.shares_memory(pf.restore(batch, batch["mask"])[0], batch["mask"])


def test_ids_that_a_flip_swapped_are_swapped_back(data):
    inner = T.RandomApply([T.RandomVerticalFlip(swap_ids=[(2, 7)])], 0.8)
    steps = [T.RandomHorizontalFlip(swap_ids=[(1, 2)]), T.RandomVerticalFlip(), inner, T.PadTo("largest", mask_fill=0)]
    for seed in range(4):
        batch = first_batch(data, steps, batch_size=3, seed=seed)
        for output, kind in (batch["mask"], "labels"), (np.eye(8)[batch["mask"]], "scores"), (batch["image"], "image"):
            for number, restored in enumerate(pf.restore(batch, output, kind=kind)):
                assert np.array_equal(restored, (noise if kind == "image" else blobs)(*SIZES[number], seed=number))
    flip = T.RandomHorizontalFlip(1, swap_ids=[(1, 7)])
    with pytest.raises(pf.PixfeedError, match="4 channels have no place"):
        pf.restore(first_batch(data, [flip]), scores(1, 37, 50, 4))
    with pytest.raises(pf.PixfeedError, match="Put the flip after it"):
        pf.restore(batch := first_batch(data, [flip, T.MaskMap({7: 3})]), batch["mask"])


def test_own_functions_are_never_guessed_about(data):
    def darken(sample):
        return sample | {"image": sample["image"] // 2}

    def shave(sample):
        return sample | {"image": sample["image"][1:], "mask": sample["mask"][1:]}

    batch = first_batch(data, [T.Pad(2), darken, T.RandomHorizontalFlip(1)])
    with pytest.raises(pf.PixfeedError, match=r"darken may have moved.*trust_functions"):
        pf.restore(batch, batch["mask"])
    assert np.array_equal(pf.restore(batch, batch["mask"], trust_functions=True)[0], blobs(*SIZES[0]))
    for steps in [shave], [shave, T.Resize(SIZES[0])]:
        batch = first_batch(data, steps)
        with pytest.raises(pf.PixfeedError, match="shave turned a 50x37 image into 50x36"):
            pf.restore(batch, batch["mask"], trust_functions=True)


def test_groups_of_different_types_keep_their_own_geometry():
    folder = fresh_folder()
    masks = [blobs(9, 12), blobs(14, 8, (300, 65535)), blobs(11, 11)]
    for number, mask in enumerate(masks):
        save(folder / f"images/{number}.png", noise(*mask.shape))
        save(folder / f"masks/{number}.png", mask)
    data = pf.scan_pairs(folder / "images", folder / "masks")
    batch = first_batch(data, [T.RandomHorizontalFlip(), T.Resize((30, 30))], batch_size=3)
    assert all(map(np.array_equal, pf.restore(batch, batch["mask"]), masks))


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        (np.zeros((1, 21, 37, 50)), {}, 'pass layout="NCHW"'),
        (np.zeros((1, 30, 43)), {}, "no stride"),
        (np.zeros((2, 37, 50)), {}, r"needs \(1, height, width\)"),
        (np.zeros((1, 1000)), {}, "shape"),
        ({"out": 1}, {}, r"keys \['out'\]"),
        (None, {}, "not a NoneType"),
        (np.zeros((1, 37, 50, 1), np.uint8), {}, "class ids or a grey image"),
        (np.zeros((1, 37, 50, 1)), {"kind": "scores"}, "threshold"),
        (np.full((1, 37, 50), 0.5), {"kind": "labels"}, "fractions"),
        (np.zeros((1, 37, 50)), {"kind": "logits"}, "must be one of"),
    ],
)
def test_unfit_predictions_are_refused(data, output, options, message):
    with pytest.raises(pf.PixfeedError, match=message):
        pf.restore(first_batch(data), output, **options)


def test_the_users_word_settles_layout_and_size(data):
    output = scores(1, 2, 30, 43)
    (ours,) = pf.restore(first_batch(data), output, layout="NCHW", align_corners=False)
    assert largest_difference(ours[1], bilinear(output[0, 1], SIZES[0])) < 1e-4


def test_a_batch_that_lost_its_record_is_refused(data):
    batch = first_batch(data)
    with pytest.raises(pf.PixfeedError, match='very "path" list'):
        pf.restore(pickle.loads(pickle.dumps(batch)), batch["mask"])


def test_tensors_that_need_grad_and_bfloat16(data):
    torch = pytest.importorskip("torch")
    batch = first_batch(data, framework="torch")
    output = torch.from_numpy(scores(1, 4, 37, 50)).to("cuda" if torch.cuda.is_available() else "cpu", torch.bfloat16)
    (ours,) = pf.restore(batch, output.requires_grad_() * 1)
    assert np.array_equal(ours, output[0].detach().float().cpu())


def test_bfloat16_as_jax_and_tensorflow_give_it(data):
    output = scores(1, 37, 50, 2).astype(pytest.importorskip("ml_dtypes").bfloat16)
    assert np.array_equal(pf.restore(first_batch(data), output)[0], output[0].astype(np.float32))


def test_the_record_survives_lightnings_move_to_a_device(data):
    move = pytest.importorskip("lightning.fabric.utilities").move_data_to_device
    assert pf.source_sizes(move(first_batch(data, framework="torch"), "cpu")) == SIZES[:1]
