"""An export's index describes the files that it was written for, or does not exist."""

import subprocess
import sys

import numpy as np
import pytest
from support import noise, save
from support.fields import NAMES, with_fields

import pixfeed as pf

KILLED = """
import os, sys, pixfeed.cli
left = int(sys.argv.pop())
def count(event, arguments):
    global left
    if event in ("open", "os.rename") and ".pixfeed-" in str(arguments[0]):
        if not (left := left - 1):
            os._exit(9)
sys.addaudithook(count)
pixfeed.cli.main()"""


@pytest.fixture
def export(run, tmp_path):
    """Each image's colour tells its class."""
    for label in range(4):
        save(tmp_path / f"data/{label}/a.png", np.full((8, 8, 3), 50 * label, np.uint8))
    command = ["export", "data", "--out", "out", "--format", "png", "--size", "4", "--overwrite"]
    assert run(*command).code == 0
    return command


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def labels_are_right(index):
    batch = pf.Loader(pf.scan(index)).to_arrays()
    return batch["image"][:, 0, 0, 0].tolist() == (50 * batch["label"]).tolist()


def test_a_bad_source_leaves_the_earlier_export_whole(run, export, tmp_path):
    before = files(tmp_path / "out")
    for number in range(40):
        save(tmp_path / f"data/0/{number}.png", noise(8, 8))
    (tmp_path / "data/0/7.png").write_bytes(b"")
    for seed in range(4):
        assert run(*export, "--seed", seed).code == 2
        assert files(tmp_path / "out") == before


def test_a_kill_at_any_point_leaves_a_true_index_or_none_and_a_rerun_clears_up(run, export, tmp_path):
    before, outcomes = files(tmp_path / "out"), set()
    for point in 1, 4, 6, 7, 9, 11:
        assert subprocess.run([sys.executable, "-c", KILLED, *export, "--seed", "1", str(point)]).returncode == 9
        outcomes.add(exists := (tmp_path / "out/index.csv").exists())
        assert not exists or labels_are_right(tmp_path / "out/index.csv")
        assert run(*export).code == 0
        assert files(tmp_path / "out") == before
    assert outcomes == {True, False}


def test_no_scan_of_the_folder_meets_an_earlier_exports_files(run, export, tmp_path):
    with_fields(tmp_path / "pairs", [(6, 7)] * 5)
    assert run(export[0], "pairs/images", *export[2:]).code == 0
    assert len(pf.scan(tmp_path / "out")) == 5 and "mask_path" in pf.scan(tmp_path / "out")[0]
    assert "6 files of an earlier export" in run(*export).err
    assert list(pf.scan(tmp_path / "out")) == [{"path": f"{tmp_path}/out/images/00000{n}.png"} for n in range(4)]
    assert len(files(tmp_path / "out/.pixfeed-earlier")) == 6


def test_an_error_in_a_users_function_is_not_put_down_to_the_index(run, export, tmp_path):
    (tmp_path / "mine_that_fails.py").write_text(
        "import pixfeed as pf\nloader = pf.Loader(pf.scan('data'), [lambda sample: open('nope.json')])"
    )
    assert "nope.json" in run("export", "--recipe", "mine_that_fails:loader", "--out", "other").err


def test_every_field_is_exported(run, tmp_path):
    data = with_fields(tmp_path / "data", [(6, 7)])
    (tmp_path / "mine_with_fields.py").write_text(
        "import pathlib, pixfeed, support.fields as f\nloader = pixfeed.Loader(f.scan_fields(pathlib.Path('data')))"
    )
    assert run("export", "--recipe", "mine_with_fields:loader", "--out", "out").code == 0
    expected = pf.Loader(data).batch_at(0, 0)
    for name, folder in zip(NAMES, ["images", "masks", *(f"fields/{name}" for name in NAMES[2:])], strict=True):
        assert np.array_equal(np.load(tmp_path / f"out/{folder}/000000.npy"), expected[name][0])
