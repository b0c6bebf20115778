"""A loader as a tf.data.Dataset."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from pixfeed.errors import PixfeedError
from pixfeed.loading.feed import Feed
from pixfeed.loading.frameworks.shapes import fixed_sides
from pixfeed.loading.frameworks.tensors import needed
from pixfeed.loading.handoff import Handoff, wanted
from pixfeed.loading.producer import Made, Producer
from pixfeed.loading.provenance import Provenance

Shape = list[int | None]


def tf_dataset(feed: Feed, keys: tuple[str, ...] | None) -> Any:
    tf = needed("tensorflow", "to_tf_dataset")
    feed._settle_shard()
    handoff = _Elements("tensorflow", None, keys)
    # TensorFlow's threads may still be reading ahead in one pass when the next begins.
    turn = threading.Lock()

    def elements() -> Iterator[Any]:
        batches = feed._epoch(handoff)
        try:
            while True:
                with turn:
                    batch = next(batches, None)
                if batch is None:
                    return
                yield batch
        finally:
            with turn:
                batches.close()

    spec = handoff.spec(feed._producer, feed._example())
    dataset = tf.data.Dataset.from_generator(elements, output_signature=spec)
    if (steps := _steps(feed)) is not None:
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(steps))
    options = tf.data.Options()
    # A warm start would spend an epoch on each iterator that is made and never read, as Keras makes them.
    options.experimental_warm_start = False
    # The loader reads ahead itself, and its state should count only what was delivered.
    options.experimental_optimization.inject_prefetch = False
    return dataset.with_options(options)


def _steps(feed: Feed) -> int | None:
    """The length of every pass, where that is certain; -1 is TensorFlow's number for endless."""
    sampler = feed._producer.sampler
    if sampler.repeat:
        return -1
    may_lose_batches = feed._producer.skips and not (sampler.trains or sampler.keeps_shape)
    return None if may_lose_batches or feed._next_start().position else sampler.steps_left(0)


class _Elements(Handoff):
    """tf.data takes tensors of text where batches have lists of it, and tuples of views."""

    def __call__(self, batch: dict[str, Any], image_type: str) -> dict[str, Any]:
        tensors = super().__call__(batch, image_type)
        for key, value in tensors.items():
            if isinstance(value, list):
                tensors[key] = tuple(value) if key in ("image", "mask") else _text(key, value)
        return tensors

    def spec(self, producer: Producer, example: Made) -> Any:
        import tensorflow as tf

        rows = producer.sampler.batch_size if producer.sampler.keeps_shape else None

        def described(key: str, tensor: Any, view: Provenance) -> Any:
            shape: Shape = [rows, *tensor.shape[1:]]
            if key in ("image", "mask"):
                _forget_what_varies(shape, key, producer, view)
            return tf.TensorSpec(shape, tensor.dtype)

        views, specs = example.provenances, {}
        for key, value in self(wanted(example, self.keys), views[0].dtype).items():
            if isinstance(value, tuple):
                specs[key] = tuple(described(key, *pair) for pair in zip(value, views, strict=True))
            else:
                specs[key] = described(key, value, views[0])
        return self._arranged(specs)


def _forget_what_varies(shape: Shape, key: str, producer: Producer, view: Provenance) -> None:
    first = 1 if producer.clips is None else 2
    channels_first = view.planar and len(shape) - first == 3
    for axis, fixed in enumerate(fixed_sides(producer, view), first + channels_first):
        if not fixed:
            shape[axis] = None
    if key == "image" and producer.decode.color == "keep":
        shape[first if channels_first else -1] = None


def _text(key: str, values: list[Any]) -> Any:
    import tensorflow as tf

    def encoded(value: Any) -> Any:
        if isinstance(value, list):
            return [encoded(item) for item in value]
        if not isinstance(value, str | bytes):
            raise PixfeedError(
                f"A batch's {key!r} is neither text nor arrays of one shape, so tf.data cannot carry it. "
                "Pad it in your function, or leave it out with as_tuple."
            )
        return os.fsencode(value)

    return tf.constant(np.array(encoded(values), object), tf.string)
