import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from docs_data import lay_out

import pixfeed as pf

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs ray")

SCRIPT = Path(__file__).with_name("ray_cluster.py")
CHECKS = re.findall(r"^def (check_\w+)", SCRIPT.read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def outcome(request, tmp_path_factory, dummy_account):
    """One cluster runs all the checks that were selected."""
    chosen = [item.callspec.params["check"] for item in request.session.items if item.path == request.path]
    folder = tmp_path_factory.mktemp("ray")
    lay_out(folder)
    shutil.make_archive(folder / "street", "zip", folder / "street")
    environment = os.environ | {"PYTHONPATH": str(Path(pf.__file__).parents[1])}
    command = [sys.executable, SCRIPT, *chosen]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=1200)


@pytest.mark.timeout(1300)
@pytest.mark.parametrize("check", CHECKS)
def test_on_two_nodes(outcome, check):
    assert f"passed: {check}\n" in outcome.stdout, outcome.stderr[-8000:]
