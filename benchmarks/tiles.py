"""Peak memory of tiling one large image, against a budget of twice its decoded size plus the output.

    python benchmarks/tiles.py
    python benchmarks/tiles.py --side 4000 --formats png

The image is generated: smooth colours with grain. Each case runs in a fresh process, which decodes, tiles, stitches
and writes. The peak is the whole process's resident memory, Python and NumPy included.
"""

from __future__ import annotations

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import pixfeed as pf
from pixfeed import transforms as T

WEIGHTS = np.random.default_rng(0).normal(size=(3, 19)).astype(np.float32)
# By name: the steps, the model and the kind of its output.
CASES = {
    "identity": ([], lambda tiles: tiles, "image"),
    "19 classes": ([T.Normalize.preset("imagenet")], lambda tiles: tiles[:, ::4, ::4] @ WEIGHTS, "scores"),
}


def make_image(file: Path, side: int) -> None:
    from PIL import Image

    rng = np.random.default_rng(0)
    pixels = np.array(Image.fromarray(rng.integers(0, 248, (64, 64, 3), np.uint8)).resize((side, side), 2))
    for row in pixels:
        row += rng.integers(0, 8, row.shape, np.uint8)
    Image.fromarray(pixels).save(file, quality=90, compress_level=1)


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(file: str, case: str) -> None:
    steps, model, kind = CASES[case]
    start = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        pf.Writer(folder, suffix=".npy" if kind == "image" else ".png") as out,
    ):
        for batch, result in pf.predict_tiles(pf.scan_files(file), model, steps, size=512, overlap=64, kind=kind):
            out.write(batch, result)
    print(json.dumps({"seconds": time.perf_counter() - start, "peak": peak_bytes(), "output": result.nbytes}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--side", type=int, default=10_000)
    parser.add_argument("--formats", nargs="+", choices=["jpg", "png", "tif"], default=["jpg", "png", "tif"])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--folder", type=Path, help="keep the generated images here, for the next run")
    parser.add_argument("--make", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.make:
        return make_image(options.make, options.side)
    if options.measure:
        return measure(*options.measure)
    print(f"{'format':<8}{'model':<12}{'file MB':>9}{'peak MB':>9}{'budget MB':>11}{'ratio':>7}{'seconds':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.folder or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for extension in options.formats:
            if not (file := folder / f"{options.side}.{extension}").exists():
                # Not in this process, whose peak its children would inherit.
                subprocess.check_call([sys.executable, __file__, "--side", str(options.side), "--make", file])
            for case in options.cases:
                cost = json.loads(subprocess.check_output([sys.executable, __file__, "--measure", file, case]))
                budget = 2 * 3 * options.side**2 + cost["output"]
                print(
                    f"{extension:<8}{case:<12}{file.stat().st_size / 1e6:>9.0f}{cost['peak'] / 1e6:>9.0f}"
                    f"{budget / 1e6:>11.0f}{cost['peak'] / budget:>7.2f}{cost['seconds']:>9.1f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
