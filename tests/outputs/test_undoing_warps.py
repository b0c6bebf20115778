"""restore and the Writer through rotations, affine and perspective warps, and quarter turns."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import first_batch, fresh_folder, noise, one_pair, pairs, save
from support.strategies import CONVENTIONS, mirror_steps, seeds, sizes

import pixfeed as pf
from pixfeed import fields as F
from pixfeed import transforms as T

WARPS = [
    T.RandomRotation(180, expand=True),
    T.RandomRotation(30, center=(5, 9)),
    T.RandomAffine(40, (0.1, 0.2), (0.8, 1.5), (-9, 9, 0, 20)),
    T.RandomPerspective(0.4, 1),
    T.RandomRotate90(),
    T.RandomCrop(50),
    T.RandomScale(0.8, 1.6),
    T.RandomHorizontalFlip(),
]
enlarging = st.builds(T.RandomScale, st.just(1), st.just(2.5), convention=st.sampled_from(CONVENTIONS))
exact = st.one_of(st.just(T.RandomRotate90()), st.just(T.Pad((1, 2, 0, 3))), mirror_steps)


@given(sizes, st.lists(st.one_of(exact, exact, enlarging), max_size=4), seeds)
def test_a_mask_that_was_turned_by_quarters_and_enlarged_comes_back_identical(size, steps, seed):
    mask = np.arange(size[0] * size[1], dtype=np.uint16).reshape(size)
    batch = first_batch(one_pair(image := noise(*size), mask), [*steps, T.RandomRotate90()], seed=seed)
    assert np.array_equal(pf.restore(batch, batch["mask"])[0], mask)
    if not any(isinstance(step, T.RandomScale) for step in steps):
        assert np.array_equal(pf.restore(batch, batch["image"])[0], image)


@pytest.fixture(scope="module")
def places():
    """Each pixel of the field holds its own coordinates."""
    folder, grid = fresh_folder(), np.mgrid[:60, :80].transpose(1, 2, 0).astype(np.float32)
    field = F.Dense([save(folder / "a.npy", grid)], interpolation="bilinear", fill=np.nan)
    return pf.scan_files(save(folder / "a.png", noise(60, 80))).with_columns(place=field), grid


@given(st.lists(st.sampled_from(WARPS), min_size=1, max_size=3), seeds)
def test_each_value_comes_back_to_its_place(places, steps, seed):
    data, grid = places
    batch = first_batch(data, steps, seed=seed)
    (restored,) = pf.restore(batch, batch["place"])
    shown = ~np.isnan(batch["place"][0, ..., 0])
    seen = ~np.isnan(restored[..., 0])
    assert seen.any() or shown.mean() < 0.05
    errors = abs(restored - grid)[seen]
    assert errors.max(initial=0) < 1.5  # at an edge, where there is only one neighbour
    assert not errors.size or np.median(errors) < 0.1


def test_a_rotation_is_undone_as_pillow_undoes_it(tmp_path):
    batch = first_batch(pairs(tmp_path, [(41, 57)]), [T.RandomRotation((25, 25))])
    expected = Image.fromarray(batch["mask"][0]).rotate(-25, fillcolor=99)
    assert (pf.restore(batch, batch["mask"], fill=99)[0] != expected).mean() < 0.002


def test_strided_scores_of_turned_views_are_averaged_and_written(tmp_path):
    y, x = np.mgrid[:64, :96]
    data = one_pair(noise(64, 96), mask := ((y > 20) + 2 * (x > 50)).astype(np.uint8))
    views = T.Views(
        [[T.RandomRotate90()], [T.RandomRotation((40, 40), mask_fill=0)], [T.RandomPerspective(0.2, 1, mask_fill=0)]]
    )
    batch = first_batch(data, [views], seed=1)
    one_hot = [np.eye(4, dtype=np.float32)[view] for view in batch["mask"]]
    scores = [view.reshape(1, -1, 2, view.shape[2] // 2, 2, 4).mean(axis=(2, 4)) for view in one_hot]
    with pf.Writer(tmp_path) as writer:
        writer.write(batch, scores)
    assert (np.asarray(Image.open(tmp_path / "a.png")) == mask).mean() > 0.97


def test_only_the_samples_that_were_bent_are_refused(tmp_path):
    data = pairs(tmp_path, [(9, 9)])
    batch = first_batch(data, [T.RandomApply([T.ElasticTransform()], 0)])
    assert np.array_equal(pf.restore(batch, batch["mask"]), batch["mask"])
    with pytest.raises(pf.PixfeedError, match=r"ElasticTransform.*cannot be undone"):
        pf.restore(batch := first_batch(data, [T.ElasticTransform()]), batch["mask"])


def test_tiles_may_be_turned_by_quarters(tmp_path):
    data = pairs(tmp_path, [(40, 70)])
    ((_, result),) = pf.predict_tiles(data, lambda tiles: tiles, [T.RandomRotate90()], size=16, overlap=4)
    assert np.array_equal(result, first_batch(data)["image"])
    with pytest.raises(pf.PixfeedError, match="holes"):
        list(pf.predict_tiles(data, lambda tiles: tiles, [T.RandomRotation((30, 30))], size=16))
