from pathlib import Path

import pytest


@pytest.fixture
def make(tmp_path):
    """Creates empty files, and folders for names that end in a slash: scans look at names only."""

    def make(*names):
        for name in names:
            path = tmp_path / name
            (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
            path.touch()
        return tmp_path

    return make


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape"))
        return path

    return write


@pytest.fixture
def rows(tmp_path):
    """A dataset's rows as tuples, with paths relative to the test's folder."""

    def short(key, value):
        return value.removeprefix(f"{tmp_path}/") if key in ("path", "mask_path") else value

    return lambda dataset: [tuple(short(*item) for item in row.items()) for row in dataset]


@pytest.fixture
def shared():
    folder = Path(__file__).parents[3] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real datasets in ../shared are absent")
    return folder
