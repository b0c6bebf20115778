"""Working out a manifest's shape from its first lines: the delimiter, the header, and each column's role."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from pixfeed.datasets.cells import plain
from pixfeed.datasets.labels import is_number, whole
from pixfeed.datasets.layouts.image_column import take_image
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
    LabelChoice,
    Roles,
    is_pandas_index,
    name_key,
)
from pixfeed.datasets.table import CLASS_COLUMN, RESERVED
from pixfeed.datasets.targets import is_heading
from pixfeed.storage import urls

SAMPLED_ROWS = 200
_PROBED_ROWS = 20


class Wanted(NamedTuple):
    """What the user said of the columns."""

    image: Choice = None
    mask: Choice = None
    label: LabelChoice = None
    several_labels: bool = False  # in one cell


@dataclass(frozen=True)
class Shape:
    delimiter: str
    skip: int  # lines before the first row
    width: int
    image: int
    mask: int | None
    label: int | None
    label_columns: list[tuple[str, int]]  # names and places, where the label is a row of numbers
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


def find_shape(lines: list[str], file: str, finder: Finder, wanted: Wanted) -> Shape | None:
    """None where the lines hold no rows."""
    image = wanted.image
    image_keys = (name_key(image),) if isinstance(image, str) else IMAGE_NAMES
    tables = {delimiter: _rows(lines[:SAMPLED_ROWS], delimiter) for delimiter in ",;\t|"}
    delimiter = max(tables, key=lambda delimiter: _plausibility(tables[delimiter], image_keys))
    header, body = _header_and_body(tables[delimiter], image_keys, finder)
    if not body:
        return None
    width = len(header.cells) if header else Counter(len(row.cells) for row in body).most_common(1)[0][0]
    names = [plain(cell) for cell in header.cells] if header else [""] * width
    samples = [[row.cells[place] for row in body if row.cells[place : place + 1] > [""]] for place in range(width)]
    roles = find_roles(file, names, samples, finder, wanted)
    skip = header.end if header else body[0].start
    places = roles.image(), roles.found.get("mask"), roles.found.get("label")
    return Shape(
        delimiter, skip, width, *places, [(names[at], at) for at in roles.label_columns], *_extras(roles, file)
    )


def find_roles(file: str, names: list[str], samples: list[list[str]], finder: Finder, wanted: Wanted) -> Roles:
    """`samples` has the first filled cells of each column."""
    # A leading apostrophe is how `to_csv` marks a name that must not be taken for a role.
    roles = Roles(file, names, hidden=[at for at, name in enumerate(names) if name.startswith("'")])
    roles.choose("image", wanted.image)
    roles.choose("mask", wanted.mask)
    saved = [at for at in roles.free if is_heading(names[at])]  # float labels, as `to_csv` writes them
    roles.choose_label(saved if saved and wanted.label is None else wanted.label)
    _guess_roles(roles, file, samples, finder, wanted.several_labels)
    return roles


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
        return row.cells[0].startswith("#") and not any(
            finder.is_file(cell) for cell in row.cells if not urls.is_url(cell)
        )

    first = next((at for at, row in enumerate(rows) if row.has_image and not is_comment(row)), len(rows))
    # Once a row has named an existing file, a later cell such as "path" is a label and not a header.
    top = takewhile(lambda row: not is_number(row.cells[0]) or not finder.find(row.cells[0]), rows[:first])
    named = [row for row in top if _names_image(row, image_keys)]
    header = max(named, key=lambda row: (row.filled, not is_comment(row)), default=None)
    above = [row for row in rows[:first] if not is_comment(row)]
    # A URL above the rows is a title's link, unless the rows start with URLs too.
    find = finder.find if rows[first:] and urls.is_url(rows[first].cells[0]) else finder.finds_here
    if header:
        body = [row for row in rows if row.start >= header.end]
    elif first == len(rows) or any(find(row.cells[0]) for row in above):
        header = _header_above_ids([row for row in rows if not is_comment(row)], finder)
        body = [row for row in rows if not header or row.start >= header.end]
    else:
        body = rows[first:]
        if above and above[-1].filled >= min(2, rows[first].filled):
            header = above[-1]
    return header, [row for row in body if not is_comment(row)]


def _header_above_ids(rows: list[_Row], finder: Finder) -> _Row | None:
    """Where files are named without extensions: the row of words above the first that names one."""
    for at, row in enumerate(rows[:_PROBED_ROWS]):
        if finder.finds_here(row.cells[0]) or any(map(finder.finds_image_here, row.cells)):
            # A title is narrower than the rows, so the first as wide as they are is the only candidate.
            top = next((above for above in rows[:at] if above.filled >= min(2, row.filled)), None)
            return top if top and _is_unlike_data(top, rows[at:]) else None
    return None


def _is_unlike_data(top: _Row, rows: list[_Row]) -> bool:
    """Tells a header from a first row whose file is missing, which must be reported and not skipped."""
    if any(is_number(cell) or urls.is_url(cell) for cell in top.cells):
        return False
    for at, cell in enumerate(top.cells):
        below = [row.cells[at] for row in rows if row.cells[at : at + 1] > [""]]
        if name_key(cell) in NOT_IMAGE_NAMES or (below and not _has_digit(cell) and all(map(_has_digit, below))):
            return True
    return False


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _guess_roles(roles: Roles, file: str, samples: list[list[str]], finder: Finder, several_labels: bool) -> None:
    headless = not any(roles.names)
    files = [at for at in roles.free if any(map(is_image, samples[at]))]
    named = roles.named(IMAGE_NAMES)
    unknown = [at for at in files if at not in roles.named(NOT_IMAGE_NAMES)]
    not_masks = [at for at in files if at not in roles.named(MASK_NAMES + MASK_IF_FILE_NAMES)]
    ids = (at for at in named if any(map(finder.finds_here, samples[at][:8])))
    links = [at for at in named if any(map(urls.is_url, samples[at]))]
    preferences = roles.named(IMAGE_NAMES, files), unknown, not_masks, ids, links, named, roles.free * headless
    take_image(roles, file, finder, dict(enumerate(samples)), *preferences)
    roles.take("mask", roles.named(MASK_NAMES), files if headless else roles.named(NOT_IMAGE_NAMES, files))
    after = [at for at in roles.free if at > roles.image()][:1]
    labels = [at for at in after if samples[at]] if headless else roles.named(LABEL_NAMES)
    reals = [at for at in labels if all(map(is_number, samples[at])) and None in map(whole, samples[at])]
    roles.take_label(labels, () if several_labels else reals)


def _extras(roles: Roles, file: str) -> tuple[dict[str, int], frozenset[str]]:
    """The other columns by name, and those of the names that had to be made up."""
    extras: dict[str, int] = {}
    unnamed = set()
    for at in roles.free:
        name = roles.names[at]
        if is_pandas_index(roles.names, at):
            continue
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
