"""Saved state, set_epoch and batch_at."""

import hashlib
import json
import pickle
import shutil
from itertools import islice

import numpy as np
import pytest
from support import FIXTURES, assert_same_batches, save

import pixfeed as pf
from pixfeed import transforms as T

STEPS = [T.RandomScale(0.7, 1.4), T.RandomCrop(12), T.RandomHorizontalFlip()]
ORDERS = {
    "in order": {},
    "shuffled": {"shuffle": True},
    "weighted": {"weights": range(11)},
    "drop_last": {"shuffle": True, "drop_last": True},
    "pad_last": {"pad_last": True},
    "rank 1 of 2": {"shuffle": True, "shard": (1, 2)},
}


def through_json(loader):
    return json.loads(json.dumps(loader.state_dict()))


def samples(batches):
    return [
        (int(row), image.tobytes(), mask.tobytes())
        for batch in batches
        for row, image, mask, valid in zip(*(batch[key] for key in ("index", "image", "mask", "valid")), strict=True)
        if valid
    ]


@pytest.mark.parametrize("options", ORDERS.values(), ids=ORDERS)
def test_resuming_at_every_step_of_two_epochs(street, options):
    unbroken = pf.Loader(street, STEPS, batch_size=3, seed=5, prefetch=3, **options)
    batches, states = [], [through_json(unbroken)]
    for _ in range(3):
        for batch in unbroken:
            batches.append(batch)
            states.append(through_json(unbroken))
    for taken, state in enumerate(states[: 2 * len(unbroken) + 1]):
        resumed = pf.Loader(street, STEPS, batch_size=3, **options)
        resumed.load_state_dict(state)
        rest = []
        for epoch in range(state["epoch"], 3):
            if taken % 2:
                resumed.set_epoch(epoch)
            rest += resumed
        assert_same_batches(rest, batches[taken:])


def test_resuming_an_endless_stream_at_every_step(street):
    options = {"batch_size": 4, "shuffle": True, "repeat": True}
    unbroken = pf.Loader(street, STEPS, **options)
    batches, states = zip(*((batch, through_json(unbroken)) for batch in islice(unbroken, 12)), strict=True)
    for taken, state in enumerate(states, 1):
        resumed = pf.Loader(street, STEPS, **options)
        resumed.load_state_dict(state)
        assert_same_batches(islice(resumed, 12 - taken), batches[taken:])


@pytest.mark.parametrize("order", ["in order", "shuffled", "weighted"])
@pytest.mark.parametrize(("world_size", "batch_size"), [(1, 3), (3, 1), (3, 2)])
def test_resuming_at_every_step_on_another_number_of_ranks(street, order, world_size, batch_size):
    options = ORDERS[order]
    expected = samples(pf.Loader(street, STEPS, batch_size=11, **options))
    before = pf.Loader(street, STEPS, batch_size=2, shard=(0, 2), **options)
    for taken, _ in enumerate(before, 1):
        epochs = []
        for rank in range(world_size):
            after = pf.Loader(street, STEPS, batch_size=batch_size, shard=(rank, world_size), **options)
            after.load_state_dict(through_json(before))
            epochs.append(list(after))
        in_turn = [epoch[step] for step in range(11) for epoch in epochs if step < len(epoch)]
        assert samples(in_turn) == expected[4 * taken :]


def test_a_state_saved_between_loops_starts_the_next_epoch(street):
    first, second = (pf.Loader(street, STEPS, batch_size=4, shuffle=True) for _ in range(2))
    list(first)
    second.load_state_dict(first.state_dict())
    assert_same_batches(second, first)


def test_a_pickled_loader_goes_on_alike(street):
    loader = pf.Loader(street, STEPS, batch_size=4, shuffle=True, shard="auto", cache="memory")
    list(loader)
    assert_same_batches(pickle.loads(pickle.dumps(loader)), loader)


@pytest.mark.parametrize("options", ORDERS.values(), ids=ORDERS)
def test_batch_at_gives_what_a_loop_gives_and_moves_nothing(street, options):
    loader = pf.Loader(street, STEPS, batch_size=3, **options)
    for epoch in range(2):
        assert_same_batches(*zip(*((loader.batch_at(epoch, n), batch) for n, batch in enumerate(loader)), strict=True))
    with pytest.raises(pf.PixfeedError, match=f"step is {len(loader)}"):
        loader.batch_at(0, len(loader))


