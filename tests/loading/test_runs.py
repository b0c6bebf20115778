"""Once a loop is under way, it plans several batches as one. Each must be what it would have been alone."""

import contextlib
import os
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import assert_same_batches, blobs, fresh_folder, noise, pairs, save
from support.strategies import geometry_steps, seeds, sizes, step_lists

import pixfeed as pf
from pixfeed import transforms as T
from pixfeed.engine.reading import Inputs
from pixfeed.loading.batches import BatchBuilder

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")

STEPS = 24
# One thread takes jobs strictly in order, so which batches are planned jointly does not depend on timing.
ENDLESS = {"repeat": True, "threads": 1, "prefetch": 2}
size_lists = st.lists(sizes, min_size=1, max_size=5)
suffixes = st.sampled_from([".png", ".jpg"])


@contextlib.contextmanager
def calls_of(owner, method):
    """Gives a list of the objects that the method was called on."""
    seen, real = [], getattr(owner, method)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, method, lambda self, *arguments: seen.append(self) or real(self, *arguments))
        yield seen


@contextlib.contextmanager
def planned_in_runs():
    """Gives a list of the batches that got their plan in a run of several."""
    seen, real = [], BatchBuilder.plan_run

    def plan_run(builder, engine, run):
        real(builder, engine, run)
        seen.extend(request for request in run if request.plans)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BatchBuilder, "plan_run", plan_run)
        yield seen


def both_ways(dataset, steps, *, jointly=True, **options):
    with planned_in_runs() as shares:
        batches = list(islice(pf.Loader(dataset, steps, **ENDLESS | options), STEPS))
    assert bool(shares) == jointly
    alone = list(islice(pf.Loader(dataset, steps, **ENDLESS | options | {"prefetch": 0}), STEPS))
    assert_same_batches(batches, alone)
    return zip(batches, alone, strict=True)


@given(size_lists, suffixes, step_lists, seeds, st.integers(1, 3), st.sampled_from(["NCHW", "NHWC"]), st.booleans())
def test_no_byte_changes(sides, suffix, steps, seed, batch_size, layout, draft):
    dataset, steps = pairs(fresh_folder(), sides, suffix), [*steps, *[T.RandomCrop(9)] * (batch_size > 1)]
    both_ways(dataset, steps, seed=seed, batch_size=batch_size, layout=layout, decode=pf.Decode(draft=draft))


@given(size_lists, st.lists(geometry_steps, max_size=3), seeds)
def test_predictions_go_back_to_the_same_places(sides, steps, seed):
    for batch, alone in both_ways(pairs(fresh_folder(), sides), [*steps, T.RandomCrop(9)], seed=seed, batch_size=2):
        assert pf.source_sizes(batch) == pf.source_sizes(alone)
        assert all(map(np.array_equal, pf.restore(batch, batch["mask"]), pf.restore(alone, alone["mask"])))


def test_each_sample_keeps_its_orientation_and_its_columns(tmp_path):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[274] = orientation
        save(tmp_path / f"{orientation}.jpg", noise(20, 30), exif=exif)
    dataset = pf.scan_files(tmp_path).with_columns(label=list("abababab"), note=list("stuvwxyz"))
    both_ways(dataset, [T.RandomCrop(16), T.MixUp()], batch_size=3, shuffle=True, shard=(1, 2))


def test_clips_share_their_draws(tmp_path):
    for frame in range(6):
        save(tmp_path / f"walk/{frame}rgb.png", noise(20, 20, seed=frame))
        save(tmp_path / f"walk/{frame}mask.png", blobs(20, 20, seed=frame))
    both_ways(pf.scan_episodes(tmp_path), [T.RandomCrop(8)], frames=3, batch_size=2)


@pytest.mark.parametrize("step", [T.PadTo("largest"), T.RandomApply([T.PadTo("largest")], p=1)])
def test_padding_to_the_largest_sees_only_its_own_batch(tmp_path, step):
    both_ways(pairs(tmp_path, [(5, 5), (6, 6), (7, 7), (8, 8), (30, 30)]), [step], batch_size=2, jointly=False)


def test_masks_of_mixed_depths_keep_their_own(tmp_path):
    dataset = pairs(tmp_path, [(8, 8)] * 3)
    save(tmp_path / "masks/001.png", blobs(8, 8, (0, 300)))
    assert {batch["mask"].dtype.name for batch, _ in both_ways(dataset, [])} == {"uint8", "uint16"}


def break_inside(path):
    """The headers stay sound, so the fault shows only in rendering."""
    data = bytearray(path.read_bytes())
    data[-400:-2] = b"\xff\x00" * 199
    path.write_bytes(data)


FAULTS = {
    "missing": lambda folder: os.remove(folder / "images/020.jpg"),
    "damaged": lambda folder: break_inside(folder / "images/020.jpg"),
    "mask of another size": lambda folder: save(folder / "masks/020.png", blobs(7, 9)),
    "mask in colours": lambda folder: save(folder / "masks/020.png", noise(32, 32)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_stays_with_its_batch(tmp_path, fault):
    dataset, seen = pairs(tmp_path, [(32, 32)] * 30, ".jpg"), []
    FAULTS[fault](tmp_path)
    with planned_in_runs() as shares, pytest.raises(pf.PixfeedError) as raised:
        seen.extend(pf.Loader(dataset, **ENDLESS))
    with pytest.raises(pf.PixfeedError) as alone:
        pf.Loader(dataset).batch_at(0, 20)
    assert shares and len(seen) == 20 and str(raised.value) == str(alone.value)
    both_ways(dataset, [], on_error="skip")


def test_a_batch_of_mixed_sizes_is_refused_in_its_turn(tmp_path):
    dataset, seen = pairs(tmp_path, [(8, 8)] * 41 + [(9, 9)]), []
    with pytest.raises(pf.PixfeedError, match=r"must have one size, but .*041\.png"):
        seen.extend(pf.Loader(dataset, batch_size=2, **ENDLESS))
    assert len(seen) == 20


def test_files_that_were_read_ahead_and_changed_between_loops_are_read_again(tmp_path):
    loader = pf.Loader(pairs(tmp_path, [(8, 8)] * 20), threads=1, prefetch=2)
    list(loader), list(loader)
    pairs(tmp_path, [(9, 9)] * 20)
    assert {batch["image"].shape for batch in loader} == {(1, 9, 9, 3)}


def test_reading_ahead_stays_within_the_budget(tmp_path):
    dataset = pairs(tmp_path, [(100, 100)] * 4)

    def ahead(**options):
        with calls_of(Inputs, "read") as reads:
            list(islice(pf.Loader(dataset, [T.RandomCrop(4)], **ENDLESS | options), 60))
        return len(reads) - 60

    assert ahead(prefetch_bytes=12 * os.path.getsize(dataset[0]["path"])) <= 12 < ahead()
