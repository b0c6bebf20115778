"""The speed of `check` as a share of the Loader's whole-image decoding, and its memory for each file.

    python benchmarks/check.py speed                     # on drawn scenes
    python benchmarks/check.py speed CamVid/train photos
    python benchmarks/check.py memory --files 10000 100000

The Loader has no steps, so it needs one size: both get the images of the commonest size, repeated up to
--samples. The repeats count against `check`, which reports each as a duplicate. The two take turns, and the best
time of each stands. Memory is the peak of a fresh process that scans and checks distinct 32x32 PNG pairs.
"""

from __future__ import annotations

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

import pixfeed as pf
from pixfeed.cli.scenes import save_scenes


def of_one_size(dataset: pf.Dataset, samples: int) -> pf.Dataset:
    rows = defaultdict(list)
    for batch in pf.Loader(dataset):
        rows[batch["image"].shape].append(batch["index"][0])
    return dataset[np.resize(max(rows.values(), key=len), samples)]


def decode(dataset: pf.Dataset, threads: int) -> None:
    with pf.Loader(dataset, batch_size=32, threads=threads) as loader:
        for _ in loader:
            pass


def speed(paths: list[str], samples: int, threads: int, rounds: int) -> None:
    print(f"{'dataset':<28}{'Loader /s':>12}{'check /s':>12}{'ratio':>8}")
    for path in paths:
        dataset = of_one_size(pf.scan(path), samples)
        best = [float("inf")] * 2
        for _ in range(rounds):
            for place, run in enumerate((decode, pf.check)):
                start = time.perf_counter()
                run(dataset, threads=threads)
                best[place] = min(best[place], time.perf_counter() - start)
        print(f"{Path(path).name:<28}{samples / best[0]:>12,.0f}{samples / best[1]:>12,.0f}{best[0] / best[1]:>8.2f}")


def add_small_pairs(folder: Path, numbers: range) -> None:
    for number in numbers:
        pixels = np.random.default_rng(number).integers(0, 256, (8, 8, 3), np.uint8).repeat(4, 0).repeat(4, 1)
        for kind, array in ("images", pixels), ("masks", pixels[..., 0] % 4):
            path = folder / f"{kind}/{number // 1000:04}/{number:08}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(array).save(path)


def peak(path: str, threads: int) -> None:
    assert not pf.check(path, threads=threads).findings
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def memory(folder: Path, counts: list[int], threads: int) -> None:
    peaks = []
    for made, count in zip([0, *counts], counts, strict=False):
        add_small_pairs(folder, range(made, count))
        command = [sys.executable, __file__, "peak", str(folder), "--threads", str(threads)]
        peaks.append(int(subprocess.check_output(command)))
        print(f"{count:>10,} pairs: peak {peaks[-1] / 1e6:.1f} MB")
    print(f"{(peaks[-1] - peaks[0]) / (counts[-1] - counts[0]):.0f} bytes for each further pair, the scan included")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["speed", "memory", "peak"])
    parser.add_argument("paths", nargs="*")
    parser.add_argument("--samples", type=int, default=1500)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--files", type=int, nargs=2, default=[10_000, 100_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.what == "peak":
            peak(options.paths[0], options.threads)
        elif options.what == "memory":
            memory(Path(scratch), options.files, options.threads)
        else:
            if not options.paths:
                save_scenes(Path(scratch, "scenes"), 64)
            speed(options.paths or [f"{scratch}/scenes"], options.samples, options.threads, options.rounds)


if __name__ == "__main__":
    main()
