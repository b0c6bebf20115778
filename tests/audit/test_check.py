import json
import shutil
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import blobs, fresh_folder, noise, one_pair, pairs, save

import pixfeed as pf
from pixfeed import transforms as T


def kinds(*datasets, **options):
    return [found.kind for found in pf.check(*datasets, **options).findings]


def tagged(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


def with_masks(folder, masks, suffix=".png"):
    for number, mask in enumerate(masks):
        save(folder / f"images/{number}.png", noise(*mask.shape[:2], seed=number))
        save(folder / f"masks/{number}{suffix}", mask)
    return pf.scan(folder)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".bmp", ".tif", ".npy"])
def test_a_file_cut_short_is_found_among_sound_ones(tmp_path, suffix):
    files = [save(tmp_path / f"{number}{suffix}", noise(40, 50, seed=number)) for number in range(9)]
    files[6].write_bytes(files[6].read_bytes()[:-300])
    assert [(found.kind, found.path) for found in pf.check(tmp_path).findings] == [("unreadable", str(files[6]))]


def test_damage_inside_a_file_that_ends_well_is_found(tmp_path):
    dataset = pairs(tmp_path, [(64, 64)] * 3)
    for file in tmp_path / "images/001.png", tmp_path / "masks/001.png":
        data = file.read_bytes()
        file.write_bytes(data[:-60] + bytes(20) + data[-40:])
    assert kinds(dataset) == ["unreadable", "unreadable"]


def test_a_file_that_went_after_the_scan_is_missing_with_its_line(tmp_path):
    pairs(tmp_path, [(8, 8)] * 2)
    (tmp_path / "a.txt").write_text("images/000.png masks/000.png\nimages/001.png masks/001.png\n")
    dataset = pf.scan(tmp_path / "a.txt")
    (tmp_path / "masks/001.png").unlink()
    (found,) = pf.check(dataset).findings
    assert (found.kind, found.message) == ("missing", f"{tmp_path}/masks/001.png (a.txt, line 2) is missing.")


def test_a_dataset_with_no_sound_row_is_reported_not_raised(tmp_path):
    save(tmp_path / "images/a.png", noise(8, 8))
    save(tmp_path / "masks/b.png", blobs(8, 8))
    report = pf.check(tmp_path, num_classes=3)
    assert [found.kind for found in report.errors] == ["orphan", "orphan"]
    assert str(report).endswith("2 errors and 0 warnings in 0 samples.")
    assert report.to_html().count("<img") == 2


@given(
    st.sampled_from([np.uint8, np.uint16, np.int32]),
    st.lists(st.tuples(st.integers(1, 20), st.integers(1, 70), st.integers(1, 400), st.integers(1, 40)), max_size=4),
)
def test_id_counts_are_numpys(dtype, layouts):
    masks = [np.zeros((1, 1), dtype)]
    for seed, (height, width, distinct, run) in enumerate(layouts):
        rng, limits = np.random.default_rng(seed), np.iinfo(dtype)
        ids = rng.integers(limits.min, limits.max, distinct, dtype, endpoint=True)
        masks.append(rng.choice(ids, height * width).repeat(run)[: height * width].reshape(height, width))
    (facts,) = pf.check(with_masks(fresh_folder(), masks, ".npy")).to_dict()["datasets"]
    pixels = Counter(np.concatenate([mask.ravel() for mask in masks]).tolist())
    present = Counter(id for mask in masks for id in np.unique(mask).tolist())
    assert facts["mask_ids"] == [{"id": id, "pixels": pixels[id], "masks": present[id]} for id in sorted(pixels)]


@given(st.integers(1, 6), st.integers(1, 60), st.data())
def test_one_changed_bit_anywhere_is_no_duplicate(height, width, data):
    folder, pixels = fresh_folder(), noise(height, width) * data.draw(st.sampled_from([0, 1]))
    save(folder / "a.png", pixels)
    save(folder / "b.bmp", pixels)
    pixels.ravel()[data.draw(st.integers(0, pixels.size - 1))] ^= 1 << data.draw(st.integers(0, 7))
    save(folder / "c.png", pixels)
    assert [(found.path, found.other) for found in pf.check(folder).findings] == [
        (f"{folder}/b.bmp", f"{folder}/a.png")
    ]


def test_images_that_differ_only_in_shape_or_order_are_no_duplicates(tmp_path):
    pixels = noise(16, 64)
    variants = [pixels, pixels[::-1], pixels[:, ::-1], pixels.reshape(8, 128, 3), np.roll(pixels, 32, 1)]
    for number, variant in enumerate(
        [*variants, *(np.zeros((*size, 3), np.uint8) for size in [(2, 3), (3, 2), (2, 4)])]
    ):
        save(tmp_path / f"{number}.png", variant)
    assert kinds(tmp_path) == []


def test_copies_say_where_they_are_and_how_they_are_labelled(tmp_path):
    for number, name in enumerate(["cat/a.png", "cat/b.png", "dog/c.png", "dog/d.png"]):
        save(tmp_path / name, noise(8, 8, seed=number % 3))
    data = pf.scan(tmp_path)
    (found,) = pf.check(data).warnings
    assert found.message.endswith("cat/a.png, but is labelled dog, not cat.")
    report = pf.check(data[[0, 1, 1, 2]], data[[0, 2]], data[[1, 2, 3]])
    assert [(found.dataset, found.path[-5]) for found in report.errors] == [
        *((1, "a"), (1, "c")),
        *((2, "b"), (2, "c"), (2, "d")),
    ]
    assert [found.message for found in report.warnings] == [f"{tmp_path}/cat/b.png is listed more than once."]


