import numpy as np
import pytest
from support import blobs, first_batch, noise, one_pair, save

import pixfeed as pf
from pixfeed import transforms as T


def numbered(height, width):
    """An image whose pixels say where they are."""
    return np.dstack([*np.mgrid[:height, :width], np.zeros((height, width))]).astype(np.uint8)


def is_mixed(mask, ratio):
    counts = np.unique(mask[mask != 255], return_counts=True)[1]
    return len(counts) > 1 and counts.max() / counts.sum() < ratio


@pytest.mark.parametrize("other", [1, 4000])
def test_a_crop_avoids_one_dominant_class_as_often_as_eleven_tries_allow(other):
    mask = np.zeros((30, 120), np.uint16)
    mask[:, 100:], mask[:, 30:60] = other, 255
    dataset = one_pair(numbered(30, 120), mask)[[0] * 1000]
    batch = first_batch(dataset, [T.RandomCrop(20, cat_max_ratio=0.75)], batch_size=1000)
    plain = first_batch(dataset, [T.RandomCrop(20)], batch_size=1000)
    chance = np.mean([is_mixed(mask[:20, left : left + 20], 0.75) for left in range(101)])
    assert np.mean([is_mixed(crop, 0.75) for crop in batch["mask"]]) == pytest.approx(1 - (1 - chance) ** 11, abs=0.04)
    assert np.array_equal(batch["mask"], mask[batch["image"][..., 0], batch["image"][..., 1]])
    good_at_once = [is_mixed(crop, 0.75) for crop in plain["mask"]]
    assert np.array_equal(batch["image"][good_at_once], plain["image"][good_at_once])


def test_the_crop_judges_the_mask_as_earlier_steps_left_it():
    mask = np.zeros((10, 40), np.uint8)
    mask[:, 1::2], mask[:, 20:] = 1, 2
    steps = [T.MaskMap({1: 0}), T.Resize((20, 80)), T.RandomCrop((20, 40), cat_max_ratio=0.9)]
    crops = first_batch(one_pair(noise(10, 40), mask)[[0] * 50], steps, batch_size=50)["mask"]
    assert all(is_mixed(crop, 0.9) for crop in crops)


def test_the_frames_of_a_clip_share_one_window_and_one_draw(tmp_path):
    for frame in range(12):
        save(tmp_path / f"e/{frame:02}rgb.png", numbered(30, 40))
        save(tmp_path / f"e/{frame:02}mask.png", blobs(30, 40, (0, 0, 1), frame))
    steps = [T.RandomCrop(6, cat_max_ratio=0.6), T.RandAugment(), T.GaussianNoise()]
    images = first_batch(pf.scan_episodes(tmp_path), steps, frames=3, batch_size=10)["image"]
    assert (images == images[:, :1]).all() and (images != images[:1]).any()


@pytest.mark.parametrize("right", [2, 700])
def test_a_flip_swaps_left_and_right_ids_only_where_it_flips(right):
    mask, swapped = blobs(9, 31), np.array([0, right, 2 if right > 2 else 1, 0, 0, 0, 0, 7])
    steps = [T.RandomHorizontalFlip(swap_ids=[(1, right)])]
    batch = first_batch(one_pair(numbered(9, 31), mask)[[0] * 16], steps, batch_size=16)
    flipped = batch["image"][:, 0, 0, 1] > 0
    assert 0 < flipped.sum() < 16
    assert (batch["mask"][flipped] == swapped[mask[:, ::-1]]).all() and (batch["mask"][~flipped] == mask).all()


def test_reducing_zero():
    dataset = one_pair(noise(1, 5), np.array([[0, 1, 150, 254, 255]], np.uint8))
    assert first_batch(dataset, [T.MaskReduceZero()])["mask"].tolist() == [[[255, 0, 149, 253, 255]]]
    assert first_batch(dataset, [T.MaskReduceZero(-1)])["mask"].tolist() == [[[-1, 0, 149, 253, 254]]]


@pytest.mark.parametrize(
    ("size", "either_way", "expected"),
    [((30, 40), False, (20, 27)), ((40, 30), False, (20, 15)), ((40, 30), True, (27, 20)), ((1, 400), True, (1, 80))],
)
def test_fitting_a_box(size, either_way, expected):
    batch = first_batch(one_pair(noise(*size), blobs(*size)), [T.ResizeToFit((20, 80), either_way=either_way)])
    assert batch["mask"].shape[1:] == expected


def test_views_share_the_draws_before_them_and_not_those_within():
    dataset = one_pair(numbered(60, 60), numbered(60, 60)[..., 0])[[0] * 8]
    shared = first_batch(dataset, [T.RandomCrop(9), T.Views([[], [T.RandomVerticalFlip(1)]])], batch_size=8)
    assert np.array_equal(shared["image"][0], shared["image"][1][:, ::-1])
    own = first_batch(dataset, [T.Views([[T.RandomCrop(9)], [T.RandomCrop(9)], [T.Resize(4)]])], batch_size=8)
    assert [view.shape[1] for view in own["image"]] == [9, 9, 4] and (own["image"][0] != own["image"][1]).any()
    assert np.array_equal(own["mask"][1], own["image"][1][..., 0])


def test_choices_follow_their_weights():
    steps = [T.RandomChoice([T.Pad((1, 0, 0, 0), fill=fill) for fill in (1, 2, 3)], (1, 0, 3))]
    fills = first_batch(one_pair(noise(2, 2), blobs(2, 2))[[0] * 1000], steps, batch_size=1000)["image"][:, 0, 0, 0]
    assert np.bincount(fills) / 1000 == pytest.approx([0, 0.25, 0, 0.75], abs=0.04)
