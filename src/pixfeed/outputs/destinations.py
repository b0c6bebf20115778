"""Which file each input's prediction goes to, and the checks that no such file is one too many or an input."""

from __future__ import annotations

import os
import unicodedata
import weakref
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from pixfeed.datasets.naming import stem
from pixfeed.datasets.table import Paths, Table
from pixfeed.datasets.text import Rows, chunks
from pixfeed.errors import PixfeedError

_ELSEWHERE = "Write to a folder of its own."


class Destinations:
    def __init__(self, folder: str, suffix: str, root: str | None) -> None:
        self._folder, self._suffix, self._root = folder, suffix, root
        self._ignores_case: bool | None = None
        self._admitted: weakref.WeakSet[Table] = weakref.WeakSet()
        self._inputs: dict[Paths, _Inputs] = {}
        self._places: set[str] = set()  # the real folders that outputs go to
        # Hashes of the claimed names, sorted, and of the input behind each. Strings would take gigabytes.
        self._names: NDArray[np.int64] = np.empty(0, np.int64)
        self._owners: NDArray[np.int64] = np.empty(0, np.int64)

    def of(self, table: Table, rows: Rows) -> list[str]:
        root = self._root or table.root
        if not root:
            raise PixfeedError("An image in memory has no name to be saved under. Use pf.restore, and save the array.")
        start, targets = os.path.join(os.path.normpath(root), ""), []
        for row, path in zip(rows.tolist(), table.images(rows), strict=True):
            if not (plain := os.path.normpath(path)).startswith(start):
                origin = table.origin(row)
                raise PixfeedError(
                    f"{path}{f' ({origin})' if origin else ''} lies outside {root}, so its output would lie outside "
                    f"{self._folder}. Pass Writer(root=...) a folder that holds all inputs."
                )
            targets.append(os.path.join(self._folder, stem(plain[len(start) :]) + self._suffix))
        return targets

    def admit(self, table: Table) -> None:
        """Checks all of a dataset's outputs, once, before the first is written."""
        if table in self._admitted:
            return
        # A subset shares its parent's paths, so the other splits are protected too.
        for paths in table.files.values():
            if paths not in self._inputs:
                self._inputs[paths] = _Inputs(paths)
        folders: set[str] = set()
        names, owners = [], []
        for rows in chunks(len(table)):
            targets = self.of(table, rows)
            folders.update(map(os.path.dirname, targets))
            names.append(np.array([hash(self._spelling(target)) for target in targets], np.int64))
            owners.append(np.array([hash(os.path.normpath(path)) for path in table.images(rows)], np.int64))
        self._check_folders(folders)
        if any(map(os.path.isdir, folders)):
            self._check_links(table)
        self._claim(table, np.concatenate(names), np.concatenate(owners))
        self._admitted.add(table)

    def _check_folders(self, folders: set[str]) -> None:
        ours = os.path.realpath(self._folder)
        for folder in sorted(folders):
            if os.path.commonpath([ours, real := os.path.realpath(folder)]) != ours:
                raise PixfeedError(f"{folder} is a link that leads out of {self._folder}, to {real}. Remove the link.")
            self._places.add(real)
        for inputs in self._inputs.values():
            if shared := inputs.folders & self._places or {inputs.root} & {ours}:
                raise PixfeedError(
                    f"{min(shared)} holds inputs of this dataset, which outputs could overwrite. {_ELSEWHERE}"
                )

    def _check_links(self, table: Table) -> None:
        for rows in chunks(len(table)):
            for target in self.of(table, rows):
                if (file := _identity(target)) and any(inputs.include(file) for inputs in self._inputs.values()):
                    raise PixfeedError(f"{target} is an input of this dataset, under another name. {_ELSEWHERE}")

    def _claim(self, table: Table, names: NDArray[np.int64], owners: NDArray[np.int64]) -> None:
        order = names.argsort(kind="stable")
        names, owners = names[order], owners[order]
        if len(twins := np.flatnonzero((names[1:] == names[:-1]) & (owners[1:] != owners[:-1]))):
            rows = order[twins[0] : twins[0] + 2]
            raise self._collision(" and ".join(table.images(rows)), table, rows)
        places = self._names.searchsorted(names)
        if len(self._names):
            found = places.clip(max=len(self._names) - 1)
            if len(twins := np.flatnonzero((self._names[found] == names) & (self._owners[found] != owners))):
                rows = order[twins[:1]]
                raise self._collision(f"{table.images(rows)[0]} and an input of an earlier dataset", table, rows)
        self._names, self._owners = np.insert(self._names, places, names), np.insert(self._owners, places, owners)

    def _collision(self, inputs: str, table: Table, rows: Rows) -> PixfeedError:
        return PixfeedError(
            f"{inputs} would both be written to {self.of(table, rows)[0]}. Rename one, or give each its own Writer."
        )

    def _spelling(self, target: str) -> str:
        """Equal for two names that the file system takes for one."""
        if self._ignores_case is None:
            self._ignores_case = _ignores_case(self._folder)
        return unicodedata.normalize("NFC", target).casefold() if self._ignores_case else target


class _Inputs:
    """The files of one field of a dataset."""

    def __init__(self, paths: Paths) -> None:
        self._table = Table({"image": paths})
        self._files: NDArray[np.int64] | None = None
        self.root = os.path.realpath(paths.root)
        self.folders = set(map(os.path.realpath, set(map(os.path.dirname, self._table.all_paths()))))

    def include(self, file: int) -> bool:
        if self._files is None:
            self._files = np.sort(np.fromiter(filter(None, map(_identity, self._table.all_paths())), np.int64))
        place = int(self._files.searchsorted(file))
        return place < len(self._files) and bool(self._files[place] == file)


def _identity(path: str) -> int | None:
    """Equal for all ways to one local file; None where there is none."""
    with suppress(OSError):
        status = os.stat(path)
        return hash(f"{status.st_dev} {status.st_ino}")
    return None


def _ignores_case(folder: str) -> bool:
    """True on the usual disks of macOS and on Windows shares. The folder need not exist yet."""
    while not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    with suppress(OSError), os.scandir(folder) as entries:
        folder = next((entry.path for entry in entries if entry.name != entry.name.swapcase()), folder)
    parent, name = os.path.split(folder)
    return name != name.swapcase() and _identity(os.path.join(parent, name.swapcase())) == (_identity(folder) or 0)
