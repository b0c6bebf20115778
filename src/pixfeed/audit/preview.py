"""A sheet of what a Loader gives the model."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from itertools import count as counting
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from pixfeed.errors import PixfeedError
from pixfeed.loading.arguments import whole
from pixfeed.loading.provenance import Provenance
from pixfeed.viewing.restore import viewable_images, viewable_masks
from pixfeed.viewing.sheet import contact_sheet

if TYPE_CHECKING:
    from pixfeed.loading.loader import Loader

MOST_PICTURES = 256


class Picture(NamedTuple):
    image: NDArray[np.uint8]
    mask: NDArray[Any] | None
    caption: str


def preview_loader(loader: Loader, count: int = 12) -> Image:
    """The first `count` pictures of the loader's epoch, masks overlaid. The loader's place does not change.

    Each view of a sample, and each frame of a clip, is one picture.
    """
    count = whole("count", count, 1, MOST_PICTURES)
    pictures = list(islice(_pictures(loader, count), count))
    if not pictures:
        raise PixfeedError("This Loader gives no samples, so there is nothing to show.")
    masks = [picture.mask for picture in pictures if picture.mask is not None]
    return contact_sheet([p.image for p in pictures], masks or None, [p.caption for p in pictures])


def _pictures(loader: Loader, count: int) -> Iterator[Picture]:
    epoch = loader._cursor.epoch
    for step in counting() if loader._producer.sampler.repeat else range(len(loader)):
        made = loader._make(epoch, step)
        if made.batch is None:
            continue
        batch, first = made.batch, made.provenances[0]
        frames = len(first.rows) // len(batch["valid"])
        if not (slots := np.flatnonzero(batch["valid"].repeat(frames))[:count].tolist()):
            continue
        views = [_view(batch, number, provenance, slots[-1] + 1) for number, provenance in enumerate(made.provenances)]
        for slot in slots:
            name = os.path.basename(first.table.names(first.rows[slot : slot + 1])[0])
            if "label" in batch:
                name += f": {_label(batch['label'], slot, frames, first.table.classes)}"
            for number, (images, masks) in enumerate(views):
                caption = name if len(views) == 1 else f"{name}, view {number}"
                yield Picture(images[slot], None if masks is None else masks[slot], caption)


def _view(
    batch: Mapping[str, Any], number: int, provenance: Provenance, count: int
) -> tuple[NDArray[np.uint8], NDArray[Any] | None]:
    arrays = {key: batch[key] for key in ("image", "mask") if key in batch}
    arrays = {key: value[number] if isinstance(value, list) else value for key, value in arrays.items()}
    if arrays["image"].ndim == 5:  # clips
        arrays = {key: value.reshape(-1, *value.shape[2:]) for key, value in arrays.items()}
    if provenance.dtype == "bfloat16":
        arrays["image"] = (arrays["image"].astype(np.uint32) << 16).view(np.float32)
    return viewable_images(arrays, count, provenance), viewable_masks(arrays, count, provenance)


def _label(labels: Any, slot: int, frames: int, classes: tuple[str, ...] | None) -> str:
    def named(label: Any) -> str:
        return classes[label] if classes and isinstance(label, int) and 0 <= label < len(classes) else str(label)

    label = np.asarray(labels[slot // frames])
    label = label[slot % frames] if frames > 1 and label.ndim else label
    if label.ndim != 1:
        return named(label.tolist())
    # Shares of classes, from mixing or smoothing.
    largest = [id for id in np.argsort(-label)[:2].tolist() if label[id] >= 0.1 * label.max()]
    return " + ".join(named(id) if label[id] == 1 else f"{label[id]:.2g} {named(id)}" for id in largest)
