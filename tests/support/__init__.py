"""Test data and short cuts that several test modules share."""

import contextlib
import itertools
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pixfeed as pf
from pixfeed import _native

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real datasets in ../shared/data are absent")

_scratch = tempfile.TemporaryDirectory(prefix="pixfeed-tests-")
_serial = itertools.count()


def fresh_folder():
    """For Hypothesis tests, whose examples would otherwise share one tmp_path."""
    folder = Path(_scratch.name) / str(next(_serial))
    folder.mkdir()
    return folder


def noise(height, width, channels=3, dtype=np.uint8, seed=0):
    """Full-range noise, the hardest input for a resampler or a codec."""
    shape = (height, width, channels) if channels else (height, width)
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def blobs(height, width, ids=(0, 1, 2, 7), seed=0):
    """A mask of 3x3 blocks."""
    coarse = np.random.default_rng(seed).choice(ids, (height // 3 + 1, width // 3 + 1))
    return coarse.repeat(3, 0).repeat(3, 1)[:height, :width].astype(np.uint8 if max(ids) < 256 else np.uint16)


def save(path, pixels, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, pixels)
    else:
        (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def pairs(folder, sizes, suffix=".png", **options):
    """A dataset of noise images with masks."""
    for number, size in enumerate(sizes):
        save(folder / f"images/{number:03}{suffix}", noise(*size, seed=number), **options)
        save(folder / f"masks/{number:03}.png", blobs(*size, seed=number))
    return pf.scan_pairs(folder / "images", folder / "masks")


def one_pair(image, mask, image_suffix=".png", mask_suffix=".png"):
    folder = fresh_folder()
    save(folder / f"images/a{image_suffix}", image)
    save(folder / f"masks/a{mask_suffix}", mask)
    return pf.scan_pairs(folder / "images", folder / "masks")


def first_batch(dataset, steps=(), **options):
    return pf.Loader(dataset, steps, **options).batch_at(0, 0)


def load(path, steps=(), **decode):
    """One file's pixels."""
    return first_batch(pf.scan_files([path]), steps, decode=pf.Decode(**decode))["image"][0]


def transform(pixels, steps):
    """An array's pixels after the steps."""
    return load(save(fresh_folder() / "a.npy", pixels), steps, color="keep", depth="keep")


def assert_same_batches(ours, theirs):
    ours, theirs = list(ours), list(theirs)
    assert len(ours) == len(theirs)
    for one, other in zip(ours, theirs, strict=True):
        assert one.keys() == other.keys()
        for key in one:
            a, b = np.asarray(one[key]), np.asarray(other[key])
            assert (a.dtype, a.shape) == (b.dtype, b.shape), key
            assert a.tobytes() == b.tobytes(), f"{key}: {np.count_nonzero(a != b)} of {a.size} values differ"


def largest_difference(ours, theirs):
    assert np.shape(ours) == np.shape(theirs)
    return np.abs(np.asarray(ours, np.float64) - np.asarray(theirs, np.float64)).max()


@contextlib.contextmanager
def at_level(level):
    before = _native.simd_level()
    _native.use_simd_level(level)
    try:
        yield
    finally:
        _native.use_simd_level(before)
