"""A file that could be misread warns once, `check` finds it, and the option that both name gives the right pixels."""

import json
import warnings

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from support import SHARED, first_batch, load, needs_shared, noise, one_pair, save

import pixfeed as pf
from pixfeed import transforms as T

KEEP = {"color": "keep", "depth": "keep"}
RAMP = np.linspace(0, 1, 48).reshape(6, 8)
GREY = np.rint(RAMP * 255)[..., None].repeat(3, 2)
SHAPE = (RAMP > 0.5).astype(np.uint8)
DRAWING = np.dstack([0 * SHAPE] * 3 + [255 * SHAPE])
BANDS = noise(6, 8, 4)
PAGES = [noise(6, 8, 0, seed=page) for page in range(5)]


def tiff(pixels, **options):
    return lambda folder: tifffile.imwrite(folder / "a.tif", pixels, **options) or folder / "a.tif"


def file(name, pixels, **options):
    return lambda folder: save(folder / name, pixels, **options)


def pages(name):
    first, *rest = map(Image.fromarray, PAGES)
    return file(name, first, save_all=True, append_images=rest)


TWELVE = np.rint(RAMP * 4095).astype(np.uint16)
SIGNED = np.rint(RAMP * 2550 - 1000).astype(np.int16)
SCALED = [T.Normalize(0)]
# The kind, the file, the steps and options that leave a doubt, the options that settle it, and the right pixels.
CASES = [
    ("pages-left-out", pages("a.png"), [], {"color": "gray"}, {"page": 3}, PAGES[3][..., None]),
    (
        "transparent",
        file("a.png", DRAWING | np.uint8([255, 255, 255, 0])),
        [],
        {},
        {"background": 0},
        DRAWING[..., [3] * 3],
    ),
    (
        "value-range",
        tiff(np.dstack([TWELVE, ~TWELVE]), planarconfig="contig"),
        [],
        {"bands": [0]},
        {"value_range": (0, 4095)},
        np.rint(TWELVE / 4095 * 255)[..., None],
    ),
    (
        "channels-first",
        file("a.npy", noise(13, 32, 32)),
        [],
        KEEP,
        {"channels_first": True},
        noise(13, 32, 32).transpose(1, 2, 0),
    ),
    (
        "value-range",
        file("a.png", TWELVE),
        [],
        {},
        {"value_range": (0, 4095)},
        np.rint(TWELVE / 4095 * 255)[..., None].repeat(3, 2),
    ),
    ("value-range", tiff(TWELVE), SCALED, KEEP, {"value_range": (0, 4095)}, TWELVE[..., None] / 4095),
    ("value-range", tiff(RAMP), SCALED, KEEP, {"value_range": (0, 1)}, RAMP[..., None]),
    ("value-range", tiff(SIGNED), SCALED, KEEP, {"value_range": (-1000, 1550)}, (SIGNED[..., None] + 1000) / 2550),
    ("no-data", tiff(np.float32([[1, 2, np.nan, 4]])), [], KEEP, {"nodata_fill": 0}, [[[1], [2], [0], [4]]]),
    (
        "no-data",
        tiff(np.int16([[1, -9999]]), extratags=[(42113, "s", 0, "-9999")]),
        [],
        KEEP,
        {"nodata_fill": 7},
        [[[1], [7]]],
    ),
    (
        "bands-left-out",
        tiff(BANDS, photometric="rgb", extrasamples=[0]),
        [],
        {},
        {"bands": [3, 2, 1]},
        BANDS[..., :0:-1],
    ),
    ("bands-left-out", file("a.npy", BANDS), [], {}, {"color": "keep"}, BANDS),
    ("pages-left-out", pages("a.tif"), [], {"color": "gray"}, {"page": 2}, PAGES[2][..., None]),
    ("pages-left-out", pages("a.gif"), [], {"color": "gray"}, {"page": 4}, PAGES[4][..., None]),
    ("transparent", file("a.png", DRAWING), [], {}, {"background": 255}, 255 - DRAWING[..., [3, 3, 3]]),
    (
        "transparent",
        file("a.webp", DRAWING, lossless=True),
        [],
        {},
        {"background": (9, 0, 99)},
        (1 - SHAPE)[..., None] * (9, 0, 99),
    ),
    (
        "channels-first",
        file("a.npy", noise(3, 64, 64)),
        [],
        KEEP,
        {"channels_first": True},
        noise(3, 64, 64).transpose(1, 2, 0),
    ),
]


@pytest.mark.parametrize(("kind", "make", "steps", "doubtful", "settling", "expected"), CASES)
def test_a_doubt_warns_once_and_its_option_settles_it(tmp_path, kind, make, steps, doubtful, settling, expected):
    data, (option,) = pf.scan_files([make(tmp_path)] * 3), settling
    loader = pf.Loader(data, steps, decode=pf.Decode(**doubtful), cache=tmp_path / "cache")
    with pytest.warns(pf.PixfeedWarning, match=rf"a\.\w+ .*{option}=") as seen:
        list(loader), list(loader)
    assert len(seen) == 1
    assert {found.kind for found in pf.check(loader).findings} == {kind, "duplicate"}
    loader = pf.Loader(data[:1], steps, decode=pf.Decode(**doubtful | settling), cache=tmp_path / "cache")
    with warnings.catch_warnings(action="error"):
        for (batch,) in loader, loader:
            np.testing.assert_allclose(batch["image"][0], expected, atol=1e-6)
    assert not pf.check(loader).findings


