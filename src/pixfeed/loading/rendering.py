"""Turns plans into native jobs, and their blocks into arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed import _native
from pixfeed.errors import SampleFaults
from pixfeed.loading.engine import Engine, Work
from pixfeed.loading.reading import Images
from pixfeed.pixel_types import storage
from pixfeed.transforms.track import Track

Slots = NDArray[np.int64]


@dataclass
class Part:
    """The samples at `slots`, which share one track."""

    slots: Slots
    track: Track


def sample_shape(track: Track, height: int, width: int, planar: bool, *, of_masks: bool) -> tuple[int, ...]:
    if of_masks and not track.has_channel_axis:
        return height, width
    return (track.channels, height, width) if planar else (height, width, track.channels)


def task_table(sources: Slots, orientations: NDArray[np.int64], offsets: Slots) -> NDArray[np.int64]:
    """As `_native.render` takes it."""
    tasks = np.empty((len(sources), 3), np.int64)
    tasks[:, 0], tasks[:, 1], tasks[:, 2] = sources, orientations, offsets
    return tasks


class Rendering:
    """One block being filled with a batch's images, or with its masks."""

    def __init__(self, images: Images, parts: list[Part], *, of_masks: bool) -> None:
        self._images, self._parts, self._of_masks = images, parts, of_masks
        self._jobs: list[_native.Job] = []

    def _start(self, engine: Engine, size: int, offsets: Slots, dtype: str | None, planar: bool) -> _native.Block:
        block = engine.batch_memory.take(size)
        for part in self._parts:
            tasks = task_table(part.slots, self._images.orientation[part.slots], offsets[part.slots])
            last = part.track.last_pass(dtype or part.track.dtype)
            self._jobs.append(_native.render(self._images.sources, tasks, part.track.passes, last, planar, 0, block))
            engine.submit(self._jobs[-1])
        return block

    def wait(self) -> Work[None]:
        yield self._jobs
        faults = {
            int(part.slots[task]): cause
            for part, job in zip(self._parts, self._jobs, strict=True)
            for task, cause in job.errors().items()
        }
        if faults:
            raise SampleFaults(faults, of_masks=self._of_masks)


class Stacked(Rendering):
    """Samples of one shape, as one array."""

    def __init__(self, images: Images, parts: list[Part], dtype: str, planar: bool, *, of_masks: bool) -> None:
        super().__init__(images, parts, of_masks=of_masks)
        track = parts[0].track
        height, width = track.size[:, 0].tolist()
        self.dtype, self._planar = dtype, planar
        self._count = sum(len(part.slots) for part in parts)
        self._sample_shape = sample_shape(track, height, width, planar, of_masks=of_masks)
        self.size = self._count * height * width * track.channels * storage(dtype).itemsize

    def start(self, engine: Engine) -> NDArray[Any]:
        offsets = np.arange(0, self.size, self.size // self._count)
        self.block = self._start(engine, self.size, offsets, self.dtype, self._planar)
        return self.block.array()[: self.size].view(storage(self.dtype)).reshape(-1, *self._sample_shape)


class Ragged(Rendering):
    """Samples of any shapes, as a list of (height, width, channels) arrays."""

    def __init__(self, images: Images, parts: list[Part], *, of_masks: bool) -> None:
        super().__init__(images, parts, of_masks=of_masks)
        sizes = np.zeros(len(images.ready), np.int64)
        for part in parts:
            track = part.track
            sizes[part.slots] = track.size.prod(axis=0) * track.channels * storage(track.dtype).itemsize
        aligned = (sizes + 63) // 64 * 64
        self._offsets = aligned.cumsum() - aligned
        self.size = int(aligned.sum())

    def start(self, engine: Engine) -> list[NDArray[Any]]:
        memory = self._start(engine, self.size, self._offsets, None, False).array()
        arrays = {}
        for part in self._parts:
            for slot, (height, width) in zip(part.slots.tolist(), part.track.size.T.tolist(), strict=True):
                shape = sample_shape(part.track, height, width, False, of_masks=self._of_masks)
                arrays[slot] = np.ndarray(shape, part.track.dtype, memory, self._offsets[slot])
        return [arrays[slot] for slot in sorted(arrays)]
