"""Numbers taken from whole images by the native threads (native/render/audit_effects.cpp)."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pixfeed.engine.reading import Samples, Slots
from pixfeed.engine.rendering import Group, Rendering, render
from pixfeed.engine.workers import Engine, Work
from pixfeed.errors import Faults
from pixfeed.plan.operations import Effect
from pixfeed.plan.plan import Plan

_ROW_PAIRS = 64


class Measured(NamedTuple):
    slots: Slots  # those that could be decoded
    values: NDArray[Any]  # one row for each


class IdCounts(NamedTuple):
    """One entry for each id of each mask."""

    slots: Slots
    ids: NDArray[np.int64]
    pixels: NDArray[np.int64]


def rendered(engine: Engine, samples: Samples, slots: Slots, faults: Faults, plan: Plan) -> Work[Measured]:
    """Renders a plan of one field and one size. Unlike a batch, it goes on past bad files, and adds their faults."""
    ((name, format),) = plan.formats.items()
    rendering = Rendering(samples, name, [Group(slots, plan)], format.result_type)
    yield from render(engine, [rendering], raises=False)
    faults.update(found := rendering.faults())
    sound = ~np.isin(slots, list(found))
    return Measured(slots[sound], rendering.stacked()[slots[sound]])


def _as_bytes(plan: Plan, effect: str, rows: int, row_bytes: int, constants: tuple[int, ...] = ()) -> Plan:
    """These effects write their numbers as the bytes of a small image."""
    size = np.repeat([[rows], [row_bytes]], plan.size.shape[1], axis=1)
    return plan.measured(Effect(next(iter(plan.formats)), effect, (), constants, size=size))


def digests(engine: Engine, samples: Samples, slots: Slots, faults: Faults, plan: Plan | None = None) -> Work[Measured]:
    """One number for each file, equal for equal pixels. Images are taken as stored, however a mask turns them."""
    if plan is None:
        samples = copy.copy(samples)
        samples.headers = {"image": copy.copy(samples.headers["image"])}
        samples.headers["image"].turn(False)
        plan = samples.plan(slots)
    slots, values = yield from rendered(engine, samples, slots, faults, _as_bytes(plan, "digest", 1, 8))
    return Measured(slots, values.ravel().view(np.uint64))


def moments(engine: Engine, samples: Samples, slots: Slots, faults: Faults) -> Work[Measured]:
    """For each image a row of its channels' means, and a row of their summed squared deviations."""
    channels = (plan := samples.plan(slots, "image")).formats["image"].channels
    slots, values = yield from rendered(engine, samples, slots, faults, _as_bytes(plan, "moments", 1, 16 * channels))
    return Measured(slots, values.ravel().view(np.float64).reshape(-1, 2, channels))


def id_counts(engine: Engine, samples: Samples, slots: Slots, faults: Faults, plan: Plan) -> Work[IdCounts]:
    rows = 1  # nearly always enough; the result says how many are needed
    while True:
        counting = _as_bytes(plan, "count_ids", rows, 16 * _ROW_PAIRS, (rows, _ROW_PAIRS))
        sound, values = yield from rendered(engine, samples, slots, faults, counting)
        pairs = values.ravel().view(np.int64).reshape(-1, rows * _ROW_PAIRS, 2)
        if (needed := int(pairs[:, 0, 0].max(initial=0)) // _ROW_PAIRS + 1) <= rows:
            break
        rows = needed
    present = pairs[..., 1] > 0
    return IdCounts(sound[present.nonzero()[0]], *pairs[present].T)
