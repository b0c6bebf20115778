"""The core under sanitizers, and its NEON build under emulation. `./run test --all` includes these."""

import contextlib
import functools
import itertools
import os
import platform
import subprocess
from unittest import mock

import pytest
from support import fresh_folder, native, pairs
from transforms.test_step_contract import EXAMPLES, SIZES

import pixfeed as pf
from pixfeed import _native
from pixfeed.pixel_types import TYPES
from pixfeed.transforms.track import Track

pytestmark = [
    pytest.mark.skipif(not os.environ.get("PIXFEED_TEST_ALL"), reason="compiles the core again; use ./run test --all"),
    pytest.mark.timeout(1500),
]


def sanitized(sanitizers, targets):
    return native.build(
        sanitizers.replace(",", "-"), targets, "CMAKE_CXX_COMPILER=clang++", f"PIXFEED_SANITIZE={sanitizers}"
    )


@functools.cache
def effect_calls():
    """Every call of an effect that the steps' contract examples make, as lines for levels_test."""
    lines, shapes = [], []
    real_effect, real_method = _native.effect, Track.effect

    def method(track, *arguments, **options):
        shapes.append((track.channels, TYPES.index(track.dtype), track.size.T.tolist()))
        real_method(track, *arguments, **options)

    def effect(name, table, constants):
        channels, kind, sizes = shapes[-1]
        for size, row in zip(sizes, table.tolist(), strict=True):
            if row[0]:
                numbers = channels, kind, *size, len(row), *row, len(constants), *constants.tolist()
                lines.append(" ".join([name, *map(repr, numbers)]))
        return real_effect(name, table, constants)

    dataset = pairs(fresh_folder(), SIZES)
    with mock.patch.object(Track, "effect", method), mock.patch.object(_native, "effect", effect):
        for step, decode in itertools.product(EXAMPLES, [pf.Decode(), pf.Decode("gray"), pf.Decode(depth=16)]):
            with contextlib.suppress(pf.PixfeedError):  # not every step suits every kind of image
                list(pf.Loader(dataset, [step], decode=decode, prefetch=0))
    assert len({line.split()[0] for line in lines}) >= 10
    return "\n".join(lines)


def digests(*command):
    output = subprocess.check_output(command, input=effect_calls(), text=True)
    return dict(line.split() for line in output.splitlines())


@pytest.fixture(scope="module")
def this_processor():
    return digests(sanitized("address,undefined", ["levels_test"]) / "levels_test")


def test_every_level_gives_the_same_bytes_and_stays_in_bounds(this_processor):
    assert list(this_processor) == _native.simd_levels()
    assert len(set(this_processor.values())) == 1


@pytest.mark.skipif(platform.machine() != "x86_64", reason="NEON is tested natively here")
def test_neon_gives_those_bytes_too(this_processor):
    cross = "CMAKE_SYSTEM_NAME=Linux", "CMAKE_SYSTEM_PROCESSOR=aarch64", "CMAKE_CXX_COMPILER=aarch64-linux-gnu-g++"
    options = "CMAKE_BUILD_TYPE=Release", "CMAKE_EXE_LINKER_FLAGS=-static", "PIXFEED_PIXELS_ONLY=ON"
    folder = native.build("aarch64", ["levels_test"], *cross, *options)
    assert digests("qemu-aarch64", folder / "levels_test") == dict.fromkeys(
        ["baseline", "neon"], this_processor["baseline"]
    )


@pytest.mark.parametrize("sanitizers", ["address,undefined", "thread"])
def test_jobs_on_many_threads(tmp_path, sanitizers):
    files = [*native.png_samples(), *native.jpeg_samples(170, 150)]
    files += [data[: len(data) // 2] for data in files[::5]]
    for number, data in enumerate(files):
        (tmp_path / str(number)).write_bytes(data)
    (cache := tmp_path / "cache").mkdir()
    (cache / "usage").write_bytes(bytes(8))
    paths = [tmp_path / str(number) for number in range(len(files) + 1)]
    # Without address randomisation, whose range on recent kernels is more than older sanitizers can map.
    command = ["setarch", "-R", sanitized(sanitizers, ["jobs_test"]) / "jobs_test", cache, *paths]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert list(cache.glob("*.pixels"))
