"""Files that appear whole or not at all, also after a kill or a power cut."""

from __future__ import annotations

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from pixfeed.errors import PixfeedError


@contextmanager
def whole_file(target: str) -> Iterator[BinaryIO]:
    folder, name = os.path.split(target)
    # A target always has the same draft, so a rerun takes over one that a killed run left, and none stays behind.
    draft = os.path.join(folder, f".pixfeed-{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}.tmp")
    try:
        os.makedirs(folder, exist_ok=True)
        with _own(draft) as file:
            try:
                yield file
                file.flush()
                os.fsync(file.fileno())
                os.replace(draft, target)
            except BaseException:
                os.unlink(draft)
                raise
    except OSError as error:
        raise PixfeedError(
            f"Cannot write {target}: {error.strerror or error}. Check the path, its permissions and the free space."
        ) from error


@contextmanager
def _own(draft: str) -> Iterator[BinaryIO]:
    """The draft, empty, once no other process is writing it."""
    while True:
        with open(os.open(draft, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "r+b") as file:
            with suppress(OSError):  # some cluster file systems have no locks
                fcntl.flock(file, fcntl.LOCK_EX)
            try:
                renamed = not os.path.samestat(os.fstat(file.fileno()), os.lstat(draft))
            except FileNotFoundError:
                renamed = True
            if not renamed:
                file.truncate()
                yield file
                return
