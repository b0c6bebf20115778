"""One parallel pass that decodes every file of a dataset in full, a bounded chunk at a time."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pixfeed import resources
from pixfeed.audit.measures import Faults, IdCounts, Measured, alike, digests, id_counts
from pixfeed.audit.subject import Subject
from pixfeed.loading.arguments import whole
from pixfeed.loading.decode import Reading
from pixfeed.loading.engine import Claim, Engine, Waitable, Work
from pixfeed.loading.reading import Images, Tally, finish_reading, pair_faults, start_reading
from pixfeed.loading.rendering import Slots
from pixfeed.loading.sampler import Rows
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.track import Track

Measure = Callable[[Engine, Images, Slots, Faults], Work[Measured]]

_CHUNKS_AT_ONCE = 3
_BYTES_PER_THREAD = 4 << 20  # in one chunk
_MOST_ROWS = 512


@dataclass
class Side:
    """A chunk's images, or its masks."""

    paths: list[str]
    files: Images
    faults: Faults


@dataclass
class Chunk:
    rows: Rows
    images: Side
    masks: Side | None = None
    pair_faults: Faults = field(default_factory=dict)  # of masks that do not fit their image, or fit it two ways
    measured: list[list[Measured]] = field(default_factory=list)  # for each measure, its groups of images
    counts: list[IdCounts] = field(default_factory=list)

    @property
    def decoded(self) -> NDArray[np.bool_]:
        """For each row, whether its image could be read."""
        return _without(len(self.rows), self.images.faults)


def _without(count: int, faults: Faults) -> NDArray[np.bool_]:
    chosen = np.ones(count, bool)
    chosen[list(faults)] = False
    return chosen


def survey(
    subject: Subject, measures: Sequence[Measure], threads: int | None, result_bytes: int = 0
) -> Iterator[Chunk]:
    """Gives the chunks in order. Each measure is taken of every image, and the ids of every mask are counted.

    `result_bytes` is what the measures of one image take, where that is much.
    """
    threads = resources.usable_threads() if threads is None else whole("threads", threads, 1, 4096)
    total, start, step = len(subject.table), 0, threads
    flights: deque[_Flight] = deque()
    with closing(Engine(threads)) as engine:
        engine.file_memory.keep(_CHUNKS_AT_ONCE * _BYTES_PER_THREAD * threads)
        engine.batch_memory.keep(_BYTES_PER_THREAD * threads)
        while flights or start < total:
            while len(flights) < _CHUNKS_AT_ONCE and start < total:
                rows, tally = np.arange(start, min(start + step, total)), Tally()
                flights.append(_Flight(_examine(engine, subject, rows, measures, tally), tally))
                start += step
            for flight in flights:
                flight.advance()
            if (chunk := flights[0].chunk) is None:
                engine.sleep()
                continue
            # Sizes are not known ahead, so the next chunk is fitted to the files just seen.
            row_bytes = flights.popleft().tally.held_bytes // len(chunk.rows) + result_bytes + 1
            fitting = _BYTES_PER_THREAD * threads // row_bytes
            step = max(threads, min(fitting, 4 * len(chunk.rows), _MOST_ROWS))
            yield chunk


class _Flight:
    def __init__(self, work: Work[Chunk], tally: Tally) -> None:
        self.tally = tally
        self.chunk: Chunk | None = None
        self._work = work
        self._waiting: Sequence[Waitable] | Claim = ()

    def advance(self) -> None:
        while not self.chunk and (isinstance(self._waiting, Claim) or all(item.done() for item in self._waiting)):
            try:
                self._waiting = next(self._work)
            except StopIteration as end:
                self.chunk = end.value


def _examine(engine: Engine, subject: Subject, rows: Rows, measures: Sequence[Measure], tally: Tally) -> Work[Chunk]:
    table, decode = subject.table, subject.decode
    paths, reading = table.images(rows), Reading(decode, whole=len(measures) > 1)
    sources = start_reading(engine, paths, reading, None)
    if table.has_masks:
        mask_paths, mask_reading = table.masks(rows), Reading(decode, subject.mask_steps.mask_reading)
        mask_sources = start_reading(engine, mask_paths, mask_reading, None)
    chunk = Chunk(rows, Side(paths, *(yield from finish_reading(engine, sources, tally))))
    images = chunk.images
    if table.has_masks:
        masks = chunk.masks = Side(mask_paths, *(yield from finish_reading(engine, mask_sources, tally)))
        # Lossy masks are dealt with below, whatever state their images are in.
        found = pair_faults(images.files, masks.files, paths, decode.exif, "binary")
        chunk.pair_faults = {
            slot: cause for slot, cause in found.items() if slot not in images.faults and slot not in masks.faults
        }
        chunk.counts = yield from _count(engine, subject, masks)
    elif decode.exif is not False:
        images.files.turn(True)
    for measure in measures:
        chunk.measured.append([])
        for slots in alike(images.files, chunk.decoded):
            chunk.measured[-1].append((yield from measure(engine, images.files, slots, images.faults)))
    return chunk


def _count(engine: Engine, subject: Subject, masks: Side) -> Work[list[IdCounts]]:
    counts = []
    # Paired with itself, a mask can have no fault but being lossy.
    lossy = pair_faults(masks.files, masks.files, masks.paths, False, subject.mask_steps.mask_reading)
    masks.faults = lossy | masks.faults
    for slots in alike(masks.files, _without(len(masks.paths), masks.faults)):
        track = _after_mask_steps(subject, masks.files.track(slots, masks=True))
        if track.labels:
            counts.append((yield from id_counts(engine, masks.files, slots, track, masks.faults)))
        else:  # a soft mask has no ids, but must decode all the same
            yield from digests(engine, masks.files, slots, masks.faults)
    return counts


def _after_mask_steps(subject: Subject, track: Track) -> Track:
    plan = Plan(track.fork(), track)
    looks = list(subject.mask_steps.routes[0][0].plan(plan, np.zeros(track.size.shape[1], np.uint64)))
    assert not looks
    return track
