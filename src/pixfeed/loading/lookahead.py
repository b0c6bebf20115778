"""Reads files well ahead of the batches in the making, so that many batches can be planned as one."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from pixfeed.errors import PixfeedError
from pixfeed.loading.engine import Engine
from pixfeed.loading.files import Files
from pixfeed.loading.joint import JointPlanner, Share
from pixfeed.loading.producer import Producer
from pixfeed.loading.sampler import Ticket

# The most that is read ahead. Beyond these, a joint plan saves next to nothing.
_SAMPLES, _BATCHES = 512, 32
# The part of the prefetch budget that it may take.
_BUDGET_SHARE = 1 / 8
# Reads are begun a few batches at a time, as a long run of them would keep the threads from rendering.
_READS_AT_ONCE = 2
# Names take little memory, and Python is faster once warm, so this many times as many batches are named in one go.
_NAMED_AHEAD = 3


@dataclass(slots=True)
class Upcoming:
    ticket: Ticket
    head_start: Files | Share | None = None
    stale: bool = False  # begun before the current loop, so its files may have changed since
    planned: bool = False  # or tried in vain


class Lookahead:
    def __init__(self, producer: Producer, engine: Engine, tickets: Iterator[Ticket], depth: int, budget: int) -> None:
        self._producer, self._engine, self._tickets = producer, engine, tickets
        self._planner = JointPlanner(producer.table, producer.program, producer.decode, producer.output)
        self._named: deque[tuple[Ticket, Files]] = deque()
        self._read: deque[Upcoming] = deque()
        self._budget = budget * _BUDGET_SHARE
        sampler = producer.sampler
        # The last reads still queue behind the `depth` batches that are being rendered.
        self._most = min(_SAMPLES // sampler.batch_size, _BATCHES) + depth
        if not producer.program.plans_samples_apart:
            self._most = 0
        elif not sampler.repeat:  # there may never be a next loop
            self._most = min(self._most, sampler.steps_left(0))
        self._fewest = depth + 2

    def __len__(self) -> int:
        """The batches whose files it holds."""
        return len(self._read)

    def take(self) -> Upcoming | None:
        if self._read:
            if not self._read[0].planned:
                self._plan()
            return self._read.popleft()
        if self._named:
            return Upcoming(*self._named.popleft())
        return Upcoming(ticket) if (ticket := next(self._tickets, None)) else None

    def read_on(self, batch_bytes: int) -> None:
        """`batch_bytes` is what a batch's files usually hold."""
        most = min(self._most, int(self._budget / (batch_bytes + 1)))
        for _ in range(min(most - len(self._read), _READS_AT_ONCE) if most >= self._fewest else 0):
            if not self._named:
                tickets = islice(self._tickets, _NAMED_AHEAD * self._most)
                self._named.extend([(ticket, self._producer.files(self._engine, ticket)) for ticket in tickets])
                if not self._named:
                    return
            ticket, files = self._named.popleft()
            with suppress(PixfeedError):  # its batch starts again, and reports it
                files.start()
            self._read.append(Upcoming(ticket, files))

    def mark_stale(self) -> None:
        for upcoming in self._read:
            upcoming.stale = True

    def _plan(self) -> None:
        regular = [
            (upcoming, files)
            for upcoming in self._read
            if not upcoming.planned
            and isinstance(files := upcoming.head_start, Files)
            and all(read.sources.all_ready() for read in files.reads)
        ]
        if len(regular) < 2 or regular[0][0] is not self._read[0]:
            return
        shares = self._planner.plan([(files, upcoming.ticket.keys_of(files.rows)) for upcoming, files in regular])
        for place, (upcoming, files) in enumerate(regular):
            upcoming.head_start, upcoming.planned = shares[place] if shares else files, True
