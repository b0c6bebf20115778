"""An internal step for a Loader that should find out sizes and orientation, but not decode everything."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from pixfeed.draws import Draws
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.program import Segment
from pixfeed.transforms.step import Step, frozen


@frozen
class Skip(Step):
    """Keeps one pixel of padding in place of the mask and, with `images`, of the image."""

    images: bool
    mask_steps: tuple[Step, ...]  # which are not run, but say how mask files are read

    @property
    def _mask_reading(self) -> str | None:  # type: ignore[override]
        return self.mask_steps[0]._mask_reading if self.mask_steps else None

    def _plan(self, plan: Plan, draws: Draws) -> None:
        for track in plan.tracks[0 if self.images else 1 :]:
            track.window(track.size, np.ones_like(track.size), 0)


def mask_steps_in(segments: Iterable[Segment]) -> tuple[Step, ...]:
    """The steps that change masks' values and nothing else."""
    found: tuple[Step, ...] = ()
    for step in (step for segment in segments for step, _ in segment.steps):
        if isinstance(step, Skip):
            found += step.mask_steps
        elif step._mask_reading and not step._random:
            found += (step,)
    return found
