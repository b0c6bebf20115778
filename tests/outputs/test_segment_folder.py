import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image
from support import ROOT, noise, save

COUNT = 96


def command(*arguments):
    return [sys.executable, ROOT / "examples/segment_folder.py", *arguments]


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_that_is_killed_halfway_and_rerun_ends_as_an_unbroken_one(tmp_path):
    for number in range(COUNT):
        picture = Image.fromarray(noise(6, 8, seed=number)).resize((320 + 40 * (number % 3), 240), Image.BICUBIC)
        save(tmp_path / f"in/{number % 4}/{number}.jpg", picture)
    subprocess.run(command(tmp_path / "in", tmp_path / "unbroken"), check=True)
    expected, out = files(tmp_path / "unbroken"), tmp_path / "out"
    assert len(set(expected.values())) == COUNT

    with subprocess.Popen(command(tmp_path / "in", out)) as run:
        while run.poll() is None and len(list(out.glob("*/*.png"))) < COUNT // 2:
            time.sleep(0.001)
        run.kill()
    assert run.returncode == -signal.SIGKILL
    finished = {path: path.stat().st_ino for path in out.glob("*/*.png")}
    assert COUNT // 2 <= len(finished) < COUNT
    assert all(path.read_bytes() == expected[path.relative_to(out)] for path in finished)

    rerun = subprocess.run(command(tmp_path / "in", out), check=True, capture_output=True, text=True)
    assert rerun.stdout.startswith(f"{COUNT - len(finished)} of {COUNT}")
    assert files(out) == expected
    assert {path: path.stat().st_ino for path in finished} == finished


def test_a_kill_in_the_middle_of_a_file_leaves_nothing_after_the_rerun(tmp_path):
    save(tmp_path / "in/a.png", noise(30, 40))
    code = (
        "import os, sys; from pixfeed.storage.atomic import whole_file\n"
        "with whole_file(sys.argv[1], make_folder=True) as file:\n"
        "    file.write(bytes(99999)); file.flush(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "out/a.png"]).returncode == -signal.SIGKILL
    assert [path.suffix for path in files(tmp_path / "out")] == [".tmp"]
    for folder in "out", "unbroken":
        subprocess.run(command(tmp_path / "in", tmp_path / folder), check=True)
    assert files(tmp_path / "out") == files(tmp_path / "unbroken")


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_torchscript_model(tmp_path):
    torch = pytest.importorskip("torch")
    save(tmp_path / "in/a.png", np.full((30, 40, 3), (0, 255, 0), np.uint8))
    torch.jit.script(torch.nn.AvgPool2d(8)).save(str(tmp_path / "model.pt"))
    subprocess.run(command(tmp_path / "in", tmp_path / "out", "--model", tmp_path / "model.pt"), check=True)
    assert np.array_equal(Image.open(tmp_path / "out/a.png"), np.ones((30, 40)))
