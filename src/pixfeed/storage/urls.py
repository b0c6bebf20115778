"""Paths that are URLs, as plain text."""

from __future__ import annotations

import posixpath
import re

from pixfeed.errors import PixfeedError

SCHEMES = ("s3", "s3a", "gs", "az", "abfs", "abfss", "http", "https")
START = "[A-Za-z][A-Za-z0-9]*://"

_ORIGIN = re.compile(f"{START}[^/]*")
_SLASHES = re.compile(rf"\A({'|'.join(SCHEMES)}):/+", re.IGNORECASE)
_WEB_HOST = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::\d+)?")
_BUCKET = re.compile(r"[\w.-]+")
_AZURE_CONTAINER = re.compile(r"[\w$.-]+(?:@[\w.-]+)?")


def is_url(path: str) -> bool:
    return "://" in path and _ORIGIN.match(path) is not None


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def parts(path: str) -> tuple[str, str]:
    """Such as "s3://bucket" and "/train/a.png". A local path has no origin."""
    found = _ORIGIN.match(path)
    return (found[0], path[found.end() :] or "/") if found else ("", path)


def mended(path: str) -> str:
    """Puts back the second slash, which `pathlib` drops."""
    return _SLASHES.sub(r"\1://", path)


def normal(url: str) -> str:
    """One spelling for each place. Paths show up in batches and messages, so none may hold a secret."""
    origin, key = parts(url)
    scheme, _, host = origin.partition("://")
    scheme = scheme.lower()
    if scheme not in SCHEMES:
        raise PixfeedError(
            f"{scheme}:// is not a kind of store that pixfeed reads. Use one of {', '.join(SCHEMES)}, or mount it."
        )
    web = is_web(f"{scheme}://")
    hosts = _WEB_HOST if web else _AZURE_CONTAINER if scheme.startswith("a") else _BUCKET
    # Elsewhere than on the web, a question mark may be part of a glob.
    if not hosts.fullmatch(host) or ("?" in key and (web or "=" in key.partition("?")[2])):
        place, _, query = (host + key).partition("?")
        shown = "" if "@" in query else place.rpartition("@")[2]
        raise PixfeedError(
            f"The URL {f'{scheme}://{shown}'!r} was given with a login, a query or no valid host. "
            "Write it as scheme://host/path, and put any keys in the environment."
        )
    return f"{scheme}://{host}" + posixpath.normpath("/" + key.lstrip("/")).rstrip("/")
