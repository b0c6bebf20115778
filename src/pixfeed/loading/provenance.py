"""Where a batch came from and what was done to it, for code that shows it or undoes its geometry."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pixfeed.datasets.table import Table
from pixfeed.errors import PixfeedError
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


class Paths(list[str]):
    """A batch's `path`. The provenance rides here, so it survives copying the dict or moving its tensors."""

    provenance: Provenance

    def __reduce__(self) -> tuple[Callable[..., list[str]], tuple[list[str]]]:
        return list, (list(self),)


def provenance_of(batch: Mapping[str, Any]) -> Provenance:
    provenance = getattr(batch.get("path"), "provenance", None)
    if not isinstance(provenance, Provenance):
        raise PixfeedError('This needs a batch that still has the very "path" list that its Loader gave it.')
    return provenance
