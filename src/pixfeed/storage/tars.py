"""Walks a tar's headers: POSIX, pax and GNU. `tarfile` is several times slower, and ends quietly at damage."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable
from typing import BinaryIO

from pixfeed.errors import PixfeedError
from pixfeed.storage.archives import Entries, Member, clean
from pixfeed.storage.blobs import Blob

_BLOCK = 512
_WINDOW = 4 << 20
_MAX_EXTENSION = 1 << 20
_COMPRESSED = (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")

# Called with each member's name and size, and with the tar positioned at that member's bytes.
Visitor = Callable[[str, int, BinaryIO], None]


def read_tar(blob: Blob, visit: Visitor | None = None) -> Entries:
    entries = Entries()
    at = 0
    extended: dict[bytes, bytes] = {}  # what earlier headers say of the next file
    with blob.open(_WINDOW) as file:
        try:
            while True:
                file.seek(at)
                header = file.read(_BLOCK)
                if len(header) < _BLOCK:
                    raise EOFError
                if not header[0] and not any(header):
                    if not _only_zeros(file):  # unpacking would stop here, and lose the rest
                        raise ValueError
                    return entries
                _check_sum(header)
                kind, start = header[156:157], at + _BLOCK
                size = int(extended[b"size"]) if b"size" in extended else _number(header[124:136])
                if size < 0:
                    raise ValueError
                if kind in b"125":
                    size = 0
                if start + size > blob.size:
                    raise EOFError
                if kind in b"xXLK":
                    extended |= _extension(kind, file, size)
                elif kind != b"g":
                    name = _name(header, extended)
                    if kind == b"S" or b"GNU.sparse.major" in extended or b"GNU.sparse.size" in extended:
                        raise PixfeedError(f"{blob.path} holds sparse files. Make it again without tar's --sparse.")
                    if kind in b"0\x007" and name and (size or not _text(header[:100]).endswith(b"/")):
                        entries.add_file(name, Member(start, size))
                        if visit:
                            visit(name, size, file)
                    elif name:
                        _add_other(entries, name, kind, extended.get(b"linkpath") or _text(header[157:257]))
                    extended = {}
                at = start + -(-size // _BLOCK) * _BLOCK
        except (EOFError, ValueError) as error:
            file.seek(0)
            if not at and file.read(8).startswith(_COMPRESSED):
                raise compressed(blob.path) from None
            cause = "is cut short" if isinstance(error, EOFError) else f"is damaged at byte {at:,}"
            raise PixfeedError(f"{blob.path} {cause if at else 'is not a whole tar archive'}. Copy it again.") from None


def compressed(path: str) -> PixfeedError:
    return PixfeedError(
        f"{path} is compressed as a whole, so its files cannot be read in place. "
        "Decompress it to a plain .tar (gunzip does), or use a .zip."
    )


def _add_other(entries: Entries, name: str, kind: bytes, target: bytes) -> None:
    if kind == b"1" and (member := entries.files.get(clean(os.fsdecode(target)))):
        entries.add_file(name, member)
    elif kind in b"12":
        entries.add_link(name, ("/" if kind == b"1" else "") + os.fsdecode(target))
    elif kind in b"0\x005D":
        entries.folders.add(name)


def _text(field: bytes) -> bytes:
    return field.partition(b"\0")[0]


def _number(field: bytes) -> int:
    return int.from_bytes(field[1:]) if field[0] == 0x80 else int(_text(field).strip() or b"0", 8)


def _check_sum(header: bytes) -> None:
    # Adler-32 sums bytes quickly, though only modulo 65,521. The field itself counts as eight spaces.
    total = (zlib.adler32(header) & 0xFFFF) - 1 - sum(header[148:156]) + 8 * ord(" ")
    if (total - _number(header[148:156])) % 65521:
        raise ValueError


def _name(header: bytes, extended: dict[bytes, bytes]) -> str:
    name = _text(header[:100])
    if header[345] and header[257:263] == b"ustar\0":
        name = _text(header[345:500]) + b"/" + name
    return clean(os.fsdecode(_text(extended.get(b"path") or name)))


def _extension(kind: bytes, file: BinaryIO, size: int) -> dict[bytes, bytes]:
    if size > _MAX_EXTENSION:
        raise ValueError
    data = file.read(size)
    if kind in b"LK":
        return {b"path" if kind == b"L" else b"linkpath": _text(data)}
    records, at = {}, 0
    while at < len(data) and data[at]:  # each is "<length> <key>=<value>\n"
        space = data.index(b" ", at)
        if (end := at + int(data[at:space])) <= space:
            raise ValueError
        key, _, records[key] = data[space + 1 : end - 1].partition(b"=")
        at = end
    return records


def _only_zeros(file: BinaryIO) -> bool:
    return not any(chunk.strip(b"\0") for chunk in iter(lambda: file.read(64 * _BLOCK), b""))
