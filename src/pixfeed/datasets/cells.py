"""How values are spelt in a manifest's cells, in both directions."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed.datasets.table import Column
from pixfeed.datasets.text import Text, pack, unpack

# A leading zero marks an id, and so does a length that a float would round.
_WHOLE = r"[-+]?(?:0|[1-9][0-9]{0,17})"
_REAL = r"[-+]?(?:(?:(?:0|[1-9][0-9]{0,15})(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf)"
GAPS = ("", "nan", "na", "n/a", "null", "none", "-", "?", "#n/a", "#div/0!", "#value!", "#ref!", "#num!")
_GAP = "|".join(map(re.escape, GAPS))


def _finds_other_than(value: str) -> Callable[[bytes], object]:
    return re.compile(rf"\0(?!(?:{value})(?:\0|\Z))".encode(), re.IGNORECASE).search


_not_whole = _finds_other_than(_WHOLE)
_not_real = _finds_other_than(f"{_REAL}|{_GAP}")
_not_truth = _finds_other_than("true|false")
_not_gap = _finds_other_than(_GAP)
_GAP_CELL = re.compile(rf"\0(?:{_GAP})(?=\0|\Z)".encode(), re.IGNORECASE)

# Spreadsheets run a cell that starts like a formula. A leading apostrophe is their own mark for text.
_FORMULA = r"'*[-=+@\s]"
_LITERAL = rf"'*(?:{_WHOLE}|{_REAL}|true|false)(?:\0|\Z)"
_NEEDS_MARK = re.compile(rf"\0(?={_FORMULA}|(?='){_LITERAL})".encode(), re.IGNORECASE)
_NEEDS_MARK_AMONG_NUMBERS = re.compile(rf"\0(?={_FORMULA}|{_LITERAL})".encode(), re.IGNORECASE)
_MARK = re.compile(rf"\0'(?={_FORMULA}|{_LITERAL})".encode(), re.IGNORECASE)


def marked(packed: bytes, numbers_too: bool = False) -> bytes:
    return (_NEEDS_MARK_AMONG_NUMBERS if numbers_too else _NEEDS_MARK).sub(b"\0'", packed)


def unmarked(packed: bytes) -> bytes:
    return _MARK.sub(b"\0", packed) if b"\0'" in packed else packed


def plain(cell: str) -> str:
    return unpack(unmarked(pack([cell])))[0]


def looks_typed(text: Text) -> bool:
    """Whether `typed` would take these strings for numbers or booleans."""
    return not (_not_whole(text.blob) and _not_truth(text.blob) and _not_real(text.blob))


def typed(text: Text, decimal_comma: bool) -> Column:
    """Whole numbers, booleans or reals (NaN in the gaps) where every cell is one; else text."""
    if not _not_whole(text.blob):
        return _parsed(text, np.int64, lambda piece: map(int, piece.split(b"\0")[1:]))
    if not _not_truth(text.blob):
        return _parsed(text, bool, lambda piece: map(bytes.__eq__, piece.lower().split(b"\0")[1:], repeat(b"true")))

    def pointed(piece: bytes) -> bytes:
        return piece.replace(b",", b".") if decimal_comma else piece

    if _not_gap(text.blob) and not any(_not_real(pointed(piece)) for piece in text.pieces()):
        return _parsed(
            text,
            np.float64,
            lambda piece: map(float, _GAP_CELL.sub(b"\0nan", pointed(piece)).split(b"\0")[1:]),
        )
    return Text.joined(map(unmarked, text.pieces())) if b"\0'" in text.blob else text


def floats(cells: Sequence[str], decimal_comma: bool) -> NDArray[np.float32]:
    """True and false are 1 and 0. Any other cell that is no number is NaN."""

    def lenient(cell: str) -> float:
        try:
            return float(cell.replace(",", ".") if decimal_comma else cell)
        except ValueError:
            return {"true": 1, "false": 0}.get(cell.lower(), math.nan)

    with np.errstate(over="ignore"):
        try:
            return np.fromiter(map(float, cells), np.float32, len(cells))
        except ValueError:
            return np.fromiter(map(lenient, cells), np.float32, len(cells))


def _parsed(text: Text, dtype: type, parse: Callable[[bytes], Any]) -> Column:
    return np.fromiter(chain.from_iterable(map(parse, text.pieces())), dtype, len(text))
