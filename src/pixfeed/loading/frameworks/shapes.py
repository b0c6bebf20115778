"""Which sides of a batch the steps fix, whatever the files are like."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from pixfeed import draws
from pixfeed.errors import PixfeedError, SampleFaults
from pixfeed.loading.decode import CHANNELS
from pixfeed.loading.producer import Producer
from pixfeed.loading.provenance import Provenance
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.program import Segment
from pixfeed.transforms.track import Track

# Smaller and larger than any usual crop or padding, along each axis.
_PROBES = ((31, 47), (47, 31), (33, 9001), (9001, 33))
_DRAWS = 16


def fixed_sides(producer: Producer, example: Provenance) -> tuple[bool, bool]:
    """For the height and the width, found by planning the last steps for sources of very different sizes."""
    segment, groups = example.plans[-1]
    seen = groups[0][1]
    after_function = len(example.plans) > 1
    channels = seen.image.channels if after_function else CHANNELS[producer.decode.color] or seen.image.channels
    mask_channels = 3 if producer.program.mask_reading == "colors" and not after_function else 1
    sizes = []
    for probe in _PROBES:
        size = np.tile(np.array(probe, np.int64)[:, None], _DRAWS)
        mask = Track(size, mask_channels, "uint8", labels=True) if seen.mask else None
        plan = Plan(Track(size, channels, "uint8", labels=False), mask)
        with suppress(PixfeedError, SampleFaults):  # a file of this size would make no batch
            _plan_blindly(segment, plan)
            sizes.append(plan.size)
    if not sizes:
        return False, False
    height, width = (np.hstack(sizes) == seen.size[:, :1]).all(axis=1).tolist()
    return height, width


def _plan_blindly(segment: Segment, plan: Plan) -> None:
    """A step that looks at the masks is shown blank ones."""
    planning = segment.plan(plan, draws.extend(draws.root_key("probe", 0), np.arange(_DRAWS)))
    with suppress(StopIteration):
        track = next(planning)
        while True:
            track = planning.send([np.zeros(size, track.dtype) for size in track.size.T.tolist()])
