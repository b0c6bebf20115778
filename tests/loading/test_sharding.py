"""Shards and weights."""

import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_batches

import pixfeed as pf
from pixfeed import transforms as T
from pixfeed.loading import ranks

CROP = [T.RandomCrop(6), T.RandomHorizontalFlip()]


@pytest.fixture(autouse=True)
def no_launcher(monkeypatch):
    for names in ranks._LAUNCHERS:
        for name in names:
            monkeypatch.delenv(name, raising=False)


def form_group(monkeypatch, rank, size):
    group = SimpleNamespace(
        is_available=lambda: True, is_initialized=lambda: True, get_rank=lambda: rank, get_world_size=lambda: size
    )
    monkeypatch.setitem(sys.modules, "torch.distributed", group)


def rows(loader):
    return [row for batch in loader for row in batch["index"][batch["valid"]].tolist()]


def all_ranks(dataset, world_size, **options):
    return [pf.Loader(dataset, CROP, shard=(rank, world_size), **options) for rank in range(world_size)]


def test_five_samples_on_two_ranks_are_evaluated_once_each(street):
    assert [[batch["index"].tolist() for batch in loader] for loader in all_ranks(street[:5], 2, batch_size=2)] == [
        [[0, 1], [4]],
        [[2, 3]],
    ]


@given(st.integers(1, 11), st.integers(1, 4), st.integers(1, 4), st.booleans(), st.booleans())
def test_every_sample_is_valid_once_and_training_ranks_stay_in_step(street, count, batch_size, world, shuffle, pad):
    loaders = all_ranks(street[:count], world, batch_size=batch_size, shuffle=shuffle, pad_last=pad)
    for _ in range(2):
        epochs = [list(loader) for loader in loaders]
        assert sorted(row for epoch in epochs for row in rows(epoch)) == list(range(count))
        assert [len(epoch) for epoch in epochs] == [len(loader) for loader in loaders]
        if shuffle or pad:
            assert len({len(epoch) for epoch in epochs}) == 1
        else:
            assert all(batch["valid"].all() for epoch in epochs for batch in epoch)


def test_a_rank_with_nothing_to_evaluate(street):
    loader = pf.Loader(street[:1], CROP, shard=(1, 2))
    assert list(loader) == []
    assert "RandomCrop" in loader.explain()
    with pytest.raises(pf.PixfeedError, match="Rank 1 has no batch"):
        loader.batch_at(0, 0)


def test_ranks_stay_in_step_past_a_bad_file(street, tmp_path):
    (tmp_path / "bad.png").write_bytes(b"<html>")
    data = pf.scan_files([*(street[row]["path"] for row in range(5)), tmp_path / "bad.png"])
    options = {"shuffle": True, "on_error": "skip"}
    with pytest.warns(UserWarning, match="Skipped"):
        epochs = [list(loader) for loader in all_ranks(data, 3, **options)]
        whole = list(pf.Loader(data, CROP, batch_size=3, **options))
    joined = [
        {key: np.concatenate([part[key] for part in step]) for key in step[0]} for step in zip(*epochs, strict=True)
    ]
    assert_same_batches(joined, whole)


@pytest.mark.parametrize("names", ranks._LAUNCHERS, ids=lambda names: names[0])
def test_auto_reads_the_launchers_environment(street, monkeypatch, names):
    monkeypatch.setenv(names[0], "1")
    monkeypatch.setenv(names[1], "3")
    assert rows(pf.Loader(street, CROP, shard="auto")) == [1, 4, 7, 10]
    assert rows(pf.Loader(street, CROP)) == list(range(11))


def test_auto_is_one_rank_in_a_plain_process_and_in_a_slurm_batch_script(street, monkeypatch):
    monkeypatch.setenv("SLURM_PROCID", "0")
    monkeypatch.setenv("SLURM_NTASKS", "8")
    assert rows(pf.Loader(street, CROP, shard="auto")) == list(range(11))


