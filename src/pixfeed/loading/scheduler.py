"""Keeps batches under way ahead of the one that is asked for, within a count and a number of bytes.

The batches wait in one queue. All have their files read; the first `depth` are also rendered. Planning costs almost
the same for any number of samples, so a batch that is due is planned with all the later ones whose files have come.
"""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from dataclasses import dataclass
from itertools import islice

from pixfeed import _native
from pixfeed.engine.workers import Engine, Task
from pixfeed.errors import PixfeedError
from pixfeed.loading.batches import READY_TO_PLAN, Batch, BatchBuilder, Request
from pixfeed.loading.sampler import Cursor
from pixfeed.storage import io_threads

# Files are always read this many batches ahead of rendering, so that their headers are there in time.
_READ_AHEAD = 2
# A store answers late, so this many samples are asked for ahead.
_FETCH_AHEAD = 3 * io_threads.THREADS
# The longest run, and the part of the byte budget that its files may take. A longer one saves next to nothing.
_RUN_SAMPLES, _RUN_BATCHES, _RUN_SHARE = 512, 32, 1 / 8
# The most batches that are started in one go: a long row of reads would delay the batch that is due.
_STARTS_NEEDED, _STARTS_FOR_RUNS = 32, 2
_NAMED_SAMPLES, _NAMED_BATCHES = 2048, 96
_SPARE_BYTES = 16 << 20
_NO_ROOM = -1


@dataclass(slots=True)
class _Pending:
    request: Request
    task: Task[Batch]
    stale: bool = False  # started before the current loop, so its files may have changed since
    in_run: bool = False  # it was planned with others, or that was tried in vain


