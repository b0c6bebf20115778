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
def whole_file(target: str | os.PathLike[str], *, make_folder: bool = False) -> Iterator[BinaryIO]:
    """Gives a draft, which becomes `target` if the block ends well. Two writers of one target take turns."""
    folder, name = os.path.split(target)
    # A target always has the same draft, so a rerun takes over one that a killed run left, and none stays behind.
    draft = os.path.join(folder, f".pixfeed-{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}.tmp")
    with accessing("write", target):
        if make_folder:
            os.makedirs(folder or ".", exist_ok=True)
        with _own(draft) as file:
            try:
                yield file
                file.flush()
                os.fsync(file.fileno())
                os.replace(draft, target)
            except BaseException:
                os.unlink(draft)
                raise


@contextmanager
def accessing(action: str, path: str | os.PathLike[str]) -> Iterator[None]:
    """Names the path in any error of the system. `action` is such as "read" or "write"."""
    try:
        yield
    except OSError as error:
        fix = (
            "Check the path, its permissions and the free space"
            if action == "write"
            else "Check the path and its permissions"
        )
        raise PixfeedError(
            f"Cannot {action} {repr(os.fspath(path))[1:-1]}: {error.strerror or error}. {fix}."
        ) from error


@contextmanager
def locked(folder: os.PathLike[str]) -> Iterator[None]:
    """Waits until no other process is inside such a block for this folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some cluster file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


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
