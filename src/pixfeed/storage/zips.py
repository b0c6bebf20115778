"""Reads a zip's directory."""

from __future__ import annotations

import os
import stat
import zipfile
import zlib

from pixfeed.errors import PixfeedError
from pixfeed.storage.archives import Entries, Member, clean
from pixfeed.storage.blobs import Blob

_ENCRYPTED, _UTF8 = 0x1, 0x800
_LONGEST_HEADER = 30 + 2 * 0xFFFF
_LONGEST_LINK = 4096
_SMALL_FILE = 1 << 20


def read_zip(blob: Blob) -> Entries:
    try:
        with blob.open() as file, zipfile.ZipFile(file) as archive:
            return _entries(archive, blob)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError):
        raise PixfeedError(f"{blob.path} is cut short, damaged or not a zip archive. Copy it again.") from None


def _entries(archive: zipfile.ZipFile, blob: Blob) -> Entries:
    entries = Entries()
    # Only a member's own header says how long that header is, so each is read up to the start of the next.
    starts = sorted({info.header_offset for info in archive.infolist()})
    ends = dict(zip(starts, [*starts[1:], blob.size], strict=False))
    for info in archive.infolist():
        # macOS and Linux write UTF-8 without saying so, and some Windows tools write backslashes.
        written = info.filename if info.flag_bits & _UTF8 else _as_stored(info.filename)
        written = written.replace("\\", "/")
        name, start = clean(written), info.header_offset
        if not 0 <= start < blob.size or max(info.compress_size, info.file_size) >= 1 << 62:
            raise zipfile.BadZipFile
        if written.endswith("/") or not name:
            entries.folders.add(name)
        elif info.flag_bits & _ENCRYPTED or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            cause = "is encrypted" if info.flag_bits & _ENCRYPTED else "uses another compression than deflate"
            raise PixfeedError(f"{name!r} in {blob.path} {cause}. Unpack the archive, or zip it again plainly.")
        elif stat.S_ISLNK(info.external_attr >> 16) and info.file_size <= _LONGEST_LINK:
            entries.add_link(name, os.fsdecode(archive.read(info)))
        else:
            span = min(ends[start] - start, _LONGEST_HEADER + info.compress_size)
            entries.add_file(
                name, Member(start, span, info.compress_size, info.file_size, info.compress_type, info.CRC)
            )
    return entries


def _as_stored(name: str) -> str:
    try:
        return name.encode("cp437").decode()
    except UnicodeError:  # it is in the old DOS code page after all
        return name


def extract(blob: Blob, member: Member, path: str) -> bytes:
    """One file of a tar or a zip, for text. Images take the native route."""
    with blob.open() as file:
        file.seek(member.offset)
        data = file.read(member.span)
    if member.method < 0:
        return data
    start = 30 + int.from_bytes(data[26:28], "little") + int.from_bytes(data[28:30], "little")
    data = data[start : start + member.packed_size]
    try:
        if member.method == zipfile.ZIP_DEFLATED:
            # No encoding of text has a run of zero bytes this long.
            if member.size > _SMALL_FILE and bytes(8) in zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, 256):
                raise PixfeedError(f"{path} is not text. Name a list, a manifest or a folder in the archive.")
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, member.size + 1)
        if zlib.crc32(data) == member.checksum:
            return data
    except zlib.error:
        pass
    raise PixfeedError(f"{path} is damaged inside its zip archive. Copy the archive again.")
