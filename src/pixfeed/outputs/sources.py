"""What a batch's files were like before any step moved their pixels."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed import resources
from pixfeed.errors import PixfeedError, SampleFaults
from pixfeed.loading.decode import Reading
from pixfeed.loading.engine import Engine, Work
from pixfeed.loading.provenance import paths_of, provenance_of
from pixfeed.loading.reading import Tally, finish_reading, raise_faults, start_reading
from pixfeed.loading.rendering import Part, Ragged
from pixfeed.outputs.mask_steps import mask_reading_of, mask_steps_in
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.program import Segment


def source_sizes(batch: Mapping[str, Any]) -> list[tuple[int, int]]:
    """Each row's (height, width) before the first step, and after any EXIF orientation."""
    return [(height, width) for height, width in provenance_of(batch).source_size.T.tolist()]


def source_masks(batch: Mapping[str, Any], *, mapped: bool = True) -> list[NDArray[Any]]:
    """Reads each row's mask again, at its own size: never resized, cropped, padded or flipped.

    The ids are those of `batch["mask"]`, after steps such as MaskMap. With `mapped=False` they are the file's.
    """
    paths = paths_of(batch)
    provenance = paths.provenance
    files = provenance.table.masks(provenance.rows)
    steps = mask_steps_in(segment for segment, _ in provenance.plans)
    reading = Reading(paths.decode, mask_reading_of(steps))
    segment = steps if mapped else Segment((), ())
    with closing(Engine(min(len(files), resources.usable_threads()))) as engine:
        try:
            return engine.finish(_read(engine, files, reading, paths.decode.exif is not False, segment))
        except SampleFaults as faults:
            slot, cause = min(faults.causes.items())
            raise PixfeedError(f"{files[slot]} {cause}.") from None


def _read(engine: Engine, files: list[str], reading: Reading, turns: bool, steps: Segment) -> Work[list[NDArray[Any]]]:
    masks, faults = yield from finish_reading(engine, start_reading(engine, files, reading, None), Tally())
    raise_faults(faults, of_masks=True)
    masks.turn(turns)
    parts = [Part(slots, masks.track(slots, masks=True)) for slots in np.arange(len(files))[:, None]]
    for part in parts:
        # A plan needs an image, which these steps leave alone.
        list(steps.plan(Plan(part.track.fork(), part.track), np.zeros(1, np.uint64)))
    rendering = Ragged(masks, parts, of_masks=True)
    arrays = rendering.start(engine)
    yield from rendering.wait()
    return arrays
