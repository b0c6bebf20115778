"""A flip with `swap_ids` turns a left hand into a right one. Undoing the flip must turn it back."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed.errors import PixfeedError
from pixfeed.loading.provenance import Provenance
from pixfeed.outputs.predictions import Kind
from pixfeed.transforms.mirror import Flip
from pixfeed.transforms.step import Step


def _flattened(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield from _flattened(step.transforms) if hasattr(step, "transforms") else [step]


def _swapping_flips(provenance: Provenance, slot: int) -> list[Flip]:
    """Those that this sample went through, in order."""
    found: list[Flip] = []
    for segment, groups in provenance.plans:
        slots, plan = next(group for group in groups if slot in group[0])
        # Each flip step records one move, whichever samples it chose.
        choices = (move.details[1][slots == slot].any() for move in plan.moves if move.kind == "flip")
        for step in _flattened(step for step, _ in segment.steps):
            if isinstance(step, Flip) and next(choices) and step.swap_ids:
                found.append(step)
            elif step._mask_reading and found:
                raise PixfeedError(
                    f"{found[0]} cannot be undone once {step} has changed the ids. Put the flip after it."
                )
    return found


def unswapped(pixels: NDArray[Any], kind: Kind, provenance: Provenance, slot: int) -> NDArray[Any]:
    """One channel of labels holds ids. Several channels, unless they are an image's, are one for each id."""
    channels = pixels.shape[2]
    if kind == "image" or (channels == 1 and kind != "labels"):
        return pixels
    for flip in reversed(_swapping_flips(provenance, slot)):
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