def test_batch_at_counts_on_through_an_endless_stream(street):
    loader = pf.Loader(street, STEPS, batch_size=4, shuffle=True, repeat=True)
    assert_same_batches([loader.batch_at(0, step) for step in range(8)], islice(loader, 8))


def test_the_samplers_set_epoch_is_the_loaders(street):
    loader = pf.Loader(street, STEPS, batch_size=11, shuffle=True)
    loader.sampler.set_epoch(7)
    assert_same_batches(loader, [loader.batch_at(7, 0)])
    assert not hasattr(pf.Loader(street, repeat=True).sampler, "set_epoch")


def test_a_state_loads_after_the_dataset_has_moved(photos, tmp_path):
    before = pf.Loader(photos, STEPS, batch_size=4, shuffle=True)
    batches = iter(before)
    next(batches)
    shutil.copytree(photos._table.root, tmp_path / "moved")
    after = pf.Loader(pf.scan_classes(tmp_path / "moved"), STEPS, batch_size=4, shuffle=True)
    after.load_state_dict(before.state_dict())
    assert [batch["image"].tobytes() for batch in after] == [batch["image"].tobytes() for batch in batches]


def test_a_foreign_state_is_refused_with_the_reason(photos):
    state = pf.Loader(photos, shuffle=True).state_dict()
    refusals = [
        (pf.Loader(photos[:9], shuffle=True), state, "that had 10 samples, and this has 9"),
        (pf.Loader(photos[::-1], shuffle=True), state, "file names, labels or their order differ"),
        (pf.Loader(photos.with_columns(label=[0] * 10), shuffle=True), state, "labels"),
        (pf.Loader(photos), state, "came 'shuffled', but this loader's come 'in order'"),
        (pf.Loader(photos, weights="balanced"), pf.Loader(photos, weights=[1] * 10).state_dict(), "same shuffle and"),
        (pf.Loader(photos, shuffle=True), state | {"version": 2}, "later pixfeed"),
        *((pf.Loader(photos), wrong, "not a loader state") for wrong in (None, {}, state | {"position": 11})),
    ]
    for loader, foreign, reason in refusals:
        before = loader.state_dict()
        with pytest.raises(pf.PixfeedError, match=reason):
            loader.load_state_dict(foreign)
        assert loader.state_dict() == before


@pytest.fixture(scope="module")
def ramps(tmp_path_factory):
    """Pixels from a formula, so that no library's random stream bears on the pinned values."""
    folder = tmp_path_factory.mktemp("ramps")
    for number in range(10):
        y, x, channel = np.indices((20 + number, 30, 3))
        save(
            folder / f"{'ab'[number > 6]}/{number}.png",
            ((7 * y * y + 13 * x + 50 * channel + number) % 256).astype("u1"),
        )
    return pf.scan_classes(folder)


PINNED = {
    "shuffled": ({"shuffle": True}, [6, 9, 1, 0, 2, 5, 5, 6, 2, 4, 9, 0, 3, 1, 7, 8], "3d147d314bb83213"),
    "balanced": ({"weights": "balanced"}, [4, 9, 5, 3, 1, 6, 7, 8, 4, 8, 7, 0, 3, 9, 9, 7], "6bfc8c1d838074d8"),
}


@pytest.mark.parametrize("name", PINNED)
def test_a_version_1_state_leads_to_the_same_rows_and_pixels_for_ever(ramps, name):
    options, rows, digest = PINNED[name]
    state = json.loads((FIXTURES / f"state-v1-{name}.json").read_text())
    steps = [T.RandomResizedCrop(16), T.RandomScale(0.8, 1.2), T.RandomCrop(12), T.RandomHorizontalFlip()]
    loader = pf.Loader(ramps, steps, batch_size=3, **options)
    loader.load_state_dict(state)
    assert loader.state_dict() == state
    batches = [*loader, *loader]
    pixels = b"".join(batch["image"].tobytes() for batch in batches)
    found = np.concatenate([batch["index"] for batch in batches]).tolist(), hashlib.sha256(pixels).hexdigest()[:16]
    assert found == (rows, digest)


def test_a_preview_grows_with_its_count_and_moves_nothing(street):
    loader = pf.Loader(street, STEPS, batch_size=3, as_tuple=True)
    state = loader.state_dict()
    assert np.prod(loader.preview().size) > np.prod(loader.preview(1).size)
    assert loader.state_dict() == state
