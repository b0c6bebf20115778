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
from pixfeed.datasets.table import CLASS_COLUMN, RESERVED

Choice = str | int | None  # a column's name or position, as the user gave it

# The likeliest first, without case or punctuation.
IMAGE_NAMES = (
    *("image", "imagepath", "path", "filepath", "file", "filename", "imagefile", "imagename", "images"),
    *("img", "imgpath", "fname", "imageid", "imgid", "id", "name"),
)
MASK_NAMES = ("mask", "maskpath", "masks", "maskfile", "maskname", "maskfilename")
MASK_IF_FILE_NAMES = ("segmentation", "seg", "segpath", "annotation", "annotationpath", "gt", "labelpath")
LABEL_NAMES = ("label", "labels", "class", "labelid", "classid", "classname", "category", "target")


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
    keys = list(map(header_key, words))
    return (
        keys[0] in IMAGE_NAMES
        and all(key in MASK_NAMES + LABEL_NAMES for key in keys[1:])
        and not words[0].startswith("#")
    )


def extra_heading(name: str, has_masks: bool, has_labels: bool) -> str:
    """Marks as text the name of an extra column that would be read back as the mask or the label."""
    open_roles = (() if has_masks else MASK_NAMES + MASK_IF_FILE_NAMES) + (() if has_labels else LABEL_NAMES)
    return f"'{name}" if header_key(name) in open_roles else name


def find_shape(lines: list[str], file: str, finder: Finder, image: Choice, mask: Choice, label: Choice) -> Shape | None:
    """None where the lines hold no rows."""
    image_keys = (header_key(image),) if isinstance(image, str) else IMAGE_NAMES
    tables = {delimiter: _rows(lines[:200], delimiter) for delimiter in ",;\t|"}
    delimiter = max(tables, key=lambda delimiter: _plausibility(tables[delimiter], image_keys))
    header, body = _header_and_body(tables[delimiter], image_keys, finder)
    if not body:
        return None
    width = len(header.cells) if header else Counter(len(row.cells) for row in body).most_common(1)[0][0]
    names = [plain(cell) for cell in header.cells] if header else [""] * width
    samples = [[row.cells[place] for row in body if row.cells[place : place + 1] > [""]] for place in range(width)]
    roles = _Roles(file, names, samples, finder)
    chosen = [roles.chosen(role, choice) for role, choice in (("image", image), ("mask", mask), ("label", label))]
    image_at = roles.image() if chosen[0] is None else chosen[0]
    mask_at = roles.mask() if chosen[1] is None else chosen[1]
    label_at = roles.label(image_at) if chosen[2] is None else chosen[2]
    extras, unnamed = roles.extras()
    skip = header.end if header else body[0].start
    return Shape(delimiter, skip, width, image_at, mask_at, label_at, extras, unnamed)


def header_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold() or name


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
    return not row.has_image and any(header_key(cell) in image_keys for cell in row.cells)


def _plausibility(rows: list[_Row], image_keys: Sequence[str]) -> tuple[int, bool, bool, int]:
    if not rows:
        return 0, False, False, 0
    width, count = Counter(len(row.cells) for row in rows).most_common(1)[0]
    named = any(len(row.cells) >= width and _names_image(row, image_keys) for row in rows)
    return sum(row.has_image for row in rows), named, width > 1, count


def _header_and_body(rows: list[_Row], image_keys: Sequence[str], finder: Finder) -> tuple[_Row | None, list[_Row]]:
    """Whatever stands above the header is a title."""

    def is_comment(row: _Row) -> bool:
        return row.cells[0].startswith("#") and not any(map(finder.is_file, row.cells))

    first = next((at for at, row in enumerate(rows) if row.has_image and not is_comment(row)), len(rows))
    # Below an id that finds its file, a word such as "path" is a class.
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


class _Roles:
    """Hands each column out once."""

    def __init__(self, file: str, names: list[str], samples: list[list[str]], finder: Finder) -> None:
        self._file, self._names, self._samples, self._finder = file, names, samples, finder
        self._keys = ["" if name.startswith("'") else header_key(name) for name in names]
        self._free = list(range(len(names)))
        self._headless = not any(names)

    def chosen(self, role: str, choice: Choice) -> int | None:
        if choice is None:
            return None
        if isinstance(choice, str):
            places = [at for at in self._free if self._names[at] == choice] or self._named([header_key(choice)])
        else:
            places = [at for at in self._free if at == choice and not isinstance(choice, bool)]
        if not places:
            has = f"no header and {len(self._names)} column(s)" if self._headless else f"the columns {self._names}"
            raise refusal(
                f"{role}={choice!r} fits no free column: {self._file} has {has}. "
                "Give each role its own column, by name or by position from 0."
            )
        return self._take(places)

    def image(self) -> int:
        named = self._named(IMAGE_NAMES)
        others = [at for at in self._free if self._keys[at] not in MASK_NAMES + MASK_IF_FILE_NAMES]
        unknown = [at for at in others if self._keys[at] not in LABEL_NAMES]
        places = [at for at in [*named, *unknown, *others] if self._holds_files(at)]
        places = places or [at for at in named if any(map(self._finder.find, self._samples[at][:8]))]
        place = self._take(places or named or (self._free if self._headless else []))
        if place is None:
            raise refusal(f"Cannot tell which of the columns {self._names} of {self._file} holds images. Pass image=.")
        return place

    def mask(self) -> int | None:
        maybe = self._free if self._headless else self._named(MASK_IF_FILE_NAMES + LABEL_NAMES)
        return self._take(self._named(MASK_NAMES) or list(filter(self._holds_files, maybe)))

    def label(self, image: int) -> int | None:
        after = [at for at in self._free if at > image][:1]
        places = [at for at in after if self._samples[at]] if self._headless else self._named(LABEL_NAMES)
        # Real numbers are a regression target, which rides along under any name but "label".
        return self._take([at for at in places if self._keys[at] == "label" or not self._holds_reals(at)])

    def extras(self) -> tuple[dict[str, int], frozenset[str]]:
        extras: dict[str, int] = {}
        unnamed = set()
        for at in self._free:
            name = self._names[at]
            if re.fullmatch(r"Unnamed: \d+", name, re.IGNORECASE) or (not name and at == 0 and not self._headless):
                continue  # the index that pandas writes
            if not name:
                unnamed.add(name := f"column_{at}")
            elif self._names.count(name) > 1:
                raise refusal(f"{self._file} has two columns named {name!r}. Rename one.")
            elif name in (*RESERVED, "label") and name != CLASS_COLUMN:
                while name in self._names:
                    name += "_column"
            elif name.startswith("'") and header_key(name) in MASK_NAMES + MASK_IF_FILE_NAMES + LABEL_NAMES:
                name = name[1:]
            extras[name] = at
        return extras, frozenset(unnamed)

    def _named(self, keys: Sequence[str]) -> list[int]:
        return [at for key in keys for at in self._free if self._keys[at] == key]

    def _take(self, places: list[int]) -> int | None:
        if not places:
            return None
        place = places[0]
        self._free.remove(place)
        return place

    def _holds_files(self, place: int) -> bool:
        return any(map(is_image, self._samples[place]))

    def _holds_reals(self, place: int) -> bool:
        cells = self._samples[place]
        return all(map(is_number, cells)) and any(whole(cell) is None for cell in cells)
