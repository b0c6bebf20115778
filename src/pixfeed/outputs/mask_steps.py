"""The steps that say how mask files are read and what their ids become. They move no pixel."""

from __future__ import annotations

from collections.abc import Iterable

from pixfeed.transforms.program import Segment


def mask_steps_in(segments: Iterable[Segment]) -> Segment:
    steps = (step for segment in segments for step, _ in segment.steps)
    return Segment(tuple((step, ()) for step in steps if step._mask_reading and not step._random), ())


def mask_reading_of(mask_steps: Segment) -> str:
    return next((step._mask_reading for step, _ in mask_steps.steps), None) or "labels"
