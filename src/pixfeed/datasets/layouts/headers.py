"""Working out a manifest's shape from its first lines: the delimiter, the header, and each column's role."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from pixfeed.datasets.cells import plain
from pixfeed.datasets.labels import is_number, whole
from pixfeed.datasets.locating import Finder
from pixfeed.datasets.naming import is_image
from pixfeed.datasets.problems import refusal
from pixfeed.datasets.roles import (
    IMAGE_NAMES,
    LABEL_NAMES,
    MASK_IF_FILE_NAMES,
    MASK_NAMES,
    NOT_IMAGE_NAMES,
    Choice,
    Roles,
    name_key,
)
from pixfeed.datasets.table import CLASS_COLUMN, RESERVED


@dataclass(frozen=True)
class Shape:
    delimiter: str
    skip: int  # lines before the first row
    width: int
    image: int
    mask: int | None
    label: int | None
    extras: dict[str, int]
    unnamed: frozenset[str]  # extras that are dropped if they turn out empty


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    start: int  # lines before it
    end: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def has_image(self) -> bool:
        return any(map(is_image, self.cells))


def is_header(words: Sequence[str]) -> bool:
    keys = list(map(name_key, words))
    return (
        keys[0] in IMAGE_NAMES
        and all(key in MASK_NAMES + LABEL_NAMES for key in keys[1:])
        and not words[0].startswith("#")
    )


def find_shape(lines: list[str], file: str, finder: Finder, image: Choice, mask: Choice, label: Choice) -> Shape | None:
    """None where the lines hold no rows."""
    image_keys = (name_key(image),) if isinstance(image, str) else IMAGE_NAMES
    tables = {delimiter: _rows(lines[:200], delimiter) for delimiter in ",;\t|"}
    delimiter = max(tables, key=lambda delimiter: _plausibility(tables[delimiter], image_keys))
    header, body = _header_and_body(tables[delimiter], image_keys, finder)
    if not body:
        return None
    width = len(header.cells) if header else Counter(len(row.cells) for row in body).most_common(1)[0][0]
    names = [plain(cell) for cell in header.cells] if header else [""] * width
    samples = [[row.cells[place] for row in body if row.cells[place : place + 1] > [""]] for place in range(width)]
    # A leading apostrophe is how `to_csv` marks a name that must not be taken for a role.
    roles = Roles(file, names, hidden=[at for at, name in enumerate(names) if name.startswith("'")])
    for role, choice in ("image", image), ("mask", mask), ("label", label):
        roles.choose(role, choice)
    _guess_roles(roles, samples, finder)
    skip = header.end if header else body[0].start
    return Shape(
        delimiter, skip, width, roles.image(), roles.found.get("mask"), roles.found.get("label"), *_extras(roles, file)
    )


def _rows(lines: list[str], delimiter: str) -> list[_Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, start = [], 0
    try:
        for cells in reader:
            row = _Row([cell.strip() for cell in cells], start, reader.line_num)
            start = row.end
            if row.filled:
                rows.append(row)
    except csv.Error:
        pass  # the wrong delimiter, or a fault that the full reading reports with its line
    return rows


def _names_image(row: _Row, image_keys: Sequence[str]) -> bool:
    return not row.has_image and any(name_key(cell) in image_keys for cell in row.cells)


def _plausibility(rows: list[_Row], image_keys: Sequence[str]) -> tuple[int, bool, bool, int]:
    if not rows:
        return 0, False, False, 0
    width, count = Counter(len(row.cells) for row in rows).most_common(1)[0]
    named = any(len(row.cells) >= width and _names_image(row, image_keys) for row in rows)
    return sum(row.has_image for row in rows), named, width > 1, count


def _header_and_body(rows: list[_Row], image_keys: Sequence[str], finder: Finder) -> tuple[_Row | None, list[_Row]]:
    """The header row, if any, and the data rows. Rows above the header are a title."""

    def is_comment(row: _Row) -> bool:
        return row.cells[0].startswith("#") and not any(map(finder.is_file, row.cells))

    first = next((at for at, row in enumerate(rows) if row.has_image and not is_comment(row)), len(rows))
    # Once a row has named an existing file, a later cell such as "path" is a label and not a header.
    top = takewhile(lambda row: not is_number(row.cells[0]) or not finder.find(row.cells[0]), rows[:first])
    named = [row for row in top if _names_image(row, image_keys)]
    header = max(named, key=lambda row: (row.filled, not is_comment(row)), default=None)
    above = [row for row in rows[:first] if not is_comment(row)]
    if header:
        body = [row for row in rows if row.start >= header.end]
    elif first == len(rows) or any(finder.find(row.cells[0]) for row in above):
        body = rows  # ids without extensions
    else:
        body = rows[first:]
        if above and above[-1].filled >= min(2, rows[first].filled):
            header = above[-1]
    return header, [row for row in body if not is_comment(row)]


def _guess_roles(roles: Roles, samples: list[list[str]], finder: Finder) -> None:
    headless = not any(roles.names)
    files = [at for at in roles.free if any(map(is_image, samples[at]))]
    named = roles.named(IMAGE_NAMES)
    unknown = [at for at in files if at not in roles.named(NOT_IMAGE_NAMES)]
    not_masks = [at for at in files if at not in roles.named(MASK_NAMES + MASK_IF_FILE_NAMES)]
    ids = (at for at in named if any(map(finder.find, samples[at][:8])))
    roles.take("image", roles.named(IMAGE_NAMES, files), unknown, not_masks, ids, named, roles.free * headless)
    roles.take("mask", roles.named(MASK_NAMES), files if headless else roles.named(NOT_IMAGE_NAMES, files))
    after = [at for at in roles.free if at > roles.image()][:1]
    labels = [at for at in after if samples[at]] if headless else roles.named(LABEL_NAMES)
    reals = [at for at in labels if all(map(is_number, samples[at])) and None in map(whole, samples[at])]
    roles.take_label(labels, reals)


def _extras(roles: Roles, file: str) -> tuple[dict[str, int], frozenset[str]]:
    """The other columns by name, and those of the names that had to be made up."""
    extras: dict[str, int] = {}
    unnamed = set()
    for at in roles.free:
        name = roles.names[at]
        if re.fullmatch(r"Unnamed: \d+", name, re.IGNORECASE) or (not name and at == 0 and any(roles.names)):
            continue  # the index that pandas writes
        if not name:
            unnamed.add(name := f"column_{at}")
        elif roles.names.count(name) > 1:
            raise refusal(f"{file} has two columns named {name!r}. Rename one.")
        elif name in (*RESERVED, "label") and name != CLASS_COLUMN:
            while name in roles.names:
                name += "_column"
        elif name.startswith("'") and name_key(name) in NOT_IMAGE_NAMES:
            name = name[1:]
        extras[name] = at
    return extras, frozenset(unnamed)
