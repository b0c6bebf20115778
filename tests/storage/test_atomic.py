"""Every writer's files appear whole, and a failure names the file."""

import subprocess
import sys

import pytest
from support import pairs

WRITES = {"to_csv": "pf.scan('data').to_csv('out/a')", "Pipeline.save": "pf.Pipeline([]).save('out/a')"}


def python(folder, *lines):
    program = "\n".join(["import os, resource, pixfeed as pf", *lines])
    return subprocess.run([sys.executable, "-c", program], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_rerun_clears_away_a_killed_write_and_a_failed_one_names_its_file(tmp_path, write):
    pairs(tmp_path / "data", [(2, 2)] * 3)
    (out := tmp_path / "out").mkdir()
    assert python(tmp_path, "os.fsync = lambda _: os._exit(9)", write).returncode == 9
    assert [path.suffix for path in out.iterdir()] == [".tmp"]
    assert python(tmp_path, write).returncode == 0
    whole = (out / "a").read_bytes()
    failed = python(tmp_path, "resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))", write)
    assert f"PixfeedError: Cannot write {out}/a: File too large" in failed.stderr
    assert [path.read_bytes() for path in out.iterdir()] == [whole]
