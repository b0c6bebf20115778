"""Finding the files of a dataset that comes in several: shards, or the parts of a table."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise

from pixfeed.datasets.layouts.files import is_glob
from pixfeed.datasets.naming import PathArg, absolute, is_clutter, natural
from pixfeed.datasets.problems import refusal
from pixfeed.storage import containers, stores, tree, urls
from pixfeed.storage.blobs import Blob

_RANGE = re.compile(r"\{(\d{1,9})\.\.(\d{1,9})\}")
_LIST = re.compile(r"\{[^{}]*,[^{}]*\}")
_BRACES_AND_COMMAS = re.compile(r"[{},]")
_JOIN = re.compile(r"::(?![0-9A-Fa-f:.]*\])")  # but not within an IPv6 address
_MAX_FILES = 1_000_000


def find_parts(paths: PathArg | Iterable[PathArg], suffixes: tuple[str, ...]) -> list[Blob]:
    """Each path is a file, a folder, a glob, or a pattern of WebDataset's: {000..127}, {train,val} or a.tar::b.tar."""
    single = isinstance(paths, str | bytes) or not isinstance(paths, Iterable)
    given = [one for path in ([paths] if single else paths) for one in _listed(path)]  # type: ignore[arg-type,union-attr]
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
    """Whether a path stands for several, by a range, a list in braces or "::"."""
    return _RANGE.search(path) is not None or _has_list(path)


def _has_list(path: str) -> bool:
    """A file may really have braces or colons in its path, and is then meant."""
    if not (_JOIN.search(path) or _LIST.search(_RANGE.sub("", path))):
        return False
    first = absolute(_RANGE.sub(r"\1", path))
    with suppress(stores.Forbidden):  # keys that may not list are told this of a missing file
        if urls.is_web(first):
            return not tree.is_file(first)
        return not (_matching(first) if is_glob(first) else tree.exists(first))
    return True


def _listed(path: PathArg) -> list[str]:
    """Absolute paths, in WebDataset's order. They may still hold ranges and globs."""
    whole = absolute(path)
    if not _has_list(text := os.fsdecode(path)):
        return [whole]
    done: list[str] = []
    ahead = [piece for piece in reversed(_JOIN.split(text)) if piece]
    while ahead:
        if _LIST.search(_RANGE.sub("", piece := ahead.pop())) and (choices := _first_choices(piece, text)):
            ahead += reversed(choices)
        else:
            done.append(piece)
        if len(done) + len(ahead) > _MAX_FILES:
            raise refusal(f"{text} stands for more than {_MAX_FILES:,} files. Name fewer.")
    return list(map(absolute, done))


def _first_choices(path: str, pattern: str) -> list[str]:
    """The path with its first list or range written out. Lists may be nested."""
    for start in (at for at, letter in enumerate(path) if letter == "{"):
        if found := _RANGE.match(path, start):
            return [path[:start] + number + path[found.end() :] for number in _counted(found[0], pattern)]
        depth, cuts = 0, [start]
        for mark in _BRACES_AND_COMMAS.finditer(path, start):
            depth += {"{": 1, "}": -1, ",": 0}[mark[0]]
            if depth == 0 or (depth == 1 and mark[0] == ","):
                cuts.append(mark.start())
            if depth == 0:
                break
        if depth == 0 and len(cuts) > 2:
            return [path[:start] + path[left + 1 : right] + path[cuts[-1] + 1 :] for left, right in pairwise(cuts)]
    return []


def parts_in(folder: str, suffixes: tuple[str, ...]) -> list[str]:
    names = (name for name in tree.list_folder(folder).files if name.lower().endswith(suffixes))
    return [tree.join(folder, name) for name in sorted(names, key=natural) if not is_clutter(name)]


def _named(path: str, suffixes: tuple[str, ...]) -> list[str]:
    fits = path.lower().endswith(suffixes)
    if _RANGE.search(path) and fits:
        return list(_counted(path, path))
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


def _counted(path: str, pattern: str, before: int = 1) -> Iterator[str]:
    if not (found := _RANGE.search(path)):
        yield path
        return
    numbers = range(int(found[1]), int(found[2]) + 1)
    if not 0 < len(numbers) * before <= _MAX_FILES:
        raise refusal(f"The range in {pattern} must count upwards, to at most {_MAX_FILES:,} files.")
    for number in numbers:
        written = f"{path[: found.start()]}{number:0{len(found[1])}}{path[found.end() :]}"
        yield from _counted(written, pattern, len(numbers) * before)


def _matching(pattern: str) -> list[str]:
    parent, name = tree.split(pattern)
    found = []
    for folder in _matching(parent) if is_glob(parent) else [parent]:
        if tree.is_dir(folder) and not tree.is_file(folder):
            listing = tree.list_folder(folder)
            names = sorted(listing.files + listing.folders + listing.links, key=natural)
            found += [tree.join(folder, one) for one in names if fnmatchcase(one, name) and not is_clutter(one)]
    return found
