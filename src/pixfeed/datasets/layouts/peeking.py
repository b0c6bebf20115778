"""Cheap looks into a folder or a file, for choosing a layout before anything is walked."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

from pixfeed.datasets.naming import is_clutter, is_image
from pixfeed.errors import PixfeedError
from pixfeed.storage import tree


def subfolders(folder: str) -> list[str]:
    listing, real = tree.list_folder(folder), tree.join(tree.resolve(folder), "")
    links = [
        name for name in listing.links if not real.startswith(tree.join(tree.resolve(real + name), ""))
    ]  # the others loop back
    return sorted(name for name in listing.folders + links if not is_clutter(name))


def glimpse(folder: str, depth: int = 4, wanted: Callable[[str], bool] = is_image) -> Iterator[str]:
    """The names of the images in a folder and a few levels below, found only as they are asked for."""
    yield from (name for name in tree.file_names(folder) if wanted(name) and not is_clutter(name))
    for name in subfolders(folder) if depth else ():
        yield from glimpse(tree.join(folder, name), depth - 1, wanted)


def has_images(folder: str) -> bool:
    return any(glimpse(folder))


def opening(file: str, characters: int = 4096) -> str:
    """How a text file starts. One that cannot be read is no evidence of anything."""
    with suppress(PixfeedError), tree.open_text(file) as text:
        return text.read(characters)
    return ""
