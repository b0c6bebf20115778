"""Keeps batches in the making ahead of the one that is asked for, within a count and a number of bytes."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Sequence
from itertools import islice

from pixfeed import _native
from pixfeed.loading.engine import Claim, Engine, Waitable
from pixfeed.loading.lookahead import Lookahead, Upcoming
from pixfeed.loading.producer import Made, Producer
from pixfeed.loading.reading import Tally
from pixfeed.loading.sampler import Cursor
from pixfeed.storage import crew

# Files are read this many batches ahead of rendering, so their headers are there when a batch is planned.
_READ_AHEAD = 2
# Python that wakes after a worker has had its core runs several times slower than it does warm. So this many
# batches are begun, and later planned, in one go.
_BURST = 4
# A store answers late, so this many samples are asked for ahead, though never more than an epoch.
_FETCH_AHEAD = 3 * crew.THREADS
_SPARE_BYTES = 16 << 20


class Flight:
    """One batch in the making. An error waits here until that batch is asked for."""

    def __init__(self, producer: Producer, engine: Engine, upcoming: Upcoming) -> None:
        self.ticket, self.stale = upcoming.ticket, upcoming.stale
        self.tally = Tally()
        self.outcome: Made | Exception | None = None
        self.read_bytes: int | None = None
        self.rendered_bytes = 0
        self._work = producer.make(engine, self.ticket, self.tally, upcoming.head_start)
        self._waiting: Sequence[Waitable] | Claim = ()

    @property
    def size(self) -> int:
        return (self.read_bytes or 0) + self.rendered_bytes

    def collect(self) -> Made:
        """The batch, or its error. An error's traceback leads back here, so keeping it would make a cycle."""
        try:
            if not isinstance(self.outcome, Made):
                assert self.outcome is not None
                raise self.outcome
            return self.outcome
        finally:
            self.outcome = None

    def awaited_jobs(self) -> list[_native.Job]:
        """The native jobs that it waits for. It never waits for them and for Python's threads at once."""
        waiting = self._waiting
        return [] if isinstance(waiting, Claim) else [item for item in waiting if isinstance(item, _native.Job)]

    def advance(self, room: float) -> None:
        """Goes as far as it can without waiting, and without rendering into more than `room` further bytes."""
        while self.outcome is None:
            waiting = self._waiting
            if not isinstance(waiting, Claim):
                if not all(item.done() for item in waiting):
                    return
            elif not waiting.asks:
                self.read_bytes = waiting.size
            elif waiting.size <= room:
                self.rendered_bytes += waiting.size
                room -= waiting.size
            else:
                return
            try:
                self._waiting = next(self._work)
            except StopIteration as end:
                self.outcome = end.value
            except Exception as error:
                self.outcome = error


class Prefetcher:
    def __init__(
        self, producer: Producer, engine: Engine, cursor: Cursor, depth: int, budget: int, count: int | None = None
    ) -> None:
        """With `count`, nothing is made past so many batches."""
        self.engine = engine
        self.waited = 0.0
        self._producer, self._depth, self._budget = producer, depth, budget
        self._lookahead = Lookahead(producer, engine, islice(producer.sampler.tickets(cursor), count), depth, budget)
        self._flights: deque[Flight] = deque()
        self._usual_read: int | None = None
        self._read_ahead = _READ_AHEAD
        program = producer.program
        self._renders_once = program.is_one_segment and not program.batch_steps
        sampler = producer.sampler
        samples = min(_FETCH_AHEAD, sampler.count // sampler.world_size)
        self._fetch_ahead = max(_READ_AHEAD, min(samples // sampler.batch_size, crew.THREADS))

    def continues_at(self, cursor: Cursor) -> bool:
        """Whether a new loop can take over what is in the making."""
        for flight in self._flights:
            flight.stale = True
        self._lookahead.mark_stale()
        return not self.engine.inherited and bool(self._flights) and self._flights[0].ticket.start == cursor

    def take(self) -> Flight:
        """The next flight, once it has an outcome."""
        flight = self._finish_first()
        if flight.stale and any(not sources.done() or sources.changed() for sources in flight.tally.sources):
            self._flights[0] = Flight(self._producer, self.engine, Upcoming(flight.ticket))
            flight = self._finish_first()
        self._flights.popleft()
        if isinstance(flight.outcome, Exception):
            self.abandon()  # which calls off their fetches, however long the error is kept
            return flight
        self.engine.batch_memory.keep(3 * flight.rendered_bytes + _SPARE_BYTES)
        self.engine.file_memory.keep((_BURST + 2) * (flight.read_bytes or 0) + _SPARE_BYTES)
        if self._depth:
            if not flight.tally.fetches and not flight.tally.pillow_files:
                self._lookahead.read_on(flight.read_bytes or 0)
            self._advance()
        return flight

    def abandon(self) -> None:
        while self._flights:
            self._flights.pop().outcome = None  # see `Flight.collect`

    def _finish_first(self) -> Flight:
        while not self._flights or self._flights[0].outcome is None:
            if self._coasts():
                self._flights[0].advance(float("inf"))
            else:
                self._advance()
            if (first := self._flights[0]).outcome is None:
                start = time.perf_counter()
                self.engine.sleep(first.awaited_jobs() if self._coasts() else ())
                self.waited += time.perf_counter() - start
        return self._flights[0]

    def _coasts(self) -> bool:
        """Whether the threads have all the work that they may have, so that only the first flight needs a look."""
        flights, depth = self._flights, self._depth
        return self._renders_once and 0 < depth <= len(flights) and flights[depth - 1].rendered_bytes > 0

    def _advance(self) -> None:
        held = sum(flight.size for flight in self._flights) + len(self._lookahead) * (self._usual_read or 0)
        launching = len(self._flights) < self._depth + self._read_ahead
        place = 0
        while place < len(self._flights) or (launching and self._launch(held)):
            flight = self._flights[place]
            held -= flight.size
            # The first is always made, however large it is.
            flight.advance(
                float("inf") if not place else self._budget - held - flight.size if place < self._depth else 0
            )
            held += flight.size
            if flight.read_bytes is not None:
                self._usual_read = flight.read_bytes
            if flight.tally.fetches:
                self._read_ahead = self._fetch_ahead
            place += 1

    def _launch(self, held: int) -> bool:
        if self._flights:
            # A batch that the lookahead is reading needs no other early start.
            full = len(self._flights) >= self._depth + (0 if self._lookahead else self._read_ahead + _BURST - 1)
            if not self._depth or full or self._usual_read is None:
                return False
            unread = sum(flight.read_bytes is None for flight in self._flights)
            if held + (unread + 1) * self._usual_read > self._budget:
                return False
        if upcoming := self._lookahead.take():
            self._flights.append(Flight(self._producer, self.engine, upcoming))
        return upcoming is not None
