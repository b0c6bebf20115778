import os

import pytest
from support import noise, pairs, save

import pixfeed as pf

os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")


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
