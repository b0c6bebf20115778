"""Choosing the layout that fits a path."""

from __future__ import annotations

from itertools import chain, islice

from pixfeed.datasets.dataset import Dataset
from pixfeed.datasets.layouts.classes import scan_classes
from pixfeed.datasets.layouts.columnar import scan_table
from pixfeed.datasets.layouts.episodes import scan_episodes
from pixfeed.datasets.layouts.files import is_glob, scan_files
from pixfeed.datasets.layouts.known_trees import (
    glimpse,
    has_images,
    paired_subfolder,
    scan_beside,
    subfolders,
    training_ones,
    training_split,
)
from pixfeed.datasets.layouts.lists import scan_list
from pixfeed.datasets.layouts.manifests import scan_csv
from pixfeed.datasets.layouts.pairs import scan_pairs
from pixfeed.datasets.layouts.parts import has_range, parts_in
from pixfeed.datasets.layouts.shards import SHARDS, has_labels, scan_shards
from pixfeed.datasets.naming import PathArg, absolute, existing_folder, is_image, stem
from pixfeed.storage import containers, tree
from pixfeed.storage.remote import scanning

_MANIFESTS = ("train.csv", "train.txt", "labels.csv", "metadata.csv", "metadata.jsonl", "manifest.csv", "list.txt")
_MASK_SUFFIXES = ("_mask", "-mask", ".mask", "_anno", "_seg", "_gt", "_label")


@scanning()
def scan(path: PathArg) -> Dataset:
    """Recognises a list, a table, shards, a glob or a folder's layout, taking the training split of several."""
    path = absolute(path)
    if path.lower().endswith(containers.TABLES):
        return scan_table(path)
    if path.lower().endswith(SHARDS) and (
        has_range(path) or is_glob(path) or (tree.is_file(path) and has_labels(path))
    ):
        return scan_shards(path)
    if is_glob(path) or (is_image(path) and not tree.is_dir(path)):
        return scan_files(path)
    if tree.exists(path) and not tree.is_dir(path):
        return scan_csv(path) if path.lower().endswith((".csv", ".tsv", ".jsonl", ".ndjson")) else scan_list(path)
    return _scan_folder(existing_folder(path), depth=4)


def _scan_folder(folder: str, depth: int) -> Dataset:
    inner = paired_subfolder(folder)
    if (paired := scan_beside(tree.join(folder, inner) if inner else folder)) is not None:
        return paired
    loose = list(glimpse(folder, depth=0))
    inside = [tree.join(folder, name) for name in subfolders(folder)]
    tree.expect_listing(inside)
    filled = list(filter(has_images, inside))
    if not filled and (packed := _scan_packed(folder, inside, len(loose))) is not None:
        return packed
    # A few pictures beside the sub-folders, such as a preview, do not make this a folder of files.
    flat = len(list(islice(chain.from_iterable(map(glimpse, filled)), len(loose) + 1))) <= len(loose)
    split = None if flat else training_split(folder)
    # A manifest knows the labels that a single folder of images cannot show.
    if len(filled) <= 1 or (split and not subfolders(tree.join(folder, split))):
        for name in _MANIFESTS:
            if tree.is_file(manifest := tree.join(folder, name)):
                return scan(manifest)
    if split and depth:
        return _scan_folder(tree.join(folder, split), depth - 1)
    sample = loose if flat else list(glimpse(filled[0], depth=0))
    if _is_episode(sample):
        return (
            scan_pairs(folder, folder, image_suffix="rgb.png", mask_suffix="mask.png")
            if flat
            else scan_episodes(folder)
        )
    if suffix := _mask_suffix(sample):
        return scan_pairs(folder, folder, mask_suffix=suffix)
    if flat:
        return scan_files(folder)
    # A lone sub-folder is a wrapper, such as unpacking an archive leaves, unless it could be a class.
    if len(filled) == 1 and depth and (not sample or tree.split(filled[0])[1].lower() in ("images", "imgs")):
        return _scan_folder(filled[0], depth - 1)
    return scan_classes(folder)


def _scan_packed(folder: str, inside: list[str], loose: int) -> Dataset | None:
    """Tables or shards, here or in the sub-folder that Hugging Face or a split puts them in."""
    if containers.enter(folder)[0]:
        return None
    for place in folder, *(path for path in inside if tree.split(path)[1].lower() in ("data", "train")):
        # Beside images, a table may be about anything.
        if not loose and (tables := training_ones(parts_in(place, containers.TABLES))):
            return scan_table(tables)
        if len(shards := training_ones(parts_in(place, SHARDS))) > loose:
            return scan_shards(shards) if len(shards) > 1 else scan(shards[0])
    return None


def _is_episode(names: list[str]) -> bool:
    return all(any(name.lower().endswith(suffix) for name in names) for suffix in ("rgb.png", "mask.png"))


def _mask_suffix(names: list[str]) -> str | None:
    """The suffix that marks masks among their images, where a fair share of the files pair up by it."""
    stems = set(map(stem, names))
    for suffix in _MASK_SUFFIXES:
        if 4 * sum(name + suffix in stems for name in stems) > len(stems):
            return suffix
    return None
