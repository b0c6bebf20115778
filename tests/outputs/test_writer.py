import errno
import gc
import os
import shutil
import threading

import cv2
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image
from support import blobs, first_batch, fresh_folder, largest_difference, noise, one_pair, pairs, save
from support.strategies import CONVENTIONS, paddings, seeds, sizes

import pixfeed as pf
from pixfeed import transforms as T
from pixfeed.outputs import destinations, formats, writer


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_all(data, folder, **options):
    with pf.Writer(folder, **options) as out:
        for batch in pf.Loader(data):
            out.write(batch, batch["mask"] if "mask" in batch else batch["image"])


def written(predictions, **options):
    folder = fresh_folder()
    with pf.Writer(folder / "out", **options) as out:
        out.write(first_batch(pairs(folder, [(6, 9)])), predictions)
    (path,) = (folder / "out").iterdir()
    return path


@pytest.mark.parametrize("convention", CONVENTIONS)
@given(size=sizes, growth=st.tuples(st.integers(0, 90), st.integers(0, 90)), padding=paddings, seed=seeds)
@example(size=(375, 500), growth=(138, 1), padding=(0, 0, 12, 0), seed=0)
def test_masks_come_back_identical_through_upscale_flip_and_pad(convention, size, growth, padding, seed):
    mask, folder = noise(*size, 0, seed=seed), fresh_folder()
    steps = [
        T.Resize((size[0] + growth[0], size[1] + growth[1]), convention=convention),
        T.RandomHorizontalFlip(),
        T.RandomVerticalFlip(),
        T.Pad(padding),
        T.RandomScale(1, 1.3, convention=convention),
        T.PadTo(multiple=8, remainder=1),
    ]
    # Any order of the steps will do, as long as the first resize enlarges.
    steps[1:] = [steps[1 + place] for place in np.random.default_rng(seed).permutation(5)]
    batch = first_batch(one_pair(noise(*size), mask), steps, seed=seed)
    with pf.Writer(folder) as out:
        out.write(batch, batch["mask"])
    assert np.array_equal(Image.open(folder / "a.png"), mask)


@pytest.mark.parametrize("mask_dtype", [None, "int64", "float32"])
def test_16_bit_ids_are_unchanged_through_load_pad_and_write(tmp_path, mask_dtype):
    mask = blobs(10, 13, (300, 65535))
    batch = first_batch(one_pair(noise(10, 13), mask), [T.Pad(3)], mask_dtype=mask_dtype)
    with pf.Writer(tmp_path, kind="labels") as out:
        out.write(batch, batch["mask"])
    saved = cv2.imread(str(tmp_path / "a.png"), cv2.IMREAD_UNCHANGED)
    assert saved.dtype == np.uint16
    assert np.array_equal(saved, mask)


def test_the_tree_is_mirrored(tmp_path):
    for name in "a.jpg", "x/b.v2.JPEG", "x/y/é [1].png":
        save(tmp_path / "in" / name, noise(5, 7))
    write_all(pf.scan_files(tmp_path / "in"), tmp_path / "out", suffix="_pred.png")
    assert set(files(tmp_path / "out")) == {"a_pred.png", "x/b.v2_pred.png", "x/y/é [1]_pred.png"}


def test_an_archive_is_mirrored_like_a_folder(tmp_path):
    data = pairs(tmp_path / "set", [(6, 9), (8, 5)])
    archive = shutil.make_archive(tmp_path / "set", "tar", tmp_path / "set")
    packed = pf.scan_pairs(f"{archive}/images", f"{archive}/masks")
    write_all(data, tmp_path / "loose")
    write_all(packed, tmp_path / "packed")
    assert files(tmp_path / "packed") == files(tmp_path / "loose") != {}
    assert np.array_equal(pf.source_masks(first_batch(packed, [T.Resize(2)]))[0], blobs(6, 9))
    for folder in archive, f"{archive}/out", "s3://bucket/out":
        with pytest.raises(pf.PixfeedError):
            write_all(packed, folder)


