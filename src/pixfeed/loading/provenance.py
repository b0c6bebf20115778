"""Where a batch came from and what was done to it, for code that shows it or undoes its geometry."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from pixfeed import _native
from pixfeed.datasets.table import Table
from pixfeed.errors import PixfeedError
from pixfeed.loading.decode import Decode
from pixfeed.loading.route import Groups
from pixfeed.loading.sampler import Rows
from pixfeed.transforms.program import Segment
from pixfeed.transforms.stage import Pairs


@dataclass(frozen=True)
class Provenance:
    table: Table
    rows: Rows
    planar: bool
    dtype: str  # of the images
    source_size: Pairs  # after any EXIF orientation
    orientation: Rows  # the one that was obeyed
    plans: list[tuple[Segment, Groups]]


@dataclass(slots=True)
class View:
    """What one list of steps made of a batch."""

    image: NDArray[Any]
    mask: NDArray[Any] | None
    image_block: _native.Block
    fields: dict[str, Any]
    provenance: Provenance


class Paths(list[str]):
    """A batch's `path`. The provenance rides here, so it survives copying the dict or moving its tensors."""

    provenance: Provenance
    views: list[Provenance]  # one for each of the batch's views; the first is `provenance`
    decode: Decode

    def to(self, *_: object, **__: object) -> Self:
        """Lightning and Accelerate rebuild each list of a batch that they move, unless it can move itself."""
        return self

    def __reduce__(self) -> tuple[Callable[..., list[str]], tuple[list[str]]]:
        return list, (list(self),)


def paths_of(batch: Mapping[str, Any]) -> Paths:
    paths = batch.get("path") if isinstance(batch, Mapping) else None
    if not isinstance(paths, Paths) or not hasattr(paths, "provenance"):
        raise PixfeedError(
            'This needs a batch that still has the very "path" list that its Loader gave it. '
            "Slicing or pickling that list loses the record of what was done, and clips of frames have none."
        )
    return paths


def provenance_of(batch: Mapping[str, Any]) -> Provenance:
    return paths_of(batch).provenance
