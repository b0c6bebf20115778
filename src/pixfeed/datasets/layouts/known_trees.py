"""Segmentation datasets that keep masks in a well-known place beside their images."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from pixfeed.datasets.dataset import Dataset
from pixfeed.datasets.layouts.files import scan_files
from pixfeed.datasets.layouts.pairs import scan_pairs
from pixfeed.datasets.layouts.peeking import glimpse, has_images, subfolders
from pixfeed.datasets.layouts.split_names import SPLIT, SplitChoice, is_split, split_of
from pixfeed.datasets.layouts.voc import scan_voc_masks
from pixfeed.datasets.naming import stem
from pixfeed.datasets.problems import Report, collecting, doubt, refusal
from pixfeed.datasets.walking import images_under
from pixfeed.storage import containers, stores, tree, urls

MASK_LIKE = re.compile(r"mask|label|annot|manual|truth|(?<![a-z])(?:seg(?:s|ments?|mentations?)?|gts?|ann)(?![a-z])")

_IMAGE_WORD = re.compile(r"(?<![a-z])(?:images?|imgs?|rgb|photos|frames|inputs)(?![a-z])")
_MASK_WORDS = (
    *("masks", "mask", "segments", "segmentations", "segmentation", "annotations", "annotation"),
    *("annot", "anno", "ann", "labels", "label", "gt"),
)
_SPECIAL = {"jpegimages": ("segmentationclass",), "leftimg8bit": ("gtfine", "gtcoarse")}
_NAMES_COMPARED = 20


def scan_known_tree(folder: str, names: list[str], choice: SplitChoice) -> Dataset | None:
    """`folder` is the tree, its folder of images or one split of those. `names` are its sub-folders."""
    present = {name.lower() for name in names}
    paired = [name for name in names if present.intersection(mask_names(name)) and _masks_for(folder, name)]
    if not paired:
        found = _scan_beside(folder, choice)
        return _scan_unpacked_cityscapes(folder, names, choice) if found is None else found
    if not any(map(split_of, paired)):
        return _scan_beside(tree.join(folder, SplitChoice(None).take(folder, paired)), choice)
    bare = [name for name in names if is_split(name) and name not in paired and not MASK_LIKE.search(name.lower())]
    asked = choice.pending
    if (name := choice.take(folder, paired + bare * asked)) in bare:
        return _without_masks(tree.join(folder, name))
    if not asked and split_of(name) != "train" and (training := [one for one in bare if split_of(one) == "train"]):
        cause = f"{tree.join(folder, training[0])} has no masks, so the rows come from {name}."
        doubt("unsure-layout", folder, cause, f"If that is right, pass split={name!r}.")
    return _scan_beside(tree.join(folder, name), choice)


def split_folders(folder: str, names: list[str]) -> list[str]:
    """The sub-folders that have just the name of a split."""
    splits = [name for name in names if SPLIT.fullmatch(name.lower())]
    # A lone "train" among other names is a class, as in a dataset of vehicles.
    if len(splits) == 1 and sum(has_images(tree.join(folder, name)) for name in names) > 1:
        return []
    return splits


def _scan_beside(folder: str, choice: SplitChoice) -> Dataset | None:
    """Takes `folder` as the images, or one split of them, if there are masks in one of the usual places."""
    parent, name = tree.split(folder)
    if places := _masks_for(parent, name):
        if name.lower() == "jpegimages":
            return scan_voc_masks(folder, places[0], choice)
        names, asked = subfolders(folder), choice.pending
        splits = split_folders(folder, names) or list(filter(is_split, names)) * asked
        if splits:
            split = choice.take(folder, splits)
            if place := _holding(places, split):
                return _scan_paired(folder, place, split)
            if asked:
                return _without_masks(tree.join(folder, split))
        return _scan_paired(folder, places[0], "")
    if (place := _holding(_masks_for(*tree.split(parent)), name)) and has_images(tree.join(place, name)):
        return _scan_paired(parent, place, name)
    return None


def _holding(places: list[str], split: str) -> str | None:
    return next((place for place in places if tree.is_dir(tree.join(place, split))), None)


def _scan_unpacked_cityscapes(folder: str, names: list[str], choice: SplitChoice) -> Dataset | None:
    """Each zip in a folder of its own: leftImg8bit_trainvaltest/leftImg8bit and gtFine_trainvaltest/gtFine."""

    def parts(kind: str) -> list[str]:
        outer = (tree.join(folder, name) for name in names if name.lower().startswith(kind.lower()))
        return [inner if tree.is_dir(inner := tree.join(path, kind)) else path for path in outer]

    places = parts("gtFine") + parts("gtCoarse")
    splits = [tree.join(part, name) for part in parts("leftImg8bit") for name in subfolders(part) if is_split(name)]
    if not places or not splits:
        return None
    images = choice.take(folder, splits)
    split = tree.split(images)[1]
    place = _holding(places, split)
    return scan_guessing_suffixes(images, tree.join(place, split)) if place else _without_masks(images)


def _without_masks(images: str) -> Dataset:
    if split_of(images) != "test":  # whose masks publishers hold back
        cause = f"{images} has no masks, though other splits do."
        doubt("unsure-layout", images, cause, f"If that is right, call pf.scan_files({images!r}).")
    return scan_files(images)


def _scan_paired(images: str, masks: str, split: str) -> Dataset:
    data = scan_guessing_suffixes(*(tree.join(path, split) if split else path for path in (images, masks)))
    if rivals := _rivals(data, images, masks, split):
        table = data._table
        taken = table.files["mask"].root
        cause = f"The masks were taken from {taken}, but {' and '.join(rivals)} could hold them too."
        fix = f"Choose with pf.scan_pairs({table.root!r}, masks), and mask_suffix= if the names differ."
        doubt("unsure-layout", taken, cause, fix)
    return data


def _rivals(data: Dataset, images: str, masks: str, split: str) -> list[str]:
    """The other folders that are named like masks, and whose files are named after these images."""
    parent, own = tree.split(images)
    if own.lower() in _SPECIAL:  # these datasets' other folders are known
        return []
    names = _siblings(parent)
    spoken_for = {mask for name in names if name != own for mask in mask_names(name)}.difference(mask_names(own))
    likely = [
        tree.join(parent, name, split).rstrip("/")
        for name in names
        if MASK_LIKE.search(name.lower())
        and name.lower() not in spoken_for
        and name not in (own, tree.split(masks)[1])
        and not containers.is_container_name(name)
        and SPLIT.findall(name.lower()) in ([], SPLIT.findall(own.lower()))
    ]
    if not (likely := list(filter(tree.is_dir, likely))):
        return []
    ours = {_leading_id(tree.split(name)[1]) for name in data._table.names(np.arange(len(data)))}
    return [path for path in likely if ours.intersection(map(_leading_id, islice(glimpse(path), _NAMES_COMPARED)))]


def _leading_id(name: str) -> str:
    """Such as "21", for both 21_training.tif and 21_manual1.gif."""
    found = re.match(r"\D*\d+|[^_]+", stem(name))
    return found[0] if found else name


def scan_guessing_suffixes(images: str, masks: str) -> Dataset:
    image_stems, mask_stems = _stems(images), _stems(masks)
    if any(name.endswith("_leftImg8bit") for name in image_stems):
        endings = [f"_{kind}_{ids}" for kind in ("gtFine", "gtCoarse") for ids in ("labelTrainIds", "labelIds")]
        ending = next((ending for ending in endings if any(name.endswith(ending) for name in mask_stems)), endings[1])
        return scan_pairs(images, masks, image_suffix="_leftImg8bit", mask_suffix=ending)
    for image_suffix in dict.fromkeys(["", _shared_ending(image_stems)]):
        keys = {name.removesuffix(image_suffix) for name in image_stems}
        # What each mask's name adds to the longest image name that starts it.
        added = Counter(
            next((name[cut:] for cut in range(len(name), 0, -1) if name[:cut] in keys), None) for name in mask_stems
        )
        ranked = [(ending, count) for ending, count in added.most_common() if ending is not None]
        if not ranked:
            continue
        (mask_suffix, count), rivals = ranked[0], ranked[1:]
        if added[""] == count:
            mask_suffix = ""
        elif rivals and rivals[0][1] == count:
            raise refusal(
                f"The masks in {masks} end in both {mask_suffix!r} and {rivals[0][0]!r}. "
                "Choose one with scan_pairs(images, masks, mask_suffix=...)."
            )
        return scan_pairs(images, masks, image_suffix=image_suffix, mask_suffix=mask_suffix)
    return scan_pairs(images, masks)


def _stems(folder: str) -> list[str]:
    with collecting():  # the scan proper reports these problems
        return [stem(name) for name in images_under(folder, Report(folder))]


def _shared_ending(stems: list[str]) -> str:
    found = re.search(r"[_.-][A-Za-z]+$", stems[0]) if stems else None
    return found[0] if found and all(name.endswith(found[0]) for name in stems) else ""


def mask_names(name: str) -> Iterator[str]:
    name = name.lower()
    yield from _SPECIAL.get(name, ())
    if _IMAGE_WORD.search(name):
        yield from (_IMAGE_WORD.sub(word, name) for word in _MASK_WORDS)
    if SPLIT.fullmatch(name):
        yield from (name + joint + word for word in _MASK_WORDS for joint in ("", "_", "-"))


def _masks_for(parent: str, name: str) -> list[str]:
    """The folders that are named as the masks of `name`, the likeliest first."""
    wanted = list(mask_names(name))
    if not wanted:
        return []
    present = {sibling.lower(): tree.join(parent, sibling) for sibling in _siblings(parent)}
    found = [(mask, present[mask]) for mask in wanted if mask in present]
    # A "labels" or "annotations" folder often holds only text. A "masks" folder counts even when it is empty.
    return [path for mask, path in found if re.search("mask|seg|annot$", mask) or has_images(path)]


def _siblings(parent: str) -> list[str]:
    """Folders and archives. The user did not name `parent`, so a store need not let it be listed."""
    if not urls.is_web(parent) or containers.enter(parent)[0]:
        with suppress(stores.Forbidden):
            return subfolders(parent) + list(filter(containers.is_container_name, tree.file_names(parent)))
    return []
