"""Real ranks over gloo on the loopback interface. They run this file as their script."""

import hashlib
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import pixfeed as pf
from pixfeed import transforms as T

STEPS = [T.RandomScale(0.7, 1.4), T.RandomCrop(12), T.RandomHorizontalFlip(), T.Normalize.preset("imagenet")]
EPOCHS = 2


def loader_of(images, **options):
    data = pf.scan_pairs(images, Path(images).with_name("masks"))
    return pf.Loader(data + data, STEPS, batch_size=2, shuffle=True, seed=3, framework="torch", **options)


def samples(batch):
    return [
        [int(row), hashlib.sha256(image.numpy().tobytes() + mask.numpy().tobytes()).hexdigest()]
        for row, image, mask, valid in zip(*(batch[key] for key in ("index", "image", "mask", "valid")), strict=True)
        if valid
    ]


def torchrun(ranks, *arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [
        "torch.distributed.run",
        f"--nproc-per-node={ranks}",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [sys.executable, "-m", *launcher, __file__, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | loopback, capture_output=True, text=True)


def test_two_ranks_killed_mid_epoch_resume_on_one_and_on_three(street, tmp_path):
    pytest.importorskip("torch")
    images = street._table.root
    loader = loader_of(images)
    unbroken = [sample for _ in range(EPOCHS) for batch in loader for sample in samples(batch)]

    killed = torchrun(2, images, tmp_path / "none", tmp_path / "killed", 2)
    assert killed.returncode and "SIGKILL" in killed.stderr, killed.stderr
    checkpoint = json.loads((tmp_path / "killed").read_text())
    assert checkpoint["seen"] == unbroken[:8]

    for ranks in 1, 3:
        resumed = torchrun(ranks, images, tmp_path / "killed", tmp_path / f"on{ranks}", -1)
        assert not resumed.returncode, resumed.stderr
        assert json.loads((tmp_path / f"on{ranks}").read_text())["seen"] == unbroken


def train(images, resume_from, save_to, dies_after):
    import torch.distributed as distributed

    distributed.init_process_group("gloo")
    loader, seen, steps = loader_of(images, shard="auto"), [], 0
    if resume_from.exists():
        checkpoint = json.loads(resume_from.read_text())
        loader.load_state_dict(checkpoint["loader"])
        seen = checkpoint["seen"]
    for _ in range(loader.state_dict()["epoch"], EPOCHS):
        for batch in loader:
            if steps == dies_after:
                os.kill(os.getpid(), signal.SIGKILL)
            gathered = [None] * distributed.get_world_size()
            distributed.all_gather_object(gathered, samples(batch))  # hangs or fails if the ranks fall out of step
            seen += [sample for part in gathered for sample in part]
            if distributed.get_rank() == 0:
                save_to.write_text(json.dumps({"loader": loader.state_dict(), "seen": seen}))
            distributed.barrier()
            steps += 1
    distributed.destroy_process_group()


if __name__ == "__main__":
    train(*map(Path, sys.argv[1:4]), int(sys.argv[4]))
