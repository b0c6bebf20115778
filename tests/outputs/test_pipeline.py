import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from PIL import Image
from support import FIXTURES, first_batch, fresh_folder, noise, save
from support.strategies import datasets, seeds, step_lists

import pixfeed as pf
from pixfeed import transforms as T

STORED = pf.Pipeline(
    [
        T.MaskColors({(128, 0, 0): 1, (0, 0, 0): 0}),
        T.MaskMap({1: 300}),
        T.Resize(24, max_size=40, interpolation="bicubic", convention="tf2"),
        T.PadTo("largest", multiple=8, remainder=1, fill=(1, 2, 3)),
        T.Views([[T.CenterCrop(2)], [T.RandomHorizontalFlip(1), T.RandomResizedCrop((2, 2))]]),
        T.SubtractImage(np.arange(12).reshape(2, 2, 3) / 3),
        T.Normalize.preset("caffe"),
    ],
    decode=pf.Decode(exif=False, dct="fast"),
    layout="NCHW",
    dtype="float16",
)


def reloaded(pipeline):
    pipeline.save(file := fresh_folder() / "steps.json")
    return pf.Pipeline.load(file)


def test_the_first_version_still_loads():
    assert pf.Pipeline.load(FIXTURES / "steps-1.json") == STORED


@given(datasets(max_size=1), step_lists, seeds)
def test_serving_gives_the_loaders_bytes(data, steps, seed):
    loader = pf.Loader(data, steps, seed=seed, layout="NCHW", decode=pf.Decode(dct="fast", draft=True))
    pipeline = reloaded(pf.Pipeline.of(loader))
    assert pipeline.transforms == tuple(steps)
    with open(data[0]["path"], "rb") as file:
        ours, theirs = pipeline.apply(file.read(), seed=seed)["image"], loader.batch_at(0, 0)["image"]
    assert (ours.dtype, ours.shape, ours.tobytes()) == (theirs.dtype, theirs.shape, theirs.tobytes())


@pytest.mark.parametrize("color", ["rgb", "gray", "keep"])
@pytest.mark.parametrize("pixels", [noise(9, 12), noise(9, 12, 0), noise(9, 12, 4), noise(9, 12, 0, np.uint16)])
def test_an_array_is_taken_as_its_file_is(tmp_path, pixels, color):
    steps, decode = [T.Resize(5), T.Normalize(0.5)], pf.Decode(color=color)
    expected = first_batch(pf.scan_files(save(tmp_path / "a.png", pixels)), steps, decode=decode)["image"]
    assert np.array_equal(pf.Pipeline(steps, decode=decode).apply(np.asfortranarray(pixels))["image"], expected)


def test_orientation_is_obeyed_and_the_result_can_be_restored(tmp_path):
    (exif := Image.Exif())[274] = 6
    file = save(tmp_path / "a.webp", noise(9, 12), exif=exif, lossless=True).read_bytes()
    batch = pf.Pipeline([T.RandomVerticalFlip(1), T.Pad(2), T.OneHot(3)]).apply(file)
    assert np.array_equal(pf.restore(batch, batch["image"])[0], np.rot90(noise(9, 12), -1))
    assert pf.source_sizes(pf.Pipeline([], decode=pf.Decode(exif=False)).apply(file)) == [(9, 12)]


def test_threads_may_share_a_pipeline():
    pipeline, images = pf.Pipeline([T.RandomHorizontalFlip(1)]), [noise(30, 40, seed=seed) for seed in range(24)]
    with ThreadPoolExecutor(4) as threads:
        for image, batch in zip(images, threads.map(pipeline.apply, images), strict=True):
            assert np.array_equal(batch["image"][0], image[:, ::-1])


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (b"", "in memory is empty"),
        (b"<html>", "is text"),
        (np.zeros((3, 20, 20), np.uint8), r"shape \(3, 20, 20\)"),
        ("a.jpg", "not a str"),
        (Image.new("P", (4, 4)), "not a Image"),
    ],
)
def test_bad_images_are_refused(image, message):
    with pytest.raises(pf.PixfeedError, match=message):
        pf.Pipeline([]).apply(image)


def test_own_code_is_refused_and_the_old_file_stays(tmp_path):
    def darken(sample):
        return sample

    class Resize(T.Resize):
        pass

    (file := tmp_path / "steps.json").write_text("before")
    for step, name in (darken, "darken"), (T.Views([[darken]]), "darken"), (Resize(4), "Resize"):
        with pytest.raises(pf.PixfeedError, match=f"{name} is not one of pixfeed's own steps"):
            pf.Pipeline([step]).save(file)
    assert file.read_text() == "before"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2"),
        ({"format": "other"}, "not written by"),
        ({"steps": [{"step": "Swirl", "arguments": {}}]}, "no step 'Swirl'"),
        ({"steps": [{"step": "__class__", "arguments": {}}]}, "no step"),
        ({"steps": [{"step": "Pad", "arguments": {"padding": 1, "mode": 2}}]}, "no argument 'mode'"),
        ({"steps": [{"step": "Pad", "arguments": {"padding": -1}}]}, "padding is -1"),
        ({"steps": [{"step": "Pad", "arguments": {}}]}, "damaged"),
        ({"steps": [{"step": "Pad", "arguments": []}]}, "damaged"),
        ({"steps": ["os.system"]}, "neither a step"),
        ({"steps": [{"array": "", "dtype": "object", "shape": [1]}]}, "has the keys"),
        ({"steps": [{"array": "", "dtype": "uint8", "shape": [10**12]}]}, "damaged"),
        ({"steps": None}, "damaged"),
        ({"decode": {"color": "cmyk"}}, "color is 'cmyk'"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, change, message):
    (file := tmp_path / "bad.json").write_text(json.dumps(json.loads((FIXTURES / "steps-1.json").read_text()) | change))
    with pytest.raises(pf.PixfeedError, match=rf"bad\.json.*{message}"):
        pf.Pipeline.load(file)


def test_text_as_editors_save_it_loads_and_half_a_file_does_not(tmp_path):
    text = (FIXTURES / "steps-1.json").read_text()
    (file := tmp_path / "steps.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert pf.Pipeline.load(file) == STORED
    for broken in text[:200], "[" * 100_000, "":
        file.write_text(broken)
        with pytest.raises(pf.PixfeedError, match="damaged"):
            pf.Pipeline.load(file)
