"""A column of strings that costs their bytes and one offset each."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]

CHUNK = 8192  # rows that exist as Python objects at one time
MAX_LINE = 65_536  # characters in a line of a list or manifest


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def pack(values: Sequence[str]) -> bytes:
    """Puts a NUL before each value, so that one `replace` edits every start and one `split` parts them."""
    return encode("\0" + "\0".join(values)) if values else b""


def unpack(packed: bytes) -> list[str]:
    return packed.decode("utf-8", "surrogateescape").split("\0")[1:]


def chunks(count: int) -> Iterator[Rows]:
    for start in range(0, count, CHUNK):
        yield np.arange(start, min(start + CHUNK, count))


@dataclass(frozen=True, eq=False, repr=False)
class Text:
    blob: bytes
    offsets: Rows  # of each value's NUL, then of the end

    @staticmethod
    def of(values: Sequence[str]) -> Text:
        return Text.joined(pack(values[start : start + CHUNK]) for start in range(0, len(values), CHUNK))

    @staticmethod
    def joined(pieces: Iterable[bytes]) -> Text:
        builder = TextBuilder()
        for piece in pieces:
            builder.add(piece)
        return builder.finish()

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def packed(self, rows: Rows) -> bytes:
        spans = map(slice, self.offsets[:-1][rows].tolist(), self.offsets[1:][rows].tolist())
        return b"".join(map(self.blob.__getitem__, spans))

    def take(self, rows: Rows) -> list[str]:
        return unpack(self.packed(rows))

    def at(self, row: int) -> str:
        return unpack(self.blob[self.offsets[row] : self.offsets[row + 1]])[0]

    def pieces(self, rows: Rows | None = None) -> Iterator[bytes]:
        """The packed values of some rows, or of all, a chunk at a time."""
        for start in range(0, len(self if rows is None else rows), CHUNK):
            if rows is None:
                yield self.blob[self.offsets[start] : self.offsets[min(start + CHUNK, len(self))]]
            else:
                yield self.packed(rows[start : start + CHUNK])


class ArrayBuilder:
    """Grows an int64 array in place, where joining pieces at the end would need twice the memory."""

    def __init__(self) -> None:
        self._buffer = io.BytesIO()

    def add(self, values: Rows | Sequence[int]) -> None:
        self._buffer.write(np.asarray(values, np.int64).tobytes())

    def finish(self) -> Rows:
        values = np.frombuffer(self._buffer.getvalue(), np.int64)
        self._buffer.close()
        return values


class TextBuilder:
    def __init__(self) -> None:
        self._blob = io.BytesIO()
        self._offsets = ArrayBuilder()

    def add(self, packed: bytes) -> None:
        self._offsets.add(np.flatnonzero(np.frombuffer(packed, np.uint8) == 0) + self._blob.tell())
        self._blob.write(packed)

    def finish(self) -> Text:
        self._offsets.add([self._blob.tell()])
        text = Text(self._blob.getvalue(), self._offsets.finish())
        self._blob.close()
        return text


class Coder:
    """Gives each distinct string a number, counting from 0."""

    def __init__(self) -> None:
        self.codes: dict[str, int] = {}

    def __call__(self, values: Sequence[str]) -> Rows:
        fresh = sorted(set(values).difference(self.codes))
        self.codes.update(zip(fresh, range(len(self.codes), len(self.codes) + len(fresh)), strict=True))
        return np.fromiter(map(self.codes.__getitem__, values), np.int64, len(values))
