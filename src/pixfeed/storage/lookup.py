"""Numbers by name, for millions of names."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence

import numpy as np


class Lookup:
    """Keeps only the names' hashes, which differ from process to process, so it must not be pickled."""

    def __init__(self, rows: Mapping[str, Sequence[int]]) -> None:
        hashes = np.fromiter(map(hash, rows), np.int64, len(rows))
        order = np.argsort(hashes)
        self._hashes = hashes[order].data  # for one value, bisect on a memoryview beats NumPy
        self._rows = np.array(list(rows.values()), np.int64)[order]

    def get(self, name: str) -> list[int] | None:
        place = bisect_left(self._hashes, wanted := hash(name))
        if place == len(self._hashes) or self._hashes[place] != wanted:
            return None
        return self._rows[place].tolist()  # type: ignore[no-any-return]
