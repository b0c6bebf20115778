"""Epochs, the batch's contents, arguments, and users' own functions."""

from itertools import islice

import numpy as np
import pytest
from support import assert_same_batches, first_batch, noise, pairs, save

import pixfeed as pf
from pixfeed import transforms as T


@pytest.fixture
def five(tmp_path):
    return pairs(tmp_path, [(6, 8)] * 5)


def rows(batches):
    return [batch["index"].tolist() for batch in batches]


def test_a_batch_holds_what_the_dataset_has(five):
    dataset = five.with_columns(label=[4, 3, 2, 1, 0], site=list("abcde"))
    batch = pf.Loader(dataset, batch_size=2).batch_at(0, 1)
    assert set(batch) == {"image", "mask", "label", "site", "index", "path", "valid"}
    assert np.array_equal(batch["image"], [noise(6, 8, seed=2), noise(6, 8, seed=3)])
    assert (batch["mask"].shape, batch["mask"].dtype) == ((2, 6, 8), np.uint8)
    assert (batch["label"].tolist(), batch["site"], batch["valid"].tolist()) == ([2, 1], ["c", "d"], [True, True])
    assert batch["path"] == [dataset[2]["path"], dataset[3]["path"]]


def test_the_last_batch_is_short_dropped_padded_or_runs_on(five):
    assert rows(pf.Loader(five, batch_size=2)) == [[0, 1], [2, 3], [4]]
    assert rows(dropping := pf.Loader(five, batch_size=2, drop_last=True)) == [[0, 1], [2, 3]]
    assert len(dropping) == 2
    *_, last = pf.Loader(five, batch_size=3, pad_last=True)
    assert (len(last["image"]), last["valid"].tolist()) == (3, [True, True, False])
    assert rows(islice(pf.Loader(five, batch_size=3, repeat=True), 3)) == [[0, 1, 2], [3, 4, 0], [1, 2, 3]]


def test_each_loop_is_the_next_epoch_even_after_a_break(five):
    loader = pf.Loader(five, [T.RandomCrop(3)], shuffle=True, batch_size=2)
    epochs = [list(loader) for _ in range(3)]
    assert len({str(rows(epoch)) for epoch in epochs}) == 3
    assert all(sorted(np.concatenate(rows(epoch))) == [0, 1, 2, 3, 4] for epoch in epochs)
    loader.set_epoch(1)
    assert_same_batches(islice(loader, 1), epochs[1][:1])
    assert_same_batches(loader, epochs[2])
    endless = pf.Loader(five, [T.RandomCrop(3)], shuffle=True, batch_size=15, repeat=True)
    assert np.array_equal(next(iter(endless))["image"], np.concatenate([b["image"] for e in epochs for b in e]))


def test_two_loops_at_once_are_refused(five):
    loader = pf.Loader(five)
    with pytest.raises(pf.PixfeedError, match="two Loaders"):
        list(zip(loader, loader, strict=False))


def test_the_order_of_padding_and_normalising_means_what_it_says(five):
    normalize, pad = T.Normalize(0.5, 0.25), T.Pad(1)
    assert (first_batch(five, [pad, normalize])["image"][0, 0] == -2).all()
    assert (first_batch(five, [normalize, pad])["image"][0, 0] == 0).all()


def test_explain_names_the_stages(five):
    def blur(sample):
        return sample

    steps = [T.RandomCrop(5), T.Resize(4), T.RandomHorizontalFlip(), T.Resize(3), blur, T.BGR()]
    assert pf.Loader(five, steps).explain().splitlines()[:5] == [
        "image",
        "  1. native, in one pass: decode the part that is needed, RandomCrop(5), Resize(4), RandomHorizontalFlip()",
        "  2. native, in one pass: Resize(3)",
        "  3. Python, on each sample: blur",
        "  4. native, in one pass: BGR()",
    ]


