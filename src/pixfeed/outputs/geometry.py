"""Follows a source's rows and columns through its sample's moves, to where they lie in the model's input."""

from __future__ import annotations

import functools
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pixfeed import _native
from pixfeed.errors import PixfeedError
from pixfeed.loading.engine import Engine
from pixfeed.loading.provenance import Provenance
from pixfeed.loading.reading import Images
from pixfeed.loading.rendering import Part, Ragged
from pixfeed.transforms.plan import Move

Indices = NDArray[np.int64]
Places = NDArray[np.float64]


@dataclass(frozen=True)
class Axis:
    """Where the source's rows, or its columns, lie in a later picture."""

    size: int  # of that picture
    first: int  # the first source pixel that no crop has cut away; the arrays start with it
    places: Places  # with the picture's pixel centres at whole numbers
    nearest: Indices  # the pixel whose label stands for each
    low: int  # the picture's pixels from `low` to `high` are not padding
    high: int

    @staticmethod
    def of_source(size: int) -> Axis:
        return Axis(size, 0, np.arange(size, dtype=np.float64), np.arange(size), 0, size - 1)

    @property
    def covered(self) -> slice:
        return slice(self.first, self.first + len(self.nearest))

    def windowed(self, start: int, size: int) -> Axis:
        kept = np.flatnonzero((start <= self.nearest) & (self.nearest < start + size))
        first = self.first + (int(kept[0]) if len(kept) else 0)
        low, high = max(self.low - start, 0), min(self.high - start, size - 1)
        return Axis(size, first, self.places[kept] - start, self.nearest[kept] - start, low, high)

    def flipped(self) -> Axis:
        last = self.size - 1
        return Axis(self.size, self.first, last - self.places, last - self.nearest, last - self.high, last - self.low)

    def resized(self, size: int, convention: str) -> Axis:
        if size == self.size or not len(self.nearest):
            return replace(self, size=size)
        edges = _scaled(np.array([self.low - 0.5, self.high + 0.5]), self.size, size, convention)
        low = 0 if self.low == 0 else min(int(np.ceil(edges[0])), size - 1)
        high = size - 1 if self.high == self.size - 1 else int(np.clip(np.floor(edges[1]), low, size - 1))
        nearest = _nearest(self.nearest, self.size, size, convention).clip(low, high)
        if size > self.size:
            # Some conventions enlarge a mask with a shift. Staying among a label's own copies brings it back exactly.
            copies = _copied_from(self.size, size, convention)
            begin, end = copies.searchsorted(self.nearest), copies.searchsorted(self.nearest, side="right")
            nearest = nearest.clip(begin, end - 1)
        places = _scaled(self.places, self.size, size, convention)
        return Axis(size, self.first, places, nearest, min(low, int(nearest.min())), max(high, int(nearest.max())))

    def predicted_at(self, size: int, align_corners: bool) -> Axis:
        """In a prediction of this size that spans the whole picture. Only `places` and `nearest` hold then."""
        places, nearest = self.places.clip(self.low, self.high), self.nearest
        if size != self.size:
            convention = "align_corners" if align_corners else "centres"
            places = _scaled(places, self.size, size, convention).clip(0, size - 1)
            nearest = _nearest(nearest, self.size, size, convention).clip(0, size - 1)
        return replace(self, size=size, places=places, nearest=nearest)


def _scaled(places: Places | Indices, before: int, after: int, convention: str) -> Places:
    if convention == "tf1":
        return places * float(after) / before
    if convention == "align_corners" and before > 1:
        return places * float(after - 1) / (before - 1)
    return (places + 0.5) * after / before - 0.5


def _nearest(pixels: Indices, before: int, after: int, convention: str) -> Indices:
    if convention in ("tf1", "align_corners"):
        return np.floor(_scaled(pixels, before, after, convention) + 0.5).astype(np.int64)
    return _copied_from(after, before, "pillow")[pixels]  # so that ties fall as Pillow's do


@functools.lru_cache(256)
def _copied_from(before: int, after: int, convention: str) -> Indices:
    """The source of each label of a resized mask. The core is asked, since a last bit can decide it."""
    ramp, slots = Images(_native.hold([np.arange(before, dtype=np.int32).reshape(1, -1, 1)])), np.arange(1)
    track = ramp.track(slots, masks=True)
    track.resize(np.array([[1], [after]]), "nearest", convention)
    rendering = Ragged(ramp, [Part(slots, track)], of_masks=True)
    with closing(Engine(1)) as engine:
        (resized,) = rendering.start(engine)
        engine.finish(rendering.wait())
    return resized.ravel().astype(np.int64)


def traced(provenance: Provenance, slot: int, trust_functions: bool) -> tuple[Axis, Axis]:
    """One sample's rows and columns, in its image as the batch has it."""
    rows, columns = map(Axis.of_source, provenance.source_size[:, slot].tolist())
    functions = ""
    for segment, groups in provenance.plans:
        slots, plan = next(group for group in groups if slot in group[0])
        place = int(np.flatnonzero(slots == slot)[0])
        height, width = (plan.moves[0].before if plan.moves else plan.size)[:, place].tolist()
        if (height, width) != (rows.size, columns.size):
            raise PixfeedError(
                f"Your transform {functions} turned a {columns.size}x{rows.size} image into {width}x{height}, "
                "which cannot be undone. Use built-in steps to resize, crop and pad."
            )
        for move in plan.moves:
            rows, columns = _moved(rows, columns, move, place)
        functions = ", ".join(map(str, segment.functions))
        if functions and not trust_functions:
            raise PixfeedError(
                f"Your transform {functions} may have moved pixels, which could not be undone. "
                "If it changes only their values, pass trust_functions=True."
            )
    return rows, columns


def _moved(rows: Axis, columns: Axis, move: Move, place: int) -> tuple[Axis, Axis]:
    height, width = move.after[:, place].tolist()
    if move.kind == "resize":
        return rows.resized(height, move.details[0]), columns.resized(width, move.details[0])
    if move.kind == "window":
        top, left = move.details[0][:, place].tolist()
        return rows.windowed(top, height), columns.windowed(left, width)
    if move.kind == "flip":
        axis, chosen = move.details
        if not chosen[place]:
            return rows, columns
        return (rows, columns.flipped()) if axis else (rows.flipped(), columns)
    raise PixfeedError(
        f"{move.details[0]} cannot be undone. For predictions, use steps that resize, crop, pad or flip."
    )
