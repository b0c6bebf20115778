"""Segmentation datasets that keep masks in a well-known place beside their images."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from pixfeed.datasets.dataset import Dataset
from pixfeed.datasets.joining import keyed
from pixfeed.datasets.layouts.listed import line_blocks
from pixfeed.datasets.layouts.pairs import match, paired_table, scan_pairs
from pixfeed.datasets.naming import WHAT_IMAGES_ARE, is_clutter, is_image, stem
from pixfeed.datasets.problems import Report, collecting, refusal
from pixfeed.datasets.walking import images_under
from pixfeed.storage import containers, stores, tree, urls

_IMAGE_WORD = re.compile(r"(?<![a-z])(?:images?|imgs?|rgb|photos|frames|inputs)(?![a-z])")
_MASK_WORDS = (
    *("masks", "mask", "segments", "segmentations", "segmentation", "annotations", "annotation"),
    *("annot", "anno", "ann", "labels", "label", "gt"),
)
_SPECIAL = {"jpegimages": ("segmentationclass",), "leftimg8bit": ("gtfine", "gtcoarse")}
_SPLIT = re.compile(r"train(?:ing)?|val(?:id|idation)?|test(?:ing)?|dev|eval|trainval|train_extra")
_TRAINING = re.compile(r"(?<![a-z])train(?:ing)?(?![a-z]|_extra)")


def subfolders(folder: str) -> list[str]:
    listing, real = tree.list_folder(folder), tree.join(tree.resolve(folder), "")
    links = [
        name for name in listing.links if not real.startswith(tree.join(tree.resolve(real + name), ""))
    ]  # the others loop back
    return sorted(name for name in listing.folders + links if not is_clutter(name))


def glimpse(folder: str, depth: int = 4) -> Iterator[str]:
    """The names of the images in a folder and a few levels below, found only as they are asked for."""
    yield from (name for name in tree.file_names(folder) if is_image(name) and not is_clutter(name))
    for name in subfolders(folder) if depth else ():
        yield from glimpse(tree.join(folder, name), depth - 1)


def has_images(folder: str) -> bool:
    return any(glimpse(folder))


def training_split(folder: str) -> str | None:
    """The sub-folder to take, where the sub-folders are splits."""
    names = subfolders(folder)
    splits = [name for name in names if _SPLIT.fullmatch(name.lower())]
    # A lone "train" among other names is a class, as in a dataset of vehicles.
    if not splits or (len(splits) == 1 and sum(has_images(tree.join(folder, name)) for name in names) > 1):
        return None
    return _training_one(folder, splits)


def scan_beside(folder: str) -> Dataset | None:
    """Takes `folder` as the images, or one split of them, if there are masks in one of the usual places."""
    parent, name = tree.split(folder)
    if masks := _masks_for(parent, name):
        if name.lower() == "jpegimages":
            return _scan_voc(folder, masks)
        if (split := training_split(folder)) and tree.is_dir(tree.join(masks, split)):
            folder, masks = tree.join(folder, split), tree.join(masks, split)
        return scan_guessing_suffixes(folder, masks)
    if (masks := _masks_for(*tree.split(parent))) and tree.is_dir(masks := tree.join(masks, name)):
        return scan_guessing_suffixes(folder, masks) if has_images(masks) else None
    return None


def paired_subfolder(folder: str) -> str | None:
    """The sub-folder of images that has a sub-folder of masks beside it."""
    names = subfolders(folder)
    present = {name.lower() for name in names}
    paired = [name for name in names if present.intersection(_mask_names(name)) and _masks_for(folder, name)]
    return _training_one(folder, paired) if paired else None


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


def _mask_names(name: str) -> Iterator[str]:
    name = name.lower()
    yield from _SPECIAL.get(name, ())
    if _IMAGE_WORD.search(name):
        yield from (_IMAGE_WORD.sub(word, name) for word in _MASK_WORDS)
    if _SPLIT.fullmatch(name):
        yield from (name + joint + word for word in _MASK_WORDS for joint in ("", "_", "-"))


def _masks_for(parent: str, name: str) -> str | None:
    wanted = list(_mask_names(name))
    if not wanted:
        return None
    present = {sibling.lower(): tree.join(parent, sibling) for sibling in _siblings(parent)}
    found = [(mask, present[mask]) for mask in wanted if mask in present]
    # A "labels" or "annotations" folder often holds only text. A "masks" folder counts even when it is empty.
    return next((path for mask, path in found if has_images(path) or re.search("mask|seg|annot$", mask)), None)


def _siblings(parent: str) -> list[str]:
    """Folders and archives. The user did not name `parent`, so a store need not let it be listed."""
    if not urls.is_web(parent):
        with suppress(stores.Forbidden):
            return subfolders(parent) + list(filter(containers.is_container_name, tree.file_names(parent)))
    return []


def training_ones(names: list[str]) -> list[str]:
    return [name for name in names if _TRAINING.search(tree.split(name)[1].lower())] or names


def _training_one(folder: str, names: list[str]) -> str:
    training = training_ones(names)
    if len(training) > 1:
        raise refusal(f"{folder} holds {training}, with no single training split. Pass the path of the one you want.")
    return training[0]


def _scan_voc(images: str, masks: str) -> Dataset:
    """Most VOC photos have no mask, so the training list, or else the masks, say which belong."""
    report = Report(images)
    image_keys, mask_keys = (
        keyed(images_under(images, report), ""),
        keyed(images_under(masks, report), ".png"),
    )
    wanted = set(mask_keys)
    split = tree.join(tree.split(images)[0], "ImageSets", "Segmentation", "train.txt")
    if tree.is_file(split):
        with tree.open_text(split) as text:
            ids = [line.strip() for lines in line_blocks(text, split) for line in lines]
        wanted = {name for name in ids if name and not name.startswith("#")}
        for line, name in enumerate(ids, 1):
            if name in wanted and name not in image_keys and name not in mask_keys:
                path = tree.join(images, f"{name}.jpg")
                cause = f"{path} does not exist (train.txt, line {line})."
                report.add("missing", path, cause, "Restore the file or remove its line.")
    image_keys, mask_keys = ({key: keys[key] for key in keys if key in wanted} for keys in (image_keys, mask_keys))
    pairs = match(images, image_keys, masks, mask_keys, ".png", report)
    report.close(len(pairs), f"Only those with a PNG mask in {masks} count. {WHAT_IMAGES_ARE}")
    return Dataset(paired_table(images, masks, pairs))
