"""The five classic pipelines against TensorFlow 1.15's recorded output, and against their formulas."""

import shutil
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import FIXTURES, SHARED, blobs, fresh_folder, largest_difference, load, needs_shared, noise, png, save
from support.formulas import standardized, tf1_bilinear, tf1_nearest, tf1_scaled
from support.strategies import sizes

import pixfeed as pf
from pixfeed import recipes

TF1 = FIXTURES / "tf1"
EXPECTED = np.load(TF1 / "expected.npz")
PHOTOS = sorted(TF1.glob("classes/*/*.jpg"))
MEAN = np.float32([104.00698793, 116.66876762, 122.67891434])


def assert_as_recorded(ours, expected):
    assert (ours.dtype, ours.shape) == (expected.dtype, expected.shape)
    if expected.dtype == np.float16:
        assert (abs(ours.astype(float) - expected) <= np.spacing(abs(expected))).all()
    else:
        assert largest_difference(ours, expected) <= (1e-3 if expected.dtype == np.float32 else 0)


def one_line_list(image, mask):
    folder = fresh_folder()
    save(folder / "a.png", image)
    save(folder / "m.png", mask)
    (folder / "list.txt").write_text("/a.png /m.png\n")
    return folder, folder / "list.txt"


def glands(folder, count, split="train"):
    for number in range(count):
        save(folder / f"images_{split}/{number:03}.png", noise(4, 6, seed=number))
        save(folder / f"segments_{split}/{number:03}_anno.png", blobs(4, 6, (0, 255), number))
    return folder


def test_episodes_as_recorded(tmp_path, monkeypatch, simd_level):
    monkeypatch.chdir(tmp_path)
    loader = recipes.episodes(TF1 / "episodes", "saved")
    arrays = loader.to_arrays()
    assert len(loader) == 4
    assert_as_recorded(arrays["image"], EXPECTED["episodes_image"])
    assert_as_recorded(arrays["mask"], EXPECTED["episodes_mask"])
    assert arrays["save_path"] == EXPECTED["episodes_save_path"].tolist()
    assert sorted(path.name for path in (tmp_path / "saved").iterdir()) == ["e1", "e2"]


def test_glands_as_recorded_but_with_labels_of_0_and_1(simd_level):
    (batch,) = recipes.bootstrap_segmentation(TF1 / "glands", "test", batch_size=3)
    assert_as_recorded(batch["image"], EXPECTED["glands_image"])
    assert EXPECTED["glands_mask"].max() == 257
    assert_as_recorded(batch["mask"], (EXPECTED["glands_mask"] > 0).astype(np.int32))
    assert batch["path"] == [str(TF1 / f"glands/images_test/{name}.png") for name in "abc"]


@pytest.mark.parametrize("mode", ["caffe", "tf", "torch"])
def test_inference_as_recorded(mode, simd_level):
    (batch,) = recipes.keras_inference(PHOTOS, (36, 48), batch_size=4, preprocess=mode)
    assert_as_recorded(batch["image"], EXPECTED[f"inference_{mode}"])


def test_class_arrays_as_recorded(simd_level):
    images, one_hot, classes = recipes.class_arrays(TF1 / "classes", 32)
    assert_as_recorded(images, EXPECTED["classes_image"])
    assert np.array_equal(one_hot, EXPECTED["classes_one_hot"])
    assert classes == ["cat", "dog", "emu"]


@pytest.mark.parametrize("scale", [0.5, 0.73, 1.0, 1.37])
def test_deeplab_as_recorded(scale, simd_level):
    images, masks = EXPECTED[f"deeplab_{scale}_image"], EXPECTED[f"deeplab_{scale}_mask"]
    loader = recipes.deeplab(
        TF1 / "deeplab", TF1 / "deeplab/list.txt", images.shape[1:3], batch_size=16, scale=(scale, scale), repeat=True
    )
    batch = next(iter(loader))
    mirrored = (batch["mask"] != masks[0]).any(axis=(1, 2, 3)).astype(int)
    assert set(mirrored) == {0, 1}
    assert_as_recorded(batch["image"], images[mirrored])
    assert_as_recorded(batch["mask"], masks[mirrored])


