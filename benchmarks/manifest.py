"""Time and peak memory of loading a large manifest, including the check that every file exists.

    python benchmarks/manifest.py --rows 1000000 10000000
    python benchmarks/manifest.py --rows 1000000 --files 1000000

The data is generated: empty files, 1,000 to a folder, listed in a scattered order. Rows repeat files where
there are more rows than files. Each load runs in a fresh process, with the folders in the system's cache.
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
from statistics import median

FORMS = {
    "labels.csv": ("path,label\n", "{image},{label}\n"),
    "pairs.csv": ("image,mask\n", "{image},{mask}\n"),
    "labels.txt": ("", "{image} {label}\n"),
    "pairs.txt": ("", "/{image} /{mask}\n"),
}


def name(file: int) -> str:
    return f"n{file // 1000:05}/frame_{file:08}"


def make_files(folder: Path, files: int) -> None:
    if (done := folder / "done").exists():
        return
    for file in range(files):
        for path in folder / f"images/{name(file)}.jpg", folder / f"masks/{name(file)}.png":
            if file % 1000 == 0:
                path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    done.touch()


def make_manifest(folder: Path, form: str, rows: int, files: int) -> Path:
    manifest = folder / f"{rows}-{form}"
    if not manifest.exists():
        header, line = FORMS[form]
        with open(draft := folder / "draft", "w") as text:
            text.write(header)
            for row in range(rows):
                file = row * 2_147_483_647 % files  # a prime stride visits every file
                stem = name(file)
                text.write(line.format(image=f"images/{stem}.jpg", mask=f"masks/{stem}.png", label=file % 1000))
        draft.rename(manifest)
    return manifest


def measure(manifest: str) -> None:
    from pixfeed.datasets import scan

    start = time.perf_counter()
    dataset = scan(manifest)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"rows": len(dataset), "seconds": seconds, "megabytes": peak / 1e6}))


def cost_of(manifest: Path) -> dict[str, float]:
    return json.loads(subprocess.check_output([sys.executable, __file__, "--measure", manifest]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--files", type=int, default=20_000, help="distinct images")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--rounds", type=int, default=5, help="the sizes take turns, and the median counts")
    parser.add_argument("--folder", type=Path, help="keep the generated data here, for the next run")
    parser.add_argument("--prepare", action="store_true", help="only generate the data")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(options.measure)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)) / f"{options.files}-files"
        make_files(folder, options.files)
        print(f"{'manifest':<12}{'rows':>12}{'files':>12}{'seconds':>10}{'peak MB':>10}")
        for form in options.forms:
            manifests = [make_manifest(folder, form, rows, options.files) for rows in options.rows]
            rounds = [list(map(cost_of, manifests)) for _ in range(0 if options.prepare else options.rounds)]
            for costs in zip(*rounds, strict=True):
                seconds, megabytes = (median(cost[key] for cost in costs) for key in ("seconds", "megabytes"))
                print(
                    f"{form:<12}{costs[0]['rows']:>12,}{options.files:>12,}{seconds:>10.2f}{megabytes:>10.0f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