def test_images_of_different_sizes_need_a_sizing_step(tmp_path):
    with pytest.raises(pf.PixfeedError, match=r"001.png comes out 5x4 and .*000.png 8x6. Add a sizing step"):
        first_batch(pairs(tmp_path, [(6, 8), (4, 5)]), batch_size=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size is 0"),
        ({"batch_size": 6, "drop_last": True}, "5 samples, fewer than one batch of 6"),
        ({"layout": "CHW"}, "layout is 'CHW'"),
        ({"dtype": "float64"}, "dtype is 'float64'"),
        ({"dtype": "uint8", "transforms": [T.Normalize(0.5)]}, "cannot hold normalised"),
        ({"dtype": "uint8", "decode": pf.Decode(depth=16)}, "cannot hold 16-bit"),
        ({"transforms": [T.Normalize.preset("imagenet")], "decode": pf.Decode("gray")}, "Normalize.*1 channels"),
        ({"transforms": [T.Pad(1, fill=300)]}, "Pad.*cannot hold"),
        ({"transforms": [T.BGR]}, "is a class"),
        ({"transforms": T.BGR()}, "must be a list"),
        ({"on_error": "ignore"}, "on_error is"),
        ({"cache": True}, "cache is True"),
        ({"threads": 0}, "threads is 0"),
    ],
)
def test_a_wrong_argument_fails_when_the_loader_is_built(five, options, message):
    with pytest.raises(pf.PixfeedError, match=message):
        pf.Loader(five, **options)


def test_a_function_may_change_anything_and_add_keys(five):
    def mine(sample):
        assert (sample["image"].shape, sample["mask"].shape) == ((4, 4, 3), (4, 4))
        small = sample["mask"][::2, ::2].astype(np.int64)
        return sample | {"image": sample["image"].mean(axis=2), "mask": small, "twice": 2 * sample["index"]}

    batch = first_batch(five, [T.CenterCrop(4), mine], batch_size=3)
    assert np.array_equal(batch["image"][1, ..., 0], noise(6, 8, seed=1)[1:5, 2:6].mean(axis=2).astype(np.float32))
    assert (batch["mask"].shape, batch["mask"].dtype, batch["twice"].tolist()) == ((3, 2, 2), np.int64, [0, 2, 4])
    with pytest.raises(pf.PixfeedError, match="different sizes"):
        first_batch(five, [T.CenterCrop(4), mine, T.RandomHorizontalFlip()])


def test_a_function_that_writes_in_place_cannot_harm_the_cache(five):
    def invert(sample):
        sample["image"] ^= 255
        return sample

    loader = pf.Loader(five, [invert], cache="memory", batch_size=5)
    assert_same_batches(list(loader), list(loader))


def test_a_functions_rng_is_repeatable_and_its_own(five):
    def draw(sample, rng):
        return sample | {"drawn": [*sample.get("drawn", []), rng.random()]}

    def numbers(threads):
        loader = pf.Loader(five, [draw, draw], batch_size=5, threads=threads)
        return [number for _ in range(2) for batch in loader for pair in batch["drawn"] for number in pair]

    assert len(set(numbers(1))) == 20
    assert numbers(1) == numbers(4)


def test_a_functions_error_reaches_the_caller_at_its_batch_with_the_path(five):
    seen = []
    with pytest.raises(ZeroDivisionError, match=r"003\.png"):
        seen.extend(pf.Loader(five, [lambda sample: sample | {"x": 1 // (3 - int(sample["index"]))}], on_error="skip"))
    assert len(seen) == 3
    with pytest.raises(pf.PixfeedError, match="must return the sample"):
        first_batch(five, [lambda sample: None])


def test_pytorch_gets_the_batchs_own_memory(five):
    torch = pytest.importorskip("torch")
    batch, arrays = first_batch(five, framework="torch", batch_size=5), first_batch(five, batch_size=5)
    assert torch.equal(batch["image"], torch.from_numpy(arrays["image"]).permute(0, 3, 1, 2))
    assert (batch["mask"].dtype, batch["image"].is_contiguous()) == (torch.int64, True)
    # PyTorch can resize storage that it allocated, but not storage that it borrows.
    assert not batch["image"].untyped_storage().resizable()
    assert not arrays["image"].flags.owndata


def test_float16_rounds_as_numpy_does(tmp_path, simd_level):
    halves = np.arange(65536, dtype=np.uint16).view(np.float16)
    exact = halves[np.isfinite(halves)].astype(np.float32).view(np.uint32)
    values = (exact[:, None] + np.uint32([0, 0xFFF, 0x1000, 0x1001])).view(np.float32)
    dataset = pf.scan_files([save(tmp_path / "a.npy", values)])
    ours = first_batch(dataset, dtype="float16", decode=pf.Decode("keep", "keep"))["image"]
    with np.errstate(over="ignore"):
        assert ours.tobytes() == values.astype(np.float16).tobytes()
