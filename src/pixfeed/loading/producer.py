"""Makes the batch that a ticket names: read, plan, render, and deal with bad files."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from pixfeed import _native, draws
from pixfeed.datasets.table import Table
from pixfeed.errors import PixfeedError, SampleFaults
from pixfeed.loading.clips import in_clips
from pixfeed.loading.decode import Decode, Reading
from pixfeed.loading.engine import Claim, Engine, Work
from pixfeed.loading.output import Output
from pixfeed.loading.provenance import Paths, Provenance
from pixfeed.loading.reading import Images, Tally, finish_reading, pair_faults, raise_faults, start_reading
from pixfeed.loading.route import Route
from pixfeed.loading.sampler import Rows, Sampler, Ticket
from pixfeed.transforms.batch import BatchFacts
from pixfeed.transforms.program import Program, naming, stream_keys

_STAND_IN_TRIES = 64


@dataclass
class Made:
    batch: dict[str, Any] | None  # of NumPy arrays; None where every sample was skipped
    provenances: list[Provenance] = field(default_factory=list)  # one for each view
    skipped: dict[str, str] = field(default_factory=dict)  # what is wrong, by the path of the bad file


@dataclass(frozen=True)
class Producer:
    table: Table
    program: Program
    decode: Decode
    output: Output
    sampler: Sampler
    skips: bool
    cache: _native.Cache | None = None
    clips: Rows | None = None  # the table's rows behind each of the sampler's, where a sample has several frames

    def make(self, engine: Engine, ticket: Ticket, tally: Tally) -> Work[Made]:
        skipped: dict[str, str] = {}
        while ticket.tries.max(initial=0) <= _STAND_IN_TRIES:
            if not len(ticket.rows):
                return Made(None, skipped=skipped)
            rows = ticket.rows if self.clips is None else self.clips[ticket.rows].ravel()
            try:
                return replace((yield from self._attempt(engine, ticket, rows, tally)), skipped=skipped)
            except SampleFaults as faults:
                messages = self._describe(faults, rows)
                slots = sorted({slot * len(ticket.rows) // len(rows) for slot in faults.causes})
            if not self.skips:
                raise PixfeedError(
                    f"{next(iter(messages.values()))}\n"
                    'Fix the file, or pass on_error="skip". `pixfeed check` lists every such file.'
                )
            skipped |= messages
            ticket = self._replacing(ticket, slots)
        raise PixfeedError(f"No readable file was found to stand in for a bad one. {next(iter(skipped.values()))}")

    def _describe(self, faults: SampleFaults, rows: Rows) -> dict[str, str]:
        paths = self.table.masks(rows) if faults.of_masks and self.table.has_masks else self.table.images(rows)
        origins = {slot: self.table.origin(int(rows[slot])) for slot in sorted(faults.causes)}
        return {
            paths[slot]: f"{paths[slot]}{f' ({origin})' if origin else ''} {faults.causes[slot]}."
            for slot, origin in origins.items()
        }

    def _replacing(self, ticket: Ticket, slots: list[int]) -> Ticket:
        if not self.sampler.trains and not self.sampler.keeps_shape:
            return ticket.without(slots)
        # Each slot counts its own tries, so that its stand-in does not depend on the rest of the batch.
        rows, valid, tries = ticket.rows.copy(), ticket.valid.copy(), ticket.tries.copy()
        tries[slots] += 1
        rows[slots] = self.sampler.drawn_rows(draws.extend(draws.extend(ticket.keys[slots], -3), tries[slots]))
        valid[slots] &= self.sampler.trains
        return replace(ticket, rows=rows, valid=valid, tries=tries)

    def _read(self, engine: Engine, rows: Rows, paths: list[str], tally: Tally) -> Work[tuple[Images, Images | None]]:
        program, exif = self.program, self.decode.exif
        reading = Reading(self.decode, whole=len(program.routes) > 1)
        sources = start_reading(engine, paths, reading, self.cache)
        if self.table.has_masks:
            mask_reading = Reading(self.decode, program.mask_reading, whole=reading.whole or program.looks)
            mask_sources = start_reading(engine, self.table.masks(rows), mask_reading, self.cache)
        images, faults = yield from finish_reading(engine, sources, reading, tally)
        raise_faults(faults, of_masks=False)
        masks = None
        if self.table.has_masks:
            masks, faults = yield from finish_reading(engine, mask_sources, mask_reading, tally)
            raise_faults(faults or pair_faults(images, masks, paths, exif, program.mask_reading), of_masks=True)
        elif exif is not False and images.tags.max() > 1:
            images.turn(True)
        yield Claim(tally.held_bytes, asks=False)
        return images, masks

    def _attempt(self, engine: Engine, ticket: Ticket, rows: Rows, tally: Tally) -> Work[Made]:
        paths = Paths(self.table.images(rows))
        images, masks = yield from self._read(engine, rows, paths, tally)
        frames = len(rows) // len(ticket.rows)
        keys, named = ticket.keys.repeat(frames), {"index": rows.copy(), "path": paths}
        routes = []
        for segments in self.program.routes:
            routes.append(Route(engine, tally, keys, images, masks, named, self.table.fields(rows)))
            yield from routes[-1].run(segments, self.output)
        provenances = [
            Provenance(
                self.table,
                rows,
                self.output.planar,
                route.dtype,
                images.size,
                images.orientation,
                route.plans,
            )
            for route in routes
        ]
        paths.provenance, paths.views, paths.decode = provenances[0], provenances, self.decode

        def gathered(arrays: list[Any]) -> Any:
            return arrays if self.program.has_views else arrays[0]

        first = routes[0]
        batch = {"image": gathered([route.image for route in routes])}
        if first.mask is not None:
            batch["mask"] = gathered([route.mask for route in routes])
        batch |= first.fields | named
        batch["valid"] = ticket.valid.copy()
        block = None if self.program.has_views else first.image_block
        facts = BatchFacts(self.output.planar, first.dtype, len(self.table.classes or ()), block, engine.batch_memory)
        for step, stream in self.program.batch_steps:
            with naming(step):
                for job in step._apply(batch, facts, draws.Draws(stream_keys(keys, stream))) or ():
                    engine.submit(job)
                    yield [job]
                    raise_faults(job.errors(), of_masks=False)
        return Made(batch if self.clips is None else in_clips(batch, frames), provenances)
