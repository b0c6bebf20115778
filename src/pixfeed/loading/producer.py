"""Makes the batch that a ticket names: read, plan, render, and deal with bad files."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from pixfeed import _native, draws
from pixfeed.datasets.table import Table
from pixfeed.draws import Keys
from pixfeed.errors import PixfeedError, SampleFaults
from pixfeed.loading.clips import in_clips
from pixfeed.loading.decode import Decode
from pixfeed.loading.engine import Engine, Work
from pixfeed.loading.files import Files
from pixfeed.loading.joint import Share
from pixfeed.loading.output import Output
from pixfeed.loading.provenance import Provenance, View
from pixfeed.loading.reading import Tally, raise_faults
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

    def files(self, engine: Engine, ticket: Ticket) -> Files:
        return Files(engine, self.table, self._rows(ticket), self.program, self.decode, self.cache)

    def make(self, engine: Engine, ticket: Ticket, tally: Tally, head_start: Files | Share | None = None) -> Work[Made]:
        skipped: dict[str, str] = {}
        while len(ticket.rows):
            try:
                made = yield from self._attempt(engine, ticket, head_start or self.files(engine, ticket), tally)
                made.skipped = skipped
                return made
            except SampleFaults as faults:
                messages = self._describe(faults, rows := self._rows(ticket))
                slots = sorted({slot * len(ticket.rows) // len(rows) for slot in faults.causes})
            if not self.skips:
                raise PixfeedError(
                    f"{next(iter(messages.values()))}\n"
                    'Fix the file, or pass on_error="skip". `pixfeed check` lists every such file.'
                )
            skipped |= messages
            ticket, head_start = self._replacing(ticket, slots), None
            if ticket.tries.max(initial=0) > _STAND_IN_TRIES:
                first = next(iter(skipped.values()))
                raise PixfeedError(f"No readable file was found to stand in for a bad one. {first}")
        return Made(None, skipped=skipped)

    def _rows(self, ticket: Ticket) -> Rows:
        return ticket.rows if self.clips is None else self.clips[ticket.rows].ravel()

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

    def _render(self, engine: Engine, files: Files, keys: Keys, tally: Tally) -> Work[list[View]]:
        images, masks = yield from files.finish(engine, tally)
        rows, planar, views = files.rows, self.output.planar, []
        for segments in self.program.routes:
            named = {"index": rows, "path": files.paths}
            route = Route(engine, tally, keys, images, masks, named, self.table.fields(rows))
            yield from route.run(segments, self.output)
            provenance = Provenance(self.table, rows, planar, route.dtype, images.size, images.orientation, route.plans)
            views.append(View(route.image, route.mask, route.image_block, route.fields, provenance))
        return views

    def _attempt(self, engine: Engine, ticket: Ticket, start: Files | Share, tally: Tally) -> Work[Made]:
        if isinstance(start, Share):
            files, views = start.files, [(yield from start.render(engine, tally))]
        else:
            files, views = start, (yield from self._render(engine, start, ticket.keys_of(start.rows), tally))
        rows, paths, first, several = files.rows, files.paths, views[0], self.program.has_views
        provenances = [view.provenance for view in views]
        paths.provenance, paths.views, paths.decode = first.provenance, provenances, self.decode

        batch: dict[str, Any] = {"image": [view.image for view in views] if several else first.image}
        if first.mask is not None:
            batch["mask"] = [view.mask for view in views] if several else first.mask
        batch.update(first.fields, index=rows.copy(), path=paths, valid=ticket.valid.copy())
        for step, stream in self.program.batch_steps:
            block, classes = None if several else first.image_block, len(self.table.classes or ())
            facts = BatchFacts(self.output.planar, first.provenance.dtype, classes, block, engine.batch_memory)
            with naming(step):
                for job in step._apply(batch, facts, draws.Draws(stream_keys(ticket.keys_of(rows), stream))) or ():
                    engine.submit(job)
                    yield [job]
                    raise_faults(job.errors(), of_masks=False)
        return Made(batch if self.clips is None else in_clips(batch, self.clips.shape[1]), provenances)