def test_every_recorded_key_is_tested_above():
    keys = ["episodes_image", "episodes_mask", "episodes_save_path", "glands_image", "glands_mask"]
    keys += ["inference_caffe", "inference_tf", "inference_torch", "classes_image", "classes_one_hot"]
    keys += [f"deeplab_{scale}_{kind}" for scale in (0.5, 0.73, 1.0, 1.37) for kind in ("image", "mask")]
    assert sorted(EXPECTED) == sorted(keys)


@given(sizes, st.floats(0.3, 2.5), st.integers(0, 5), st.integers(0, 5))
def test_deeplab_follows_the_formulas(size, scale, more_rows, more_columns):
    image, mask, scaled = noise(*size), noise(*size, 0), tf1_scaled(size, scale)
    crop, padding = (scaled[0] + more_rows, scaled[1] + more_columns), ((0, more_rows), (0, more_columns), (0, 0))
    (batch,) = recipes.deeplab(
        *one_line_list(image, mask), crop, batch_size=1, scale=(scale, scale), mirror=False, ignore_label=300
    )
    assert_as_recorded(batch["image"][0], np.pad(tf1_bilinear(image[..., ::-1], scaled), padding) - MEAN)
    labels = tf1_nearest(mask[..., None].astype(np.int32), scaled)
    assert_as_recorded(batch["mask"][0], np.pad(labels, padding, constant_values=300))


@given(sizes, sizes, st.sampled_from(["caffe", "tf", "torch"]))
def test_inference_follows_the_formulas(size, target, mode):
    path = save(fresh_folder() / "a.jpg", noise(*size))
    x = tf1_bilinear(load(path, dct="fast"), target)
    expected = {
        "caffe": x[..., ::-1] - np.float32([103.939, 116.779, 123.68]),
        # TensorFlow turns a division by a constant into a multiplication, as the recorded output shows.
        "tf": x * np.float32(1 / 127.5) - 1,
        "torch": (x * np.float32(1 / 255) - np.float32([0.485, 0.456, 0.406])) / np.float32([0.229, 0.224, 0.225]),
    }
    (batch,) = recipes.keras_inference([path], target, batch_size=1, preprocess=mode)
    assert_as_recorded(batch["image"][0], expected[mode].astype(np.float16))


@given(sizes, st.integers(1, 70), st.sampled_from([None, "pixel", "channel"]))
def test_class_arrays_follow_the_formulas_and_the_mean_never_wraps(size, target, kind):
    save((folder := fresh_folder()) / "only/a.png", image := noise(*size))
    mean = {None: None, "pixel": noise(target, target, seed=1), "channel": np.uint8([250, 128, 3])}[kind]
    expected = tf1_nearest(image, (target, target))[..., ::-1]
    expected = expected if mean is None else expected.astype(np.float32) - mean
    assert_as_recorded(recipes.class_arrays(folder, target, mean_image=mean)[0][0], expected)


@given(sizes, st.sampled_from([np.uint8, np.uint16]), st.booleans())
def test_standardising_follows_the_formula(size, dtype, flat):
    image, folder = noise(*size, dtype=dtype) * (not flat) | 1, glands(fresh_folder(), 1, "test")
    (folder / "images_test/000.png").write_bytes(png.encode(image, 8 * image.itemsize))
    save(folder / "segments_test/000_anno.png", blobs(*size))
    (batch,) = recipes.bootstrap_segmentation(folder, "test", batch_size=1)
    assert largest_difference(batch["image"][0], standardized(image * (257.0 if dtype == np.uint8 else 1))) <= 1e-3


def draws_of(image, mask, size, count, **options):
    return next(iter(recipes.deeplab(*one_line_list(image, mask), size, batch_size=count, repeat=True, **options)))


def test_the_scale_is_uniform_and_the_mirror_is_fair():
    mask = np.zeros((2, 400), np.uint8)
    mask[:, :50] = 1
    rows = draws_of(noise(2, 400), mask, (3, 600), 2000)["mask"][:, 0, :, 0]
    scales = np.sort((rows != 255).sum(axis=1) / 400)
    # The Kolmogorov-Smirnov bound at p = 0.01, plus the 1/400 that whole pixels cost.
    assert abs(scales - np.linspace(0.5, 1.5, 2000)).max() < 1.63 / 2000**0.5 + 1 / 400
    assert abs(rows[:, 0].mean() - 0.5) < 3 * 0.5 / 2000**0.5


def test_every_crop_offset_is_reachable():
    mask = np.arange(48, dtype=np.uint8).reshape(6, 8)
    corners = draws_of(noise(6, 8), mask, (3, 4), 400, scale=None, mirror=False)["mask"][:, 0, 0, 0]
    assert set(corners) == set(mask[:4, :5].ravel())


