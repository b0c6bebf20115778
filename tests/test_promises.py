"""The five promises of docs/architecture.md, as properties."""

import gc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_batches, at_level, blobs, first_batch, fresh_folder, one_pair, pairs, save
from support.strategies import datasets, geometry_steps, levels, mirror_steps, seeds, sizes, step_lists, window_steps

import pixfeed as pf
from pixfeed import transforms as T

outputs = st.fixed_dictionaries(
    {"layout": st.sampled_from(["NCHW", "NHWC"]), "dtype": st.sampled_from([None, "float16", "float32"])}
)


def copied(sample):
    return sample | {"image": sample["image"].copy(), "mask": sample["mask"].copy()}


@given(datasets(), step_lists, seeds, outputs, levels)
def test_fusing_never_changes_a_pixel(dataset, steps, seed, output, level):
    one_at_a_time = [copied, *(item for step in steps for item in (step, copied))]
    with at_level(level):
        fused = list(pf.Loader(dataset, steps, seed=seed, **output))
    assert_same_batches(fused, pf.Loader(dataset, one_at_a_time, seed=seed, **output))


@given(datasets(), step_lists, sizes, seeds, st.booleans())
def test_a_batch_is_its_samples_stacked_and_converted(dataset, steps, size, seed, half):
    steps = [*steps, T.CenterCrop(size)]
    dtype = np.float16 if half else np.float32
    batch = first_batch(dataset, steps, seed=seed, batch_size=len(dataset), layout="NCHW", dtype=dtype)
    singles = pf.Loader(dataset, steps, seed=seed).to_arrays()
    with np.errstate(over="ignore"):
        assert batch["image"].tobytes() == singles["image"].transpose(0, 3, 1, 2).astype(dtype).tobytes()
    assert np.array_equal(batch["mask"], singles["mask"])


@given(datasets(), step_lists, seeds, st.integers(1, 5), st.integers(0, 4), levels, st.sampled_from([0, 9000, None]))
def test_threads_prefetch_level_and_cache_change_nothing(dataset, steps, seed, threads, prefetch, level, budget):
    options = {"shuffle": True, "seed": seed}
    plain = pf.Loader(dataset, steps, threads=1, prefetch=0, **options)
    expected = [*plain, *plain]
    for cache in None, "memory", fresh_folder():
        with at_level(level):
            other = pf.Loader(
                dataset, steps, threads=threads, prefetch=prefetch, cache=cache, cache_bytes=budget, **options
            )
            assert_same_batches([*other, *other], expected)


