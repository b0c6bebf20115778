"""Turns a field's fused passes into native jobs, and their memory into arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed import _native, resources
from pixfeed.engine.reading import Samples, Slots, raise_first
from pixfeed.engine.workers import Engine, Reservation, Work, faults_of
from pixfeed.errors import Faults, PixfeedError, SampleFaults
from pixfeed.pixel_types import TYPES, storage
from pixfeed.plan.formats import Format
from pixfeed.plan.fuse import Pass, Stage, fuse
from pixfeed.plan.operations import CONVENTIONS, Effect, Pairs
from pixfeed.plan.plan import Plan
from pixfeed.values import FILTERS

_PLAIN_VALUES = _native.value_encoder(0, 1, [], [])
_PLAIN_IDS = _native.label_encoder([])
_FITS_ANY_MACHINE = 1 << 28  # bytes

NativePasses = tuple[list[_native.Pass], _native.Fused]


@dataclass(slots=True)
class Group:
    """The samples of a batch that share a plan. The plan may go on to those of other batches."""

    slots: Slots
    plan: Plan
    first: int = 0  # the plan's column for the first slot; the others follow it
    _passes: dict[tuple[str, str], NativePasses] = field(default_factory=dict)

    def within(self, span: slice) -> Group:
        """The part in one batch of a run."""
        low, high = self.slots.searchsorted((span.start, span.stop)).tolist()
        return Group(self.slots[low:high] - span.start, self.plan, self.first + low, self._passes)

    def size(self, name: str) -> Pairs:
        return self.plan.size_of(name)[:, self.first : self.first + len(self.slots)]

    def passes(self, name: str, dtype: str) -> NativePasses:
        """Made once for all the batches of a run."""
        if (name, dtype) not in self._passes:
            try:
                *earlier, last = fuse(self.plan, name)
            except SampleFaults as error:  # a run of several batches is planned again, one by one
                raise error.at(np.resize(self.slots, self.plan.size.shape[1])) from None
            assert isinstance(last.work, Stage)
            count = self.plan.size.shape[1]
            natives = [_native_pass(one, count) for one in earlier]
            self._passes[name, dtype] = natives, _native_stage(last.work, last.format, dtype)
        return self._passes[name, dtype]


class Rendering:
    """One field of one batch. With `dtype` it is one array, whose samples must have one shape; else a list."""

    def __init__(
        self,
        samples: Samples,
        name: str,
        groups: Sequence[Group],
        dtype: str | None = None,
        planar: bool = False,
        batch: int = 0,
    ) -> None:
        self.name, self.dtype = name, dtype
        self._groups, self._planar = groups, planar
        self._sources, self._paths = samples.run[batch].sources[name], samples.run[batch].paths[name]
        orientation = samples.headers[name].orientation[samples.spans[batch]]
        sizes = np.zeros(len(orientation), np.int64)
        for group in groups:
            format, (heights, widths) = group.plan.formats[name], group.size(name)
            sizes[group.slots] = heights * widths * (format.channels * storage(dtype or format.result_type).itemsize)
        sizes = sizes if dtype else (sizes + 63) // 64 * 64
        ends = sizes.cumsum()
        self.size, self._offsets = int(ends[-1]), ends - sizes
        # As `_native.render` takes them.
        tasks = np.array([np.arange(len(sizes)), orientation, self._offsets]).T
        self._calls = [
            (
                np.ascontiguousarray(tasks[group.slots]),
                *group.passes(name, dtype or group.plan.formats[name].result_type),
            )
            for group in groups
        ]

    def start(self, engine: Engine) -> list[_native.Job]:
        self.block = engine.batch_memory.take(self.size)
        self._jobs = [
            _native.render(self._sources, tasks, passes, last, self._planar, group.first, self.block)
            for group, (tasks, passes, last) in zip(self._groups, self._calls, strict=True)
        ]
        for job in self._jobs:
            engine.submit(job)
        return self._jobs

    def faults(self) -> Faults:
        pairs = zip(self._groups, self._jobs, strict=True)
        return {slot: one for group, job in pairs for slot, one in faults_of(job, self._paths, group.slots).items()}

    def stacked(self) -> NDArray[Any]:
        assert self.dtype
        first, count = self._groups[0], sum(len(group.slots) for group in self._groups)
        shape = self._shape(first.plan.formats[self.name], *first.size(self.name)[:, 0].tolist())
        return np.ndarray((count, *shape), storage(self.dtype), self.block.array())

    def listed(self) -> list[NDArray[Any]]:
        arrays, memory = {}, self.block.array()
        for group in self._groups:
            format = group.plan.formats[self.name]
            for slot, size in zip(group.slots.tolist(), group.size(self.name).T.tolist(), strict=True):
                arrays[slot] = np.ndarray(self._shape(format, *size), format.result_type, memory, self._offsets[slot])
        return [arrays[slot] for slot in sorted(arrays)]

    def _shape(self, format: Format, height: int, width: int) -> tuple[int, ...]:
        if not format.channel_axis:
            return height, width
        return (format.channels, height, width) if self._planar else (height, width, format.channels)


def render(engine: Engine, renderings: Sequence[Rendering], *, raises: bool = True) -> Work[None]:
    """Waits for room, and fills them. Without `raises`, faults stay for the caller to ask for."""
    size = sum(rendering.size for rendering in renderings)
    # The system may grant such memory, and then kill the process as it is filled.
    if size > _FITS_ANY_MACHINE and size > (limit := resources.memory_limit()):
        raise PixfeedError(
            f"A batch would take {size / 1e9:,.1f} GB, and this machine has {limit / 1e9:,.1f} GB. "
            "Lower batch_size, or give the steps a smaller size.",
            kind="memory",
        )
    yield Reservation(size)
    yield [job for rendering in renderings for job in rendering.start(engine)]
    for rendering in renderings if raises else ():
        raise_first({rendering.name: rendering.faults()})


def render_list(engine: Engine, samples: Samples, name: str, groups: Sequence[Group]) -> Work[list[NDArray[Any]]]:
    """One field's arrays, in the order of their slots."""
    yield from render(engine, [rendering := Rendering(samples, name, groups)])
    return rendering.listed()


