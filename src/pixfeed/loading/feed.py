"""The running half of a Loader: its place in the stream, its loops and the life of its threads."""

from __future__ import annotations

import os
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from pixfeed.errors import PixfeedError
from pixfeed.loading.arguments import whole
from pixfeed.loading.engine import Engine
from pixfeed.loading.handoff import Handoff
from pixfeed.loading.prefetch import Prefetcher
from pixfeed.loading.producer import Made, Producer
from pixfeed.loading.ranks import Sharding
from pixfeed.loading.reading import Tally
from pixfeed.loading.sampler import Cursor
from pixfeed.loading.stats import Stats
from pixfeed.storage.cache import open_cache


@dataclass(frozen=True)
class Allowance:
    """What a loader may use. None of it changes a batch."""

    threads: int
    depth: int
    prefetch_bytes: int
    cache: str | os.PathLike[str] | None
    cache_bytes: int | None


class Feed:
    def __init__(self, producer: Producer, sharding: Sharding, allowance: Allowance, stats: Stats) -> None:
        self._producer, self._sharding, self._allowance, self._stats = producer, sharding, allowance, stats
        self._cursor = Cursor(0, 0)
        self._restored = False  # the cursor is from a checkpoint, and no loop has used it yet
        self._entered = False  # a loop began the cursor's epoch and did not finish it
        self._loop: object = None
        self._prefetcher: Prefetcher | None = None
        self._prefetching_for: Handoff | None = None
        self._open_cache()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_producer": replace(self._producer, cache=None), "_prefetcher": None, "_loop": None}

    def _next_start(self) -> Cursor:
        """Where the next loop will begin."""
        left_early = self._entered and not self._producer.sampler.repeat
        return Cursor(self._cursor.epoch + 1, 0) if left_early else self._cursor

    def _epoch(self, handoff: Handoff) -> Generator[Any, None, None]:
        self._settle_shard()
        sampler = self._producer.sampler
        self._cursor = self._next_start()
        self._loop = loop = object()
        self._entered, self._restored = True, False
        if self._prefetcher and not (handoff == self._prefetching_for and self._prefetcher.continues_at(self._cursor)):
            self._stop()
        try:
            while sampler.repeat or sampler.steps_left(self._cursor.position):
                if (delivery := self._next(handoff)) is None:
                    continue
                start = time.perf_counter()
                # Popped, so that this frame does not keep the batch from being recycled.
                yield delivery.pop()
                self._stats.seconds["caller"] += time.perf_counter() - start
                if self._loop is not loop:
                    raise PixfeedError(
                        "This loop's Loader was closed, moved or looped over again meanwhile. "
                        "For two loops at once, make two Loaders."
                    )
            self._cursor, self._entered = Cursor(self._cursor.epoch + 1, 0), False
        finally:
            # After a whole epoch the threads go on with the next. After a break or an error they end.
            if self._loop is loop and self._entered:
                self._loop = None
                self._stop()

    def _next(self, handoff: Handoff) -> list[Any] | None:
        start = time.perf_counter()
        if not self._prefetcher or self._prefetcher.engine.inherited:
            self._open_cache()
            allowance = self._allowance
            producer, engine = handoff.equip(self._producer, allowance.threads)
            self._prefetcher = Prefetcher(producer, engine, self._cursor, allowance.depth, allowance.prefetch_bytes)
            self._prefetching_for = handoff
        prefetcher, stats = self._prefetcher, self._stats
        prefetcher.waited = 0
        flight = prefetcher.take()
        made = flight.collect()
        stats.add_skipped(made.skipped)
        stats.add_batch(int(made.batch["valid"].sum()) if made.batch else 0, flight.tally)
        delivery = [handoff.deliver(made)] if made.batch else None
        self._cursor = flight.ticket.end
        prefetcher.engine.discard(flight.tally.sources)
        stats.seconds["waiting"] += prefetcher.waited
        stats.seconds["planning"] += time.perf_counter() - start - prefetcher.waited
        return delivery

    def _batch_at(self, epoch: int, step: int, handoff: Handoff) -> Any:
        made = self._make(epoch, step)
        if made.batch is None:
            raise PixfeedError(f"Every file of that batch was skipped. {next(iter(made.skipped.values()))}")
        return handoff.deliver(made)

    def _make(self, epoch: int, step: int) -> Made:
        self._settle_shard()
        sampler = self._producer.sampler
        steps = 2**62 + 1 if sampler.repeat else sampler.steps_left(0)
        if not steps:
            raise PixfeedError(
                f"Rank {sampler.rank} has no batch: the ranks before it take all {sampler.count} samples."
            )
        return self._make_at(sampler.cursor_at(whole("epoch", epoch, 0), whole("step", step, 0, steps - 1)))

    def _make_at(self, cursor: Cursor) -> Made:
        self._open_cache()
        with closing(Engine(self._allowance.threads)) as engine:
            return engine.finish(self._producer.make(engine, self._producer.sampler.ticket(cursor), Tally()))

    def _example(self) -> Made:
        """The first batch that has a readable file, even on a rank that takes no step."""
        sampler = self._producer.sampler
        for position in range(0, sampler.count, sampler.batch_size):
            if (made := self._make_at(Cursor(0, position))).batch:
                return made
        raise PixfeedError(f"Every file was skipped. {next(iter(made.skipped.values()))}")

    def _settle_shard(self) -> None:
        """Launchers such as Lightning's form the process group after the loader is built, so look again."""
        sampler = self._producer.sampler
        rank, world_size = self._sharding.resolve()
        if (rank, world_size) != (sampler.rank, sampler.world_size):
            self._resample(rank=rank, world_size=world_size)

    def _resample(self, **changes: Any) -> None:
        self._producer = replace(self._producer, sampler=replace(self._producer.sampler, **changes))
        self._loop = None
        self._stop()

    def _move(self, cursor: Cursor, *, restored: bool) -> None:
        self._cursor, self._restored, self._entered, self._loop = cursor, restored, False, None

    def _open_cache(self) -> None:
        if self._allowance.cache is not None and self._producer.cache is None:
            cache = open_cache(self._allowance.cache, self._allowance.cache_bytes)
            self._producer = replace(self._producer, cache=cache)

    def _stop(self) -> None:
        if prefetcher := self._prefetcher:
            self._prefetcher = None
            prefetcher.engine.close()
            prefetcher.abandon()
            self._stats.add_threads(prefetcher.engine.seconds())
