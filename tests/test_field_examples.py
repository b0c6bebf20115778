"""The examples with several fields learn something, which they could not if the fields were out of line."""

import re
import subprocess
import sys

import numpy as np
from PIL import Image
from support import ROOT, SHARED, needs_shared, noise, save


def figures(script, *arguments):
    """The example's own score, and that of its baseline."""
    output = subprocess.check_output([sys.executable, ROOT / "examples" / script, *arguments], text=True)
    return map(float, re.findall(r"\d+\.\d+", output))


def smooth(height, width, seed):
    return Image.fromarray(noise(height // 12, width // 12, seed=seed)).resize((width, height), Image.BICUBIC)


@needs_shared
def test_change_detection_on_levir(tmp_path):
    ours, baseline = figures("change_detection.py", SHARED / "levir", "--out", tmp_path)
    assert ours > 1.5 * baseline
    assert [Image.open(path).size for path in tmp_path.iterdir()] == [(256, 256)] * 3


def test_super_resolution(tmp_path):
    for number in range(4):
        save(tmp_path / f"large/{number}.png", large := smooth(144, 192, number))
        save(tmp_path / f"small/{number}.png", large.reduce(4))
    ours, baseline = figures("super_resolution.py", tmp_path / "small", tmp_path / "large")
    assert ours > baseline + 10


def test_depth(tmp_path):
    for number in range(4):
        save(tmp_path / f"images/{number}.png", image := smooth(120, 144, number))
        save(tmp_path / f"depth/{number}.png", np.asarray(image)[..., 0].astype(np.uint16) * 40)
    ours, baseline = figures("depth.py", tmp_path / "images", tmp_path / "depth", "--out", tmp_path / "out")
    assert ours < baseline / 100
    assert np.load(tmp_path / "out/0.npy").shape == (120, 144)
