"""The index of a tar or a zip: a tree of names, and where each file's bytes lie."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from pixfeed.storage.blobs import Blob
from pixfeed.storage.lookup import Lookup

BARE = -1
_MAX_LINKS = 40


class Member(NamedTuple):
    """As native/files/member.h has it."""

    offset: int = 0
    span: int = 0
    packed_size: int = 0
    size: int = 0
    method: int = BARE
    checksum: int = 0


@dataclass
class Entries:
    """What an archive holds, by clean names. Of two files with one name, the later counts, as when unpacking."""

    files: dict[str, Member] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    links: dict[str, str] = field(default_factory=dict)
    repeated: list[str] = field(default_factory=list)

    def add_file(self, name: str, member: Member) -> None:
        if name in self.files:
            self.repeated.append(name)
        self.links.pop(name, None)
        self.files[name] = member

    def add_link(self, name: str, target: str) -> None:
        self.files.pop(name, None)
        self.links[name] = target


def clean(name: str) -> str:
    """Relative to the archive, whatever `./`, `/` or `..` it was stored with."""
    if name.startswith((".", "/")) or name.endswith("/") or "/." in name or "//" in name:
        return posixpath.normpath("/" + name.lstrip("/"))[1:]
    return name


class Archive:
    def __init__(self, blob: Blob, entries: Entries) -> None:
        self.blob = blob
        self._members = Lookup(entries.files)
        self._links = entries.links
        files: defaultdict[str, list[str]] = defaultdict(list)
        for path in *entries.files, *entries.links:
            folder, _, name = path.rpartition("/")
            files[folder].append(name)
        self._files = {folder: "/".join(names) for folder, names in files.items()}  # a list takes five times more
        self._folders: dict[str, set[str]] = {"": set()}
        for folder in *files, *entries.folders:
            self._folders.setdefault(folder, set())
            while folder:
                folder, _, name = folder.rpartition("/")
                self._folders.setdefault(folder, set()).add(name)

    def member(self, path: str) -> list[int] | None:
        """The fields of a Member."""
        return self._members.get(path) or (self._members.get(self.resolve(path)) if self._links else None)

    def is_file(self, path: str) -> bool:
        return self.member(path) is not None

    def is_dir(self, path: str) -> bool:
        return self.resolve(path) in self._folders

    def listing(self, folder: str) -> tuple[list[str], list[str], list[str], list[str]]:
        """Files, folders, links to folders, and broken links."""
        folder = self.resolve(folder)
        files: list[str] = []
        links: list[str] = []
        broken: list[str] = []
        start = f"{folder}/" if folder else ""
        for name in self._files[folder].split("/") if folder in self._files else ():
            plain = start + name not in self._links or self.is_file(start + name)
            (files if plain else links if self.is_dir(start + name) else broken).append(name)
        return files, list(self._folders.get(folder, ())), links, broken

    def resolve(self, path: str) -> str:
        """Follows links, though never out of the archive: such a link stays as it is, and so is broken."""
        if not self._links:
            return path
        done: list[str] = []
        ahead, followed = path.split("/"), 0
        while ahead:
            name = ahead.pop(0)
            if name == "..":
                if not done:
                    return path
                done.pop()
            elif (target := self._links.get("/".join([*done, name]))) is not None:
                if (followed := followed + 1) > _MAX_LINKS or target.startswith("/"):
                    return path
                ahead[:0] = target.split("/")
            elif name not in ("", "."):
                done.append(name)
        return "/".join(done)
