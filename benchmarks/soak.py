"""Loads for a long time with bad files, early breaks and forks, and fails if memory, threads or open files grow."""

import argparse
import contextlib
import os
import random
import statistics
import sys
import tempfile
import time
import warnings
from itertools import islice
from pathlib import Path

import psutil
from workloads import generate

import pixfeed as pf
from pixfeed import transforms as T

STEPS = [T.RandomScale(0.5, 1.5), T.RandomCrop(160), T.RandomHorizontalFlip(), T.Normalize.preset("imagenet")]


def spoiled_dataset(folder):
    generate(folder, 0.25)
    dataset = pf.scan(folder / "voc") + pf.scan(folder / "camvid")
    os.remove(dataset[1]["path"])
    for row, key, size in (3, "path", 0), (5, "path", 9000), (20, "path", 9000), (22, "mask_path", 99):
        os.truncate(dataset[row][key], size)
    return dataset


def one_round(dataset, lasting, folder, chance):
    fresh = pf.Loader(
        dataset,
        STEPS + [dict.copy] * chance.getrandbits(1),
        batch_size=chance.randint(1, 8),
        shuffle=bool(chance.getrandbits(1)),
        on_error=chance.choice(["raise", "skip"]),
        cache=chance.choice([None, "memory", folder / "cache"]),
        threads=chance.randint(1, 4),
    )
    for loader in fresh, lasting:
        with contextlib.suppress(pf.PixfeedError):
            for _ in islice(loader, chance.choice([1, 3, None])):
                if chance.random() < 0.05:
                    if not (child := os.fork()):
                        os._exit(len(next(iter(lasting))["image"]) != 4)
                    assert os.waitpid(child, 0)[1] == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    seconds, chance, process, samples = parser.parse_args().seconds, random.Random(0), psutil.Process(), []
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        dataset = spoiled_dataset(folder := Path(scratch))
        lasting = pf.Loader(dataset, STEPS, batch_size=4, shuffle=True, on_error="skip", drop_last=True)
        end = time.monotonic() + seconds
        while time.monotonic() < end or len(samples) < 8:
            one_round(dataset, lasting, folder, chance)
            time.sleep(0.2)
            samples.append((process.memory_info().rss / 1e6, process.num_threads(), process.num_fds()))
    quarter, flat = len(samples) // 4, True
    for column, (name, allowed) in enumerate([("MB resident", 10), ("threads", 2), ("open files", 0)]):
        early, late = (
            statistics.median(row[column] for row in part)
            for part in (samples[quarter : 2 * quarter], samples[-quarter:])
        )
        print(f"{name}: {early:.0f} in the second quarter of {len(samples)} rounds, {late:.0f} in the last")
        flat &= late - early <= allowed
    sys.exit(not flat)


if __name__ == "__main__":
    main()
