"""What a loop does when it meets a bad file."""

import os

import numpy as np
import pytest
from support import assert_same_batches, blobs, noise, pairs, save

import pixfeed as pf
from pixfeed import transforms as T

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")

FAULTS = {
    "is missing": os.remove,
    "is empty": lambda path: os.truncate(path, 0),
    "cut short": lambda path: os.truncate(path, os.path.getsize(path) - 30),
    "9x7": lambda path: save(path, blobs(7, 9)),
    "not a regular file": lambda path: (os.remove(path), os.mkdir(path)),
}


@pytest.mark.parametrize("cause", FAULTS)
@pytest.mark.parametrize("key", ["path", "mask_path"])
def test_the_error_comes_at_its_own_batch_with_path_and_cause(tmp_path, cause, key):
    dataset = pairs(tmp_path, [(30, 30)] * 12, ".jpg")
    FAULTS[cause](path := dataset[7][key])
    seen = []
    with pytest.raises(pf.PixfeedError, match=cause) as raised:
        seen.extend(pf.Loader(dataset, [T.RandomCrop(4)], batch_size=2, prefetch=8))
    assert path in str(raised.value)
    assert len(seen) == 3


def test_the_error_names_the_line_of_a_list(tmp_path):
    pairs(tmp_path, [(4, 4)] * 2)
    (tmp_path / "train.txt").write_text("# two\nimages/000.png masks/000.png\nimages/001.png masks/001.png\n")
    os.truncate(tmp_path / "masks/001.png", 0)
    with pytest.raises(pf.PixfeedError, match=r"masks/001.png \(train.txt, line 3\) is empty"):
        list(pf.Loader(pf.scan_list(tmp_path / "train.txt")))


@pytest.fixture
def three_bad(tmp_path):
    """Rows 2 and 3 fail when they are read, and row 8 only once it is decoded."""
    dataset = pairs(tmp_path, [(64, 64)] * 11, ".jpg")
    os.truncate(dataset[2]["path"], 0)
    os.remove(dataset[3]["mask_path"])
    path = tmp_path / "images/008.jpg"
    path.write_bytes(path.read_bytes()[:1000] + b"\xff\xd9")
    return dataset


def test_evaluation_sees_each_good_file_once(three_bad):
    loader = pf.Loader(three_bad, batch_size=2, on_error="skip")
    with pytest.warns(UserWarning, match="Skipped"):
        assert [batch["index"].tolist() for batch in loader] == [[0, 1], [4, 5], [6, 7], [9], [10]]
    assert [os.path.basename(path) for path in loader.stats()["skipped"]] == ["002.jpg", "003.png", "008.jpg"]
    assert "is empty" in loader.stats()["skipped"][three_bad[2]["path"]]
    padded = list(pf.Loader(three_bad, batch_size=4, on_error="skip", pad_last=True))
    assert [len(batch["image"]) for batch in padded] == [4, 4, 4]
    assert [row for batch in padded for row in batch["index"][batch["valid"]]] == [0, 1, 4, 5, 6, 7, 9, 10]


def test_training_gets_the_same_stand_ins_at_any_world_size(three_bad):
    options = {"shuffle": True, "on_error": "skip", "drop_last": True, "seed": 3}
    alone = list(pf.Loader(three_bad, [T.RandomHorizontalFlip()], batch_size=4, **options))
    ranks = [pf.Loader(three_bad, [T.RandomHorizontalFlip()], batch_size=2, shard=(r, 2), **options) for r in (0, 1)]
    joined = [{key: np.concatenate([a[key], b[key]]) for key in a} for a, b in zip(*ranks, strict=True)]
    assert_same_batches(joined, alone)
    assert all(len(batch["index"]) == 4 and batch["valid"].all() for batch in alone)
    assert not {2, 3, 8} & {row for batch in alone for row in batch["index"]}


def test_skipping_has_a_budget_of_distinct_files(three_bad):
    loader = pf.Loader(three_bad, on_error="skip", max_skipped=3)
    assert [len(list(loader)) for _ in range(2)] == [8, 8]
    with pytest.raises(pf.PixfeedError, match="3 files were skipped, more than max_skipped=2"):
        list(pf.Loader(three_bad, on_error="skip", max_skipped=2))


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"repeat": True}])
def test_a_dataset_of_only_bad_files_is_an_error(three_bad, options):
    with pytest.raises(pf.PixfeedError, match=r"002.jpg is empty|003.png is missing"):
        list(pf.Loader(three_bad[[2, 3]], on_error="skip", **options))


def test_a_file_mended_between_epochs_loads_although_it_was_prefetched(three_bad):
    loader = pf.Loader(three_bad[[2, 0, 1]], on_error="skip", batch_size=3)
    assert [len(batch["index"]) for batch in loader] == [2]
    save(three_bad[2]["path"], noise(64, 64))
    assert [len(batch["index"]) for batch in loader] == [3]