@given(datasets(9), step_lists, seeds, st.integers(1, 3), st.integers(1, 4), st.booleans())
def test_the_ranks_batches_joined_are_the_global_batch(dataset, steps, seed, batch_size, world_size, shuffle):
    steps, options = [*steps, T.RandomCrop(5)], {"shuffle": shuffle, "seed": seed, "pad_last": True}
    ranks = [
        pf.Loader(dataset, steps, batch_size=batch_size, shard=(rank, world_size), **options)
        for rank in range(world_size)
    ]
    joined = [
        {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
        for batches in zip(*ranks, strict=True)
    ]
    assert_same_batches(joined, pf.Loader(dataset, steps, batch_size=batch_size * world_size, **options))


@given(datasets(), step_lists, seeds, st.data())
def test_a_step_that_draws_nothing_shifts_no_draws(dataset, steps, seed, data):
    place = data.draw(st.integers(0, len(steps)))
    longer = [*steps[:place], T.BGR(), T.Pad(0, mask_fill=0), T.BGR(), *steps[place:]]
    assert_same_batches(pf.Loader(dataset, steps, seed=seed), pf.Loader(dataset, longer, seed=seed))


def test_draws_follow_seed_epoch_and_position_not_the_file(tmp_path):
    twice = pairs(tmp_path, [(60, 60)])[[0, 0]]

    def crops(seed, epoch):
        return list(pf.Loader(twice, [T.RandomCrop(8)], batch_size=2, seed=seed).batch_at(epoch, 0)["image"])

    assert len({crop.tobytes() for crop in crops(0, 0) + crops(0, 1) + crops(1, 0) + crops(1, 1)}) == 8


@given(sizes, st.lists(geometry_steps, max_size=5), seeds, levels)
def test_masks_gain_no_id_but_the_fill(size, steps, seed, level):
    ids = (0, 10, 300, 65535)
    dataset = one_pair(np.zeros((*size, 3), np.uint8), blobs(*size, ids))
    with at_level(level):
        mask = first_batch(dataset, steps, seed=seed)["mask"]
    assert set(np.unique(mask)) <= {*ids, *(step.mask_fill for step in steps if hasattr(step, "mask_fill"))}


@given(sizes, st.lists(st.one_of(window_steps, mirror_steps, geometry_steps), max_size=5), seeds)
def test_masks_stay_aligned_with_their_image(size, steps, seed):
    def exact(step):
        if hasattr(step, "fill"):
            return type(step)(**vars(step) | {"fill": 9, "mask_fill": 9})
        return type(step)(**vars(step) | {"interpolation": "nearest"}) if hasattr(step, "convention") else step

    mask = np.random.default_rng(seed).integers(0, 256, size, np.uint8)
    batch = first_batch(one_pair(np.dstack([mask] * 3), mask), map(exact, steps), seed=seed)
    assert np.array_equal(batch["image"][..., 1], batch["mask"])


@given(st.sets(st.integers(0, 23)), st.integers(1, 4), st.integers(0, 3))
def test_a_batch_is_never_overwritten_while_a_view_of_it_lives(kept_steps, threads, prefetch):
    dataset = pairs(fresh_folder(), [(20, 20)] * 3)
    loader = pf.Loader(dataset, [T.RandomCrop(16)], repeat=True, threads=threads, prefetch=prefetch)
    kept = []
    for step, batch in zip(range(40), loader, strict=False):
        if step in kept_steps:
            kept += [(view, view.copy()) for view in (batch["image"][0, 3:], batch["mask"].T)]
    del loader, batch
    gc.collect(0)
    assert all(np.array_equal(view, copy) for view, copy in kept)


def test_the_memory_of_a_dropped_batch_is_used_again(tmp_path):
    loader = pf.Loader(pairs(tmp_path, [(400, 400)] * 2), repeat=True, prefetch=2)
    addresses = [batch["image"].ctypes.data for _, batch in zip(range(50), loader, strict=False)]
    assert len(set(addresses)) <= 6


@given(sizes, st.sampled_from([".jpg", ".png"]), st.floats(0, 1, exclude_max=True), sizes, seeds)
def test_a_file_cut_short_is_an_error_or_gives_the_right_pixels(size, suffix, share, crop, seed):
    dataset, steps = pairs(folder := fresh_folder(), [size], suffix), [T.RandomCrop(crop)]
    expected, whole = first_batch(dataset, steps, seed=seed), first_batch(dataset)
    path = folder / f"images/000{suffix}"
    path.write_bytes((data := path.read_bytes())[: int(len(data) * share)])
    try:
        batch = first_batch(dataset, steps, seed=seed)
    except pf.PixfeedError as error:
        assert str(path) in str(error)
    else:
        # Only the end marker went missing, so no other crop can be wrong either.
        assert_same_batches([batch, first_batch(dataset)], [expected, whole])


@given(sizes, sizes, step_lists)
def test_a_mask_of_another_size_is_an_error_whatever_the_steps(size, mask_size, steps):
    mask_size = (size[0] + 1, size[1]) if size == mask_size else mask_size
    dataset = pairs(folder := fresh_folder(), [size])
    save(folder / "masks/000.png", blobs(*mask_size))
    sizes_and_paths = rf"masks/000.png is {mask_size[1]}x{mask_size[0]}, but .*images/000.png is {size[1]}x{size[0]}"
    with pytest.raises(pf.PixfeedError, match=sizes_and_paths):
        first_batch(dataset, steps)
