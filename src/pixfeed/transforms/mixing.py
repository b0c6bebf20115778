"""Steps that mix each sample of a batch with the one before it."""

from __future__ import annotations

import math
from dataclasses import field
from typing import Any

import numpy as np

from pixfeed import _native
from pixfeed.draws import Draws
from pixfeed.errors import PixfeedError
from pixfeed.pixel_types import TYPES
from pixfeed.transforms.batch import BatchFacts, Jobs, Mixer, check_labels, one_hot
from pixfeed.transforms.size import TINY
from pixfeed.transforms.step import frozen

Box = tuple[int, int, int, int]  # top, left, height, width


@frozen
class Mix(Mixer):
    alpha: float = 1.0
    num_classes: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        self._check_numbers("alpha", TINY, 1 / TINY)
        if self.num_classes is not None:
            self._check_integers("num_classes", high=2**31)

    def _check(self, has_labels: bool, has_masks: bool, classes: int | None) -> None:
        if has_labels or not has_masks:
            check_labels(has_labels, self.num_classes or classes)

    def _draw(self, height: int, width: int, draws: Draws) -> tuple[float, Box]:
        """The weight of a sample's own pixels inside a box. The draws of the batch's first sample count."""
        raise NotImplementedError

    def _apply(self, batch: dict[str, Any], facts: BatchFacts, draws: Draws, *, active: bool = True) -> Jobs:
        given_rows = np.ndim(batch.get("label", 0)) == 2
        self._check("label" in batch, "mask" in batch, 1 if given_rows else facts.classes)
        if "label" in batch:
            labels = batch["label"] if given_rows else one_hot(batch, self.num_classes or facts.classes)
            batch["label"] = labels = np.asarray(labels, np.float32)
        if not active or batch["valid"].sum() < 2:
            return
        # Rows of padding take no part. The frames of a clip mix with those of another clip.
        clips = np.arange(len(batch["image"])).reshape(len(batch["valid"]), -1)[batch["valid"]]
        rows, partners = clips.ravel(), np.roll(clips, 1, axis=0).ravel()
        height, width, channels = np.roll(batch["image"].shape[1:], -facts.planar).tolist()
        weight, box = self._draw(height, width, draws)
        if "label" in batch:
            taken = np.float32((1 - weight) * box[2] * box[3] / (height * width))
            labels[rows] = labels[rows] * (1 - taken) + labels[partners] * taken
        if "mask" in batch:
            masks = np.moveaxis(batch["mask"], 1, -1) if facts.planar and batch["mask"].ndim == 4 else batch["mask"]
            if masks.shape[1:3] != (height, width):
                raise PixfeedError("your function left images and masks at different sizes, so this cannot mix both.")
            inside = masks[:, box[0] : box[0] + box[2], box[1] : box[1] + box[3]]
            inside[rows] = inside[partners]
        table = np.zeros((len(batch["image"]), 6))
        table[rows, 0], table[rows, 1:] = partners, (weight, *box)
        block = facts.image_block
        assert block
        yield _native.blend(block, block, TYPES.index(facts.dtype), (height, width, channels), facts.planar, table)


@frozen
class MixUp(Mix):
    """Blends images and one-hot labels, by one weight for the batch from Beta(alpha, alpha)."""

    def _check(self, has_labels: bool, has_masks: bool, classes: int | None) -> None:
        if has_masks:
            raise PixfeedError("masks cannot be blended. Use CutMix, which pastes them.")
        super()._check(has_labels, has_masks, classes)

    def _draw(self, height: int, width: int, draws: Draws) -> tuple[float, Box]:
        return float(draws.beta(self.alpha)[0]), (0, 0, height, width)


@frozen
class CutMix(Mix):
    """Pastes one box from each image and mask into the next, and blends one-hot labels by its area."""

    def _draw(self, height: int, width: int, draws: Draws) -> tuple[float, Box]:
        size = np.array([height, width])
        reach = (size * math.sqrt(1 - draws.beta(self.alpha)[0]) / 2).astype(np.int64)
        centre = draws.below(size[:, None], 2)[:, 0]
        (top, left), (bottom, right) = np.clip([centre - reach, centre + reach], 0, size).tolist()
        return 0, (top, left, bottom - top, right - left)
