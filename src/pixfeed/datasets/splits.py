"""Dealing rows into parts: plainly, class by class, or in whole groups."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pixfeed import draws
from pixfeed.datasets.problems import refusal
from pixfeed.datasets.table import Column, Table
from pixfeed.datasets.targets import label_kind
from pixfeed.datasets.text import Coder, Rows, Text, unpack

Shares = NDArray[np.float64]


def split_rows(table: Table, fractions: Sequence[float], seed: int, by: str | None) -> list[Rows]:
    """The rows of each part, in the table's order."""
    shares = _shares(fractions)
    key = draws.root_key("split", seed)
    if by is not None and by not in table.columns:
        raise refusal(f"Cannot split by {by!r}: the dataset's columns are {list(table.columns)}.")
    if by is None:
        parts = np.split(draws.permutation(key, len(table)), np.cumsum(_sizes(shares, len(table)))[:-1])
    elif by == "label":
        parts = _stratified(_strata(table, key), shares, key)
    else:
        parts = _grouped(by, _ranks(by, table.column(by)), shares, key)
    return [np.sort(part) for part in parts]


def _shares(fractions: Sequence[float]) -> Shares:
    try:
        shares = np.array(fractions, np.float64)
    except (TypeError, ValueError):
        shares = np.zeros(0)
    if shares.ndim != 1 or not (shares > 0).all() or not abs(shares.sum() - 1) < 1e-6:
        raise refusal(f"fractions must be positive and add up to 1, such as (0.8, 0.2); got {fractions!r}.")
    return shares


def _sizes(shares: Shares, count: int) -> Rows:
    ends = np.floor(np.cumsum(shares) * count + 0.5).astype(np.int64)
    ends[-1] = count
    sizes = np.diff(ends, prepend=0)
    if (sizes < 1).any():
        raise refusal(f"Splitting {count:,} rows by {shares.tolist()} leaves a part empty. Raise its fraction.")
    return sizes


def _ranks(name: str, column: Column) -> Rows:
    """Each value's place among the sorted distinct values."""
    if isinstance(column, Text):
        coder = Coder()
        codes = np.concatenate([np.zeros(0, np.int64), *(coder(unpack(piece)) for piece in column.pieces())])
        order = np.fromiter(map(coder.codes.__getitem__, sorted(coder.codes)), np.int64)
        ranks: Rows = np.argsort(order)[codes]
        return ranks
    if column.ndim != 1:
        raise refusal(f"Cannot split by {name!r}: it has shape {column.shape[1:]} in each row, not one value.")
    return np.unique(column, return_inverse=True)[1]


def _strata(table: Table, key: draws.Keys) -> Rows:
    """A number for each row, by which rows with like labels sort next to each other."""
    labels, kind = np.asarray(table.column("label")), label_kind(table)
    if kind == "tags":
        # The rarest class sorts first, since it has the most to lose from an uneven deal.
        present = labels.astype(bool)
        bits = np.ascontiguousarray(np.packbits(present[:, np.argsort(present.sum(axis=0), kind="stable")], axis=1))
        return np.unique(bits.view(f"V{bits.shape[1]}").ravel(), return_inverse=True)[1]
    if labels.shape[1:] not in ((), (1,)):
        raise refusal(
            f'Cannot split by="label": each label is {labels.shape[1]} numbers that are not all 0 or 1, so there are '
            "no classes to share out. Leave out by=, or name a column whose equal values must stay together."
        )
    ranks = _ranks("label", labels.ravel())
    if kind == "numbers" or not len(ranks):
        return ranks
    # Shuffling the classes lets the seed choose which of them round up.
    return draws.permutation(draws.extend(key, -1), int(ranks.max()) + 1)[ranks]


def _stratified(places: Rows, shares: Shares, key: draws.Keys) -> list[Rows]:
    sizes = _sizes(shares, len(places))
    shuffled = draws.permutation(key, len(places))
    left = shuffled[np.argsort(places[shuffled], kind="stable")]
    parts = []
    for part, size in enumerate(sizes):
        # Evenly spaced picks from rows that lie class by class give each class its share.
        start = draws.below(draws.extend(draws.extend(key, -2), part), len(left))
        picks = (start + np.arange(size) * len(left)) // size
        parts.append(left[picks])
        left = np.delete(left, picks)
    return parts


def _grouped(name: str, groups: Rows, shares: Shares, key: draws.Keys) -> list[Rows]:
    count = int(groups.max(initial=-1)) + 1
    if count < len(shares):
        raise refusal(
            f"Cannot split by {name!r} into {len(shares)} parts: it has only {count} distinct "
            "value(s), so a part would be empty. Ask for fewer parts, or split by another column."
        )
    places = draws.permutation(key, count)[groups]
    sizes = np.bincount(places)
    middles = np.cumsum(sizes) - sizes / 2
    cuts = [0]
    for done, target in enumerate(np.cumsum(shares)[:-1] * len(groups), 1):
        latest = count - (len(shares) - done)  # leaves a group for each later part
        cuts.append(min(max(int(np.searchsorted(middles, target)), cuts[-1] + 1), latest))
    return [np.flatnonzero((places >= start) & (places < stop)) for start, stop in pairwise([*cuts, count])]
