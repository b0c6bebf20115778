"""Threads that wait for the network, apart from those that decode. They end when there is nothing to do."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, TypeVar

_Result = TypeVar("_Result")

THREADS = 128
_IDLE_SECONDS = 3


class _TaskGroup:
    """Tasks that share one future. Once it has failed or is cancelled, the rest are dropped."""

    def __init__(self, count: int) -> None:
        self.future: Future[list[Any]] = Future()
        self._results: list[Any] = [None] * count
        self._left = count
        self._lock = threading.Lock()

    def run(self, place: int, task: Callable[[], Any]) -> None:
        if self.future.done():
            return
        with suppress(InvalidStateError):
            try:
                self._results[place] = task()
            except BaseException as error:  # a panic in a Rust library is no Exception
                self.future.set_exception(error)
                return
            with self._lock:
                self._left -= 1
                last = not self._left
            if last:
                self.future.set_result(self._results)


class _Worker(threading.Thread):
    pass


class _Pool:
    """Not a ThreadPoolExecutor: the interpreter waits for those at exit, and a read may hang."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._queue: deque[tuple[_TaskGroup, int, Callable[[], Any]]] = deque()
        self._changed = threading.Condition()
        self._threads = self._idle = 0

    def add(self, group: _TaskGroup, tasks: Sequence[Callable[[], Any]]) -> None:
        with self._changed:
            self._queue.extend((group, place, task) for place, task in enumerate(tasks))
            self._changed.notify(len(tasks))
            for _ in range(min(len(self._queue) - self._idle, THREADS - self._threads)):
                _Worker(target=self._work, name="pixfeed-fetch", daemon=True).start()
                self._threads += 1

    def _work(self) -> None:
        while self._run_one():
            pass

    def _run_one(self) -> bool:
        with self._changed:
            self._idle += 1
            self._changed.wait_for(lambda: self._queue, _IDLE_SECONDS)
            self._idle -= 1
            if not self._queue:
                self._threads -= 1
                return False
            group, place, task = self._queue.popleft()
        group.run(place, task)
        return True


_pool = _Pool()
os.register_at_fork(after_in_child=_pool.reset)


def start(tasks: Sequence[Callable[[], _Result]]) -> Future[list[_Result]]:
    group = _TaskGroup(len(tasks))
    if tasks:
        _pool.add(group, tasks)
    else:
        group.future.set_result([])
    return group.future


def gather(tasks: Sequence[Callable[[], _Result]], at_once: int = 8 * THREADS) -> list[_Result]:
    """Waits for the results, in a way that Ctrl-C ends."""
    if isinstance(threading.current_thread(), _Worker):  # waiting for other workers could deadlock the pool
        return [task() for task in tasks]
    results = []
    for first in range(0, len(tasks), at_once):
        future = start(tasks[first : first + at_once])
        try:
            results += future.result()
        finally:
            future.cancel()
    return results


def call(task: Callable[[], _Result]) -> _Result:
    return gather([task])[0]
