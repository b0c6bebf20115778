"""Windows of consecutive frames."""

import numpy as np
import pytest
from support import assert_same_batches, blobs, noise, save

import pixfeed as pf
from pixfeed import transforms as T

LENGTHS = {"e1": 5, "e2": 2, "e10": 4}
CLIPS = [[0, 1, 2], [1, 2, 3], [2, 3, 4], [7, 8, 9], [8, 9, 10]]
STEPS = [T.RandomScale(0.8, 1.5), T.RandomCrop(10), T.RandomHorizontalFlip()]


def episodes_in(folder, *, still):
    frames = [(episode, frame) for episode, length in LENGTHS.items() for frame in range(length)]
    for row, (episode, frame) in enumerate(frames):
        save(folder / f"{episode}/{frame}_rgb.png", noise(16, 20, seed=0 if still else row))
        save(folder / f"{episode}/{frame}_mask.png", blobs(16, 20, seed=0 if still else row))
    return pf.scan_episodes(folder)


@pytest.fixture(scope="module")
def moving(tmp_path_factory):
    return episodes_in(tmp_path_factory.mktemp("moving"), still=False)


def test_clips_are_every_window_within_an_episode(moving):
    (batch,) = pf.Loader(moving, frames=3, batch_size=8, layout="NCHW")
    assert batch["index"].tolist() == CLIPS
    assert batch["episode"] == [["e1"] * 3] * 3 + [["e10"] * 3] * 2
    assert batch["path"] == [[moving[row]["path"] for row in clip] for clip in CLIPS]
    assert batch["valid"].tolist() == [True] * 5
    assert np.array_equal(batch["image"], [[noise(16, 20, seed=row).transpose(2, 0, 1) for row in c] for c in CLIPS])
    assert np.array_equal(batch["mask"], [[blobs(16, 20, seed=row) for row in clip] for clip in CLIPS])


def test_a_clips_frames_share_one_draw(tmp_path):
    def shifted(sample, rng):
        return sample | {"image": sample["image"] + rng.integers(256, dtype=np.uint8)}

    (batch,) = pf.Loader(episodes_in(tmp_path, still=True), [*STEPS, shifted], frames=3, batch_size=5)
    for key in "image", "mask":
        assert (batch[key] == batch[key][:, :1]).all()
        assert len({clip.tobytes() for clip in batch[key]}) == 5


def test_views_of_clips(moving):
    (batch,) = pf.Loader(moving, [T.Views([[T.RandomCrop(4)], [T.RandomCrop(6)]])], frames=2, batch_size=8)
    assert [view.shape for view in batch["image"]] == [(8, 2, 4, 4, 3), (8, 2, 6, 6, 3)]


def test_clips_shard_resume_and_gather(moving):
    options = {"frames": 3, "shuffle": True}
    whole = pf.Loader(moving, STEPS, batch_size=2, **options).to_arrays()
    assert sorted(whole["index"].tolist()) == CLIPS
    odd = pf.Loader(moving, STEPS, shard=(1, 2), **options).to_arrays()
    assert np.array_equal(odd["image"], whole["image"][1::2])
    assert odd["path"] == whole["path"][1::2]

    before, after = (pf.Loader(moving, STEPS, batch_size=2, **options) for _ in range(2))
    batches = iter(before)
    next(batches)
    after.load_state_dict(before.state_dict())
    assert_same_batches(after, batches)
    with pytest.raises(pf.PixfeedError, match="same frames"):
        pf.Loader(moving, frames=2, shuffle=True).load_state_dict(before.state_dict())


def test_a_clip_has_the_weight_of_its_first_frame(moving):
    weights = np.zeros(11)
    weights[10] = 1
    with pytest.raises(pf.PixfeedError, match="above zero"):
        pf.Loader(moving, frames=3, weights=weights)
    weights[7] = 1
    assert pf.Loader(moving, frames=3, weights=weights).to_arrays()["index"].tolist() == [[7, 8, 9]] * 5


def test_balanced_counts_clips(moving):
    labelled = moving.with_columns(label=[0] * 7 + [1] * 4)
    loader = pf.Loader(labelled, frames=4, weights="balanced", batch_size=1500, repeat=True, cache="memory")
    assert abs(loader.batch_at(0, 0)["label"].mean() - 0.5) < 0.04


def test_a_bad_frame_costs_the_clips_that_hold_it(tmp_path):
    data = episodes_in(tmp_path, still=False)
    (tmp_path / "e1/1_rgb.png").write_bytes(b"")
    with pytest.warns(UserWarning, match="1_rgb.png"):
        (batch,) = pf.Loader(data, frames=3, batch_size=5, on_error="skip")
    assert batch["index"].tolist() == CLIPS[2:]


def test_what_cannot_make_clips_is_refused(moving, street):
    with pytest.raises(pf.PixfeedError, match="`episode` column"):
        pf.Loader(street, frames=2)
    for frames in 6, 12, 40:
        with pytest.raises(pf.PixfeedError, match="longest episode has 5"):
            pf.Loader(moving, frames=frames)
    with pytest.raises(pf.PixfeedError, match="frames is 0"):
        pf.Loader(moving, frames=0)
