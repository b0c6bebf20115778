"""Every question that the scans ask of a file system, on plain `str` paths."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, TextIO

from pixfeed.errors import PixfeedError


class Listing(NamedTuple):
    """The names in a folder, in no particular order."""

    files: list[str]
    folders: list[str]
    links: list[str]  # to folders
    broken: list[str]  # links that lead nowhere


def absolute(path: str) -> str:
    path = os.path.expanduser(path)
    # Dropping "x/.." as text goes astray where x is a link.
    return os.path.realpath(path) if ".." in path.split("/") else os.path.abspath(path)


def is_absolute(path: str) -> bool:
    return path.startswith("/")


def join(folder: str, *names: str) -> str:
    return os.path.join(folder, *names)


def split(path: str) -> tuple[str, str]:
    """The parent folder and the last name."""
    return os.path.split(path)


def relative(path: str, folder: str) -> str:
    """The way from `folder` to `path`, or "" where they are the same."""
    way = os.path.relpath(path, folder)
    return "" if way == "." else way


def common(folders: list[str]) -> str:
    """The deepest folder that holds all of these."""
    return os.path.commonpath(folders)


def resolve(path: str) -> str:
    """The path with its links followed: equal for any two ways to one place."""
    return os.path.realpath(path)


def exists(path: str) -> bool:
    return os.path.exists(path)


def is_dir(path: str) -> bool:
    return os.path.isdir(path)


def is_file(path: str) -> bool:
    return os.path.isfile(path)


def list_folder(folder: str) -> Listing:
    listing = Listing([], [], [], [])
    with _explaining("list", folder), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_symlink():
                (listing.folders if entry.is_dir() else listing.files).append(entry.name)
            elif is_dir(entry.path):
                listing.links.append(entry.name)
            else:
                (listing.files if exists(entry.path) else listing.broken).append(entry.name)
    return listing


def file_names(folder: str) -> Iterator[str]:
    """Streams the names of a folder's files; none where the folder cannot be listed."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            try:
                if entry.is_file():
                    yield entry.name
            except OSError:  # a loop of links
                continue


@contextmanager
def open_text(file: str) -> Iterator[TextIO]:
    """Line ends stay as they are, and so do bytes that are not UTF-8, since file names may hold them."""
    with (
        _explaining("read", file),
        open(file, encoding="utf-8-sig", errors="surrogateescape", newline="") as text,
    ):
        yield text


@contextmanager
def replace_text(file: str) -> Iterator[TextIO]:
    """Writes a file that appears whole or not at all."""
    target = resolve(file)
    draft = join(split(target)[0], f".pixfeed-{secrets.token_hex(8)}.tmp")
    with _explaining("write", file):
        try:
            with open(draft, "x", encoding="utf-8", errors="surrogateescape", newline="") as text:
                yield text
                text.flush()
                os.fsync(text.fileno())
            os.replace(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)


@contextmanager
def _explaining(action: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PixfeedError(
            f"Cannot {action} {path!r}: {error.strerror or error}. Check the path and its permissions."
        ) from error
