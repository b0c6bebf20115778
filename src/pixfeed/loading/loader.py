"""The Loader: its arguments, its loops and its life cycle."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, Literal, Self

from numpy.typing import ArrayLike

from pixfeed import resources
from pixfeed.datasets import Dataset
from pixfeed.errors import PixfeedError
from pixfeed.loading.arguments import choice, sample_weights, whole
from pixfeed.loading.clips import clip_rows
from pixfeed.loading.decode import CHANNELS, Decode
from pixfeed.loading.engine import Engine
from pixfeed.loading.explain import explain
from pixfeed.loading.handoff import FRAMEWORKS, Handoff
from pixfeed.loading.output import Output
from pixfeed.loading.prefetch import Prefetcher
from pixfeed.loading.producer import Made, Producer
from pixfeed.loading.ranks import resolve_shard
from pixfeed.loading.reading import Tally
from pixfeed.loading.sampler import Cursor, Sampler
from pixfeed.loading.state import restored_state, saved_state
from pixfeed.loading.stats import Stats
from pixfeed.pixel_types import IMAGE_TYPES, MASK_TYPES, type_name
from pixfeed.storage.cache import open_cache
from pixfeed.transforms.program import Program, Transform

Batch = dict[str, Any]


class Loader:
    """Batches of a dataset. Each `for` loop is the next epoch. docs/loader.md describes every argument."""

    def __init__(
        self,
        dataset: Dataset,
        transforms: Iterable[Transform] = (),
        *,
        batch_size: int = 1,
        shuffle: bool = False,
        seed: int = 0,
        weights: ArrayLike | Literal["balanced"] | None = None,
        repeat: bool = False,
        drop_last: bool = False,
        pad_last: bool = False,
        shard: tuple[int, int] | Literal["auto"] | None = None,
        frames: int | None = None,
        framework: str = "numpy",
        device: Any = None,
        layout: Literal["NCHW", "NHWC"] | None = None,
        dtype: Any = None,
        mask_dtype: Any = None,
        decode: Decode = Decode(),  # noqa: B008 (it is frozen)
        cache: str | os.PathLike[str] | None = None,
        cache_bytes: int | None = None,
        on_error: Literal["raise", "skip"] = "raise",
        max_skipped: int | None = None,
        threads: int | None = None,
        prefetch: int | None = None,
        prefetch_bytes: int = 1 << 30,
    ) -> None:
        if not isinstance(dataset, Dataset):
            raise PixfeedError(f"dataset is a {type(dataset).__name__}, not a Dataset. Make one with pf.scan(path).")
        if not len(dataset):
            raise PixfeedError("The dataset is empty.")
        if not isinstance(decode, Decode):
            raise PixfeedError(f"decode is {decode!r}, but must be a pf.Decode(...).")
        if drop_last and pad_last:
            raise PixfeedError("Pass drop_last or pad_last, not both.")
        if not isinstance(cache, str | os.PathLike | None) or cache == "":
            raise PixfeedError(f'cache is {cache!r}, but must be "memory" or a folder.')
        table, program = dataset._table, Program(transforms)
        clips = None if frames is None else clip_rows(table, whole("frames", frames, 1))
        row_weights = None if weights is None else sample_weights(weights, table)
        sampler = Sampler(
            len(table if clips is None else clips),
            whole("batch_size", batch_size, 1),
            whole("seed", seed, None),
            bool(shuffle),
            row_weights if clips is None or row_weights is None else row_weights[clips[:, 0]],
            bool(repeat),
            bool(drop_last),
            bool(pad_last),
            *resolve_shard(shard),
        )
        if drop_last and not repeat and not sampler.steps_left(0):
            raise PixfeedError(
                f"The dataset has {sampler.count} samples, fewer than one batch of {batch_size * sampler.world_size}, "
                "so drop_last would leave nothing. Use a smaller batch_size, or repeat the data."
            )
        self._handoff = Handoff(choice("framework", framework, FRAMEWORKS), device)
        torch = framework == "torch"
        output = Output(
            torch if layout is None else choice("layout", layout, ("NCHW", "NHWC")) == "NCHW",
            None if dtype is None else type_name(dtype, "dtype", IMAGE_TYPES),
            None if mask_dtype is None else type_name(mask_dtype, "mask_dtype", MASK_TYPES),
            "int64" if torch else None,
        )
        _rehearse(program, decode, output, table.has_masks)
        skips = choice("on_error", on_error, ("raise", "skip")) == "skip"

        self._dataset = dataset
        self._producer = Producer(table, program, decode, output, sampler, skips, None, clips)
        self._cache = cache, None if cache_bytes is None else whole("cache_bytes", cache_bytes, 0)
        self._threads = resources.usable_threads() if threads is None else whole("threads", threads, 1, 4096)
        # Enough batches that every thread has several samples queued.
        self._depth = (
            max(2, -(-6 * self._threads // batch_size)) if prefetch is None else whole("prefetch", prefetch, 0)
        )
        self._budget = whole("prefetch_bytes", prefetch_bytes, 0)
        usual = min(max(10, len(table) // 100), len(table) // 2)
        self._stats = Stats(usual if max_skipped is None else whole("max_skipped", max_skipped, 0))
        self._cursor = Cursor(0, 0)
        self._restored = False  # the cursor is from a checkpoint, and no loop has used it yet
        self._entered = False  # a loop began the cursor's epoch and did not finish it
        self._loop: object = None
        self._prefetcher: Prefetcher | None = None
        self._open_cache()

    @property
    def dataset(self) -> Dataset:
        return self._dataset

    @property
    def transforms(self) -> tuple[Transform, ...]:
        return self._producer.program.transforms

    def __len__(self) -> int:
        """The batches in one epoch."""
        if self._producer.sampler.repeat:
            raise TypeError("A Loader with repeat=True is endless, so it has no length.")
        return self._producer.sampler.steps_left(0)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Batch]:
        sampler = self._producer.sampler
        if self._entered and not sampler.repeat:
            self._cursor = Cursor(self._cursor.epoch + 1, 0)
        self._loop = loop = object()
        self._entered, self._restored = True, False
        if self._prefetcher and not self._prefetcher.continues_at(self._cursor):
            self._stop()
        try:
            while sampler.repeat or sampler.steps_left(self._cursor.position):
                if (delivery := self._next()) is None:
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
                self._stop()

    def _next(self) -> list[Batch] | None:
        start = time.perf_counter()
        if not self._prefetcher or self._prefetcher.engine.inherited:
            self._open_cache()
            self._prefetcher = Prefetcher(
                self._producer, Engine(self._threads), self._cursor, self._depth, self._budget
            )
        prefetcher, stats = self._prefetcher, self._stats
        prefetcher.waited = 0
        flight = prefetcher.take()
        if not isinstance(made := flight.outcome, Made):
            assert made is not None
            raise made
        stats.add_skipped(made.skipped)
        stats.add_batch(int(made.batch["valid"].sum()) if made.batch else 0, flight.tally)
        self._cursor = flight.ticket.end
        delivery = [self._handoff(made.batch, made.provenances[0].dtype)] if made.batch else None
        stats.seconds["waiting"] += prefetcher.waited
        stats.seconds["planning"] += time.perf_counter() - start - prefetcher.waited
        return delivery

    def set_epoch(self, epoch: int) -> None:
        """Makes the next loop this epoch. A place within it that was just restored is kept."""
        if not self._restored or epoch != self._cursor.epoch:
            self._move(Cursor(whole("epoch", epoch, 0), 0), restored=False)

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch delivered, as JSON values. It loads at any world size."""
        return saved_state(self._cursor, self._producer.sampler, self._producer.table.fingerprint())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop go on from that place, with that seed."""
        sampler = self._producer.sampler
        cursor, seed = restored_state(state, sampler, self._producer.table.fingerprint())
        self._stop()
        self._producer = replace(self._producer, sampler=replace(sampler, seed=seed))
        self._move(cursor, restored=True)

    def _move(self, cursor: Cursor, *, restored: bool) -> None:
        self._cursor, self._restored, self._entered, self._loop = cursor, restored, False, None

    def batch_at(self, epoch: int, step: int) -> Batch:
        """The batch that a loop gives at this step of this epoch. The loader's own place does not change."""
        made = self._make(epoch, step)
        if made.batch is None:
            raise PixfeedError(f"Every file of that batch was skipped. {next(iter(made.skipped.values()))}")
        return self._handoff(made.batch, made.provenances[0].dtype)

    def _make(self, epoch: int, step: int) -> Made:
        sampler = self._producer.sampler
        step = whole("step", step, 0) if sampler.repeat else whole("step", step, 0, len(self) - 1)
        ticket = sampler.ticket(sampler.cursor_at(whole("epoch", epoch, 0), step))
        self._open_cache()
        with closing(Engine(self._threads)) as engine:
            return engine.finish(self._producer.make(engine, ticket, Tally()))

    def to_arrays(self, *, progress: bool = False) -> dict[str, Any]:
        """The next epoch as one batch of NumPy arrays, filled in place and without rows of padding."""
        from pixfeed.loading.arrays import collect

        return collect(self, self._producer.sampler.batch_size, progress)

    def explain(self) -> str:
        """The passes that the first batch goes through, in words."""
        return explain(self._producer.program, self._make(0, 0).provenances)

    def stats(self) -> dict[str, Any]:
        """Counts, where the time went, the files that were skipped, and a sentence of advice."""
        running = self._prefetcher.engine.seconds() if self._prefetcher else [0.0, 0.0, 0.0]
        cache = self._producer.cache
        return self._stats.report(running, self._threads, cache.bytes() if cache else None)

    def close(self) -> None:
        """Ends the threads and frees the memory, a memory cache included. Batches stay valid."""
        self._loop = None
        self._stop()
        self._producer = replace(self._producer, cache=None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {
            "_producer": replace(self._producer, cache=None),
            "_prefetcher": None,
            "_loop": None,
        }

    def _open_cache(self) -> None:
        where, budget = self._cache
        if where is not None and self._producer.cache is None:
            self._producer = replace(self._producer, cache=open_cache(where, budget))

    def _stop(self) -> None:
        if prefetcher := self._prefetcher:
            self._prefetcher = None
            prefetcher.engine.close()
            self._stats.add_threads(prefetcher.engine.seconds())


def _rehearse(program: Program, decode: Decode, output: Output, has_masks: bool) -> None:
    if decode.color == "keep" or decode.depth == "keep":
        return  # only the files can tell what the steps will meet
    for plan in program.rehearse(CHANNELS[decode.color], f"uint{decode.depth}", has_masks):
        output.image_type([plan.image])
        if plan.mask:
            output.mask_type([plan.mask])
