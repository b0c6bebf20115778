"""Samples of several fields."""

import pickle
import shutil
from itertools import islice

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import FIXTURES, assert_same_batches, blobs, first_batch, fresh_folder, noise, pairs, save
from support.fields import NAMES, scan_fields, with_fields
from support.strategies import geometry_steps, mask_steps, seeds, sizes
from transforms.test_step_contract import AUGMENTATIONS

import pixfeed as pf
from pixfeed import fields as F
from pixfeed import transforms as T

SIZES = [(20, 30), (31, 17), (12, 12), (40, 25), (9, 33)]
CROP = [T.RandomScale(0.7, 1.4), T.RandomCrop(16), T.RandomHorizontalFlip()]
# A crop that looks at the mask lands elsewhere for another mask.
BLIND = [step for step in AUGMENTATIONS if "cat_max_ratio" not in repr(step)]
step_lists = st.lists(st.one_of(st.sampled_from(BLIND), geometry_steps), max_size=4)
size_lists = st.lists(sizes, min_size=1, max_size=3)


@pytest.fixture(scope="module")
def folder():
    with_fields(folder := fresh_folder(), SIZES)
    return folder


@pytest.fixture(scope="module")
def data(folder):
    return scan_fields(folder)


def arrays(dataset, steps, **options):
    return pf.Loader(dataset, steps, batch_size=3, **options).to_arrays()


@given(size_lists, step_lists, st.lists(mask_steps, max_size=1), seeds, st.sampled_from(["NCHW", "NHWC"]))
def test_every_field_lands_where_it_would_as_the_image_or_the_mask(sides, steps, first, seed, layout):
    data = with_fields(folder := fresh_folder(), sides)
    steps, options = [*first, *steps, T.CenterCrop(14), T.Normalize(0.5)], {"seed": seed, "layout": layout}
    ours = arrays(data, steps, **options)
    for image, mask, folders in ("image", "mask", ("images", "masks")), ("after", "parts", ("after", "parts")):
        alone = arrays(pf.scan_pairs(*(folder / name for name in folders)), steps, **options)
        assert_same_batches([{"image": ours[image], "mask": ours[mask]}], [{key: alone[key] for key in NAMES[:2]}])


@given(size_lists, step_lists, seeds)
def test_a_dense_field_lands_where_it_would_as_the_mask(sides, steps, seed):
    data = with_fields(folder := fresh_folder(), sides)
    for row in data:  # above every step's mask_fill, so that padding can be told from values
        save(row["depth_path"], np.asarray(Image.open(row["depth_path"])) | 1024)
    steps = [*steps, T.CenterCrop(14)]
    ids = arrays(pf.scan_pairs(folder / "images", folder / "depth", mask_suffix="_d"), steps, seed=seed)["mask"]
    depth = arrays(data, steps, seed=seed)["depth"]
    assert depth.dtype == np.float32
    assert np.array_equal(depth, np.where(ids >= 1024, ids.astype(int), -1))


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize("kind", [T.Resize, T.RandomRotation])
def test_a_dense_field_interpolates_as_a_float_image_does(folder, tmp_path, interpolation, kind):
    data = pf.scan_files(folder / "images/000.png")
    data = data.with_columns(depth=F.Dense(folder / "depth", suffix="_d", interpolation=interpolation))
    floats = save(tmp_path / "a.npy", np.asarray(Image.open(data[0]["depth_path"]), np.float32))
    steps = [T.RandomCrop(15), kind(23, interpolation=interpolation)]
    expected = first_batch(pf.scan_files(floats), steps, decode=pf.Decode("keep", "keep"))["image"][..., 0]
    assert np.array_equal(first_batch(data, [steps[0], kind(23, interpolation="nearest")])["depth"], expected)
    assert (expected % 1).any()


EXACT = [
    *(T.RandomCrop((9, 14), 3), T.CenterCrop(25), T.Pad((1, 2, 3, 4)), T.PadTo(multiple=8), T.RandomRotate90()),
    *(T.RandomHorizontalFlip(), T.RandomVerticalFlip(), T.Pad(3, padding_mode="symmetric"), T.RandomErasing(1)),
    *(T.RandomApply([T.CenterCrop(5)]), T.ColorJitter(0.5, saturation=0.5)),
]


