"""Labels that are not one class id: several classes for a row, or numbers to predict. Both are stored as float32."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pixfeed.datasets.problems import refusal
from pixfeed.datasets.table import Table

# "tags" are rows of 0 and 1, with a place for each class. Any other floats are "numbers".
LabelKind = Literal["ids", "tags", "numbers"]

# A saved manifest's headings: for one number, and the starts of those for a row without and with classes.
_NUMBER, _PLACE, _CLASS = "label:number", "label:number:", "label:class:"


def label_kind(table: Table) -> LabelKind | None:
    """None without labels. It reads all the stored rows, so a subset has the kind of its whole."""
    labels = table.columns.get("label")
    if not isinstance(labels, np.ndarray):
        return None
    if labels.dtype.kind != "f":
        return "ids"
    return "tags" if labels.ndim == 2 and np.count_nonzero(labels) == np.count_nonzero(labels == 1) else "numbers"


def target_shape(table: Table) -> tuple[int, ...] | None:
    """The shape of one float label; None where the labels are class ids, or there are none."""
    labels = table.columns.get("label")
    return labels.shape[1:] if isinstance(labels, np.ndarray) and labels.dtype.kind == "f" else None


def as_targets(values: NDArray[Any]) -> NDArray[np.float32]:
    """Checks the labels that a user gives."""
    if values.ndim > 2 or values.shape[1:] == (0,):
        raise refusal(
            f"A label is a class, a number or one row of numbers; got the shape {values.shape[1:]}. "
            "Flatten each label, or give the column another name."
        )
    with np.errstate(over="ignore"):
        targets = values.astype(np.float32)
    if not (finite := np.isfinite(targets)).all():
        place = tuple(np.argwhere(~finite)[0])
        raise refusal(
            f"The label of row {place[0]} holds {values[place]}, which is not a finite float32. "
            "Fill it in, as numpy.nan_to_num does, or give the column another name."
        )
    return targets


def in_words(label: NDArray[Any], kind: LabelKind | None, classes: Sequence[str] | None) -> str:
    """One row's tags or numbers. Tags that were mixed are given with their shares."""
    values = label.ravel().tolist()
    if kind != "tags":
        return ", ".join(f"{value:.6g}" for value in values)
    names = classes if classes and len(classes) == len(values) else range(len(values))
    present = sorted(np.flatnonzero(label).tolist(), key=lambda place: -values[place])
    shares = {place: f"{values[place]:.2g} " for place in present}
    return " + ".join(f"{share * (share != '1 ')}{names[place]}" for place, share in shares.items()) or "no class"


def headings(shape: tuple[int, ...], classes: Sequence[str] | None) -> list[str]:
    """A manifest's columns for float labels of this shape."""
    if not shape:
        return [_NUMBER]
    if classes and shape == (len(classes),):
        return [_CLASS + name for name in classes]
    return [f"{_PLACE}{place}" for place in range(int(np.prod(shape)))]


def is_heading(name: str) -> bool:
    return name == _NUMBER or name.startswith((_PLACE, _CLASS))


def under_headings(
    values: NDArray[np.float32], names: Sequence[str]
) -> tuple[NDArray[np.float32], tuple[str, ...] | None]:
    """The labels and the classes, from a manifest's columns of numbers and their names."""
    if list(names) == [_NUMBER]:
        return values[:, 0].copy(), None
    if not all(names) or names[0].startswith(_PLACE):
        return values, None
    return values, tuple(name.removeprefix(_CLASS) for name in names)


def as_cells(values: NDArray[Any]) -> list[str]:
    """The shortest spellings that read back as the same floats."""
    distinct, places = np.unique(values, return_inverse=True)
    spellings = [str(value).removesuffix(".0") for value in distinct]
    return list(map(spellings.__getitem__, places.tolist()))