def test_a_leak_is_found_though_a_mask_turns_one_copy(tmp_path):
    image = save(tmp_path / "train/images/a.jpg", noise(16, 24), exif=tagged(6))
    save(tmp_path / "train/masks/a.png", blobs(16, 24))
    (tmp_path / "test").mkdir()
    shutil.copy(image, tmp_path / "test")
    assert kinds(tmp_path / "train", tmp_path / "test") == ["leak", "exif-turned", "exif-turned"]


def test_black_and_white_masks_are_warned_of_only_where_255_is_their_foreground(tmp_path):
    white, void = blobs(9, 9, (0, 255)), blobs(9, 9, (0, 1, 255))
    binary = with_masks(tmp_path / "a", [white, white, 0 * white])
    assert kinds(binary) == ["ignored-foreground"] * 2
    assert kinds(binary, ignore_index=None) == []
    assert kinds(binary, ignore_index=None, num_classes=2) == ["label-range", "label-range", "unused-class"]
    assert kinds(pf.Loader(binary, [T.Resize(4), T.MaskBinary()]), num_classes=2) == []
    assert kinds(with_masks(tmp_path / "b", [void, void, white])) == []


def test_any_id_can_be_the_ignore_index(tmp_path):
    dataset = with_masks(tmp_path, [blobs(9, 9, (0, 1, 2)), np.zeros((9, 9), np.uint8)])
    assert kinds(dataset, num_classes=3) == []
    assert kinds(dataset, num_classes=3, ignore_index=0) == ["all-ignore"]
    assert kinds(pf.Loader(dataset, [T.MaskMap({0: -1, 1: 0, 2: 1})]), num_classes=2, ignore_index=-1) == ["all-ignore"]


def test_a_label_of_255_is_not_ignored(tmp_path):
    dataset = pairs(tmp_path, [(8, 8)] * 4)
    labelled = pf.scan_files(tmp_path / "images").with_columns(label=[0, 1, 255, -1])
    assert kinds(labelled) == []
    assert kinds(labelled, num_classes=2) == ["label-range"] * 2
    assert kinds(dataset.with_columns(label=[0, 1, 255, -1]), num_classes=8) == ["unused-class"]


def test_a_loaders_mask_steps_decide_what_is_wrong():
    ids = blobs(9, 9, (0, 1))
    colors = one_pair(noise(9, 9), np.dstack([ids * 255, 0 * ids, 0 * ids]))
    assert kinds(colors) == ["color-mask"]
    assert kinds(pf.Loader(colors, [T.MaskColors({(0, 0, 0): 0, (255, 0, 0): 1})]), num_classes=2) == []
    (found,) = pf.check(pf.Loader(colors, [T.MaskColors({(0, 0, 0): 0})])).errors
    assert (found.kind, "(255, 0, 0)" in found.message) == ("color-mask", True)
    lossy = one_pair(noise(9, 9), ids * 255, mask_suffix=".jpg")
    assert kinds(lossy) == ["lossy-mask"]
    assert kinds(pf.Loader(lossy, [T.MaskBinary(127)]), num_classes=2) == []
    assert kinds(pf.Loader(lossy, [T.MaskSoft()]), num_classes=2) == []


def test_a_loaders_decode_options_apply(tmp_path):
    save(tmp_path / "images/a.jpg", noise(16, 24), exif=tagged(3))
    save(tmp_path / "masks/a.png", blobs(16, 24))
    dataset = pf.scan(tmp_path)
    assert kinds(dataset) == ["exif-ambiguous"]
    assert kinds(pf.Loader(dataset, decode=pf.Decode(exif=True))) == []
    report = pf.check(pf.Loader(dataset, decode=pf.Decode(max_pixels=100)))
    assert ["max_pixels" in found.fix for found in report.errors] == [True, True]


def test_every_sort_of_fault_is_among_the_examples(tmp_path):
    for number in range(9):
        (tmp_path / f"{number}.png").touch()
    save(tmp_path / "z.npy", np.zeros((4, 4), np.uint8))
    text = str(pf.check(pf.Loader(pf.scan(tmp_path), decode=pf.Decode(max_pixels=10))))
    assert all(part in text for part in ("z.npy", "max_pixels", "... and 5 more", "10 errors"))


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        ((), {}, "at least one"),
        ((["a", "b"],), {}, "argument of its own"),
        (("nowhere",), {}, "does not exist"),
        ((".",), {"num_classes": 0}, "num_classes"),
        ((".",), {"ignore_index": "void"}, "ignore_index"),
    ],
)
def test_bad_arguments(arguments, options, words):
    with pytest.raises(pf.PixfeedError, match=words):
        pf.check(*arguments, **options)


def test_a_report_cannot_pass_an_assertion_by_being_an_object(tmp_path):
    report = pf.check(pairs(tmp_path, [(8, 8)]), num_classes=np.int64(8))
    with pytest.raises(TypeError, match=r"report\.ok"):
        bool(report)
    assert json.loads(json.dumps(report.to_dict()))["ok"] is True


def test_memory_grows_by_a_small_record_for_each_file(tmp_path):
    for number in range(9000):
        save(tmp_path / f"{number}.png", np.array([divmod(number, 256)], np.uint8))
    dataset, peaks = pf.scan(tmp_path), []
    pf.check(dataset[:10])
    for count in 3000, 9000:
        part = dataset[:count]
        tracemalloc.start()
        assert kinds(part, threads=2) == []
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[1] - peaks[0]) / 6000 < 100
