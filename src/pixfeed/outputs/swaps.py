"""A flip with `swap_ids` turns a left hand into a right one. Undoing the flip must turn it back."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed.engine.provenance import Provenance
from pixfeed.errors import PixfeedError
from pixfeed.fields import Dense
from pixfeed.outputs.predictions import Kind
from pixfeed.plan.operations import Mirror
from pixfeed.transforms.mirror import Flip


def _swapping_flips(provenance: Provenance, slot: int, field: str) -> list[Flip]:
    """Those that this sample went through, in order."""
    found: list[Flip] = []
    for segment, plan, sample in provenance.of_sample(slot):
        mirrors = {one.instruction: one.operation for one in plan.record if isinstance(one.operation, Mirror)}
        for instruction in segment.steps:
            if isinstance(step := instruction.step, Flip) and step.swap_ids and mirrors[instruction].chosen[sample]:
                found.append(step)
            elif step._mask_reading and instruction.reaches(field) and found:
                raise PixfeedError(
                    f"{found[0]} cannot be undone once {step} has changed the ids. Put the flip after it."
                )
    return found


def unswapped(pixels: NDArray[Any], kind: Kind, provenance: Provenance, slot: int, field: str) -> NDArray[Any]:
    """One channel of labels holds ids. Several channels, unless they are an image's, are one for each id."""
    channels = pixels.shape[2]
    measures = field in provenance.formats and isinstance(provenance.formats[field].field, Dense)
    if kind == "image" or measures or (channels == 1 and kind != "labels"):
        return pixels
    for flip in reversed(_swapping_flips(provenance, slot, "mask" if field == "image" else field)):
        one, other = np.array(flip.swap_ids).T
        old, new = np.concatenate([one, other]), np.concatenate([other, one])
        if channels == 1:
            swapped = pixels.astype(np.result_type(pixels, *map(np.min_scalar_type, (new.min(), new.max()))))
            for before, after in zip(old, new, strict=True):
                swapped[pixels == before] = after
            pixels = swapped
        elif old.min() >= 0 and old.max() < channels:
            order = np.arange(channels)
            order[old] = new
            pixels = pixels[..., order]
        else:
            raise PixfeedError(f"{flip} swaps ids that the predictions' {channels} channels have no place for.")
    return pixels
