"""The ranks on a machine share out its cores and its memory, once."""

import os
import pickle
import subprocess
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import psutil
import pytest
from support import noise, save

import pixfeed as pf
from pixfeed import resources

LIGHTNING = {"WORLD_SIZE": 8, "LOCAL_RANK": 0, "NODE_RANK": 0, "MASTER_ADDR": "127.0.0.1"}
SRUN = {"SLURM_STEP_TASKS_PER_NODE": "8(x2),4", "SLURM_NODEID": 1, "SLURM_CPUS_ON_NODE": 32}


@pytest.fixture
def dataset(tmp_path):
    return pf.scan_files([save(tmp_path / f"{number}.png", noise(100, 100)) for number in range(16)])


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Makes this process a rank on a machine with 64 cores, of which it and its launcher may use some."""
    monkeypatch.setattr(resources, "_OWN_GROUPS", tmp_path / "absent")
    monkeypatch.setattr(os, "cpu_count", lambda: 64)

    def launch(variables, own=64, launcher=64, group=None, gpus=0):
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(launcher if pid else own), raising=False)
        monkeypatch.setattr(resources, "torch_ranks", lambda: group)
        monkeypatch.setattr(
            resources, "sys", SimpleNamespace(modules={"torch.cuda": SimpleNamespace(device_count=lambda: gpus)})
        )
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    launch({})
    return launch


@pytest.mark.parametrize(
    ("variables", "process", "ranks", "threads"),
    [
        ({}, {"own": 16}, 1, 16),
        ({"LOCAL_WORLD_SIZE": 8}, {}, 8, 8),
        ({"LOCAL_WORLD_SIZE": 8}, {"own": 32}, 8, 8),  # bound to a NUMA node
        ({"LOCAL_WORLD_SIZE": 8}, {"own": 8}, 8, 8),  # to cores of its own
        ({"LOCAL_WORLD_SIZE": 8}, {"own": 4}, 8, 4),
        ({"LOCAL_WORLD_SIZE": 8}, {"own": 16, "launcher": 16}, 8, 2),  # in a container's set of cores
        ({"LOCAL_WORLD_SIZE": 8}, {"own": 8, "launcher": 16}, 8, 2),
        ({"LOCAL_WORLD_SIZE": 8, "SLURM_STEP_TASKS_PER_NODE": 1}, {"own": 32, "launcher": 32}, 8, 4),
        (SRUN, {"own": 4}, 8, 4),
        (SRUN, {"own": 32}, 8, 4),
        (SRUN | {"SLURM_NODEID": 2}, {"own": 32}, 4, 8),
        ({"SLURM_NTASKS_PER_NODE": 4}, {"own": 16}, 4, 16),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": 4}, {"own": 16, "launcher": 1}, 4, 16),
        ({"MV2_COMM_WORLD_LOCAL_SIZE": 4}, {"own": 16, "launcher": 16}, 4, 4),
        (LIGHTNING, {}, 8, 8),
        (LIGHTNING, {"own": 16}, 8, 2),  # under taskset
        (LIGHTNING | {"SLURM_NTASKS_PER_NODE": 1}, {"own": 32}, 8, 4),
        ({"MASTER_ADDR": "localhost"}, {"group": (1, 4)}, 4, 16),  # spawned
        (LIGHTNING | {"MASTER_ADDR": "first"}, {"group": (0, 8), "gpus": 4}, 4, 16),
        (LIGHTNING | {"MASTER_ADDR": "first", "NODE_RANK": 3, "LOCAL_RANK": 1}, {"group": (7, 8), "gpus": 4}, 2, 32),
        ({"MASTER_ADDR": "first", "RANK": 3, "WORLD_SIZE": 8}, {}, 1, 64),  # one rank in each pod
    ],
)
def test_each_launcher(dataset, launch, variables, process, ranks, threads):
    launch(variables, **process)
    assert (resources.local_ranks(), pf.Loader(dataset).stats()["threads"]) == (ranks, threads)


@pytest.mark.parametrize("sent", [False, True])
def test_ranks_that_start_after_the_loader_is_built(dataset, launch, monkeypatch, sent):
    monkeypatch.setattr(resources, "memory_limit", lambda: 4 * 8 * 70_000)  # two images for each of 8 ranks
    loader, fixed = pf.Loader(dataset, cache="memory"), pf.Loader(dataset, cache="memory", cache_bytes=10**6, threads=3)
    for each in loader, fixed:
        assert len(list(each)) == 16 and each.stats()["cache_bytes"] >= 16 * 30_000
    fixed.close()
    before, pickled = {thread.id for thread in psutil.Process().threads()}, pickle.dumps(loader)
    launch(LIGHTNING)
    loader = pickle.loads(pickled) if sent else loader
    assert len(list(loader)) == 16
    assert len({thread.id for thread in psutil.Process().threads()} - before) == loader.stats()["threads"] == 8
    assert 2 * 30_000 <= loader.stats()["cache_bytes"] <= 70_000
    assert len(list(fixed)) == 16
    assert fixed.stats()["threads"] == 3 and fixed.stats()["cache_bytes"] >= 16 * 30_000


SCRIPT = """
import os, sys, lightning, torch, pixfeed as pf
from pathlib import Path

os.cpu_count, os.sched_getaffinity = lambda: 6, lambda _: range(6)
pf.resources._OWN_GROUPS = Path("absent")
loader = pf.Loader(pf.scan_files("."), batch_size=8, framework="torch", shard="auto")

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
    def training_step(self, batch):
        Path(f"{self.global_rank}.txt").write_text(str(loader.stats()["threads"]))
        return self.weight.sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

quiet = {"logger": False, "enable_checkpointing": False}
lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=1, **quiet).fit(Model(), loader)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface")
def test_lightnings_own_ranks(dataset, tmp_path):
    if not find_spec("lightning"):
        pytest.skip("needs lightning")
    (tmp_path / "train.py").write_text(SCRIPT)
    subprocess.run(
        [sys.executable, "train.py"], cwd=tmp_path, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, check=True
    )
    assert [(tmp_path / f"{rank}.txt").read_text() for rank in range(2)] == ["3", "3"]
