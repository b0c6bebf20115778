"""One parallel pass that decodes every file of a dataset in full, a bounded chunk at a time."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pixfeed import resources
from pixfeed.arguments import whole
from pixfeed.audit.measures import IdCounts, Measured, digests, id_counts
from pixfeed.audit.subject import Subject
from pixfeed.datasets.text import Rows
from pixfeed.decoding.headers import Headers
from pixfeed.engine.reading import Inputs, Samples, Schema, Slots
from pixfeed.engine.workers import Engine, Task, Work
from pixfeed.errors import Fault, Faults
from pixfeed.fields import Mask
from pixfeed.transforms.program import mask_steps

# Takes something from the images at these slots, and adds the faults that it meets.
Measure = Callable[[Engine, Samples, Slots, Faults], Work[Measured]]

_CHUNKS_AT_ONCE = 3
_BYTES_PER_THREAD = 4 << 20  # in one chunk
_MOST_ROWS = 512


@dataclass
class FieldFiles:
    """One field's files in a chunk."""

    name: str
    paths: list[str]
    headers: Headers
    faults: Faults  # of the files themselves
    misfits: Faults  # of those that do not fit their image, or fit it two ways
    doubts: list[tuple[int, Fault]]


@dataclass
class Chunk:
    rows: Rows
    fields: dict[str, FieldFiles]
    held_bytes: int
    measured: list[list[Measured]] = field(default_factory=list)  # for each measure, its groups of images
    counts: list[IdCounts] = field(default_factory=list)  # of the field "mask"

    @property
    def images(self) -> FieldFiles:
        return self.fields["image"]

    @property
    def decoded(self) -> NDArray[np.bool_]:
        """For each row, whether its image could be read."""
        return ~np.isin(np.arange(len(self.rows)), list(self.images.faults))


def survey(
    subject: Subject, measures: Sequence[Measure], threads: int | None, result_bytes: int = 0
) -> Iterator[Chunk]:
    """Gives the chunks in order. Each measure is taken of every image, and the ids of every mask are counted.

    `result_bytes` is what the measures of one image take, where that is much.
    """
    threads = resources.usable_threads() if threads is None else whole("threads", threads, 1, 4096)
    total, start, step = len(subject.table), 0, threads
    schema = Schema(subject.table.fields, subject.decode, subject.segments, ["image"] * (len(measures) > 1))
    tasks: deque[Task[Chunk]] = deque()
    with closing(Engine(threads)) as engine:
        engine.file_memory.keep(_CHUNKS_AT_ONCE * _BYTES_PER_THREAD * threads)
        engine.batch_memory.keep(_BYTES_PER_THREAD * threads)
        while tasks or start < total:
            while len(tasks) < _CHUNKS_AT_ONCE and start < total:
                tasks.append(
                    Task(_examine(engine, subject, schema, np.arange(start, min(start + step, total)), measures))
                )
                start += step
            for task in tasks:
                task.advance()
            if not tasks[0].ended:
                engine.sleep()
                continue
            chunk = tasks.popleft().result()
            # Sizes are not known ahead, so the next chunk is fitted to the files just seen.
            fitting = _BYTES_PER_THREAD * threads // (chunk.held_bytes // len(chunk.rows) + result_bytes + 1)
            step = max(threads, min(fitting, 4 * len(chunk.rows), _MOST_ROWS))
            yield chunk


def _examine(engine: Engine, subject: Subject, schema: Schema, rows: Rows, measures: Sequence[Measure]) -> Work[Chunk]:
    inputs = Inputs.of_rows(engine, schema, subject.table, rows)
    yield from inputs.read(engine)
    samples, chunk = Samples([inputs]), Chunk(rows, {}, inputs.held_bytes())
    for name, headers in samples.headers.items():
        own = inputs.faults.get(name, {})
        unread = inputs.faults.get("image", {}) | own
        misfits = {slot: fault for slot, fault in samples.misfits.get(name, {}).items() if slot not in unread}
        faults = samples.lossy[name] | own
        doubts = [(slot, doubt) for of, slot, doubt in inputs.doubts if of == name]
        chunk.fields[name] = FieldFiles(name, inputs.paths[name], headers, faults, misfits, doubts)
    for files in list(chunk.fields.values())[1:]:
        for slots in _sound(samples, files):
            plan = samples.plan(slots, files.name)
            if isinstance(schema.fields[files.name], Mask):
                mask_steps(subject.segments, files.name).plan_without_pixels(plan)
            if files.name == "mask" and plan.formats["mask"].ids:
                chunk.counts.append((yield from id_counts(engine, samples, slots, files.faults, plan)))
            else:  # it must decode all the same
                yield from digests(engine, samples, slots, files.faults, plan)
    for measure in measures:
        chunk.measured.append([])
        for slots in _sound(samples, chunk.images):
            chunk.measured[-1].append((yield from measure(engine, samples, slots, chunk.images.faults)))
    return chunk


def _sound(samples: Samples, files: FieldFiles) -> list[Slots]:
    """The slots without a fault, in groups that can share a plan."""
    groups = (slots[~np.isin(slots, list(files.faults))] for slots in samples.alike(files.name))
    return [slots for slots in groups if len(slots)]