def test_palettes():
    labels = np.resize([0, 1, 15, 255], (1, 6, 9))
    picture = Image.open(written(labels))
    assert picture.mode == "P"
    assert np.array_equal(picture, labels[0])
    assert np.asarray(picture.convert("RGB"))[0, :4].tolist() == [
        [0, 0, 0],
        [128, 0, 0],
        [192, 128, 128],
        [224, 224, 192],
    ]
    for palette in {1: (9, 8, 7)}, np.array([(0, 0, 0), (9, 8, 7)]):
        picture = Image.open(written(labels, palette=palette))
        assert np.array_equal(picture, labels[0])
        assert picture.convert("RGB").getpixel((1, 0)) == (9, 8, 7)
    assert np.array_equal(cv2.imread(str(written(labels, palette=False)), cv2.IMREAD_UNCHANGED), labels[0])


@pytest.mark.parametrize(("ids", "expected"), [({6: 9, 9: 7}, [0, 9, 7]), ([26001], [26001, 6, 9])])
def test_ids_are_mapped_back_all_at_once(ids, expected):
    labels = np.resize(np.uint8([0, 6, 9]), (1, 6, 9))
    assert np.asarray(Image.open(written(labels, ids=ids)))[0, :3].tolist() == expected


def test_scores_booleans_images_and_numbers():
    scores, image = np.random.default_rng(0).normal(size=(1, 6, 9, 5)).astype(np.float32), noise(6, 9)[None]
    assert np.array_equal(Image.open(written(scores)), scores[0].argmax(2))
    assert np.array_equal(Image.open(written(scores[..., :1] > 0)), scores[0, ..., 0] > 0)
    assert np.array_equal(Image.open(written(scores[..., 0], suffix=".tif", kind="values")), scores[0, ..., 0])
    assert np.array_equal(np.load(written(scores.transpose(0, 3, 1, 2), suffix=".npy", layout="NCHW")), scores[0])
    assert np.load(written(scores.astype(np.float16), suffix=".npy")).dtype == np.float16
    assert np.array_equal(Image.open(written(image)), image[0])
    assert np.array_equal(Image.open(written(image / 255, kind="image")), image[0])
    deep = noise(6, 9, 1, np.uint16)[None]
    assert np.array_equal(Image.open(written(deep, kind="image")), deep[0, ..., 0])
    flat = np.full((1, 6, 9, 3), (200, 90, 30), np.uint8)
    assert largest_difference(Image.open(written(flat, suffix=".jpg")), flat[0]) <= 2


@pytest.mark.parametrize(
    ("predictions", "options", "message"),
    [
        (np.zeros((1, 6, 9, 3)), {}, 'kind="scores".*kind="image"'),
        (np.zeros((1, 6, 9)), {}, "several ways"),
        (np.zeros((1, 6, 9), int), {"suffix": ".jpg"}, "JPEG makes up ids"),
        (np.zeros((1, 6, 9, 3), np.uint16), {}, "cannot hold 3 channels of uint16"),
        (np.zeros((1, 6, 9)), {"kind": "values"}, "npy"),
        (np.full((1, 6, 9), -100), {}, "id -100"),
        (np.full((1, 6, 9), 65536), {}, "id 65536"),
        (np.zeros((1, 6, 9, 3), np.uint8), {"ids": [1]}, "ids is for labels"),
        (None, {"suffix": "/../a.png"}, "suffix"),
        (None, {"suffix": "png"}, "suffix"),
        (None, {"palette": "viridis"}, "palette"),
        (None, {"palette": [(0.5, 0.5, 0.5)]}, "palette"),
        (None, {"ids": {"cat": 1}}, "ids"),
    ],
)
def test_what_a_file_cannot_hold_is_refused(predictions, options, message):
    with pytest.raises(pf.PixfeedError, match=message):
        written(predictions, **options)


def test_rows_of_padding_are_not_written(tmp_path):
    batch = first_batch(pairs(tmp_path, [(6, 9)]), batch_size=3, pad_last=True)
    with pf.Writer(tmp_path / "out") as out:
        out.write(batch, np.arange(3).repeat(54).reshape(3, 6, 9))
    assert not np.asarray(Image.open(tmp_path / "out/000.png")).any()


