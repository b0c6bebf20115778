"""Each resize convention against the library that it is named after."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import SHARED, at_level, first_batch, largest_difference, load, needs_shared, noise, one_pair, transform
from support.formulas import tf1_bilinear, tf1_nearest
from support.strategies import levels, sizes

from pixfeed import transforms as T

any_sizes = st.one_of(sizes, st.tuples(st.integers(1, 400), st.integers(1, 400)))
smooth = st.sampled_from(["bilinear", "bicubic"])
PILLOW = {"nearest": Image.NEAREST, "bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC}
OPENCV = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}


def each_channel(resize, pixels):
    return np.dstack([resize(np.ascontiguousarray(pixels[..., channel])) for channel in range(pixels.shape[2])])


def by_pillow(pixels, size, interpolation):
    return each_channel(lambda plane: Image.fromarray(plane).resize(size[::-1], PILLOW[interpolation]), pixels)


def by_opencv(pixels, size, interpolation):
    return each_channel(lambda plane: cv2.resize(plane, size[::-1], interpolation=OPENCV[interpolation]), pixels)


def by_tf2(pixels, size, interpolation):
    return pytest.importorskip("tensorflow").image.resize(pixels, size, interpolation).numpy()


def by_tf1(pixels, size, interpolation):
    return pytest.importorskip("tensorflow").compat.v1.image.resize(pixels, size, interpolation).numpy()


def by_formula(pixels, size, interpolation):
    return tf1_nearest(pixels, size) if interpolation == "nearest" else tf1_bilinear(pixels, size)


def by_torch(pixels, size, interpolation):
    torch = pytest.importorskip("torch")
    planes = torch.from_numpy(pixels.astype(np.float32)).permute(2, 0, 1)[None]
    return (
        torch.nn.functional.interpolate(planes, size, mode=interpolation, align_corners=True)[0]
        .permute(1, 2, 0)
        .numpy()
    )


# convention, oracle, interpolation, tolerance in 8-bit levels
CASES = [
    ("pillow", by_pillow, "nearest", 0),
    ("pillow", by_pillow, "bilinear", 1),
    ("pillow", by_pillow, "bicubic", 2),
    ("opencv", by_opencv, "nearest", 0),
    ("opencv", by_opencv, "bilinear", 1),
    ("opencv", by_opencv, "bicubic", 1),
    ("tf1", by_formula, "nearest", 0),
    ("tf1", by_formula, "bilinear", 0),
    ("tf1", by_tf1, "bicubic", 1e-3),
    ("tf2", by_tf2, "nearest", 0),
    ("tf2", by_tf2, "bilinear", 1e-3),
    ("tf2", by_tf2, "bicubic", 1e-3),
    ("align_corners", by_torch, "bilinear", 1e-3),
    ("align_corners", by_torch, "bicubic", 1e-3),
]
every_case = pytest.mark.parametrize(("convention", "oracle", "interpolation", "tolerance"), CASES)


@every_case
@given(size=any_sizes, target=any_sizes, channels=st.sampled_from([1, 2, 3, 3, 4, 7, 11]), level=levels)
def test_noise_of_any_size(convention, oracle, interpolation, tolerance, size, target, channels, level):
    pixels = noise(*size, channels)
    expected = oracle(pixels, target, interpolation)
    with at_level(level):
        ours = transform(pixels, [T.Resize(target, interpolation=interpolation, convention=convention)])
    assert ours.dtype == expected.dtype or size == target
    assert largest_difference(ours, expected) <= tolerance


@needs_shared
@every_case
def test_real_photos(convention, oracle, interpolation, tolerance):
    for number, path in enumerate(sorted(SHARED.glob("imagenet/*"))[::8]):
        target = [(224, 224), (97, 301), (600, 512)][number % 3]
        expected = oracle(np.asarray(Image.open(path).convert("RGB")), target, interpolation)
        ours = load(path, [T.Resize(target, interpolation=interpolation, convention=convention)], exif=False)
        assert largest_difference(ours, expected) <= tolerance, path


@pytest.mark.parametrize(("convention", "oracle"), [("pillow", by_pillow), ("opencv", by_opencv)])
@given(size=sizes, target=sizes, interpolation=smooth)
def test_floats_and_16_bits(convention, oracle, size, target, interpolation):
    steps = [T.Resize(target, interpolation=interpolation, convention=convention)]
    floats = noise(*size).astype(np.float32) / 255
    assert largest_difference(transform(floats, steps), oracle(floats, target, interpolation)) <= 1e-4
    # Mid-range values, since Pillow does not clip 16-bit overshoot as it does 8-bit.
    deep = noise(*size, dtype=np.uint16) // 16 + 30000
    ours = transform(deep, steps)
    assert ours.dtype == np.uint16
    assert largest_difference(ours, oracle(deep, target, interpolation)) <= 1


@pytest.mark.parametrize(("convention", "oracle"), [case[:2] for case in CASES if case[2] == "nearest"])
@given(size=any_sizes, target=any_sizes, interpolation=smooth)
def test_masks_take_the_conventions_nearest_pixel(convention, oracle, size, target, interpolation):
    mask = noise(*size, 1)
    dataset = one_pair(noise(*size), mask[..., 0])
    batch = first_batch(dataset, [T.Resize(target, interpolation=interpolation, convention=convention)])
    assert np.array_equal(batch["mask"][0], oracle(mask, target, "nearest")[..., 0])


@given(any_sizes, any_sizes)
def test_aligned_corners_take_the_nearest_pixel_as_tensorflow_does(size, target):
    resize, pixels = pytest.importorskip("tensorflow").compat.v1.image.resize, noise(*size)
    ours = transform(pixels, [T.Resize(target, interpolation="nearest", convention="align_corners")])
    assert np.array_equal(ours, resize(pixels, target, "nearest", align_corners=True))


@pytest.mark.parametrize("size", [(3000, 7), (7, 3000), (1500, 1100)])
@pytest.mark.parametrize(("interpolation", "tolerance"), [("bilinear", 1), ("bicubic", 2)])
def test_strong_shrinking(simd_level, size, interpolation, tolerance):
    pixels = noise(*size)
    ours = transform(pixels, [T.Resize((9, 11), interpolation=interpolation)])
    assert largest_difference(ours, by_pillow(pixels, (9, 11), interpolation)) <= tolerance
