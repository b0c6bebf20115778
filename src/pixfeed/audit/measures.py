"""Numbers taken from whole images by the native threads (native/render/audit_effects.cpp)."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pixfeed import _native
from pixfeed.loading.engine import Engine, Work
from pixfeed.loading.reading import Images
from pixfeed.loading.rendering import Slots, task_table
from pixfeed.pixel_types import storage
from pixfeed.transforms.track import Track

Faults = dict[int, str]  # by slot: the rest of a sentence that starts with the file's path

_ROW_PAIRS = 64


class Measured(NamedTuple):
    slots: Slots  # those that could be decoded
    values: NDArray[Any]  # one row for each


class IdCounts(NamedTuple):
    """One entry for each id of each mask."""

    slots: Slots
    ids: NDArray[np.int64]
    pixels: NDArray[np.int64]


def alike(images: Images, chosen: NDArray[np.bool_]) -> Iterator[Slots]:
    """The chosen slots, in groups that agree in channels and type and so can share a track."""
    kinds = images.kinds()
    for kind in np.unique(kinds[chosen]).tolist():
        yield np.flatnonzero(chosen & (kinds == kind))


def rendered(engine: Engine, images: Images, slots: Slots, track: Track, faults: Faults) -> Work[Measured]:
    """Renders a track of one size. Unlike a batch, it goes on past files that fail, and adds those to `faults`."""
    shape = (len(slots), *track.size[:, 0].tolist(), track.channels)
    size = int(np.prod(shape)) * storage(track.dtype).itemsize
    block = engine.batch_memory.take(size)
    tasks = task_table(slots, images.orientation[slots], np.arange(0, size, size // len(slots)))
    job = _native.render(images.sources, tasks, track.passes, track.last_pass(track.dtype), False, 0, block)
    engine.submit(job)
    yield [job]
    errors = job.errors()
    faults.update((int(slots[task]), cause) for task, cause in errors.items())
    failed = list(errors)
    return Measured(np.delete(slots, failed), np.delete(np.ndarray(shape, track.dtype, block.array()), failed, 0))


def _spelling(track: Track, effect: str, rows: int, row_bytes: int, constants: tuple[int, ...] = ()) -> Track:
    track = track.fork()
    size = np.empty_like(track.size)
    size[0], size[1] = rows, row_bytes
    track.effect(effect, (), constants, dtype="uint8", channels=1, size=size)
    return track


def digests(engine: Engine, images: Images, slots: Slots, faults: Faults) -> Work[Measured]:
    """One number for each image, equal for equal pixels. They are taken as stored, however a mask turns them."""
    images = copy.copy(images)
    images.turn(False)
    track = images.track(slots, masks=False)
    slots, values = yield from rendered(engine, images, slots, _spelling(track, "digest", 1, 8), faults)
    return Measured(slots, values.ravel().view(np.uint64))


def moments(engine: Engine, images: Images, slots: Slots, faults: Faults) -> Work[Measured]:
    """For each image a row of its channels' means, and a row of their summed squared deviations."""
    track = images.track(slots, masks=False)
    spelling = _spelling(track, "moments", 1, 16 * track.channels)
    slots, values = yield from rendered(engine, images, slots, spelling, faults)
    return Measured(slots, values.ravel().view(np.float64).reshape(-1, 2, track.channels))


def id_counts(engine: Engine, masks: Images, slots: Slots, track: Track, faults: Faults) -> Work[IdCounts]:
    rows = 1  # nearly always enough; the result says how many are needed
    while True:
        spelling = _spelling(track, "count_ids", rows, 16 * _ROW_PAIRS, (rows, _ROW_PAIRS))
        sound, values = yield from rendered(engine, masks, slots, spelling, faults)
        pairs = values.ravel().view(np.int64).reshape(-1, rows * _ROW_PAIRS, 2)
        if (needed := int(pairs[:, 0, 0].max(initial=0)) // _ROW_PAIRS + 1) <= rows:
            break
        rows = needed
    present = pairs[..., 1] > 0
    return IdCounts(sound[present.nonzero()[0]], *pairs[present].T)
