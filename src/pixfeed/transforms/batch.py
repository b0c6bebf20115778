"""Steps that act on a finished batch. They come last in a list."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pixfeed import _native
from pixfeed.draws import Draws
from pixfeed.errors import PixfeedError
from pixfeed.transforms.step import Value, frozen


@dataclass(frozen=True)
class BatchFacts:
    planar: bool
    dtype: str  # of the images
    classes: int | None
    image_block: _native.Block | None  # behind the images, from its start; None for several views
    memory: _native.Recycler


Jobs = Generator[_native.Job, None, None]


@frozen
class BatchStep(Value):
    _random: ClassVar[bool] = False

    def _check(self, has_labels: bool, has_masks: bool, classes: int | None) -> None:
        """Refuses batches that it cannot act on."""
        raise NotImplementedError

    def _apply(self, batch: dict[str, Any], facts: BatchFacts, draws: Draws) -> Jobs | None:
        """Changes a batch of NumPy arrays. Native jobs that it yields are run before it goes on."""
        raise NotImplementedError


@frozen
class Mixer(BatchStep):
    """A batch step that may also be left out of some batches."""

    _random = True

    def _apply(self, batch: dict[str, Any], facts: BatchFacts, draws: Draws, *, active: bool = True) -> Jobs:
        """Where it is not `active`, it still gives the batch the same keys, shapes and types."""
        raise NotImplementedError


def on_batches(step: object) -> bool:
    """RandomApply and RandomChoice are both kinds of step, and act as what they hold."""
    return isinstance(step, BatchStep) and all(map(on_batches, getattr(step, "transforms", ())))


def check_labels(has_labels: bool, classes: int | None) -> int:
    if not has_labels:
        raise PixfeedError("the dataset has no labels.")
    if not classes:
        raise PixfeedError("the dataset does not name its classes. Pass num_classes.")
    return classes


def one_hot(batch: dict[str, Any], classes: int | None) -> NDArray[np.float32]:
    count = check_labels("label" in batch, classes)
    labels = np.asarray(batch["label"])
    if labels.ndim != 1 or labels.dtype.kind not in "biu":
        raise PixfeedError(f"the labels are {labels.dtype} of shape {labels.shape}, not one class id for each sample.")
    if (outside := (labels < 0) | (labels >= count)).any():
        sample = int(outside.argmax())
        raise PixfeedError(f"{batch['path'][sample]} has the label {labels[sample]}, not 0 to {count - 1}.")
    rows = np.zeros((len(labels), count), np.float32)
    rows[np.arange(len(labels)), labels.astype(np.int64)] = 1
    return rows


@frozen
class OneHot(BatchStep):
    """Turns `label` into float32 rows of zeros with a single one. The default count is the dataset's."""

    num_classes: int | None = None

    def __post_init__(self) -> None:
        if self.num_classes is not None:
            self._check_integers("num_classes", high=2**31)

    def _check(self, has_labels: bool, has_masks: bool, classes: int | None) -> None:
        check_labels(has_labels, self.num_classes or classes)

    def _apply(self, batch: dict[str, Any], facts: BatchFacts, draws: Draws) -> None:
        batch["label"] = one_hot(batch, self.num_classes or facts.classes)
