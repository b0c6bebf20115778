import numpy as np
import pytest
from support import first_batch, fresh_folder, largest_difference, noise, pairs, save

import pixfeed as pf
from pixfeed import draws
from pixfeed import transforms as T


@pytest.fixture(scope="module")
def photos():
    folder = fresh_folder()
    for number in range(5):
        save(folder / f"{number}/a.png", noise(70, 45, seed=number))
    return pf.scan_classes(folder)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize(("dtype", "error"), [("uint8", 0.501), ("float32", 1e-4), ("float16", 0.063)])
def test_mixup_blends_images_and_labels_by_one_weight(photos, layout, dtype, error):
    plain = first_batch(photos, batch_size=5, layout=layout)["image"].astype(float)
    batch = first_batch(photos, [T.MixUp(5)], batch_size=5, layout=layout, dtype=dtype)
    weight = float(batch["label"][0, 0])
    assert 0.05 < weight < 0.95 and batch["label"].dtype == np.float32
    assert np.allclose(batch["label"], np.eye(5) * weight + np.roll(np.eye(5), 1, 0) * (1 - weight))
    assert largest_difference(batch["image"], plain * weight + np.roll(plain, 1, 0) * (1 - weight)) < error


def test_mixup_in_bfloat16(photos):
    pytest.importorskip("torch")
    steps, options = [T.Normalize(0.5), T.MixUp(5)], {"batch_size": 5, "framework": "torch"}
    ours = first_batch(photos, steps, dtype="bfloat16", **options)["image"].float()
    assert largest_difference(ours, first_batch(photos, steps, **options)["image"]) <= 2**-9


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize("seed", range(4))
def test_cutmix_pastes_one_box_of_image_and_mask_and_weighs_labels_by_it(tmp_path, layout, seed):
    dataset = pairs(tmp_path, [(70, 45)] * 3).with_columns(label=list("abc"))
    plain = first_batch(dataset, batch_size=3)
    batch = first_batch(dataset, [T.CutMix()], batch_size=3, layout=layout, seed=seed)
    images = batch["image"] if layout == "NHWC" else batch["image"].transpose(0, 2, 3, 1)
    box = (images != plain["image"]).any(axis=(0, 3))
    assert np.array_equal(box, np.outer(box.any(axis=1), box.any(axis=0))) and box.any()
    assert np.array_equal(images, np.where(box[..., None], np.roll(plain["image"], 1, 0), plain["image"]))
    assert np.array_equal(batch["mask"], np.where(box, np.roll(plain["mask"], 1, 0), plain["mask"]))
    assert batch["label"][1] == pytest.approx([box.mean(), 1 - box.mean(), 0], abs=1e-6)


@pytest.mark.parametrize("step", [T.MixUp(5), T.CutMix(5)])
def test_rows_of_padding_take_no_part(photos, step):
    steps = [T.GaussianNoise(), step]
    padded, exact = first_batch(photos, steps, batch_size=8, pad_last=True), first_batch(photos, steps, batch_size=5)
    assert np.array_equal(padded["image"][:5], exact["image"]) and np.array_equal(padded["label"][:5], exact["label"])


def test_a_choice_is_made_for_each_batch_and_labels_are_always_rows(photos):
    plain = first_batch(photos, batch_size=5)["image"]
    loader = pf.Loader(photos, [T.RandomApply([T.RandomChoice([T.MixUp(9), T.CutMix(9)])], 0.7)], batch_size=5)
    kinds = []
    for epoch in range(100):
        batch = loader.batch_at(epoch, 0)
        assert batch["label"].sum(axis=1) == pytest.approx([1] * 5)
        changed = (batch["image"] != plain).mean()
        kinds.append(int(changed > 0) + int(changed > 0.9))
    assert np.bincount(kinds) == pytest.approx([30, 35, 35], abs=12)


def test_clips_mix_frame_by_frame_with_another_clip(tmp_path):
    dataset = pairs(tmp_path, [(9, 9)] * 6).with_columns(episode=[0, 0, 1, 1, 2, 2])
    plain, mixed = (first_batch(dataset, steps, frames=2, batch_size=3)["image"] for steps in ([], [T.CutMix(9)]))
    assert ((mixed == plain) | (mixed == np.roll(plain, 1, 0))).all() and (mixed != plain).any()


def test_what_cannot_be_mixed_is_refused_when_the_loader_is_built(tmp_path):
    masked = pairs(tmp_path, [(4, 4)] * 2)
    unlabelled = pf.scan_files(tmp_path / "images")
    for dataset, step, message in [
        (masked, T.RandomChoice([T.CutMix(), T.MixUp()]), "MixUp.*masks cannot be blended"),
        (unlabelled, T.CutMix(), "CutMix.*no labels"),
        (unlabelled, T.OneHot(), "OneHot.*no labels"),
        (unlabelled.with_columns(label=[0, 1]), T.MixUp(), "MixUp.*num_classes"),
    ]:
        with pytest.raises(pf.PixfeedError, match=message):
            pf.Loader(dataset, [step])


@pytest.mark.parametrize("alpha", [1e-6, 0.2, 1, 8])
def test_beta_draws_have_the_distribution(alpha):
    ours = draws.Draws(draws.extend(draws.root_key("test", 0), np.arange(50000))).beta(alpha)
    theirs = np.random.default_rng(0).beta(alpha, alpha, 50000)
    for bound in 0.01, 0.2, 0.4, 0.5, 0.7, 0.99:
        assert (ours < bound).mean() == pytest.approx((theirs < bound).mean(), abs=0.01)