def test_each_member_has_its_own_repeatable_resample_and_nothing_is_written(tmp_path, monkeypatch):
    folder = glands(tmp_path / "data", 400)
    monkeypatch.chdir(tmp_path)

    def files(member):
        return recipes.bootstrap_segmentation(folder, "train", batch_size=64, member=member).to_arrays()["path"]

    members = [files(member) for member in range(4)]
    assert all(len(paths) == 400 and abs(len(set(paths)) / 400 - 0.632) < 0.05 for paths in members)
    assert len({frozenset(paths) for paths in members}) == 4
    assert files(2) == members[2]
    assert list(tmp_path.iterdir()) == [folder]


def test_a_members_list_goes_out_and_in_as_two_columns(tmp_path):
    loader = recipes.bootstrap_segmentation(glands(tmp_path, 9), "train", batch_size=4, member=3)
    loader.dataset.to_csv(file := tmp_path / "member.csv", header=False)
    assert [line.count(",") for line in file.read_text().splitlines()] == [1] * 9
    again = recipes.bootstrap_segmentation(tmp_path, "train", batch_size=4, member=3, csv=file).to_arrays()
    assert all(np.array_equal(value, again[key]) for key, value in loader.to_arrays().items())


def test_episodes_delete_nothing_take_any_root_and_count_naturally(tmp_path):
    for frame in 10, 2:
        save(tmp_path / f"train/e/{frame}rgb.png", noise(4, 4))
        save(tmp_path / f"train/e/{frame}mask.png", blobs(4, 4))
    kept = save(tmp_path / "out/e/2rgb.png", noise(2, 2)).read_bytes()
    saved = recipes.episodes(tmp_path / "train", tmp_path / "out").to_arrays()["save_path"]
    assert saved == [str(tmp_path / "out/e/2rgb.png"), str(tmp_path / "out/e/10rgb.png")]
    assert (tmp_path / "out/e/2rgb.png").read_bytes() == kept
    with pytest.raises(pf.PixfeedError, match="would replace the frames"):
        recipes.episodes(tmp_path / "train", tmp_path / "train")


