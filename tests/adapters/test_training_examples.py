"""Each training example, and the GPU benchmark, runs briefly on generated data."""

import json
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, noise, save

COLOURS = np.array([[190, 20, 20], [20, 190, 20], [20, 20, 190]], np.uint8)


@pytest.fixture
def run(monkeypatch, capsys):
    def output_of(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(ROOT / script), run_name="__main__")
        return capsys.readouterr().out

    return output_of


@pytest.fixture(scope="module")
def tinted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tinted")
    for label, number in np.ndindex(3, 10):
        save(folder / f"{label}/{number}.jpg", COLOURS[label] + noise(48, 56, seed=number) // 4)
    return folder


def last_figure(name, output):
    return float(re.findall(rf"{name}:? ([\d.]+)", output)[-1])


def test_unet(run, tmp_path):
    pytest.importorskip("torch")
    for split, number in ("train", 0), ("train", 1), ("val", 2):
        mask = np.roll(np.arange(3, dtype=np.uint8).repeat(80), 30 * number)[None].repeat(240, 0)
        save(tmp_path / f"{split}/{number}.png", COLOURS[mask] + noise(240, 240, seed=number) // 4)
        mask[:8] = 11
        save(tmp_path / f"{split}annot/{number}.png", mask)
    output = run("examples/unet_camvid.py", tmp_path, "--steps", 16)
    assert last_figure("constant prediction", output) == pytest.approx(1 / 9, abs=0.002)
    assert last_figure("mIoU", output) > 0.3


def test_classifier_learns_and_resumes(run, tinted, tmp_path):
    torch = pytest.importorskip("torch")

    def train(epochs, name):
        options = "--batch-size", 6, "--epochs", epochs, "--checkpoint", tmp_path / name
        return run("examples/classifier.py", tinted, *options)

    unbroken = train(5, "unbroken.pt")
    assert last_figure("accuracy", unbroken) == 1
    assert train(2, "resumed.pt") + train(5, "resumed.pt") == unbroken
    torch.testing.assert_close(*(torch.load(tmp_path / name)["model"] for name in ("unbroken.pt", "resumed.pt")))


def test_keras_classifier(run, tinted):
    pytest.importorskip("keras")
    assert last_figure("accuracy", run("examples/keras_classifier.py", tinted, "--batch-size", 6, "--epochs", 4)) == 1


def test_the_gpu_benchmark_runs_on_the_cpu(tinted):
    pytest.importorskip("torchvision")
    tiny = "--device=cpu --batch-size=2 --size=32 --workers=1 --warmup=0 --steps=1 --rounds=1"
    # In a process of its own, because DataLoader forks.
    report = json.loads(subprocess.check_output([sys.executable, ROOT / "benchmarks/gpu.py", tinted, *tiny.split()]))
    assert list(report["ratio"]) == ["already on the device", "pixfeed", "DataLoader"]
    assert min(report["milliseconds_per_step"].values()) > 0