def test_auto_asks_jax(street, monkeypatch):
    jax = SimpleNamespace(
        process_index=lambda: 2, process_count=lambda: 4, distributed=SimpleNamespace(is_initialized=lambda: True)
    )
    monkeypatch.setitem(sys.modules, "jax", jax)
    assert rows(pf.Loader(street, CROP, shard="auto")) == [2, 6, 10]


def test_auto_asks_ray_train(street, monkeypatch):
    context = SimpleNamespace(get_world_rank=lambda: 2, get_world_size=lambda: 4)
    monkeypatch.setitem(sys.modules, "ray.train", SimpleNamespace(get_context=lambda: context))
    assert rows(pf.Loader(street, CROP, shard="auto")) == [2, 6, 10]


def test_auto_follows_a_group_that_forms_after_the_loader_was_built(street, monkeypatch):
    loader = pf.Loader(street, CROP, shard="auto")
    assert len(rows(loader)) == 11
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "5")
    form_group(monkeypatch, 1, 2)
    assert rows(loader) == [1, 3, 5, 7, 9]
    assert len(loader) == 5


def test_a_group_without_a_shard_is_warned_of_once(street, monkeypatch):
    early = pf.Loader(street, CROP)
    form_group(monkeypatch, 0, 2)
    with pytest.warns(UserWarning, match='2 ranks.*shard="auto"') as caught:
        rows(early), rows(early)
        pf.Loader(street, CROP)
    assert [warning.filename for warning in caught] == [__file__] * 2
    with warnings.catch_warnings(action="error"):
        rows(pf.Loader(street, CROP, shard=(0, 1)))


@pytest.mark.parametrize("shard", [(2, 2), (-1, 2), (0, 0), (0.0, 2), 1, "yes", (0, 1, 2)])
def test_a_wrong_shard_is_refused(street, shard):
    with pytest.raises(pf.PixfeedError, match="shard"):
        pf.Loader(street, shard=shard)


def test_drop_last_that_would_leave_nothing_is_refused(street):
    with pytest.raises(pf.PixfeedError, match="11 samples, fewer than one batch of 12"):
        pf.Loader(street, CROP, batch_size=4, shard=(0, 3), drop_last=True)


def drawn(dataset, weights, key):
    loader = pf.Loader(dataset, [T.CenterCrop(1)], batch_size=4000, weights=weights, repeat=True, cache="memory")
    return loader.batch_at(0, 0)[key]


def test_rows_are_drawn_in_proportion_to_their_weights(photos):
    weights = np.array([0, 1, 2, 0, 4, 1, 1, 0, 1, 0])
    shares = np.bincount(drawn(photos, weights, "index"), minlength=10) / 4000
    assert np.abs(shares - weights / 10).max() < 0.025
    assert not shares[weights == 0].any()


def test_balanced_draws_classes_alike(photos):
    assert np.abs(np.bincount(drawn(photos, "balanced", "label")) / 4000 - 1 / 3).max() < 0.025


@given(st.integers(0, 99), st.integers(1, 3), st.integers(2, 4))
def test_weighted_rows_are_drawn_globally_and_then_sharded(photos, seed, batch_size, world):
    options = {"weights": "balanced", "seed": seed, "pad_last": True}
    steps = zip(*all_ranks(photos, world, batch_size=batch_size, **options), strict=True)
    joined = [{key: np.concatenate([part[key] for part in step]) for key in step[0]} for step in steps]
    assert_same_batches(joined, pf.Loader(photos, CROP, batch_size=batch_size * world, **options))


def test_each_epoch_draws_anew(photos):
    loader = pf.Loader(photos, CROP, weights=[1] * 10)
    assert rows(loader) != rows(loader)


@pytest.mark.parametrize(
    "weights", [[1] * 10, [0] * 11, [-1] + [1] * 10, [np.nan] * 11, ["a"] * 11, "even", "balanced"]
)
def test_wrong_weights_are_refused(street, weights):
    with pytest.raises(pf.PixfeedError, match="weights"):
        pf.Loader(street, weights=weights)
