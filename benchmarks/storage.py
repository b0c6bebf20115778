"""Images per second from archives, tables and a slow store, each as a share of its baseline.

    python benchmarks/storage.py FOLDER [--only archives|store|tables]

FOLDER holds class folders of photos. The steps are ImageNet's for training. Copies go to a temporary folder, and are
read from the system's cache. The store is a web server on loopback, in another process, with and without a delay before
each reply. Sources take turns. A rate is the median of its rounds, and a share the median of each round's share.
"""

from __future__ import annotations

import argparse
import asyncio
import itertools
import multiprocessing
import os
import socket
import statistics
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pixfeed as pf
from pixfeed import transforms as T
from pixfeed.datasets import scan_table

STEPS = [T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.Normalize.preset("imagenet")]
BATCH = 64
DELAY = 0.05


def rate(dataset: pf.Dataset, batches: int) -> tuple[float, float]:
    """Images per second, and the calling thread's microseconds for each, once reading ahead has settled."""
    with pf.Loader(dataset, STEPS, batch_size=BATCH, shuffle=True, repeat=True) as loader:
        loop = iter(loader)
        for _ in itertools.islice(loop, 12):
            pass
        start, own = time.perf_counter(), time.thread_time()
        for _ in itertools.islice(loop, batches):
            pass
        return batches * BATCH / (time.perf_counter() - start), (time.thread_time() - own) * 1e6 / (batches * BATCH)


def compare(datasets: dict[str, pf.Dataset], rounds: int, batches: int) -> None:
    """The first is the baseline."""
    results = [[rate(dataset, batches) for dataset in datasets.values()] for _ in range(rounds)]
    rates = [[speed for speed, _ in column] for column in zip(*results, strict=True)]
    for name, speeds, (_, own) in zip(datasets, rates, results[-1], strict=True):
        speed = statistics.median(speeds)
        spread = f"({min(speeds):,.0f} to {max(speeds):,.0f})"
        share = statistics.median(ours / base for ours, base in zip(speeds, rates[0], strict=True))
        print(f"{name:24}{speed:7,.0f} images/s {spread:18}{share:5.0%}   calling thread {own:.0f} us/image")


def archives(files: list[Path], scratch: Path) -> dict[str, pf.Dataset]:
    with tarfile.open(scratch / "photos.tar", "w", dereference=True) as tar:
        for number, file in enumerate(files):
            tar.add(file, f"{number:08}{file.suffix}")
    for name, method in ("stored", zipfile.ZIP_STORED), ("deflated", zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(scratch / f"{name}.zip", "w", method, compresslevel=1) as archive:
            for number, file in enumerate(files):
                archive.write(file, f"{number:08}{file.suffix}")
    return {name: pf.scan_files(scratch / name) for name in ("photos.tar", "stored.zip", "deflated.zip")}


def tables(files: list[Path], scratch: Path) -> dict[str, pf.Dataset]:
    import pyarrow
    import pyarrow.parquet

    table = pyarrow.table({"image": [{"bytes": file.read_bytes(), "path": file.name} for file in files]})
    pyarrow.parquet.write_table(table, scratch / "photos.parquet", row_group_size=100)
    with pyarrow.ipc.new_stream(str(scratch / "photos.arrow"), table.schema) as writer:
        writer.write_table(table, 100)
    return {name: scan_table(scratch / name) for name in ("photos.parquet", "photos.arrow")}


def serve(listener: socket.socket, files: list[Path], delay: float) -> None:
    """Answers /<number>.jpg. It is this bare so that it leaves the processor to the loader."""
    bodies = [file.read_bytes() for file in files]

    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                method, path, _ = (await reader.readuntil(b"\r\n\r\n")).split(b" ", 2)
                body = bodies[int(path[1:].partition(b".")[0])]
                if delay:
                    await asyncio.sleep(delay)
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body) + body * (method == b"GET"))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def run() -> None:
        await (await asyncio.start_server(talk, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(run())


@contextmanager
def store(files: list[Path], delay: float) -> Iterator[pf.Dataset]:
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        server = multiprocessing.get_context("spawn").Process(target=serve, args=(listener, files, delay), daemon=True)
        server.start()
        try:
            yield pf.scan_files([f"http://127.0.0.1:{listener.getsockname()[1]}/{n}.jpg" for n in range(len(files))])
        finally:
            server.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--only", choices=["archives", "store", "tables"])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--batches", type=int, default=20, help="in each round")
    options = parser.parse_args()
    os.environ["NO_PROXY"] = "127.0.0.1"
    loose = pf.scan_files(options.folder)
    files = [Path(row["path"]) for row in loose]
    for name, pack in ("archives", archives), ("tables", tables):
        if options.only in (None, name):
            with tempfile.TemporaryDirectory() as scratch:
                compare({"loose files": loose} | pack(files, Path(scratch)), options.rounds, options.batches)
    if options.only in (None, "store"):
        with store(files, 0) as prompt, store(files, DELAY) as slow:
            compare({"store": prompt, "store, 50 ms a read": slow}, options.rounds, options.batches)


if __name__ == "__main__":
    main()