@given(size_lists, st.lists(st.sampled_from(EXACT), max_size=5), seeds)
def test_every_window_is_scaled_with_a_larger_field(sides, steps, seed):
    batch = arrays(with_fields(fresh_folder(), sides), [*steps, T.CenterCrop(14)], seed=seed)
    assert np.array_equal(batch["large"], batch["image"].repeat(2, 1).repeat(2, 2))


@pytest.mark.parametrize(
    "step",
    [
        T.RandomResizedCrop(40),
        T.RandomAffine(40, (0.1, 0.1), (0.8, 1.2), 10, interpolation="bilinear"),
        T.RandomPerspective(0.4, 1),
        T.ElasticTransform(100, 4),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_larger_field_stays_on_its_image_under_resampling(tmp_path, step):
    y, x = np.mgrid[:256, :256]
    save(tmp_path / "large/a.png", large := np.dstack([y, x, 0 * x + 255]).astype(np.uint8))
    save(tmp_path / "small/a.png", Image.fromarray(large).reduce(4))
    batch = first_batch(
        pf.scan_files(tmp_path / "small").with_columns(large=F.Image(tmp_path / "large", scale=4)), [step]
    )
    small, shrunk = batch["image"][0].astype(int), np.asarray(Image.fromarray(batch["large"][0]).reduce(4))
    inside = (small[..., 2] == 255) & (shrunk[..., 2] == 255)
    assert inside.mean() > 0.4
    assert abs(small - shrunk)[inside].max() <= 2  # half a pixel of the small image


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("a.png", np.array([[0, 300, 65535]], np.uint16)),
        ("a.png", np.array([[True, False, True]])),
        ("a.png", noise(1, 3)),
        ("a.tif", np.array([[-1.5, np.nan, 1e30]], np.float32)),
        ("a.npy", np.array([[-7, 0, 1 << 20]])),
        ("a.npy", np.array([[True, False, True]])),
        ("a.npy", np.array([[[0.5, np.inf], [1, 2], [3, np.nan]]])),
    ],
)
def test_a_dense_field_holds_the_stored_values(tmp_path, name, stored):
    data = pf.scan_files(save(tmp_path / "a.jpg", noise(1, 3)))
    data = data.with_columns(depth=F.Dense([save(tmp_path / "depth" / name, stored)], fill=np.nan))
    steps = [T.RandomHorizontalFlip(1), T.Pad((1, 0, 0, 0)), T.Normalize(0.5), T.MaskBinary(), T.Resize((2, 8))]
    expected = np.insert(stored[:, ::-1].astype(np.float32), 0, np.nan, axis=1).repeat(2, 0).repeat(2, 1)
    np.testing.assert_array_equal(first_batch(data, steps)["depth"][0], expected, strict=True)


def test_palette_indices_and_sixteen_bit_colours_are_stored_values(tmp_path):
    (indexed := Image.fromarray(indices := blobs(4, 5))).putpalette(noise(1, 256).tobytes())
    cv2.imwrite(str(tmp_path / "flow.png"), (flow := noise(4, 5, 3, np.uint16))[..., ::-1])
    fields = {"ids": F.Dense([save(tmp_path / "ids.png", indexed)]), "flow": F.Dense([tmp_path / "flow.png"])}
    batch = first_batch(pf.scan_files(save(tmp_path / "a.jpg", noise(4, 5))).with_columns(**fields), layout="NCHW")
    assert np.array_equal(batch["ids"][0], indices)
    assert np.array_equal(batch["flow"][0], flow.transpose(2, 0, 1))


def test_an_image_field_has_its_own_decode(folder):
    field = F.Image(folder / "depth", suffix="_d", decode=pf.Decode("gray", 16))
    data = pf.scan_files(folder / "images").with_columns(radar=field)
    assert np.array_equal(first_batch(data)["radar"][0, ..., 0], Image.open(data[0]["radar_path"]))
    with pytest.raises(pf.PixfeedError, match=r"the 'radar' images have 1 channels.*Only"):
        pf.Loader(data, [T.Normalize.preset("imagenet")])
    batch = first_batch(data, [T.Only(["image"], [T.Normalize.preset("imagenet")])])
    assert (batch["image"].dtype, batch["radar"].dtype) == (np.float32, np.uint16)


