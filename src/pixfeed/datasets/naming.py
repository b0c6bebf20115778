"""What file names mean: which are images, which are clutter, and how they sort."""

from __future__ import annotations

import os
import re
import unicodedata

from pixfeed.datasets.problems import refusal
from pixfeed.storage import tree

PathArg = str | os.PathLike[str]

EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff"),
    *(".bmp", ".gif", ".avif", ".ppm", ".pgm", ".pnm", ".npy", ".jp2"),
)
# Pictures that no decoder reads, so that a scan which passes over them must say so.
UNREAD_EXTENSIONS = (".heic", ".heif", ".jxl", ".dcm", ".dng", ".cr2", ".nef", ".arw")
WHAT_IMAGES_ARE = f"Image files end in one of {' '.join(EXTENSIONS)}."

_CLUTTER = {
    *("__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"),
    *("thumbs.db", "desktop.ini"),
}


def absolute(path: PathArg) -> str:
    """A user's argument as an absolute path."""
    if not isinstance(path, str | bytes | os.PathLike) or not (text := os.fsdecode(path)) or "\0" in text:
        raise refusal(f"Expected a path, as a str or PathLike; got {path!r}.")
    return tree.absolute(text)


def existing_folder(path: PathArg) -> str:
    folder = absolute(path)
    if not tree.is_dir(folder):
        cause = "is a file, not a folder" if tree.exists(folder) else "does not exist"
        raise refusal(f"{folder} {cause}. Check the path.")
    return folder


def is_image(name: str) -> bool:
    return name[-5:].lower().endswith(EXTENSIONS)


def is_clutter(name: str) -> bool:
    """Hidden files, and what operating systems and tools leave behind."""
    return name.startswith(".") or name.lower() in _CLUTTER


def stem(name: str) -> str:
    return name.rpartition(".")[0] if is_image(name) else name


def composed(name: str) -> str:
    """One spelling for accents, which macOS stores apart from their letters."""
    return unicodedata.normalize("NFC", name)


def decomposed(name: str) -> str:
    return unicodedata.normalize("NFD", name)


def without_suffix(name: str, suffix: str) -> str | None:
    """An image's name less its extension and `suffix`, or None. The suffix may name the extension."""
    if is_image(suffix) and not name.lower().endswith(suffix[suffix.rindex(".") :].lower()):
        return None
    base, ending = composed(stem(name)), composed(stem(suffix))
    return base.removesuffix(ending) if base.endswith(ending) else None


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts frame 2 before frame 10."""
    pieces = re.split(r"([0-9]+)", name)
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], name
