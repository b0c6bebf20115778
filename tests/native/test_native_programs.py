"""The core under sanitizers, and its NEON build under emulation. `./run test --all` includes these."""

import os
import platform
import subprocess

import pytest
from support import native

from pixfeed import _native

pytestmark = [
    pytest.mark.skipif(not os.environ.get("PIXFEED_TEST_ALL"), reason="compiles the core again; use ./run test --all"),
    pytest.mark.timeout(1500),
]


def sanitized(sanitizers, targets):
    return native.build(
        sanitizers.replace(",", "-"), targets, "CMAKE_CXX_COMPILER=clang++", f"PIXFEED_SANITIZE={sanitizers}"
    )


def digests(*command):
    output = subprocess.check_output(command, input=native.effect_calls(), text=True)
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