class Scheduler:
    def __init__(
        self, builder: BatchBuilder, engine: Engine, cursor: Cursor, depth: int, budget: int, count: int | None = None
    ) -> None:
        """It closes the engine in the end. With `count`, nothing is started past so many batches."""
        self.engine, self.waited = engine, 0.0
        self._builder, self._depth, self._budget = builder, depth, budget
        self._indices = islice(builder.sampler.batches(cursor), count)
        self._named: deque[Request] = deque()
        self._queue: deque[_Pending] = deque()
        self._file_bytes: int | None = None  # what the files of one batch hold, once that is known
        self._fetches = self._decodes_in_python = False
        self._closed, self._busy = False, threading.Lock()
        sampler, program = builder.sampler, builder.renderer.program
        self._renders_once = len(program.routes) == 1 and not program.has_functions and not program.batch_steps
        per_epoch = sampler.count // sampler.world_size
        self._fetch_ahead = min(min(_FETCH_AHEAD, per_epoch) // sampler.batch_size, io_threads.THREADS)
        # Plus `depth`, since the newest reads wait behind that many renders and so miss the run.
        self._run = min(_RUN_SAMPLES // sampler.batch_size, _RUN_BATCHES) + depth if program.plans_samples_apart else 0
        if not sampler.repeat:  # there may never be a next loop
            self._run = min(self._run, sampler.steps_left(0))

    def continues_at(self, cursor: Cursor) -> bool:
        """Whether a new loop can take over what is under way."""
        for pending in self._queue:
            pending.stale = True
        return not self.engine.inherited and bool(self._queue) and self._queue[0].request.indices.start == cursor

    def take(self) -> tuple[Batch, Request]:
        """The next batch, or its error."""
        try:
            with self._busy:
                return self._take()
        except BaseException:
            self._closed = True  # which calls off the fetches, however long the error is kept
            raise
        finally:
            if self._closed:
                self.close()

    def discard(self, request: Request) -> None:
        """Has the workers free the files of a batch that was taken."""
        for sources in _sources(request):
            self.engine.discard(sources)

    def close(self) -> None:
        """Any thread may call this. Where one is waiting in `take`, that thread does the closing, and raises."""
        self._closed = True
        if self._busy.acquire(blocking=False):
            try:
                self.engine.close()
                self._named.clear()
                while self._queue:
                    self._queue.pop().task.abandon()
            finally:
                self._busy.release()

    def _take(self) -> tuple[Batch, Request]:
        first = self._finish_first()
        if first.stale and any(not one.done() or one.changed() for one in _sources(first.request)):
            first.task.abandon()
            indices = self._builder.sampler.indices(first.request.indices.start)
            self._queue[0] = self._started(*self._builder.requests(self.engine, [indices]))
            first = self._finish_first()
        batch = self._queue.popleft().task.result()
        self.engine.batch_memory.keep(3 * first.task.reserved + _SPARE_BYTES)
        self.engine.file_memory.keep(6 * (self._file_bytes or 0) + _SPARE_BYTES)
        if self._depth:
            self._advance(for_runs=_STARTS_FOR_RUNS)
        return batch, first.request

    def _finish_first(self) -> _Pending:
        while not self._closed:
            if self._is_full():
                self._queue[0].task.advance()
            else:
                self._advance()
            if (task := self._queue[0].task).ended:
                return self._queue[0]
            start = time.perf_counter()
            self.engine.sleep([job for job in task.waiting if isinstance(job, _native.Job)] if self._is_full() else ())
            self.waited += time.perf_counter() - start
        raise PixfeedError("This loop's Loader was closed while the loop waited for a batch.")

    def _is_full(self) -> bool:
        """Whether the threads have all the work that they may have, so that only the first batch needs a look."""
        queue, depth = self._queue, self._depth
        return self._renders_once and 0 < depth <= len(queue) and queue[depth - 1].task.reserved > 0

    def _advance(self, for_runs: int = 0) -> None:
        queue, depth = self._queue, max(self._depth, 1)
        if not queue:
            self._start_next(1)
        room = self._room()
        for place, pending in enumerate(islice(queue, depth)):
            if (task := pending.task).ended:
                continue
            task.advance(_NO_ROOM)
            if task.waiting is READY_TO_PLAN:
                self._learn_from(pending.request)
                if not pending.in_run and self._run:
                    self._plan_run(place)
            reserved = task.reserved
            task.advance(room if place else math.inf)  # the first is always made, however large it is
            room -= task.reserved - reserved
        if self._fetches or self._decodes_in_python:  # their reading has further turns in Python
            for pending in islice(queue, depth, None):
                pending.task.advance(_NO_ROOM)
        if self._depth and self._file_bytes is not None:
            self._start_more(self._file_bytes + 1, for_runs)

    def _room(self) -> int:
        rendered = sum(pending.task.reserved for pending in islice(self._queue, self._depth))
        return self._budget - rendered - len(self._queue) * (self._file_bytes or 0)

    def _learn_from(self, request: Request) -> None:
        self._file_bytes = request.inputs.held_bytes()
        self._fetches |= request.inputs.fetched
        self._decodes_in_python = request.inputs.python_files > 0

    def _plan_run(self, place: int) -> None:
        run = []
        for pending in islice(self._queue, place, None):
            pending.task.advance(_NO_ROOM)
            if pending.task.waiting is READY_TO_PLAN and not pending.in_run:
                pending.in_run = True
                run.append(pending.request)
        if len(run) > 1:
            self._builder.plan_run(self.engine, run)

    def _start_more(self, file_bytes: int, for_runs: int) -> None:
        needed = self._depth + max(_READ_AHEAD, self._fetch_ahead * self._fetches)
        run = 0 if self._decodes_in_python else min(self._run, int(self._budget * _RUN_SHARE / file_bytes))
        wanted, started = max(needed, self._depth + run), len(self._queue)
        count = max(min(needed - started, _STARTS_NEEDED), min(wanted - started, for_runs))
        for _ in range(min(count, self._room() // file_bytes)):
            self._start_next(
                min(3 * wanted, _NAMED_BATCHES, max(_NAMED_SAMPLES // self._builder.sampler.batch_size, 1))
            )

    def _start_next(self, names: int) -> None:
        """Python is several times faster once warm, so the files of `names` batches are named in one go."""
        if not self._named and (wanted := list(islice(self._indices, names))):
            self._named.extend(self._builder.requests(self.engine, wanted))
        if self._named:
            self._queue.append(self._started(self._named.popleft()))

    def _started(self, request: Request) -> _Pending:
        (task := Task(self._builder.build(self.engine, request))).advance(_NO_ROOM)
        return _Pending(request, task)


def _sources(request: Request) -> list[_native.Sources]:
    return [sources for inputs in request.all_inputs for sources in inputs.sources.values()]
