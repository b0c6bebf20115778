"""Finding the tables or shards that a folder's dataset is packed in."""

from __future__ import annotations

import json

from pixfeed.datasets.layouts.parts import parts_in
from pixfeed.datasets.layouts.shards import SHARDS
from pixfeed.datasets.layouts.split_names import SplitChoice, split_of
from pixfeed.datasets.problems import doubt
from pixfeed.storage import containers, tree


def packed_parts(folder: str, inside: list[str], loose: int, choice: SplitChoice) -> list[str]:
    """Those here, or in the sub-folder that Hugging Face or a split puts them in. `loose` counts the images here."""
    if containers.enter(folder)[0]:
        return []
    usual = ("data",) if choice.pending else ("data", "train")
    for place in folder, *(path for path in inside if tree.split(path)[1].lower() in usual):
        # Beside images, a table may be about anything.
        if not loose and (tables := parts_in(place, containers.TABLES)):
            return _saved_to_disk(place) or _of_split(place, tables, choice)
        if len(shards := parts_in(place, SHARDS)) > loose and len(shards := _of_split(place, shards, choice)) > loose:
            return shards
    return []


def _of_split(place: str, parts: list[str], choice: SplitChoice) -> list[str]:
    if not any(map(split_of, parts)):
        return parts
    parts = choice.take_all(place, parts)
    if len(splits := sorted(set(filter(None, map(split_of, parts))))) > 1:
        doubt("unsure-layout", place, f"{place} holds the splits {splits}, and all were taken.", "Choose with split=.")
    return parts


def _saved_to_disk(folder: str) -> list[str]:
    """The files that Hugging Face's state.json lists. `map` leaves others beside them, which repeat the rows."""
    if "state.json" not in tree.file_names(folder):
        return []
    with tree.open_text(tree.join(folder, "state.json")) as text:
        try:
            names = [entry["filename"] for entry in json.load(text)["_data_files"]]
        except (ValueError, LookupError, TypeError, RecursionError):  # some other program's file
            return []
    plain = all(isinstance(name, str) and "/" not in name for name in names)
    return [tree.join(folder, name) for name in names] if plain else []
