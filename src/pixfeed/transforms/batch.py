"""Steps that act on a finished batch. They come last in a list."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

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


@frozen
class BatchStep(Value):
    _random: ClassVar[bool] = False

    def _apply(
        self, batch: dict[str, Any], facts: BatchFacts, draws: Draws
    ) -> Generator[_native.Job, None, None] | None:
        """Changes a batch of NumPy arrays. Native jobs that it yields are run before it goes on."""
        raise NotImplementedError


@frozen
class OneHot(BatchStep):
    """Turns `label` into float32 rows of zeros with a single one. The default count is the dataset's."""

    num_classes: int | None = None

    def __post_init__(self) -> None:
        if self.num_classes is not None:
            self._check_integers("num_classes", high=2**31)

    def _apply(self, batch: dict[str, Any], facts: BatchFacts, draws: Draws) -> None:
        if "label" not in batch:
            raise PixfeedError("the dataset has no labels.")
        if not (count := self.num_classes or facts.classes):
            raise PixfeedError("the dataset does not name its classes. Pass num_classes.")
        labels = batch["label"]
        if (outside := (labels < 0) | (labels >= count)).any():
            sample = int(outside.argmax())
            raise PixfeedError(f"{batch['path'][sample]} has the label {labels[sample]}, not 0 to {count - 1}.")
        batch["label"] = (labels[..., None] == np.arange(count)).astype(np.float32)
