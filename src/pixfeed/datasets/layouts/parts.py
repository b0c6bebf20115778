"""Finding the files of a dataset that comes in several: shards, or the parts of a table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Set
from fnmatch import fnmatchcase

from pixfeed.datasets.layouts.files import is_glob
from pixfeed.datasets.naming import PathArg, absolute, is_clutter, natural
from pixfeed.datasets.problems import refusal
from pixfeed.storage import containers, tree
from pixfeed.storage.blobs import Blob

_RANGE = re.compile(r"\{(\d{1,9})\.\.(\d{1,9})\}")
_MAX_FILES = 1_000_000


def find_parts(paths: PathArg | Iterable[PathArg], suffixes: tuple[str, ...]) -> list[Blob]:
    """Each path is a file, a folder, a glob, or has a range such as {000..127}."""
    single = isinstance(paths, str | bytes) or not isinstance(paths, Iterable)
    given = [absolute(path) for path in ([paths] if single else paths)]  # type: ignore[arg-type,union-attr]
    if not given:
        raise refusal(f"The list of files is empty. Name at least one {suffixes[0]} file.")
    files = [file for path in (sorted(given) if isinstance(paths, Set) else given) for file in _named(path, suffixes)]
    tree.expect_files(files)
    blobs = []
    for file in files:
        if (blob := containers.blob_at(file)) is None:
            inside = containers.enter(file)[0]
            raise refusal(
                f"{file} {'is inside an archive. Unpack it' if inside else 'does not exist. Check the path'}."
            )
        blobs.append(blob)
    return blobs


def has_range(path: str) -> bool:
    return _RANGE.search(path) is not None


def parts_in(folder: str, suffixes: tuple[str, ...]) -> list[str]:
    names = (name for name in tree.list_folder(folder).files if name.lower().endswith(suffixes))
    return [tree.join(folder, name) for name in sorted(names, key=natural) if not is_clutter(name)]


def _named(path: str, suffixes: tuple[str, ...]) -> list[str]:
    fits = path.lower().endswith(suffixes)
    if has_range(path) and fits:
        return list(_counted(path))
    if is_glob(path):
        found = [file for file in _matching(path) if file.lower().endswith(suffixes)]
    elif fits and (tree.is_file(path) or not tree.exists(path)):
        return [path]
    elif not tree.exists(path):
        raise refusal(f"{path} does not exist. Check the path.")
    else:
        found = [] if tree.is_file(path) else parts_in(path, suffixes)
    if not found:
        raise refusal(f"Found no {suffixes[0]} files at {path}. Give such a file, their folder, or a glob.")
    return found


def _counted(path: str, before: int = 1) -> Iterator[str]:
    if not (found := _RANGE.search(path)):
        yield path
        return
    numbers = range(int(found[1]), int(found[2]) + 1)
    if not 0 < len(numbers) * before <= _MAX_FILES:
        raise refusal(f"The range in {path} must count upwards, to at most {_MAX_FILES:,} files.")
    for number in numbers:
        written = f"{path[: found.start()]}{number:0{len(found[1])}}{path[found.end() :]}"
        yield from _counted(written, len(numbers) * before)


def _matching(pattern: str) -> list[str]:
    parent, name = tree.split(pattern)
    found = []
    for folder in _matching(parent) if is_glob(parent) else [parent]:
        if tree.is_dir(folder) and not tree.is_file(folder):
            listing = tree.list_folder(folder)
            names = sorted(listing.files + listing.folders + listing.links, key=natural)
            found += [tree.join(folder, one) for one in names if fnmatchcase(one, name) and not is_clutter(one)]
    return found
