"""Running counts of a dataset's sizes and classes. They grow with the distinct values, not with the files."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed.audit.subject import Subject
from pixfeed.audit.survey import Chunk


class Census:
    def __init__(self, subject: Subject) -> None:
        self.name, self.table = subject.name, subject.table
        self.sizes: Counter[tuple[int, int]] = Counter()  # images, by height and width
        self.labels: Counter[int] = Counter()  # images, by label
        self.pixels: Counter[int] = Counter()  # by mask id, as are the next two
        self.masks: Counter[int] = Counter()
        self.areas: Counter[int] = Counter()  # all the pixels of the masks that have the id

    def add(self, chunk: Chunk, kept: NDArray[np.bool_]) -> None:
        """Counts the rows that are `kept`."""
        heights, widths = chunk.images.headers.size[:, kept].tolist()
        self.sizes.update(zip(heights, widths, strict=True))
        if "label" in self.table.columns:
            self.labels.update(np.asarray(self.table.values(chunk.rows)["label"])[kept].tolist())
        for counts in chunk.counts:
            slots, ids, pixels = (column[kept[counts.slots]] for column in counts)
            distinct, places = np.unique(ids, return_inverse=True)
            areas = chunk.fields["mask"].headers.size.prod(axis=0)[slots]
            for counter, amounts in (self.pixels, pixels), (self.masks, 1), (self.areas, areas):
                totals = np.zeros(len(distinct), np.int64)
                np.add.at(totals, places, amounts)
                counter.update(dict(zip(distinct.tolist(), totals.tolist(), strict=True)))

    def class_name(self, label: int) -> str | None:
        classes = self.table.classes or ()
        return classes[label] if 0 <= label < len(classes) else None

    def to_dict(self) -> dict[str, Any]:
        table = self.table
        return {
            "name": self.name,
            "root": table.root,
            "mask_root": table.files["mask"].root if table.has_masks else None,
            "samples": len(table),
            "sizes": [
                {"height": height, "width": width, "images": count}
                for (height, width), count in sorted(self.sizes.items(), key=lambda item: (-item[1], item[0]))
            ],
            "labels": [
                {"label": label, "name": self.class_name(label), "images": self.labels[label]}
                for label in sorted({*self.labels, *range(len(table.classes or ()))})
            ],
            "mask_ids": [{"id": id, "pixels": self.pixels[id], "masks": self.masks[id]} for id in sorted(self.pixels)],
        }
