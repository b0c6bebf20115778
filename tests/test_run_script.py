"""`./run` on a machine that lacks the compiler and the headers, with stand-ins for the system's commands."""

import os
import shutil
import subprocess
import sys

from support import ROOT


def test_without_the_rights_it_prints_the_line_to_run(tmp_path):
    for name, body in {"id": "echo 1000", "sudo": "exit 1", "apt-get": f"touch {tmp_path}/called"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CXX": "false", "PYTHON": sys.executable}
    done = subprocess.run([shutil.copy(ROOT / "run", tmp_path), "demo"], env=env, capture_output=True, text=True)
    assert done.returncode == 1
    assert "sudo apt-get update -qq && sudo apt-get install -y -qq g++ libjpeg-dev zlib1g-dev" in done.stderr
    assert not (tmp_path / "called").exists()
    assert not (tmp_path / ".venv").exists()
