"""Finding the files that a list names, with one listing for each folder and no look-up for each row."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, repeat
from operator import itemgetter

import numpy as np

from pixfeed.datasets.naming import composed, decomposed, is_image, stem
from pixfeed.datasets.table import Paths
from pixfeed.datasets.text import CHUNK, ArrayBuilder, Rows, Text, TextBuilder, encode, pack, unpack
from pixfeed.storage import tree, urls


class Presence:
    """Tells which of many names are files exactly as written. Only their hashes are kept."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._folders: set[str] = set()
        self._hashes = ArrayBuilder()

    def add(self, names: Sequence[str]) -> None:
        self._folders.update(map(itemgetter(0), map(str.rpartition, names, repeat("/"))))
        self._hashes.add(np.fromiter(map(hash, names), np.int64, len(names)))

    def absent(self) -> Rows:
        wanted = self._hashes.finish()
        tree.expect_listing(tree.join(self._root, folder) for folder in self._folders)
        there = np.fromiter(map(hash, chain.from_iterable(map(self._listed, self._folders))), np.int64)
        if not len(there):
            return np.arange(len(wanted))
        there.sort()
        found = np.empty(len(wanted), bool)
        step = 16 * CHUNK
        for start in range(0, len(wanted), step):
            order = start + np.argsort(wanted[start : start + step])  # a search in order stays in the cache
            hashes = wanted[order]
            found[order] = there.take(np.searchsorted(there, hashes), mode="clip") == hashes
        return np.flatnonzero(~found)

    def _listed(self, folder: str) -> Iterator[str]:
        names = tree.file_names(tree.join(self._root, folder))
        return map(f"{folder}/".__add__, names) if folder else names


class Finder:
    """Finds one file at a time, however its path was written."""

    def __init__(self, root: str) -> None:
        self.root = root
        origin, inner = urls.parts(root)
        parts = [part for part in inner.split("/") if part]
        tails = ["/".join(parts[start:]) + "/" for start in reversed(range(len(parts)))]
        # Ways in which a list spells the root itself: "/", then such as "/CamVid/", up to the whole path.
        self._leads = ["/", *(f"/{tail}" for tail in tails), *tails]
        if origin:
            self._leads.append(f"{root}/")
        self._stems: dict[str, dict[str, str]] = {}

    def find(self, written: str) -> list[str]:
        """The names, relative to the root, of the files that fit. Several mean that it is ambiguous."""
        for _, name in self.readings(tidy(written)):
            if names := self._fitting(name):
                return names
        return [written] if "\\" in written and self.is_file(written) else []

    def finds_here(self, written: str) -> list[str]:
        """As `find`, but a URL fits nothing, so guessing at a cell never reaches another host."""
        return [] if urls.is_url(tidy(written)) else self.find(written)

    def finds_image_here(self, written: str) -> bool:
        return bool(written) and any(map(is_image, self.finds_here(written)))

    def is_file(self, name: str) -> bool:
        return tree.is_file(tree.join(self.root, name))

    def readings(self, path: str) -> list[tuple[str, str]]:
        """Each way to take a path, the likeliest first, as (what is dropped from its start, the rest)."""
        shortened = [(lead, path[len(lead) :]) for lead in self._leads if path.startswith(lead)]
        return [*shortened, ("", path)] if tree.is_absolute(path) else [("", path), *shortened]

    def _fitting(self, name: str) -> list[str]:
        if is_image(name) and self.is_file(name):
            return [name]
        start = name[: name.rfind("/") + 1]
        if start not in self._stems:
            self._stems[start] = self._index(start)
        files = self._stems[start].get(composed(stem(name[len(start) :])), "").split("/")[1:]
        if is_image(name):
            files = [file for file in files if composed(start + file) == composed(name)]
        if files:  # an id means the everyday file, where a JPEG 2000 master lies beside it
            files = [file for file in files if not file.lower().endswith(".jp2")] or files
            return [start + file for file in sorted(files)]
        return [spelling for spelling in {name, composed(name), decomposed(name)} if self.is_file(spelling)][:1]

    def _index(self, folder: str) -> dict[str, str]:
        """A folder's images by stem, each after a slash: a list for each would triple the memory."""
        index: dict[str, str] = {}
        for file in filter(is_image, tree.file_names(tree.join(self.root, folder))):
            key = composed(file.rpartition(".")[0])
            index[key] = f"{index.get(key, '')}/{file}"
        return index


def tidy(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./")


class PathColumn:
    """Takes a list's paths a chunk at a time, and ends with names that exist under the root."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._text = TextBuilder()
        self._presence = Presence(finder.root)
        self._lead: str | None = None  # how this list spells the root, once a file has shown it

    def add(self, paths: Sequence[str]) -> None:
        written = pack(paths)
        if self._lead is None:
            readings = chain.from_iterable(self._finder.readings(tidy(path)) for path in paths[:16])
            self._lead = next((lead for lead, name in readings if self._finder.is_file(name)), None)
        packed = written
        if b"\\" in packed:
            if self._finder.is_file(next(path for path in paths if "\\" in path)):
                packed = pack([path if self._finder.is_file(path) else tidy(path) for path in paths])
            else:
                packed = packed.replace(b"\\", b"/")
        packed = packed.replace(b"\0./", b"\0")
        if self._lead:
            packed = packed.replace(b"\0" + encode(self._lead), b"\0")
        self._text.add(packed)
        self._presence.add(paths if packed == written else unpack(packed))

    def finish(self, lost: Callable[[int, str, list[str]], None]) -> Paths:
        """Calls `lost(row, name, files)` for each row that fits no file, or several."""
        text = self._text.finish()
        absent = self._presence.absent()
        return Paths(self._finder.root, Text.joined(self._mended(text, absent, lost)) if len(absent) else text)

    def _mended(self, text: Text, absent: Rows, lost: Callable[[int, str, list[str]], None]) -> Iterator[bytes]:
        for start, piece in zip(range(0, len(text), CHUNK), text.pieces(), strict=True):
            names = unpack(piece)
            first, last = np.searchsorted(absent, [start, start + CHUNK])
            rows = absent[first:last].tolist()
            tree.expect_files(tree.join(self._finder.root, names[row - start]) for row in rows)
            for row in rows:
                name = names[row - start]
                files = self._finder.find(name)
                if not files and self._lead:  # this row may be a true absolute path after all
                    files = self._finder.find(self._lead + name)
                if len(files) == 1:
                    names[row - start] = files[0]
                else:
                    lost(row, name, files)
            yield pack(names)