@pytest.mark.parametrize(
    ("make", "kind", "advice", "options", "expected"),
    [
        (tiff(RAMP), "no-white", "value_range", {"value_range": (0, 1)}, GREY),
        (
            file("a.npy", noise(3, 64, 64)),
            "bands",
            "channels_first",
            {"channels_first": True},
            noise(3, 64, 64).transpose(1, 2, 0),
        ),
        (
            file("a.npy", noise(3, 9, 300)),
            "bands",
            "channels_first",
            {"channels_first": True},
            noise(3, 9, 300).transpose(1, 2, 0),
        ),
        (
            tiff(noise(6, 8, 13), planarconfig="contig"),
            "bands",
            r"bands=",
            {"bands": [12, 0, 5, 5, 1]},
            noise(6, 8, 13)[..., [12, 0, 5, 5, 1]],
        ),
    ],
)
def test_an_errors_advice_gives_the_right_pixels(tmp_path, make, kind, advice, options, expected):
    with pytest.raises(pf.PixfeedError, match=advice) as error:
        load(path := make(tmp_path))
    assert [error.value.kind] == [found.kind for found in pf.check(path).errors] == [kind]
    assert np.array_equal(load(path, **options), expected)


def test_options_reach_jpeg_and_png_files(tmp_path):
    cv2.imwrite(str(tmp_path / "deep.png"), (deep := noise(6, 8, 3, np.uint16))[..., ::-1])
    assert np.array_equal(load(tmp_path / "deep.png", bands=[2, 0], depth=16), deep[..., [2, 0]])
    photo = save(tmp_path / "a.jpg", noise(20, 20))
    assert np.array_equal(load(photo, bands=[1]), np.asarray(Image.open(photo))[..., 1:2])
    keyed = save(tmp_path / "keyed.png", Image.fromarray(SHAPE * 9), transparency=0)
    assert np.array_equal(load(keyed, background=200)[..., 0], np.where(SHAPE, 9, 200))
    soft = Image.fromarray(noise(6, 8, 4))
    expected = Image.alpha_composite(Image.new("RGBA", soft.size, (50, 100, 150)), soft).convert("RGB")
    assert np.array_equal(load(save(tmp_path / "soft.png", soft), background=(50, 100, 150)), expected)
    for options, message in ({"bands": [3]}, "channels 0 to 2, and not 3"), ({"page": 1}, "pages 0 to 0, and not 1"):
        with pytest.raises(pf.PixfeedError, match=message):
            load(photo, **options)


def test_overviews_are_not_pages(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for page in PAGES[:2]:
            writer.write(page, metadata=None)
            writer.write(page[::2, ::2], subfiletype=1, metadata=None)
    assert np.array_equal(load(tmp_path / "a.tif", page=1, color="gray")[..., 0], PAGES[1])


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".webp", ".npy"])
@pytest.mark.parametrize("color", [(0, 0, 0), (255, 0, 0)])
def test_a_mask_whose_object_is_in_alpha(suffix, color):
    mask = np.dstack([np.full((6, 8, 3), color, np.uint8), 255 * SHAPE])
    data = one_pair(noise(6, 8), mask, mask_suffix=suffix)
    if suffix == ".webp":
        save(data[0]["mask_path"], mask, lossless=True, exact=True)
    with pytest.raises(pf.PixfeedError, match=r"Decode\(mask_channel=3\)"):
        first_batch(data, [T.CenterCrop(1)])
    assert [found.kind for found in pf.check(data).errors] == ["mask-channel"]
    for step in T.MaskBinary(), T.MaskSoft():
        assert np.array_equal(first_batch(data, [step], decode=pf.Decode(mask_channel=3))["mask"][0], SHAPE)


def test_a_mask_of_two_channels_and_a_soft_one_in_alpha():
    data = one_pair(noise(6, 8), np.dstack([1 - SHAPE, SHAPE]), mask_suffix=".npy")
    with pytest.raises(pf.PixfeedError, match="mask_channel"):
        first_batch(data)
    assert np.array_equal(first_batch(data, decode=pf.Decode(mask_channel=1))["mask"][0], SHAPE)
    with pytest.warns(pf.PixfeedWarning, match="mask_channel=3"):
        first_batch(one_pair(noise(6, 8), DRAWING), [T.MaskSoft()])