def test_only_keeps_steps_to_its_fields_and_shifts_no_draw(data):
    inner, rest = [T.ColorJitter(0.5), T.MaskMap({3: 9, 1: 8}), T.RandomApply([T.GaussianNoise()])], CROP
    kept, everywhere = arrays(data, [T.Only(["after", "parts"], inner), *rest]), arrays(data, [*inner, *rest])
    nowhere = arrays(data, [T.RandomGrayscale(0), T.RandomGrayscale(0), *rest])
    for name in NAMES:
        assert np.array_equal(kept[name], (everywhere if name in ("after", "parts") else nowhere)[name]), name
    assert not np.array_equal(kept["after"], nowhere["after"])


def test_each_mask_is_read_as_its_own_first_step_says(folder):
    data = pf.scan_pairs(folder / "images", folder / "masks").with_columns(matte=F.Mask(folder / "after"))
    with pytest.raises(pf.PixfeedError, match=r"after/000\.jpg is compressed with loss") as error:
        first_batch(data)
    assert error.value.kind == "lossy-mask"
    steps = [T.Only(["matte"], [T.MaskSoft()])]
    assert [first_batch(data, steps)[name].dtype for name in ("mask", "matte")] == [np.uint8, np.float32]
    assert len(pf.shape_buckets(data, steps)) == len(SIZES)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("Only(['after'], [RandomCrop(4)])", "RandomCrop.*moves pixels"),
        ("Only(['after'], [RandomApply([RandAugment()])])", "RandAugment.*moves pixels"),
        ("Only(['afer'], [BGR()])", "Only names 'afer', but.*'after'"),
        ("Only(['depth'], [Standardize()])", "no step changes a Dense field"),
        ("Only(['mask'], [Standardize()])", "it changes images, and Only names none"),
        ("Only(['after'], [print])", "cannot hold"),
        ("Only(['after'], [RandomApply([print])])", "cannot hold"),
        ("Only(['after'], [CutMix()])", "cannot hold"),
        ("RandomApply([Only(['after'], [Standardize()])])", "all samples alike"),
        ("MixUp()", "cannot be blended"),
    ],
)
def test_what_cannot_apply_is_refused_when_the_loader_is_built(data, step, message):
    with pytest.raises(pf.PixfeedError, match=message):
        pf.Loader(data, [eval(step, vars(T).copy())])


def test_the_cache_threads_runs_archives_pickles_and_resuming_change_nothing(data, folder, tmp_path):
    def batches(dataset=data, state=None, **options):
        loader = pf.Loader(dataset, CROP, batch_size=2, shuffle=True, repeat=True, **options)
        loader.load_state_dict(state or loader.state_dict())
        return [{name: batch[name] for name in NAMES} for batch in islice(loader, 20 - 7 * bool(state))]

    expected = batches(prefetch=0)
    for options in {"threads": 1}, {"threads": 3, "cache": "memory"}, {"cache": tmp_path}, {"cache": tmp_path}:
        assert_same_batches(batches(**options), expected)
    for kind in "zip", "tar":
        assert_same_batches(
            batches(scan_fields(tmp_path / shutil.make_archive(tmp_path / "a", kind, folder))), expected
        )
    assert_same_batches(batches(pickle.loads(pickle.dumps(data))), expected)
    list(islice(loader := pf.Loader(data, CROP, batch_size=2, shuffle=True, repeat=True), 7))
    assert_same_batches(batches(state=loader.state_dict()), expected[7:])
    with pytest.raises(pf.PixfeedError, match="another dataset"):
        batches(data.with_columns(depth=[0] * len(data)), loader.state_dict())


def test_a_pickle_of_version_2_opens_whole():
    dataset = pickle.loads((FIXTURES / "dataset-2.pickle").read_bytes())
    assert (
        repr(dataset)
        == "Dataset(2 images with masks, fields=['after', 'large', 'parts', 'depth'], root='/tmp/f/images')"
    )
    assert dataset[1]["depth_path"] == "/tmp/f/depth/001_d.png"
    assert list(dataset._table.added_fields.values()) == [
        F.Image(()),
        F.Image((), scale=2),
        F.Mask(()),
        F.Dense((), fill=-1),
    ]


