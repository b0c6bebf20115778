"""One large image, decoded once and kept in the core, from where tiles are cut."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pixfeed import _native
from pixfeed.datasets.table import Table
from pixfeed.errors import PixfeedError
from pixfeed.loading.decode import Decode, Reading
from pixfeed.loading.engine import Engine, Work
from pixfeed.loading.provenance import Paths, Provenance
from pixfeed.loading.reading import Images, Tally, finish_reading, pair_faults, start_reading
from pixfeed.loading.rendering import Part, Ragged
from pixfeed.loading.route import Groups, empty_plan
from pixfeed.outputs.mask_steps import mask_reading_of
from pixfeed.transforms.program import Segment

_ONLY = np.arange(1)


@dataclass(frozen=True)
class WholeImage:
    source: Images
    batch: dict[str, Any]  # as a Loader with no steps gives it, less the pixels

    def tiles(self, engine: Engine, corners: list[tuple[int, int]], size: tuple[int, int]) -> Work[Images]:
        renderings = []
        for corner in corners:
            track = self.source.track(_ONLY, masks=False)
            track.window(np.array(corner)[:, None], np.array(size)[:, None], None)
            renderings.append(Ragged(self.source, [Part(_ONLY, track)], of_masks=False))
        arrays = [rendering.start(engine)[0] for rendering in renderings]
        for rendering in renderings:
            yield from rendering.wait()
        return Images(_native.hold(arrays))


def read_whole(engine: Engine, table: Table, row: int, decode: Decode, mask_steps: Segment) -> Work[WholeImage]:
    """A Loader would hold the file, the decoder's pixels and the batch's all at once."""
    rows = _ONLY + row
    paths = Paths(table.images(rows))

    def check(files: list[str], faults: dict[int, str]) -> None:
        if faults:
            raise PixfeedError(f"{files[0]} {faults[0]}.\nFix the file. `pixfeed check` lists every such file.")

    def read(files: list[str], reading: Reading) -> Work[Images]:
        found, faults = yield from finish_reading(engine, start_reading(engine, files, reading, None), Tally())
        check(files, faults)
        return found

    image = yield from read(paths, Reading(replace(decode, draft=False), whole=True))  # a draft is never kept whole
    if table.has_masks:  # a mask has a say in which way up its image is
        how = mask_reading_of(mask_steps)
        mask = yield from read(table.masks(rows), Reading(decode, how))
        check(table.masks(rows), pair_faults(image, mask, paths, decode.exif, how))
    else:
        image.turn(decode.exif is not False)
    plan = empty_plan(image, None, _ONLY)
    plans: list[tuple[Segment, Groups]] = [(mask_steps, [(_ONLY, plan)])]
    paths.provenance = Provenance(table, rows, False, plan.image.dtype, image.size, image.orientation, plans)
    paths.views, paths.decode = [paths.provenance], decode
    return WholeImage(image, table.fields(rows) | {"index": rows.copy(), "path": paths, "valid": np.ones(1, bool)})
