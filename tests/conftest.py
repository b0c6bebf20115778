import os
import sys
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings
from support import noise, pairs, save

import pixfeed as pf
from pixfeed import _native
from pixfeed.cli import main

settings.register_profile(
    "quick", max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=2000, derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(params=_native.simd_levels())
def simd_level(request):
    """Runs a test once at each level of vector instructions that this processor has."""
    before = _native.simd_level()
    _native.use_simd_level(request.param)
    yield request.param
    _native.use_simd_level(before)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command line in tmp_path."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pixfeed", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        return Outcome(end.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def street(tmp_path_factory):
    """Eleven images of different sizes, with masks."""
    return pairs(tmp_path_factory.mktemp("street"), [(20 + number, 36 - number) for number in range(11)])


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Ten images in classes of six, three and one."""
    folder = tmp_path_factory.mktemp("photos")
    for number, name in enumerate("aaaaaabbbc"):
        save(folder / f"{name}/{number}.png", noise(18 + number, 24, seed=number))
    return pf.scan_classes(folder)