def test_views_give_a_list_for_each_field(data):
    batch = first_batch(data, [T.RandomCrop(8), T.Views([[], [T.RandomHorizontalFlip(1)]])], batch_size=3)
    for name in NAMES:
        assert np.array_equal(batch[name][0], batch[name][1][:, :, ::-1]), name


def test_the_frames_of_a_clip_have_every_field(tmp_path):
    for frame in range(4):
        save(tmp_path / f"walk/{frame}_rgb.png", image := noise(20, 20, seed=frame))
        save(tmp_path / f"walk/{frame}_mask.png", blobs(20, 20))
        save(tmp_path / f"walk/{frame}_depth.npy", image[..., 1] / 2)
    data = pf.scan_episodes(tmp_path).with_columns(depth=F.Dense(tmp_path, suffix="depth"))
    batch = first_batch(data, [T.RandomCrop(8)], frames=3, batch_size=2)
    assert batch["depth"].shape == (2, 3, 8, 8)
    assert np.array_equal(batch["depth"], batch["image"][..., 1] / 2)


def test_cut_mix_pastes_one_box_in_every_field(data):
    plain, mixed = (first_batch(data, [T.RandomCrop(9), *last], batch_size=4, seed=3) for last in ([], [T.CutMix()]))
    box = (plain["image"] != mixed["image"]).any(axis=(0, 3))
    assert 0 < box.mean() < 1
    for name in NAMES:
        own = box.repeat(2, 0).repeat(2, 1) if name == "large" else box
        own = own[..., None] if plain[name].ndim == 4 else own
        assert np.array_equal(mixed[name], np.where(own, np.roll(plain[name], 1, 0), plain[name])), name


def test_a_function_sees_and_may_replace_every_field(data):
    def copied(sample):
        assert sample["depth"].dtype == np.float32 and sample["large"].shape[0] == 2 * sample["parts"].shape[0]
        return sample | {name: sample[name].copy() for name in NAMES} | {"depth": sample["depth"] * 2}

    ours, expected = arrays(data, [CROP[0], copied, *CROP[1:]]), arrays(data, CROP)
    assert_same_batches([ours], [expected | {"depth": np.where(expected["depth"] < 0, -1, expected["depth"] * 2)}])


def test_a_fault_in_any_field_is_named_skipped_and_found_by_check(tmp_path):
    data = with_fields(tmp_path, [(8, 8)] * 8)
    save(tmp_path / "large/001.png", noise(16, 17))
    save(tmp_path / "parts/002.png", noise(8, 8))
    (tmp_path / "depth/003_d.png").write_bytes(b"")
    (tmp_path / "after/004.jpg").unlink()
    with pytest.raises(pf.PixfeedError, match=r"large/001\.png is 17x16, but .* is 8x8, which at scale=2 needs 16x16"):
        list(pf.Loader(data))
    with pytest.warns(pf.PixfeedWarning, match="Skipped"):
        assert arrays(data, [], on_error="skip")["index"].tolist() == [0, 5, 6, 7]
    assert [(found.kind, found.path.rpartition("/")[2]) for found in pf.check(data).errors] == [
        *(("unreadable", "003_d.png"), ("missing", "004.jpg"), ("size-mismatch", "001.png"), ("color-mask", "002.png"))
    ]
    assert pf.check(data).to_html().count("<img") == 4


def test_all_fields_take_the_way_up_that_fits(tmp_path):
    (exif := Image.Exif())[274] = 6
    data = pf.scan_files(save(tmp_path / "a.png", stored := noise(4, 6), exif=exif))
    for depth, expected in (stored[..., 0], stored), (np.rot90(stored[..., 0], -1), np.rot90(stored, -1)):
        fields = {"after": F.Image([data[0]["path"]]), "depth": F.Dense([save(tmp_path / "d.npy", depth)])}
        batch = first_batch(data.with_columns(**fields))
        assert np.array_equal(batch["image"][0], expected) and np.array_equal(batch["after"][0], expected)