def _native_pass(one: Pass, count: int) -> _native.Pass:
    if isinstance(one.work, Stage):
        return _native_stage(one.work, one.format, one.format.result_type)
    return _native_effect(one.work, count)


def _native_effect(effect: Effect, count: int) -> _native.Pass:
    table = np.empty((count, 1 + len(effect.arguments)))
    for column, values in enumerate((effect.chosen, *effect.arguments)):
        table[:, column] = values
    return _native.effect(effect.name, table, np.ascontiguousarray(effect.constants, np.float64).ravel())


def _native_stage(stage: Stage, format: Format, dtype: str) -> _native.Fused:
    columns = [stage.crop_start, stage.crop_size, stage.resized, stage.content_start, stage.content_size]
    windows = np.concatenate([*columns, stage.flips, stage.place, stage.size]).T.astype(np.int32, order="C")
    interpolation, convention = stage.resampling or (FILTERS[0], CONVENTIONS[0])
    if format.ids:
        encoder = _native.label_encoder(stage.rules) if stage.rules else _PLAIN_IDS
    elif rescale := stage.rescale:
        scaling = 0 if rescale.scale == 1 else 1 + rescale.divides
        encoder = _native.value_encoder(scaling, rescale.scale, rescale.mean, rescale.std)
    else:
        encoder = _PLAIN_VALUES
    fill = stage.fill or (0,) * len(stage.channels)
    choices = FILTERS.index(interpolation), CONVENTIONS.index(convention)
    return _native.fused(windows, *choices, stage.channels, encoder, fill, TYPES.index(dtype))
