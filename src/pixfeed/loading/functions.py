"""Runs users' own functions on samples, and takes their results back into the native path."""

from __future__ import annotations

import time
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed import _native
from pixfeed.draws import Keys
from pixfeed.errors import PixfeedError
from pixfeed.loading.engine import Engine, Work
from pixfeed.loading.foreign import as_labels
from pixfeed.loading.reading import Images, Tally
from pixfeed.transforms.program import Function, stream_keys

Sample = dict[str, Any]


@dataclass
class Returned:
    images: Images
    masks: Images | None
    mask_example: NDArray[Any] | None  # as the function gave it
    fields: dict[str, Any]


def run_functions(
    engine: Engine, functions: tuple[Function, ...], columns: dict[str, Any], keys: Keys, tally: Tally
) -> Work[Returned]:
    """`columns` holds a value for each sample under each key of a sample."""
    seeds = np.array([stream_keys(keys, function.stream) for function in functions]).T.tolist()
    futures = [
        engine.call(_run, functions, {name: column[slot] for name, column in columns.items()}, seeds[slot])
        for slot in range(len(keys))
    ]
    yield futures
    try:
        samples, seconds = zip(*map(Future.result, futures), strict=True)
    finally:
        futures.clear()  # a failed one holds its error, whose traceback holds this list
    tally.function_seconds += sum(seconds)
    name, paths = functions[-1], columns["path"]
    for sample, path in zip(samples, paths, strict=True):
        if sample.keys() != samples[0].keys():
            raise PixfeedError(f"{name} gave the keys {[*sample]} for {path}, but {[*samples[0]]} for {paths[0]}.")

    def held(key: str) -> Images:
        pairs = zip(samples, paths, strict=True)
        return Images(_native.hold([_pixels(sample[key], key, f"{name} gave", path) for sample, path in pairs]))

    has_masks = "mask" in samples[0]
    others = [key for key in samples[0] if key not in ("image", "mask", "path", "index")]
    return Returned(
        held("image"),
        held("mask") if has_masks else None,
        np.asarray(samples[0]["mask"]) if has_masks else None,
        {key: _collate([sample[key] for sample in samples]) for key in others},
    )


def _run(functions: tuple[Function, ...], sample: Sample, seeds: list[int]) -> tuple[Sample, float]:
    start, path = time.perf_counter(), sample["path"]
    for function, seed in zip(functions, seeds, strict=True):
        rng = [np.random.Generator(np.random.Philox(key=seed))] if function.stream else []
        try:
            sample = function.call(sample, *rng)
        except Exception as error:
            error.add_note(f"Raised by the transform {function} on {path}")
            raise
        if not isinstance(sample, dict) or "image" not in sample:
            raise PixfeedError(
                f'{function} must return the sample, a dict with "image", but gave {type(sample).__name__} for {path}.'
            )
    return sample, time.perf_counter() - start


def _pixels(value: Any, key: str, giver: str, path: str) -> NDArray[Any]:
    array = np.asarray(value)
    shaped = array.ndim in (2, 3) and array.size and max(array.shape) <= _native.MAX_SIDE
    if not shaped or array.dtype.kind not in "biuf" or (*array.shape, 1)[2] > _native.MAX_CHANNELS:
        raise PixfeedError(
            f"{giver} {array.dtype} of shape {array.shape} as the {key} of {path}, "
            "not numbers of shape (height, width) or (height, width, channels)."
        )
    if key == "mask" and array.dtype.kind != "f":
        try:
            array = as_labels(array)
        except PixfeedError as error:
            raise PixfeedError(f"{giver} a mask for {path} that {error}.") from None
    elif array.dtype not in (np.uint8, np.uint16):
        array = array.astype(np.float32, copy=False)
    return np.ascontiguousarray(array.reshape(*array.shape[:2], -1))


def _collate(values: list[Any]) -> Any:
    """Numbers and arrays of one shape are stacked. Anything else stays a list."""
    numeric = all(isinstance(value, int | float | np.number | np.bool_ | np.ndarray) for value in values)
    return np.stack(values) if numeric and len({np.shape(value) for value in values}) == 1 else values
