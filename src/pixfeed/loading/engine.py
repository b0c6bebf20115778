"""The threads and memory that make batches, and the protocol by which work waits for them."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, TypeVar

from pixfeed import _native

_Result = TypeVar("_Result")


class Waitable(Protocol):
    def done(self) -> bool: ...


@dataclass(frozen=True)
class Claim:
    """Bytes that a batch holds from now on. With `asks`, it waits until there is room for them."""

    size: int
    asks: bool


# Work is a generator that yields whatever it must wait for. The calling thread resumes it, so no background
# Python thread competes with the training loop for the GIL.
Work = Generator[Sequence[Waitable] | Claim, None, _Result]


class Engine:
    def __init__(self, threads: int, batch_memory: _native.Recycler | None = None) -> None:
        self.threads = threads
        self.file_memory = _native.Recycler()
        self.batch_memory = batch_memory or _native.Recycler()
        self._pool = _native.Pool(threads)
        self._executor: ThreadPoolExecutor | None = None
        self._events = 0
        self._process = os.getpid()

    @property
    def inherited(self) -> bool:
        """True in a forked child, which has none of the threads."""
        return self._process != os.getpid()

    def submit(self, job: _native.Job) -> None:
        self._pool.submit(job)

    def discard(self, jobs: Sequence[_native.Job]) -> None:
        """Has the threads free these, since there are many of them and only one caller."""
        for job in jobs:
            self._pool.discard(job)

    def call(self, function: Callable[..., _Result], *arguments: object) -> Future[_Result]:
        """Runs Python code on another thread: Pillow's decoders, and users' functions."""
        self._executor = self._executor or ThreadPoolExecutor(self.threads, "pixfeed")
        return self.watch(self._executor.submit(function, *arguments))

    def watch(self, future: Future[_Result]) -> Future[_Result]:
        """Makes the end of `future` wake `sleep`."""
        notify = self._pool.notify
        future.add_done_callback(lambda _: notify())
        return future

    def sleep(self, only: Sequence[_native.Job] = ()) -> None:
        """Until all of these jobs end, or else until any job does; but briefly enough for Ctrl-C to be seen."""
        self._events = self._pool.wait(self._events, 0.1, only)

    def finish(self, work: Work[_Result]) -> _Result:
        """Runs one piece of work to its end."""
        try:
            while True:
                waiting = next(work)
                while not isinstance(waiting, Claim) and not all(item.done() for item in waiting):
                    self.sleep()
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]

    def seconds(self) -> list[float]:
        return [0.0, 0.0, 0.0] if self.inherited else self._pool.seconds()

    def close(self) -> None:
        if self._executor and not self.inherited:
            self._executor.shutdown(wait=False, cancel_futures=True)
        self._pool.close()
        self.file_memory.keep(0)
        self.batch_memory.keep(0)
