"""Lays tiles over an image, and blends their predictions while holding no more than the overlaps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Tiling:
    """The tiles along one axis: as few as overlap by at least `overlap`, spread evenly from edge to edge."""

    def __init__(self, length: int, size: int, overlap: int) -> None:
        self.size = min(size, length)
        gaps = -(-(length - self.size) // (size - overlap))
        self.starts = [gap * (length - self.size) // max(gaps, 1) for gap in range(gaps + 1)]
        self.ends = [*self.starts[1:], length]  # of the part that no later tile reaches
        # A model sees least at a tile's edge, so the weight falls to almost nothing there.
        middles = np.arange(self.size) + 0.5
        weight, total = np.minimum(middles, self.size - middles) ** 2, np.zeros(length)
        self.shares = []  # of each tile, in the weighted mean of itself and those before it
        for start in self.starts:
            total[start : start + self.size] += weight
            self.shares.append(weight / total[start : start + self.size])


def stitched(
    tiles: Iterable[NDArray[Any]], rows: Tiling, columns: Tiling
) -> Iterator[tuple[tuple[slice, slice], NDArray[Any]]]:
    """Takes (height, width, channels) tiles row by row, and changes them. Gives each finished part, with its place.

    Floats are blended. Integers are labels, and come from the tile that has the most weight.
    """
    tiles = iter(tiles)
    from_above: dict[int, NDArray[Any]] = {}
    for top, bottom, row_share in zip(rows.starts, rows.ends, rows.shares, strict=True):
        from_left = None
        for left, right, share in zip(columns.starts, columns.ends, columns.shares, strict=True):
            tile = next(tiles)
            if from_left is not None:
                _blend(tile.swapaxes(0, 1), from_left.swapaxes(0, 1), share)
            part, from_left = tile[:, : right - left], tile[:, right - left :]
            if left in from_above:
                _blend(part, from_above[left], row_share)
            from_above[left] = part[bottom - top :].copy()
            yield (slice(top, bottom), slice(left, right)), part[: bottom - top]


def _blend(new: NDArray[Any], old: NDArray[Any], shares: NDArray[np.float64]) -> None:
    new, share = new[: len(old)], shares[: len(old), None, None]
    if new.dtype.kind != "f":
        np.copyto(new, old, where=share < 0.5)
    else:
        # Where the tiles agree, rounding must not change the value.
        mean = old * (1 - share).astype(new.dtype) + new * share.astype(new.dtype)
        np.copyto(new, mean, where=new != old)