def test_class_arrays_hold_each_file_once_in_order_grey_ones_too(tmp_path):
    for number in range(250):
        save(tmp_path / f"{number // 100}/{number:03}.jpg", np.full((8, 8), number, np.uint8), quality=100)
    for _ in range(10):
        images, one_hot, _ = recipes.class_arrays(tmp_path, 4, threads=8, batch_size=7)
        assert np.array_equal(images, np.broadcast_to(np.arange(250)[:, None, None, None], (250, 4, 4, 3)))
        assert np.array_equal(one_hot, np.eye(3)[np.arange(250) // 100])


def test_deeplab_reads_palette_indices_and_gives_a_lone_path_no_mask():
    mask = Image.fromarray(ids := blobs(9, 9, (0, 1, 255)))
    mask.putpalette(noise(256, 1).tobytes())
    root, file = one_line_list(image := noise(9, 9), mask)
    (batch,) = recipes.deeplab(root, file, None, batch_size=1)
    assert np.array_equal(batch["mask"][0, ..., 0], ids)
    file.write_text("/a.png\n")
    (batch,) = recipes.deeplab(root, file, 9, batch_size=1, scale=None, mirror=False, crop=False)
    assert "mask" not in batch
    assert_as_recorded(batch["image"][0], image[..., ::-1] - MEAN)


def test_inference_drops_the_short_batch_or_loops_across_the_seam():
    def rows(files, **options):
        return [batch["index"].tolist() for batch in islice(recipes.keras_inference(files, 8, **options), 3)]

    assert rows(PHOTOS, batch_size=3) == [[0, 1, 2]]
    assert rows(PHOTOS, batch_size=3, loop=True) == [[0, 1, 2], [3, 0, 1], [2, 3, 0]]
    assert rows(PHOTOS[:2], batch_size=5, loop=True) == [[0, 1, 0, 1, 0], [1, 0, 1, 0, 1], [0, 1, 0, 1, 0]]


def test_a_callable_gets_the_data_format_only_if_it_takes_it():
    def like_keras(x, data_format=None):
        assert data_format == "channels_last"
        return x / 127.5 - 1

    for preprocess in like_keras, lambda x: x / 127.5 - 1:
        (batch,) = recipes.keras_inference(PHOTOS, (36, 48), batch_size=4, preprocess=preprocess)
        assert_as_recorded(batch["image"], EXPECTED["inference_tf"])


def test_keras_own_preprocess_input():
    preprocess = pytest.importorskip("keras").applications.resnet50.preprocess_input
    (batch,) = recipes.keras_inference(PHOTOS, (36, 48), batch_size=4, preprocess=preprocess)
    assert_as_recorded(batch["image"], EXPECTED["inference_caffe"])


def test_all_five_stay_on_the_native_path():
    loaders = [
        recipes.episodes(TF1 / "episodes"),
        recipes.bootstrap_segmentation(TF1 / "glands", "test", batch_size=3),
        recipes.keras_inference(PHOTOS, 8, batch_size=4),
        recipes.classic.class_batches(TF1 / "classes", 8, mean_image=np.ones((8, 8, 3))),
        recipes.deeplab(TF1 / "deeplab", TF1 / "deeplab/list.txt", 64, batch_size=1),
    ]
    assert not any("Python" in loader.explain() for loader in loaders)
    assert "2." not in loaders[-1].explain().replace("122.", "")


def test_errors_say_what_is_wrong(tmp_path):
    (empty := tmp_path / "empty").mkdir()
    shutil.copytree(TF1 / "glands", broken := tmp_path / "glands")
    (broken / "segments_test/b_anno.png").unlink()
    save(tmp_path / "frames/walk/1rgb.png", noise(2, 2))
    listed = TF1 / "deeplab", TF1 / "deeplab/list.txt"
    for call, message in [
        (lambda: recipes.episodes(tmp_path / "frames"), "no <frame>mask.png"),
        (lambda: recipes.episodes(empty), "no images in .*empty"),
        (lambda: recipes.class_arrays(empty, 8), "no images in .*empty"),
        (lambda: recipes.keras_inference(empty, 8, batch_size=1), "no images in .*empty"),
        (lambda: recipes.bootstrap_segmentation(broken, "test", batch_size=1), "b.png.* no mask"),
        (lambda: recipes.class_arrays(TF1 / "classes", 8, mean_image=np.ones((9, 9, 3))), r"mean_image.*\(8, 8, 3\)"),
        (lambda: recipes.keras_inference(PHOTOS, 8, batch_size=5), "4 files, fewer than one batch of 5.*loop=True"),
        (lambda: recipes.keras_inference(PHOTOS, 8, batch_size=1, preprocess="vgg"), "preprocess is 'vgg'"),
        (lambda: list(recipes.deeplab(*listed, 64, batch_size=1, scale=None, crop=False)), "a.jpg.* is 71x53.*64x64"),
    ]:
        with pytest.raises(pf.PixfeedError, match=message):
            call()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_class_arrays_peak_near_the_size_of_their_result(tmp_path):
    first = save(tmp_path / "a/0.jpg", noise(64, 64))
    for number in range(1, 1200):
        (tmp_path / f"a/{number}.jpg").hardlink_to(first)
    program = f"""
from pixfeed import recipes
images = recipes.class_arrays({str(tmp_path)!r}, 224, mean_image=[1, 2, 3])[0]
print(images.nbytes, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])"""
    result, peak_kb = map(int, subprocess.check_output([sys.executable, "-c", program]).split())
    assert result == 1200 * 224 * 224 * 12
    assert peak_kb * 1024 < 1.2 * result + 200e6


@needs_shared
def test_deeplab_on_camvid_and_on_vocs_palette_masks(tmp_path):
    masks = recipes.deeplab(SHARED, SHARED / "CamVid/train.txt", 321, batch_size=8).to_arrays()["mask"]
    assert masks.shape == (46, 321, 321, 1)
    assert set(np.unique(masks)) == {*range(12), 255}
    names = sorted(path.stem for path in SHARED.glob("voc/JPEGImages/*"))
    (file := tmp_path / "voc.txt").write_text(
        "".join(f"/JPEGImages/{n}.jpg /SegmentationClass/{n}.png\n" for n in names)
    )
    for name, batch in zip(
        names, recipes.deeplab(SHARED / "voc", file, None, batch_size=1, shuffle=False), strict=True
    ):
        assert np.array_equal(batch["mask"][0, ..., 0], Image.open(SHARED / f"voc/SegmentationClass/{name}.png"))
