"""The Loader: its arguments and its public methods. feed.py runs its loops."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, Self

from numpy.typing import ArrayLike

from pixfeed import resources
from pixfeed.datasets import Dataset
from pixfeed.errors import PixfeedError
from pixfeed.loading.arguments import choice, sample_weights, tuple_keys, whole
from pixfeed.loading.clips import clip_rows
from pixfeed.loading.decode import CHANNELS, Decode
from pixfeed.loading.explain import explain
from pixfeed.loading.feed import Allowance, Feed
from pixfeed.loading.handoff import Handoff, best_handoff
from pixfeed.loading.output import Output
from pixfeed.loading.producer import Producer
from pixfeed.loading.ranks import Sharding
from pixfeed.loading.sampler import Cursor, Sampler
from pixfeed.loading.state import restored_state, saved_state
from pixfeed.loading.stats import Stats
from pixfeed.pixel_types import IMAGE_TYPES, MASK_TYPES, type_name
from pixfeed.transforms.program import Program, Transform

if TYPE_CHECKING:
    from PIL.Image import Image


class Loader(Feed):
    """Batches of a dataset. Each `for` loop is the next epoch. docs/loader.md describes every argument."""

    batch_sampler = None  # Lightning reads this from whatever has a `sampler`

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
        as_tuple: bool | Sequence[str] = False,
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
        table, program, sharding = dataset._table, Program(transforms), Sharding(shard)
        clips = None if frames is None else clip_rows(table, whole("frames", frames, 1))
        sampler = Sampler(
            len(table if clips is None else clips),
            whole("batch_size", batch_size, 1),
            whole("seed", seed, None),
            bool(shuffle),
            None if weights is None else sample_weights(weights, table, None if clips is None else clips[:, 0]),
            bool(repeat),
            bool(drop_last),
            bool(pad_last),
            *sharding.resolve(),
        )
        torch = framework == "torch"
        output = Output(
            torch if layout is None else choice("layout", layout, ("NCHW", "NHWC")) == "NCHW",
            None if dtype is None else type_name(dtype, "dtype", IMAGE_TYPES),
            None if mask_dtype is None else type_name(mask_dtype, "mask_dtype", MASK_TYPES),
            "int64" if torch else None,
        )
        _rehearse(program, decode, output, table.has_masks)
        program.check_batch_steps("label" in table.field_names, table.has_masks, len(table.classes or ()))
        skips = choice("on_error", on_error, ("raise", "skip")) == "skip"

        threads = resources.usable_threads() if threads is None else whole("threads", threads, 1, 4096)
        allowance = Allowance(
            threads,
            # Enough batches that every thread has several samples queued.
            max(2, -(-6 * threads // sampler.batch_size)) if prefetch is None else whole("prefetch", prefetch, 0),
            whole("prefetch_bytes", prefetch_bytes, 0),
            cache,
            None if cache_bytes is None else whole("cache_bytes", cache_bytes, 0),
        )
        usual = min(max(10, len(table) // 100), len(table) // 2)
        stats = Stats(usual if max_skipped is None else whole("max_skipped", max_skipped, 0))
        self._dataset = dataset
        self._handoff = best_handoff(framework, device, tuple_keys(as_tuple, table, program, sampler.pad_last))
        producer = Producer(table, program, decode, output, sampler, skips, None, clips)
        super().__init__(producer, sharding, allowance, stats)

    @property
    def dataset(self) -> Dataset:
        return self._dataset

    @property
    def transforms(self) -> tuple[Transform, ...]:
        return self._producer.program.transforms

    @property
    def sampler(self) -> Any:
        """Serves `loader.sampler.set_epoch(epoch)`, which Lightning and scripts made for DataLoader call.

        An endless loader's has no such method: a trainer's epochs are not its passes over the data.
        """
        return SimpleNamespace() if self._producer.sampler.repeat else SimpleNamespace(set_epoch=self.set_epoch)

    def __len__(self) -> int:
        """The batches in one epoch."""
        if self._producer.sampler.repeat:
            raise TypeError("A Loader with repeat=True is endless, so it has no length.")
        self._settle_shard()
        return self._producer.sampler.steps_left(0)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return self._epoch(self._handoff)

    def set_epoch(self, epoch: int) -> None:
        """Makes the next loop this epoch. A place within it that was just restored is kept."""
        if not self._restored or epoch != self._cursor.epoch:
            self._move(Cursor(whole("epoch", epoch, 0), 0), restored=False)

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch delivered, as JSON values. It loads at any world size."""
        return saved_state(self._cursor, self._producer.sampler, self._producer.table.fingerprint())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop go on from that place, with that seed."""
        cursor, seed = restored_state(state, self._producer.sampler, self._producer.table.fingerprint())
        self._resample(seed=seed)
        self._move(cursor, restored=True)

    def batch_at(self, epoch: int, step: int) -> Any:
        """The batch that a loop gives at this step of this epoch. The loader's own place does not change."""
        return self._batch_at(epoch, step, self._handoff)

    def to_arrays(self, *, progress: bool = False) -> dict[str, Any]:
        """The next epoch as one batch of NumPy arrays, filled in place and without rows of padding."""
        from pixfeed.loading.arrays import collect

        if self._producer.sampler.repeat:
            raise PixfeedError("to_arrays needs an epoch that ends. Leave out repeat=True.")
        return collect(self._epoch(Handoff()), len(self), self._producer.sampler.batch_size, progress)

    def to_tf_dataset(self) -> Any:
        """A `tf.data.Dataset` of these batches. Each pass over it is this loader's next epoch."""
        from pixfeed.loading.frameworks.tf_data import tf_dataset

        return tf_dataset(self, self._handoff.keys)

    def to_keras(self) -> Any:
        """What Keras 3's `fit`, `evaluate` and `predict` take, on any backend: (x, y), unless `as_tuple` says more."""
        from pixfeed.loading.frameworks.keras_data import keras_dataset

        producer = self._producer
        keys = self._handoff.keys or tuple_keys(True, producer.table, producer.program, producer.sampler.pad_last)
        return keras_dataset(self, keys)

    def explain(self) -> str:
        """The passes that the first batch goes through, in words."""
        text = explain(self._producer.program, self._example().provenances)
        return "\n".join([text, *self._handoff.explain(self._producer)])

    def preview(self, count: int = 16) -> Image:
        """A picture of `count` samples as the steps leave them, with their masks and labels."""
        from pixfeed.audit.preview import preview_loader

        return preview_loader(self, count)

    def stats(self) -> dict[str, Any]:
        """Counts, where the time went, the files that were skipped, and a sentence of advice."""
        running = self._prefetcher.engine.seconds() if self._prefetcher else [0.0, 0.0, 0.0]
        cache = self._producer.cache
        return self._stats.report(running, self._allowance.threads, cache.bytes() if cache else None)

    def close(self) -> None:
        """Ends the threads and frees the memory, a memory cache included. Batches stay valid."""
        self._loop = None
        self._stop()
        self._producer = replace(self._producer, cache=None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _rehearse(program: Program, decode: Decode, output: Output, has_masks: bool) -> None:
    if decode.color == "keep" or decode.depth == "keep":
        return  # only the files can tell what the steps will meet
    for plan in program.rehearse(CHANNELS[decode.color], f"uint{decode.depth}", has_masks):
        output.image_type([plan.image])
        if plan.mask:
            output.mask_type([plan.mask])