@pytest.mark.parametrize(("suffix", "wrong", "right"), [(".png", 127, 0), (".bmp", 127, 0), (".jpg", 0, 127)])
def test_a_threshold_that_does_not_suit_the_mask(suffix, wrong, right):
    (mask := Image.fromarray(SHAPE)).putpalette([0, 0, 0, 255, 255, 255])
    data = one_pair(noise(6, 8), mask.convert("L") if suffix == ".jpg" else mask, mask_suffix=suffix)
    with pytest.warns(pf.PixfeedWarning, match=rf"Use MaskBinary\({right or ''}\)"):
        first_batch(data, [T.MaskBinary(wrong)])
    assert "mask-threshold" in [found.kind for found in pf.check(pf.Loader(data, [T.MaskBinary(wrong)])).warnings]
    with warnings.catch_warnings(action="error"):
        assert np.array_equal(first_batch(data, [T.MaskBinary(right)])["mask"][0], SHAPE)


def test_many_bands_go_through_steps_stats_preview_and_tiles(tmp_path):
    data = pf.scan_files(tiff(bands := noise(20, 30, 13, np.uint16) // 16, planarconfig="contig")(tmp_path))
    decode, means = pf.Decode(**KEEP, value_range=(0, 4095)), tuple(bands.mean(axis=(0, 1)) / 4095)
    assert pf.stats(pf.Loader(data, decode=decode))["mean"] == pytest.approx(means)
    steps = [T.RandomRotate90(), T.Resize(40), T.GaussianNoise(0, 0.01), T.Normalize(means)]
    batch = (loader := pf.Loader(data, steps, decode=decode)).batch_at(0, 0)
    assert batch["image"].shape[3] == 13 and abs(batch["image"].mean(axis=(0, 1, 2))).max() < 0.003
    assert 100 < np.asarray(loader.preview(1))[20:140, 20:140].mean() < 155
    ((_, result),) = pf.predict_tiles(data, lambda tiles: tiles, size=16, overlap=2, decode=decode)
    assert np.array_equal(result[0], bands)


def test_the_command_line_takes_every_option(run, tmp_path):
    (tmp_path / "data").mkdir()
    tiff(np.dstack([TWELVE] * 5), planarconfig="contig")(tmp_path / "data")
    options = ["--decode", "bands=4,0", "--decode", "value_range=0,4095", "--decode=depth=16", "--decode=exif=false"]
    assert "--decode NAME=VALUE" in run("check", "data").out
    assert run("check", "data", "--strict", *options).code == 0
    assert json.loads(run("stats", "data", "--json", *options).out)["mean"] == pytest.approx([0.5, 0.5], abs=1e-3)
    assert run("preview", "data", *options).code == run("bench", "data", "--seconds", 0.1, *options).code == 0
    assert "must be NAME=VALUE" in run("check", "data", "--decode", "band=1").err


@pytest.mark.parametrize(
    "options",
    [
        *("value_range=(1, 1)", "value_range=4095", "bands=[]", "bands=[-1]", "bands=[1], color='gray'", "page=-1"),
        *("background=300", "background=(1, 2)", "nodata_fill=float('nan')", "mask_channel='a'", "channels_first=1"),
    ],
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(pf.PixfeedError, match=r"^Decode: "):
        eval(f"pf.Decode({options})")


def test_options_are_saved_with_a_pipeline(tmp_path):
    decode = pf.Decode(value_range=(0, 1), bands=[2, 1], page=0, background=(1, 2, 3), nodata_fill=0.5, mask_channel=3)
    pf.Pipeline([], decode=decode).save(tmp_path / "a.json")
    assert pf.Pipeline.load(tmp_path / "a.json").decode == decode


@pytest.mark.parametrize(
    ("doubtful", "meant", "kept"),
    [
        ("Normalize((123.7, 116.3, 103.5))", "scale=1;", "Normalize((123.7, 116.3, 103.5), scale=1 / 255)"),
        ("RandomCrop(256, 256)", r"RandomCrop\(\(256, 256\)\)", "RandomCrop(256, padding=(256, 256))"),
    ],
)
def test_a_step_that_was_probably_meant_otherwise_warns(doubtful, meant, kept):
    with pytest.warns(pf.PixfeedWarning, match=meant):
        step = eval(doubtful, vars(T).copy())
    with warnings.catch_warnings(action="error"):
        data, silent = one_pair(noise(6, 8), SHAPE), eval(kept, vars(T).copy())
    assert np.array_equal(first_batch(data, [step])["image"], first_batch(data, [silent])["image"])


def test_no_name_commands_a_terminal(tmp_path):
    data = pf.scan_files([save(tmp_path / "\x1b[2J\n.png", TWELVE), save(tmp_path / "\x1b[2J.png", noise(3, 3))])
    with pytest.warns(pf.PixfeedWarning) as seen, pytest.raises(pf.PixfeedError, match="one size") as error:
        first_batch(data), first_batch(data, batch_size=2)
    assert all("\x1b" not in text and r"\x1b[2J" in text for text in (str(seen[0].message), str(error.value)))


@needs_shared
def test_no_real_photo_raises_a_doubt():
    folders = [folder for folder in SHARED.iterdir() if folder.is_dir() and folder.name != "tiff"]
    warned = [found for folder in folders for found in pf.check(pf.scan_files(folder)).warnings]
    doubted = [found.path.rpartition("/")[2] for found in warned if found.kind not in ("duplicate", "exif-turned")]
    assert doubted == ["tm3n3p02.png"]  # one colour, with its picture in its transparency
