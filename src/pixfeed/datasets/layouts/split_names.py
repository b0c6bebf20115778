"""Which names stand for splits, and which of them a scan takes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from pixfeed.datasets.problems import refusal
from pixfeed.errors import PixfeedError
from pixfeed.storage import tree

SPLIT = re.compile(r"train_extra|trainval|train(?:ing)?|val(?:idation|id)?|test(?:ing)?|dev|eval")
_WORD = re.compile(rf"(?<![a-z])(?:{SPLIT.pattern})(?![a-z])")
_FILLER = re.compile(r"(?:images?|imgs?|data|set|obj|labels?|list|[\W\d_])*")
_USUAL = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}


def split_of(name: str) -> str | None:
    """The split in a file's or folder's name, in its usual spelling: "val" for "validation-00.parquet"."""
    found = [_USUAL.get(word, word) for word in _WORD.findall(tree.split(name)[1].lower())]
    return "train" if "train" in found else next(reversed(found), None)


def is_split(name: str) -> bool:
    """Whether the name says nothing but a split, as "val2017" and "train_images" do, and "test_tube" does not."""
    return split_of(name) is not None and _FILLER.fullmatch(_WORD.sub("", name.lower())) is not None


def splits_among(names: list[str]) -> list[str]:
    """The folders that are splits, if at least half are: "val2017", or names that differ only in a split."""
    families: dict[str, list[str]] = {}
    for name in filter(split_of, names):
        families.setdefault("" if is_split(name) else _WORD.sub("*", name.lower()), []).append(name)
    splits = max(families.values(), key=len, default=[])
    if len(set(map(split_of, splits))) > 1:
        return splits if 2 * len(splits) >= len(names) else []
    return splits if len(names) == 1 and is_split(names[0]) else []


def training_ones(names: list[str]) -> list[str]:
    return [name for name in names if split_of(name) == "train"] or names


@dataclass
class SplitChoice:
    """The split that a scan was asked for. The first level of the tree that has splits settles it."""

    wanted: str | None
    settled: bool = False

    @property
    def pending(self) -> bool:
        return self.wanted is not None and not self.settled

    def matching(self, names: Iterable[str]) -> list[str]:
        """Those with the very name that was asked for, or else with the split in any spelling."""
        wanted = (self.wanted or "").lower()
        lasts = {name: tree.split(name)[1].lower() for name in names}
        exact = [name for name, last in lasts.items() if wanted in (last, last.rpartition(".")[0] or last)]
        return exact or [name for name in lasts if split_of(name) == _USUAL.get(wanted, wanted)]

    def take_all(self, place: str, names: list[str]) -> list[str]:
        """The names of the wanted split or, by default, of the training one if there is one."""
        if not self.pending:
            return training_ones(names)
        if not (found := self.matching(names)):
            raise self.unknown(place, names)
        self.settled = True
        return found

    def take(self, place: str, names: list[str]) -> str:
        asked = self.wanted if self.pending else "training"
        if len(found := self.take_all(place, names)) > 1:
            raise refusal(
                f"{place} holds {[tree.relative(tree.join(place, name), place) for name in found]}, "
                f"with no single {asked} split. Pass the path of the one you want"
                + (", or its name as split=." if all(map(split_of, found)) else ".")
            )
        return found[0]

    def unknown(self, place: str, names: Iterable[str]) -> PixfeedError:
        if found := sorted({split_of(name) or tree.split(name)[1].removesuffix(".txt") for name in names}):
            return refusal(f"{place} has no split {self.wanted!r}. Pass one of {found} as split=.")
        return refusal(
            f"{place} has no splits, so there is no {self.wanted!r}. Leave split= out, and divide the rows with "
            "Dataset.split."
        )
