"""What pixfeed costs apart from its rate: scaling, the calling thread, memory, start-up, drafts, the codecs."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from compare import rate
from loaders import pixfeed, pixfeed_loader
from PIL import Image
from workloads import generate, workloads_in

import pixfeed as pf
from pixfeed import transforms as T

FRESH_PROCESS = """
import sys, pixfeed as pf
from pixfeed import transforms as T
steps = [T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.Normalize.preset("imagenet")]
loader = pf.Loader(pf.scan(sys.argv[1]), steps, batch_size=50, shuffle=True, repeat=True, layout="NCHW", threads=2)
for step, batch in zip(range(int(sys.argv[2])), loader):
    if not step:
        print(flush=True)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def scaling(workloads):
    for work in workloads:
        two, one = pixfeed(work, 2), pixfeed(work, 1)
        low, middle, high = statistics.quantiles([rate(two, 0.5) / rate(one, 0.5) for _ in range(25)], n=4)
        print(f"{work.name}: two threads give {middle:.2f} times one (quartiles {low:.2f} and {high:.2f})")


def calling_thread(workloads):
    for work in workloads:
        batches = iter(pixfeed_loader(work, batch_size=64, threads=2))
        steps = 10 if work.name == "seg-large" else 120
        for _ in range(steps // 4):  # a loop takes some batches to get under way
            next(batches)
        start = time.thread_time()
        images = sum(len(next(batches)["image"]) for _ in range(steps))
        print(f"{work.name}: the calling thread takes {(time.thread_time() - start) / images * 1e6:.1f} us an image")


def caller_ceiling(workloads):
    """The rate at which one calling thread saturates: classify's planning, with next to no pixel work behind it."""
    with tempfile.TemporaryDirectory() as folder:
        Image.new("RGB", (4, 4)).save(f"{folder}/a.png")
        tiny = replace(workloads[0], folder=folder, kind="classify", size=(2, 2))
        batches = iter(pixfeed_loader(tiny, batch_size=64, threads=1, cache="memory"))
        next(batches)
        start, images = time.thread_time(), sum(len(next(batches)["image"]) for _ in range(2000))
        print(
            f"a calling thread that hardly sleeps takes {(time.thread_time() - start) / images * 1e6:.1f} us an image"
        )


def start_and_memory(workloads):
    waits = []
    for batches in 1, 1, 1, 1, 100:
        start, command = time.perf_counter(), [sys.executable, "-c", FRESH_PROCESS, workloads[0].folder, str(batches)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            waits.append(time.perf_counter() - start)
            peak = int(process.stdout.read())
    print(f"first batch {statistics.median(waits):.2f} s after the process starts; peak {peak / 1000:.0f} MB resident")


def epoch_start(workloads):
    one = pf.scan_files(workloads[0].images[:1])
    for rows in 10**6, 10**7:
        loader = pf.Loader(one[np.zeros(rows, int)], [T.CenterCrop(8)], shuffle=True, batch_size=64)
        state, start = loader.state_dict() | {"position": rows // 2}, time.perf_counter()
        loader.load_state_dict(state)
        next(iter(loader))
        print(f"{rows:,} rows: resumed, shuffled and at the first batch in {time.perf_counter() - start:.2f} s")


def draft(workloads):
    """12-megapixel JPEGs, each a mosaic of 64 of the dataset's images at their usual detail."""
    with tempfile.TemporaryDirectory() as folder:
        sources = workloads[0].images
        for number in range(4):
            mosaic = Image.new("RGB", (4000, 3000))
            for place in range(64):
                tile = Image.open(sources[(64 * number + place) % len(sources)]).resize((500, 375))
                mosaic.paste(tile, (place % 8 * 500, place // 8 * 375))
            mosaic.save(f"{folder}/{number}.jpg", quality=92)
        for steps in [T.Resize(256), T.CenterCrop(224)], [T.RandomResizedCrop(224)]:
            options = {"batch_size": 4, "repeat": True, "threads": 2}
            loaders = [pf.Loader(pf.scan(folder), steps, decode=pf.Decode(draft=on), **options) for on in (False, True)]
            exact, fast = (rate((batch["image"] for batch in loader), 1.5) for loader in loaders)
            error = abs(np.subtract(*(loader.batch_at(0, 0)["image"] for loader in loaders), dtype=int))
            print(
                f"draft with {steps}: {fast / exact:.2f} times as fast ({exact:.0f} to {fast:.0f} images/s); "
                f"error {error.mean():.2f} levels on average, {np.percentile(error, 99):.0f} at the 99th percentile"
            )


def codec_share(workloads):
    """The share of all CPU time that perf finds in JPEG decoding and in inflate."""
    if not shutil.which("perf"):
        return print("the codecs' share needs perf")
    for work in workloads:
        with tempfile.NamedTemporaryFile() as record:
            batches = pixfeed(work, 2)
            next(batches)
            command = ["perf", "record", "-q", "-F", "2000", "-o", record.name, "-p", str(os.getpid()), "sleep", "2"]
            with subprocess.Popen(command) as perf:
                while perf.poll() is None:
                    next(batches)
            report = subprocess.check_output(
                ["perf", "report", "-i", record.name, "--sort", "dso,sym", "--stdio"], text=True
            )
        lines = [
            line
            for line in report.splitlines()
            if any(name in line for name in ("libjpeg", "HuffmanScan", "libisal", "libz."))
        ]
        print(f"{work.name}: {sum(float(line.split('%')[0]) for line in lines):.0f}% of CPU time is inside the codecs")


def main():
    parts = {
        part.__name__: part
        for part in (scaling, calling_thread, caller_ceiling, start_and_memory, epoch_start, draft, codec_share)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", action="append", choices=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not options.folder:
            generate(scratch)
        workloads = workloads_in(options.folder or scratch)
        for name in options.only or parts:
            parts[name](workloads)


if __name__ == "__main__":
    main()
