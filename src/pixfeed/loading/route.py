"""Takes a batch's sources through one list of steps, to its arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed import _native
from pixfeed.draws import Keys
from pixfeed.errors import SampleFaults
from pixfeed.loading.engine import Claim, Engine, Work
from pixfeed.loading.functions import run_functions
from pixfeed.loading.output import Output, check_one_shape
from pixfeed.loading.reading import Headers, Images, Tally
from pixfeed.loading.rendering import Part, Ragged, Slots, Stacked
from pixfeed.pixel_types import MASK_TYPES, WHITE
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.program import Segment

# Samples that agree in channels and types are planned together. Most batches are one such group.
Groups = Sequence[tuple[Slots, Plan]]


@dataclass
class Route:
    engine: Engine
    tally: Tally
    keys: Keys
    images: Images
    masks: Images | None
    named: dict[str, Any]  # "path" and "index"
    fields: dict[str, Any]  # the label and the other columns, which users' functions may change

    plans: list[tuple[Segment, Groups]] = field(default_factory=list)  # what was done, for explain and undo
    image: NDArray[Any] = field(init=False)
    mask: NDArray[Any] | None = None
    dtype: str = field(init=False)
    image_block: _native.Block = field(init=False)
    _mask_example: NDArray[Any] | None = None

    def run(self, segments: tuple[Segment, ...], output: Output) -> Work[None]:
        for segment in segments[:-1]:
            yield from self._call_functions(segment, (yield from self._plan(segment)))
        yield from self._stack((yield from self._plan(segments[-1])), output)

    def _group_slots(self) -> list[Slots]:
        kinds = self.images.kinds() << 16 | self.masks.kinds() if self.masks else self.images.kinds()
        if (kinds == kinds[0]).all():
            return [np.arange(len(kinds))]
        return [np.flatnonzero(kinds == kind) for kind in dict.fromkeys(kinds.tolist())]

    def _begin(self, slots: Slots) -> Plan:
        plan = empty_plan(self.images, self.masks, slots)
        if self.plans and plan.image.dtype not in WHITE:
            # Floats from a user's function stand for what its input stood for.
            earlier = next(earlier for group, earlier in self.plans[-1][1] if slots[0] in group)
            plan.image.white, plan.image.normalized = earlier.image.white, earlier.image.normalized
        if plan.mask and self._mask_example is not None:
            plan.mask.has_channel_axis = self._mask_example.ndim == 3
        return plan

    def _plan(self, segment: Segment) -> Work[Groups]:
        groups = [(slots, self._begin(slots)) for slots in self._group_slots()]
        for slots, plan in groups:
            planning = segment.plan(plan, self.keys[slots])
            seen: Any = None
            while True:
                try:
                    track = planning.send(seen)
                except StopIteration:
                    break
                except SampleFaults as faults:
                    raise SampleFaults({int(slots[i]): cause for i, cause in faults.causes.items()}) from None
                assert self.masks
                look = Ragged(self.masks, [Part(slots, track)], of_masks=True)
                seen = look.start(self.engine)
                yield from look.wait()
        self.plans.append((segment, groups))
        return groups

    def _call_functions(self, segment: Segment, groups: Groups) -> Work[None]:
        image_parts, mask_parts = _parts(groups)
        renderings = {"image": Ragged(self.images, image_parts, of_masks=False)}
        if self.masks:
            renderings["mask"] = Ragged(self.masks, mask_parts, of_masks=True)
        yield Claim(sum(rendering.size for rendering in renderings.values()), asks=True)
        columns = {key: rendering.start(self.engine) for key, rendering in renderings.items()}
        for rendering in renderings.values():
            yield from rendering.wait()
        returned = yield from run_functions(
            self.engine, segment.functions, columns | self.fields | self.named, self.keys, self.tally
        )
        self.images, self.masks, self.fields = returned.images, returned.masks, returned.fields
        self._mask_example = returned.mask_example

    def _stack(self, groups: Groups, output: Output) -> Work[None]:
        image_parts, mask_parts = _parts(groups)
        check_one_shape(image_parts, self.named["path"], "images")
        self.dtype = output.image_type([part.track for part in image_parts])
        renderings = [Stacked(self.images, image_parts, self.dtype, output.planar, of_masks=False)]
        if self.masks:
            check_one_shape(mask_parts, self.named["path"], "masks")
            dtype = output.mask_type([part.track for part in mask_parts], self._users_mask_type())
            renderings.append(Stacked(self.masks, mask_parts, dtype, output.planar, of_masks=True))
        yield Claim(sum(rendering.size for rendering in renderings), asks=True)
        self.image, *masks = (rendering.start(self.engine) for rendering in renderings)
        self.mask, self.image_block = masks[0] if masks else None, renderings[0].block
        for rendering in renderings:
            yield from rendering.wait()

    def _users_mask_type(self) -> str | None:
        """A signed type that a final function gave: its masks travel as int32, but should end as they began."""
        if self._mask_example is None or self.plans[-1][0].steps or self._mask_example.dtype.kind != "i":
            return None
        return name if (name := self._mask_example.dtype.name) in MASK_TYPES else None


def empty_plan(images: Headers, masks: Headers | None, slots: Slots) -> Plan:
    return Plan(images.track(slots, masks=False), masks.track(slots, masks=True) if masks else None)


def _parts(groups: Groups) -> tuple[list[Part], list[Part]]:
    images = [Part(slots, plan.image) for slots, plan in groups]
    return images, [Part(slots, plan.mask) for slots, plan in groups if plan.mask]
