"""Parts a dataset by the size that its samples come out at, so that no batch needs padding to its largest member."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Literal

import numpy as np

from pixfeed.datasets import Dataset
from pixfeed.draws import Draws, extend, root_key
from pixfeed.errors import PixfeedError, SampleFaults
from pixfeed.loading.decode import Decode
from pixfeed.loading.loader import Loader
from pixfeed.loading.provenance import provenance_of
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.program import Program, Segment, Transform
from pixfeed.transforms.step import Step, frozen
from pixfeed.transforms.track import Track

_FILES_AT_ONCE = 32
_DRAWS = 8


@frozen
class _HeadersOnly(Step):
    """Keeps one pixel of padding, so that a Loader settles sizes and orientation but has nothing to decode."""

    masks: str

    @property
    def _mask_reading(self) -> str:  # type: ignore[override]
        return self.masks

    def _plan(self, plan: Plan, draws: Draws) -> None:
        plan.window(plan.size, np.ones_like(plan.size), 0, 0)


def shape_buckets(
    dataset: Dataset,
    transforms: Iterable[Transform] = (),
    *,
    decode: Decode = Decode(),  # noqa: B008 (it is frozen)
    on_error: Literal["raise", "skip"] = "raise",
) -> list[Dataset]:
    """Datasets whose samples each come out of these steps at one size, the largest size first.

    Every file is read for its header. With `on_error="skip"`, those that fail are left out, with a warning.
    """
    if isinstance(dataset, Dataset) and not len(dataset):
        return []
    program = Program(transforms)
    routes, steps = program.routes, [_HeadersOnly(program.mask_reading)]
    rows: dict[tuple[int, ...], list[int]] = {}
    shapes: dict[tuple[int, int], tuple[int, ...]] = {}
    with Loader(dataset, steps, batch_size=_FILES_AT_ONCE, decode=decode, on_error=on_error) as loader:
        for batch in loader:
            provenance = provenance_of(batch)
            ((_, groups),) = provenance.plans
            for slots, plan in groups:
                for slot in slots.tolist():
                    size = tuple(provenance.source_size[:, slot].tolist())
                    if size not in shapes:
                        path = batch["path"][slot]
                        shapes[size] = sum((_size_after(route[0], size, plan.image, path) for route in routes), ())
                    rows.setdefault(shapes[size], []).append(int(provenance.rows[slot]))
    if lost := len(dataset) - sum(map(len, rows.values())):
        warnings.warn(f"shape_buckets left out {lost} bad files. `pixfeed check` lists them.", stacklevel=2)
    # The largest first, so that a model that runs out of memory does so at once.
    return [dataset[sorted(rows[shape])] for shape in sorted(rows, key=lambda shape: (-shape[0] * shape[1], shape))]


def _size_after(segment: Segment, size: tuple[int, int], like: Track, path: str) -> tuple[int, ...]:
    """Up to the first of a user's functions. It is planned with several draws, to see that they do not matter."""
    sizes = np.array([size] * _DRAWS, np.int64).T
    plan = Plan(Track(sizes, like.channels, like.dtype, labels=False), None)
    keys = extend(root_key("buckets", 0), np.arange(_DRAWS))
    try:
        list(segment.plan(plan, keys))
    except SampleFaults as faults:
        raise PixfeedError(f"{path} {next(iter(faults.causes.values()))}.") from None
    if (plan.size != plan.size[:, :1]).any():
        raise PixfeedError(
            f"The steps give {path} a random size, so it has no bucket. Use a fixed one, as in RandomScale(1.5, 1.5)."
        )
    return tuple(plan.size[:, 0].tolist())