def test_files_are_joined_by_name(tmp_path):
    for name in "x/1", "x/10", "y/1":
        for path in f"images/{name}_left.jpg", f"masks/{name}_ids.png", f"depth/{name}_d.npy", "depth/x/spare_d.npy":
            save(tmp_path / path, noise(2, 2, 0))
    data = pf.scan_pairs(tmp_path / "images", tmp_path / "masks", image_suffix="_left", mask_suffix="_ids")[[2, 0]]
    found = [row["depth_path"] for row in data.with_columns(depth=F.Dense(tmp_path / "depth", suffix="_d"))]
    assert found == [f"{tmp_path}/depth/y/1_d.npy", f"{tmp_path}/depth/x/10_d.npy"]
    with pytest.raises(pf.PixfeedError, match=r"(?s)1_left\.jpg has no 'depth' file.*suffix="):
        data.with_columns(depth=F.Dense(tmp_path / "depth"))
    save(tmp_path / "depth/y/1_d.png", noise(2, 2, 0))
    with pytest.raises(pf.PixfeedError, match=r"(?s)have the same name.*put the extension in the suffix"):
        data.with_columns(depth=F.Dense(tmp_path / "depth", suffix="_d"))
    assert data.with_columns(depth=F.Dense(tmp_path / "depth", suffix="_d.npy"))[0]["depth_path"] == found[0]


def test_a_list_whose_root_is_above_its_images_is_joined_too(folder):
    (folder / "list.txt").write_text("images/002.png\nimages/000.png\n")
    data = pf.scan_list(folder / "list.txt").with_columns(mask=F.Mask(folder / "masks"))
    assert list(data) == list(pf.scan_pairs(folder / "images", folder / "masks")[[2, 0]])


def test_a_subset_is_never_joined_to_another_folders_files(tmp_path):
    for path in "images/train/0", "images/val/0", "images/val/1", "depth/0", "depth/1":
        save(tmp_path / f"{path}.png", noise(2, 2))
    (tmp_path / "list.txt").write_text("images/train/0.png\nimages/val/0.png\nimages/val/1.png\n")
    for data in pf.scan_files(tmp_path / "images"), pf.scan_list(tmp_path / "list.txt"):
        with pytest.raises(pf.PixfeedError, match="has no 'depth' file"):
            data[1:].with_columns(depth=F.Dense(tmp_path / "depth"))


def test_a_forgotten_scale_is_named(folder):
    with pytest.raises(pf.PixfeedError, match=r"use F\.Image\(scale=2\)"):
        first_batch(pf.scan_files(folder / "images").with_columns(large=F.Image(folder / "large")))


def test_fields_follow_their_rows(data, tmp_path):
    both = data[[3]] + with_fields(tmp_path, [(5, 5)]) + data.split((0.6, 0.4))[1].bootstrap(0)
    assert all(row["path"][-7:-4] in row["depth_path"] for row in both)
    assert both[1]["after_path"] == f"{tmp_path}/after/000.jpg"
    with pytest.raises(pf.PixfeedError, match="different columns"):
        data + data.with_columns(large=F.Image([row["large_path"] for row in data]))
    with pytest.raises(pf.PixfeedError, match=r"fields .* would be lost"):
        data.to_csv(tmp_path / "a.csv")
    with pytest.raises(pf.PixfeedError, match="holds inputs"), pf.Writer(tmp_path / "after") as writer:
        writer.unfinished(scan_fields(tmp_path))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("after=F.Image('nowhere')", "does not exist"),
        ("after=F.Image(['a.png'])", "1 paths for 2 rows"),
        ("after=F.Image(['a.png', 'b.png'])", r"a\.png does not exist \(row 0\)"),
        ("after=F.Image(3)", "must be a folder"),
        ("after=F.Image('.', scale=0.25)", "Scan the smaller images"),
        ("after=F.Image('.', decode='gray')", "pf.Decode"),
        ("after=F.Dense('.', interpolation='area')", "interpolation"),
        ("after=F.Dense('.', fill='x')", "fill"),
        ("image=F.Image('.')", "cannot be named"),
        ("mask=F.Dense('.')", "cannot be named"),
        ("**{'../x': F.Mask('.')}", "cannot be named"),
    ],
)
def test_a_bad_field_is_refused(tmp_path, call, message):
    with pytest.raises(pf.PixfeedError, match=message):
        eval(f"data.with_columns({call})", {"data": pairs(tmp_path, [(2, 2)] * 2), "F": F})
