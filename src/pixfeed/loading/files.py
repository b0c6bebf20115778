"""A batch's image files and mask files."""

from __future__ import annotations

from pixfeed import _native
from pixfeed.datasets.table import Table
from pixfeed.loading.decode import Decode, Reading
from pixfeed.loading.engine import Claim, Engine, Work
from pixfeed.loading.provenance import Paths
from pixfeed.loading.reading import Headers, Images, Read, Tally, finish_reading, pair_faults, raise_faults
from pixfeed.loading.sampler import Rows
from pixfeed.transforms.program import Program


class Files:
    """They are named at once, and read from `start` on."""

    def __init__(
        self, engine: Engine, table: Table, rows: Rows, program: Program, decode: Decode, cache: _native.Cache | None
    ) -> None:
        self.rows = rows
        self.paths = Paths(table.images(rows))
        self._exif, self._mask_reading = decode.exif, program.mask_reading
        whole = len(program.routes) > 1
        self.reads = [Read(engine, self.paths, Reading(decode, whole=whole), cache)]
        if table.has_masks:
            reading = Reading(decode, program.mask_reading, whole=whole or program.looks)
            self.reads.append(Read(engine, table.masks(rows), reading, cache))

    def start(self) -> None:
        for read in self.reads:
            read.start()

    def finish(self, engine: Engine, tally: Tally) -> Work[tuple[Images, Images | None]]:
        """The images and the masks, the right way up."""
        self.start()
        images, faults = yield from finish_reading(engine, self.reads[0], tally)
        raise_faults(faults, of_masks=False)
        masks = None
        if len(self.reads) > 1:
            masks, faults = yield from finish_reading(engine, self.reads[1], tally)
            raise_faults(faults, of_masks=True)
        orient(images, masks, self.paths, self._exif, self._mask_reading)
        yield Claim(tally.held_bytes, asks=False)
        return images, masks


def orient(images: Headers, masks: Headers | None, paths: list[str], exif: str | bool, mask_reading: str) -> None:
    """Turns both the right way up, and refuses masks that do not go with their images."""
    if masks:
        raise_faults(pair_faults(images, masks, paths, exif, mask_reading), of_masks=True)
    elif exif is not False and images.tags.max() > 1:
        images.turn(True)