def test_a_rerun_skips_what_is_finished_and_deletes_nothing(tmp_path):
    data = pairs(tmp_path, [(6, 9)] * 5)
    write_all(data[[0, 3]], tmp_path / "out")
    (tmp_path / "out/notes.txt").write_text("mine")
    with pf.Writer(tmp_path / "out") as out:
        assert list(out.unfinished(data)) == list(data[[1, 2, 4]])
        for batch in pf.Loader(out.unfinished(data)):
            out.write(batch, batch["mask"])
        assert len(out.unfinished(data)) == 0
    assert set(files(tmp_path / "out")) == {"notes.txt", *(f"{number:03}.png" for number in range(5))}


def test_the_last_prediction_for_a_source_stays_and_buffers_may_be_reused(tmp_path):
    batch, buffer = first_batch(pairs(tmp_path, [(6, 9)])), np.zeros((1, 6, 9), int)
    with pf.Writer(tmp_path / "out", threads=4) as out:
        for _ in range(20):
            out.write(batch, buffer)
            buffer += 1
    assert np.array_equal(Image.open(tmp_path / "out/000.png"), np.full((6, 9), 19))


def test_colliding_names_are_refused_before_anything_is_written(tmp_path):
    for name in "0.jpg", "a.jpg", "a.png":
        save(tmp_path / "in" / name, noise(5, 7))
    with pytest.raises(pf.PixfeedError, match=r"a\.jpg and .*a\.png would both be written to .*out/a\.png"):
        write_all(pf.scan_files(tmp_path / "in"), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_names_collide_across_datasets_but_not_with_themselves(tmp_path):
    train, val = pairs(tmp_path / "train", [(6, 9)] * 2), pairs(tmp_path / "val", [(4, 4)])
    with pf.Writer(tmp_path / "out") as out:
        for batch in [*pf.Loader(train[[1, 0, 1]]), *pf.Loader(train)]:
            out.write(batch, batch["mask"])
        with pytest.raises(pf.PixfeedError, match="earlier dataset"):
            out.write(batch := first_batch(val), batch["mask"])
    assert Image.open(tmp_path / "out/000.png").size == (9, 6)


def test_names_that_differ_in_case_collide_where_the_disk_ignores_it(tmp_path, monkeypatch):
    data = pf.scan_files([save(tmp_path / "in" / name, noise(5, 7)) for name in ("a.jpg", "A.png")])
    assert destinations._ignores_case(str(tmp_path / "out")) == (tmp_path / "IN").exists()
    monkeypatch.setattr(destinations, "_ignores_case", lambda folder: True)
    with pytest.raises(pf.PixfeedError, match="would both be written"):
        write_all(data, tmp_path / "out")


@pytest.mark.parametrize("folder", ["images", "masks", "alias", "images/../masks"])
def test_an_input_folder_is_refused(tmp_path, folder):
    data = pairs(tmp_path, [(6, 9)], ".jpg")
    (tmp_path / "alias").symlink_to(tmp_path / "masks")
    before = files(tmp_path)
    with pytest.raises(pf.PixfeedError, match="holds inputs"):
        write_all(data, tmp_path / folder)
    assert files(tmp_path) == before


def test_a_folder_beside_the_inputs_is_fine_until_a_scan_takes_it_in(tmp_path):
    save(tmp_path / "a.jpg", noise(5, 7))
    write_all(pf.scan_files(tmp_path), tmp_path / "out")
    with pytest.raises(pf.PixfeedError, match="out holds inputs"):
        write_all(pf.scan_files(tmp_path)[:1], tmp_path / "out")


def test_an_input_that_is_a_link_is_not_overwritten(tmp_path):
    original = save(tmp_path / "raw/a.png", noise(5, 7))
    (tmp_path / "links").mkdir()
    (tmp_path / "links/a.png").symlink_to(original)
    with pytest.raises(pf.PixfeedError, match="under another name"):
        write_all(pf.scan_files(tmp_path / "links"), tmp_path / "raw")


@pytest.mark.parametrize("entry", ["../other/b.png", "{folder}/other/b.png"])
def test_nothing_is_written_outside_the_folder(tmp_path, entry):
    for name in "set/a.png", "other/b.png":
        save(tmp_path / "data" / name, noise(5, 7))
    (tmp_path / "data/set/list.txt").write_text(f"a.png\n{entry.format(folder=tmp_path / 'data')}\n")
    data, before = pf.scan_list(tmp_path / "data/set/list.txt"), files(tmp_path)
    with pytest.raises(pf.PixfeedError, match=r"line 2\) lies outside.*root="):
        write_all(data, tmp_path / "out")
    assert files(tmp_path) == before
    write_all(data, tmp_path / "out", root=tmp_path / "data")
    assert set(files(tmp_path / "out")) == {"set/a.png", "other/b.png"}


def test_links_in_the_folder_are_not_followed_out_of_it(tmp_path):
    save(tmp_path / "in/cat/a.png", noise(5, 7))
    theirs = save(tmp_path / "elsewhere/a.png", noise(2, 2))
    before, data = theirs.read_bytes(), pf.scan_files(tmp_path / "in")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/cat").symlink_to(theirs.parent)
    with pytest.raises(pf.PixfeedError, match="leads out of"):
        write_all(data, tmp_path / "out")
    (tmp_path / "out2/cat").mkdir(parents=True)
    (tmp_path / "out2/cat/a.png").symlink_to(theirs)
    write_all(data, tmp_path / "out2")
    assert theirs.read_bytes() == before


@pytest.fixture
def full_disk(monkeypatch):
    def fail(self, prediction, file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return lambda: monkeypatch.setattr(formats.Format, "save", fail)


def test_a_failed_write_reaches_the_caller_and_keeps_the_old_file(tmp_path, full_disk):
    data = pairs(tmp_path, [(6, 9)])
    write_all(data, tmp_path / "out")
    before = files(tmp_path / "out")
    full_disk()
    with pytest.raises(pf.PixfeedError, match=r"out/000\.png: No space left"):
        write_all(data, tmp_path / "out")
    assert files(tmp_path / "out") == before


def test_a_failed_write_does_not_hide_the_callers_error_nor_go_unseen(tmp_path, full_disk):
    batch = first_batch(pairs(tmp_path, [(6, 9)]))
    full_disk()
    with pytest.raises(ZeroDivisionError, match="No space left"), pf.Writer(tmp_path / "out") as out:
        out.write(batch, batch["mask"])
        raise ZeroDivisionError
    with pytest.raises(pf.PixfeedError, match="closed"):
        out.write(batch, batch["mask"])
    with pytest.warns(UserWarning, match="never closed"):
        out = pf.Writer(tmp_path / "out")
        out.write(batch, batch["mask"])
        out._executor.shutdown()
        del out
        gc.collect()


@pytest.mark.parametrize(("limit", "value"), [("_QUEUE_FILES", 2), ("_QUEUE_BYTES", 2 * 54)])
def test_the_queue_is_bounded(tmp_path, monkeypatch, limit, value):
    batches, disk, queued = list(pf.Loader(pairs(tmp_path, [(6, 9)] * 5))), threading.Event(), threading.Semaphore(0)
    save_now = formats.Format.save
    monkeypatch.setattr(writer, limit, value)
    monkeypatch.setattr(formats.Format, "save", lambda *arguments: disk.wait(60) and save_now(*arguments))

    def feed():
        with pf.Writer(tmp_path / "out", threads=1) as out:
            for batch in batches:
                out.write(batch, batch["mask"])
                queued.release()

    (thread := threading.Thread(target=feed)).start()
    assert [queued.acquire(timeout=timeout) for timeout in (60, 60, 0.2)] == [True, True, False]
    disk.set()
    thread.join()
    assert len(files(tmp_path / "out")) == 5


def test_two_writers_of_one_file_leave_a_whole_one(tmp_path):
    batch = first_batch(pairs(tmp_path, [(60, 90)]))
    with pf.Writer(tmp_path / "out") as one, pf.Writer(tmp_path / "out") as other:
        for _ in range(30):
            one.write(batch, batch["mask"])
            other.write(batch, batch["mask"])
    assert list(files(tmp_path / "out")) == ["000.png"]
    assert np.array_equal(Image.open(tmp_path / "out/000.png"), batch["mask"][0])
