"""One version of a large file, local or in a store, that is read in parts."""

from __future__ import annotations

import io
import os
import stat
from typing import Any, BinaryIO, NamedTuple

from pixfeed.storage import io_threads, remote, stores


class Blob(NamedTuple):
    path: str
    size: int
    version: int
    stamp: tuple[int, int, int] | None = None  # of a local file: its size, and when it was modified and changed
    inode: int = 0

    def open(self, window: int = 1 << 16) -> BinaryIO:
        """A store is read `window` bytes at a time, or more."""
        if self.stamp:
            return open(self.path, "rb")
        return io.BufferedReader(_Ranges(self), window)

    def fetch(self, start: int, size: int) -> Any:
        """A buffer with some bytes of a file in a store."""
        if not size:
            return b""
        reply = io_threads.call(lambda: stores.get(self.path, (start, start + size)))
        if reply is None or reply[1].version != self.version:
            remote.note(self.path, reply[1] if reply else None)
            raise stores.StoreError(f"{self.path} was replaced or removed while it was being read. Scan it again.")
        return reply[0]


def local_blob(path: str) -> Blob | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return Blob(path, status.st_size, hash((*stamp, status.st_ino)), stamp, status.st_ino)


class _Ranges(io.RawIOBase):
    def __init__(self, blob: Blob) -> None:
        self._blob, self._at = blob, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (at := offset + (0, self._at, self._blob.size)[whence]) < 0:
            raise OSError("seek before the start")
        self._at = at
        return at

    def readinto(self, buffer: Any) -> int:
        data = self._next(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return bytes(self._next(self._blob.size))

    def _next(self, size: int) -> memoryview:
        data = memoryview(self._blob.fetch(self._at, max(0, min(size, self._blob.size - self._at))))
        self._at += len(data)
        return data
