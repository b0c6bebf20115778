"""Reads a batch's files, and settles from their headers which way up and how large each sample is."""

from __future__ import annotations

import os
import time
import weakref
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pixfeed import _native
from pixfeed.errors import PixfeedError, SampleFaults
from pixfeed.loading.decode import Reading
from pixfeed.loading.engine import Engine, Work
from pixfeed.loading.foreign import decode_foreign
from pixfeed.pixel_types import TYPES
from pixfeed.storage import crew
from pixfeed.storage.archives import Member
from pixfeed.storage.fetching import Fetch, all_plain
from pixfeed.transforms.stage import Pairs
from pixfeed.transforms.track import Track


class Headers:
    """What is known of some images, or masks, before they are decoded. Arrays have one entry for each."""

    def __init__(self, table: NDArray[np.int32], drafts: bool) -> None:
        self.drafts = drafts
        headers = table.T.astype(np.int64, order="C")
        self.stored_size: Pairs = headers[1:3]
        self.ready, _, _, self.channels, self.types, self.tags, self.lossy = headers
        self.orientation: NDArray[np.int64] = np.ones_like(self.tags)
        self.size = self.stored_size

    def turn(self, chosen: NDArray[np.bool_] | bool) -> None:
        """Obeys the EXIF orientation of the chosen ones."""
        self.orientation = np.where(chosen, self.tags, 1)
        self.size = np.where(self.orientation >= 5, self.stored_size[::-1], self.stored_size)

    def kinds(self) -> NDArray[np.int64]:
        """Numbers below 2**16 that are equal where samples agree in channels and type."""
        return np.asarray(self.channels * 4 + self.types)

    def track(self, slots: NDArray[np.int64], *, masks: bool) -> Track:
        """For samples of one kind."""
        dtype = TYPES[self.types[slots[0]]]
        labels = masks and dtype != "float32"
        return Track(self.size[:, slots], int(self.channels[slots[0]]), dtype, labels=labels, drafts=self.drafts)


class Images(Headers):
    """Sources whose headers are known: a batch's images, or its masks."""

    def __init__(self, sources: _native.Sources, drafts: bool = False) -> None:
        super().__init__(sources.headers(), drafts)
        self.sources = sources


@dataclass
class Tally:
    """What making one batch took, beyond the native threads' own clocks."""

    sources: list[_native.Sources] = field(default_factory=list)
    held_bytes: int = 0
    fetches: bool = False  # some bytes come from a store or a table, and so take long to arrive
    pillow_files: int = 0
    pillow_seconds: float = 0
    function_seconds: float = 0


class Read:
    """A read job. Once started, it is submitted as soon as it has the bytes of the paths that are not local."""

    def __init__(self, engine: Engine, paths: list[str], reading: Reading, cache: _native.Cache | None) -> None:
        """Paths may lead into archives, tables and stores."""
        self.sources = _native.read(paths, reading.native(), engine.file_memory, cache)
        self.reading = reading
        self.arrival: Future[Any] | None = None
        self._engine, self._started = engine, False
        self._tasks = None if all_plain(paths) else partial(Fetch(self.sources, cache is not None).tasks, paths)

    def start(self) -> Self:
        if self._started:
            return self
        if self._tasks and (tasks := self._tasks()):
            self.arrival = self._engine.watch(crew.start(tasks))
            # Weakly, or a failed fetch would keep this alive for ever through its error's traceback.
            weakref.finalize(self, _abandon, weakref.ref(self.arrival), os.getpid())
        else:
            self._engine.submit(self.sources)
        self._started = True
        return self


def _abandon(arrival: weakref.ref[Future[Any]], process: int) -> None:
    if process == os.getpid() and (future := arrival()):  # in a forked child its lock may be held for ever
        future.cancel()


def start_reading(engine: Engine, paths: list[str], reading: Reading, cache: _native.Cache | None) -> Read:
    return Read(engine, paths, reading, cache).start()


def start_decoding(engine: Engine, files: list[bytes], reading: Reading) -> Read:
    """The same for files that are in memory."""
    read = Read(engine, [""] * len(files), reading, None)
    for index, file in enumerate(files):
        read.sources.give(index, np.frombuffer(file, np.uint8), 0, Member())
    return read.start()


def finish_reading(engine: Engine, read: Read, tally: Tally) -> Work[tuple[Images, dict[int, str]]]:
    """Also gives, for each file that failed, the rest of a sentence that starts with its path.

    A store that fails is not a fault of any file, and raises.
    """
    sources, reading = read.sources, read.reading
    tally.sources.append(sources)
    if read.arrival:
        tally.fetches = True
        yield [read.arrival]
        read.arrival.result()
        engine.submit(sources)
    yield [sources]
    images, faults = Images(sources, reading.draft), sources.errors()
    foreign = [] if images.ready.all() else [i for i in np.flatnonzero(images.ready == 0).tolist() if i not in faults]
    if foreign:
        futures = [engine.call(_supply, sources, index, reading) for index in foreign]
        yield futures
        for index, future in zip(foreign, futures, strict=True):
            if isinstance(error := future.exception(), PixfeedError):  # raised here, it would hold the batch in a cycle
                faults[index] = str(error)
            else:
                tally.pillow_seconds += future.result()
        tally.pillow_files += len(foreign)
        images = Images(sources, reading.draft)
    tally.held_bytes += sources.held_bytes()
    return images, faults


def _supply(sources: _native.Sources, index: int, reading: Reading) -> float:
    start = time.perf_counter()
    sources.supply(index, *decode_foreign(sources.take_encoded(index), reading))
    return time.perf_counter() - start


def pair_faults(images: Headers, masks: Headers, paths: list[str], exif: Any, mask_reading: str) -> dict[int, str]:
    """Turns both the right way up, and gives what is wrong with each mask that does not go with its image."""
    faults = {}
    if mask_reading in ("labels", "colors") and masks.lossy.any():
        cause = (
            "is compressed with loss, which makes up ids along edges. Save masks as PNG or, "
            "for black and white ones, put MaskBinary(127) first among the steps"
        )
        faults = dict.fromkeys(np.flatnonzero(masks.lossy).tolist(), cause)
    if exif is not False and max(images.tags.max(), masks.tags.max()) > 1:
        images.turn(True)
        masks.turn(True)
        if exif == "auto":
            # A mask with no tag of its own was drawn on the image as stored, or on the image as shown.
            as_stored = (masks.tags == 1) & (images.stored_size == masks.size).all(axis=0)
            undecided = as_stored & (images.tags > 1) & (images.size == masks.size).all(axis=0)
            for slot in np.flatnonzero(undecided).tolist():
                faults[slot] = (
                    f"fits {paths[slot]} both as stored and as its EXIF orientation ({images.tags[slot]}) shows "
                    "it. Pass Decode(exif=True) if masks were drawn on images as a viewer shows them, "
                    "else Decode(exif=False)"
                )
            images.turn(~as_stored)
    for slot in np.flatnonzero((images.size != masks.size).any(axis=0)).tolist():
        (height, width), (mask_height, mask_width) = images.size[:, slot], masks.size[:, slot]
        turned = f" with EXIF orientation {images.tags[slot]}" if images.tags[slot] > 1 else ""
        faults[slot] = f"is {mask_width}x{mask_height}, but {paths[slot]} is {width}x{height}{turned}"
    return faults


def raise_faults(faults: dict[int, str], *, of_masks: bool) -> None:
    if faults:
        raise SampleFaults(faults, of_masks=of_masks)
