"""Batches in TensorBoard."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pixfeed.viewing.overlay import overlay
from pixfeed.viewing.pictures import viewable_images, viewable_masks


def to_tensorboard(
    writer: Any, batch: Mapping[str, Any], step: int | None = None, *, tag: str = "batch", count: int = 16
) -> None:
    """Logs the first `count` images as `tag/images`, and their masks over them as `tag/overlays`.

    `writer` is anything with `add_images`, such as PyTorch's or tensorboardX's SummaryWriter.
    """
    images, masks = viewable_images(batch, count), viewable_masks(batch, count)
    writer.add_images(f"{tag}/images", images.transpose(0, 3, 1, 2), step)
    if masks is not None:
        overlays = np.stack([overlay(image, mask) for image, mask in zip(images, masks, strict=True)])
        writer.add_images(f"{tag}/overlays", overlays.transpose(0, 3, 1, 2), step)
