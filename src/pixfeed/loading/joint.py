"""Plans several batches as one. Planning costs almost the same for any number of samples, so this divides its cost.

It serves only regular batches. Any other, and so any error, is left to be planned and reported by its own batch.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from pixfeed import _native
from pixfeed.datasets.table import Table
from pixfeed.draws import Keys
from pixfeed.errors import PixfeedError, SampleFaults
from pixfeed.loading.decode import Decode
from pixfeed.loading.engine import Claim, Engine, Work
from pixfeed.loading.files import Files, orient
from pixfeed.loading.output import Output
from pixfeed.loading.provenance import Provenance, View
from pixfeed.loading.reading import Headers, Tally, raise_faults
from pixfeed.loading.rendering import Slots, sample_shape, task_table
from pixfeed.loading.route import empty_plan
from pixfeed.pixel_types import storage
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.program import Program, Segment
from pixfeed.transforms.track import Track


@dataclass(slots=True)
class _Filling:
    """One batch's images, or its masks."""

    job: partial[_native.Job]  # given the block
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    size: int


@dataclass(slots=True)
class Share:
    """One batch's part of a joint plan."""

    files: Files
    fillings: list[_Filling]
    fields: dict[str, Any]
    provenance: Provenance
    held_bytes: int
    size: int

    def render(self, engine: Engine, tally: Tally) -> Work[View]:
        tally.sources += [read.sources for read in self.files.reads]
        yield Claim(self.held_bytes, asks=False)
        yield Claim(self.size, asks=True)
        blocks, jobs, arrays = [], [], []
        for filling in self.fillings:
            blocks.append(block := engine.batch_memory.take(filling.size))
            jobs.append(job := filling.job(block))
            engine.submit(job)
            arrays.append(np.ndarray(filling.shape, filling.dtype, block.array()))
        yield jobs
        for of_masks, job in enumerate(jobs):
            raise_faults(job.errors(), of_masks=bool(of_masks))
        return View(arrays[0], arrays[1] if len(arrays) > 1 else None, blocks[0], self.fields, self.provenance)


@dataclass(frozen=True)
class JointPlanner:
    table: Table
    program: Program
    decode: Decode
    output: Output

    def plan(self, batches: list[tuple[Files, Keys]]) -> list[Share] | None:
        """For batches whose files have all been read without fault. None where they cannot be planned as one."""
        try:
            return self._plan(batches)
        except (PixfeedError, SampleFaults):
            return None

    def _plan(self, batches: list[tuple[Files, Keys]]) -> list[Share] | None:
        ((segment,),) = self.program.routes
        sides = [[read.sources for read in reads] for reads in zip(*(files.reads for files, _ in batches), strict=True)]
        headers = [Headers(np.concatenate([each.headers() for each in side]), self.decode.draft) for side in sides]
        if any(np.ptp(side.kinds()) for side in headers):
            return None
        images, masks = headers[0], headers[1] if len(headers) > 1 else None
        paths = [path for files, _ in batches for path in files.paths]
        orient(images, masks, paths, self.decode.exif, self.program.mask_reading)
        keys = np.concatenate([keys for _, keys in batches])
        plan = _planned(segment, images, masks, keys, np.arange(len(keys)))

        counts = np.array([len(keys) for _, keys in batches])
        starts = counts.cumsum() - counts
        if not np.array_equal(plan.size, plan.size[:, starts].repeat(counts, axis=1)):
            return None
        dtypes = [self.output.image_type([plan.image]), *([self.output.mask_type([plan.mask])] if plan.mask else [])]
        fillings = [
            self._fillings(*side, starts, counts, of_masks=bool(of_masks))
            for of_masks, side in enumerate(zip(sides, headers, plan.tracks, dtypes, strict=True))
        ]
        shares = []
        for (files, _), start, *own in zip(batches, starts.tolist(), *fillings, strict=True):
            span = slice(start, start + len(files.rows))
            provenance = Provenance(
                self.table,
                files.rows,
                self.output.planar,
                dtypes[0],
                images.size[:, span],
                images.orientation[span],
                [(segment, _OwnGroups(segment, images, masks, keys, span))],
            )
            held, size = sum(read.sources.held_bytes() for read in files.reads), sum(part.size for part in own)
            shares.append(Share(files, own, self.table.fields(files.rows), provenance, held, size))
        return shares

    def _fillings(
        self,
        sources: list[_native.Sources],
        headers: Headers,
        track: Track,
        dtype: str,
        starts: Slots,
        counts: Slots,
        *,
        of_masks: bool,
    ) -> list[_Filling]:
        planar, last, stored = self.output.planar, track.last_pass(dtype), storage(dtype)
        slots = np.arange(len(headers.ready)) - starts.repeat(counts)
        sample_bytes = track.size[0] * track.size[1] * (track.channels * stored.itemsize)
        tasks = task_table(slots, headers.orientation, slots * sample_bytes)
        return [
            _Filling(
                partial(_native.render, own, tasks[start : start + count], track.passes, last, planar, start),
                (count, *sample_shape(track, height, width, planar, of_masks=of_masks)),
                stored,
                count * height * width * track.channels * stored.itemsize,
            )
            for own, start, count, height, width in zip(
                sources, starts.tolist(), counts.tolist(), *track.size[:, starts].tolist(), strict=True
            )
        ]


def _planned(segment: Segment, images: Headers, masks: Headers | None, keys: Keys, slots: Slots) -> Plan:
    plan = empty_plan(images, masks, slots)
    list(segment.plan(plan, keys[slots]))
    return plan


@dataclass
class _OwnGroups(Sequence[tuple[Slots, Plan]]):
    """The plan that the batch would have had by itself. Few callers ask for it, so it is made only then."""

    segment: Segment
    images: Headers
    masks: Headers | None
    keys: Keys
    span: slice

    @cached_property
    def _groups(self) -> list[tuple[Slots, Plan]]:
        slots = np.arange(self.span.start, self.span.stop)
        return [(slots - self.span.start, _planned(self.segment, self.images, self.masks, self.keys, slots))]

    def __len__(self) -> int:
        return 1

    def __getitem__(self, place: Any) -> Any:
        return self._groups[place]
