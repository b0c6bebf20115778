"""Opens a cache of decoded images. native/files/cache.h fills and reads it."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import shutil
import sys
from pathlib import Path

from pixfeed import _native, resources
from pixfeed.errors import PixfeedError

# Entries live in a folder of their own, so nothing else is touched. The number is the format's version.
_FOLDER = ".pixfeed-cache-1"
_ENTRY = re.compile(r"[0-9a-f]{16}\.(?:pixels|(?P<process>\d{1,9})\.\d+\.part)")


def open_cache(where: str | os.PathLike[str], budget: int | None) -> _native.Cache:
    if where == "memory":
        share = resources.memory_limit() // 4 // resources.local_ranks()
        return _native.memory_cache(share if budget is None else budget)
    folder = Path(where).expanduser().absolute() / _FOLDER
    try:
        folder.mkdir(parents=True, exist_ok=True)
        used = _recount(folder)
    except OSError as error:
        raise PixfeedError(f"The cache folder {os.fspath(where)} cannot be used: {error.strerror}.") from error
    return _native.folder_cache(str(folder), (shutil.disk_usage(folder).free + used) // 2 if budget is None else budget)


def _recount(folder: Path) -> int:
    """Clears away what killed writers left, and sets the shared count of bytes to the truth."""
    descriptor = os.open(folder / "usage", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        used = 0
        with os.scandir(folder) as entries:
            for entry in entries:
                if match := _ENTRY.fullmatch(entry.name):
                    with contextlib.suppress(FileNotFoundError):
                        if match["process"] and not _is_running(int(match["process"])):
                            os.unlink(entry)
                        else:
                            used += entry.stat().st_size
        # On a full disk the count stays unwritten, and the cache then serves what it has and adds nothing.
        with contextlib.suppress(OSError):
            os.pwrite(descriptor, used.to_bytes(8, sys.byteorder), 0)
        return used
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
