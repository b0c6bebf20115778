"""What else the sub-folders of a tree can be. They are taken for classes only if nothing here explains them."""

from __future__ import annotations

import re

from pixfeed.datasets.layouts.known_trees import MASK_LIKE, mask_names
from pixfeed.datasets.layouts.split_names import SPLIT, is_split, split_of
from pixfeed.datasets.naming import stem
from pixfeed.datasets.problems import doubt, refusal
from pixfeed.storage import tree

Folders = dict[str, list[str]]  # what `walk` gives

IMAGES = re.compile(r"images?|imgs?|image_2|jpegimages|pngimages|leftimg8bit", re.IGNORECASE)
_ANSWERS = re.compile(r"masks?|labels?|annotations?|gts?|ground[ _-]?truths?|segmentations?", re.IGNORECASE)
_VERSIONS = ({"hr", "lr"}, {"input", "target"}, {"before", "after"}, {"noisy", "clean"}, {"rgb", "depth"})
_COUNTED = r"(?:(?:im|img|image|frame|page|scan|photo|pic|sample)[_-]?)?\d+"
_PARTS = re.compile(r".*ground[ _-]?truth.*|.*images?[ _-]part[ _-]?\d+|(?:train|test|val)[ab]", re.IGNORECASE)
_LISTED = 6


def examine(root: str, folders: Folders) -> None:
    """Raises where the sub-folders cannot be classes, and warns where they may not be."""
    children: dict[str, set[str]] = {}  # the sub-folders of each folder, where they lead to images
    for folder, images in folders.items():
        while images and folder:
            folder, _, name = folder.rpartition("/")
            children.setdefault(folder, set()).add(name)
    tops = sorted(children.pop("", ()))
    _refuse_trees(root, children)
    if cause := _masks_among(root, folders, tops) or _other_meaning(root, folders, tops, children):
        fix = f"If they are classes, call pf.scan_classes({root!r})."
        doubt("unsure-layout", root, f"The folders of {root} were taken for classes, but {cause}.", fix)


def _refuse_trees(root: str, children: dict[str, set[str]]) -> None:
    trees = []
    for folder, names in sorted(children.items()):
        lowered = {name.lower() for name in names}
        voc = "jpegimages" in lowered and (len(names) > 1 or "voc" in folder.lower())
        if voc or "leftimg8bit" in lowered or any(lowered.intersection(mask_names(name)) for name in names):
            trees.append(tree.join(root, folder))
    if trees:
        more = f" and {len(trees) - _LISTED:,} more" * (len(trees) > _LISTED)
        raise refusal(
            f"{root} holds datasets of their own, not classes: {', '.join(trees[:_LISTED])}{more}. "
            f"Scan one, as in pf.scan({trees[0]!r}), and join several with +."
        )


def _masks_among(root: str, folders: Folders, tops: list[str]) -> str | None:
    """A folder that is named for masks, and whose files are named after another folder's."""
    if len(tops) > _LISTED:
        return None
    sources = sorted(tops, key=lambda name: not IMAGES.fullmatch(name))
    for masks in filter(_ANSWERS.fullmatch, tops):
        for images in (name for name in sources if not MASK_LIKE.search(name.lower())):  # "no_mask" is a class
            ours, theirs = _names_in(folders, images), _names_in(folders, masks)
            shared = set(map(stem, ours)).intersection(map(stem, theirs))
            if 2 * len(shared) <= len(theirs):
                continue
            call = f"pf.scan_pairs({tree.join(root, images)!r}, {tree.join(root, masks)!r})"
            # Each class may count its files from 1, and masks are seldom JPEGs.
            counted = ours == theirs and all(re.fullmatch(_COUNTED, name) for name in shared)
            if counted or theirs[0].lower().endswith((".jpg", ".jpeg")):
                return f"{masks} may hold the masks of {images}, which {call} reads"
            raise refusal(
                f"The files in {tree.join(root, masks)} are named after those in {images}, so they are masks and not "
                f"a class. Call {call}, and add any other folder with with_columns and F.Image. "
                f"If they are classes after all, call pf.scan_classes({root!r})."
            )
    return None


def _other_meaning(root: str, folders: Folders, tops: list[str], children: dict[str, set[str]]) -> str | None:
    if len(tops) == 1 and tops[0] in children:
        return f"there is only one, with folders of its own that pf.scan({tree.join(root, tops[0])!r}) looks into"
    for name in tops:
        if IMAGES.fullmatch(name):
            return f"{name} is a usual name for all of a dataset's images, which scan_files or scan_pairs would read"
        if _PARTS.fullmatch(name):
            return f"{name} looks like a part of a dataset, which scan_files, scan_pairs or scan_csv would read"
        # A bare "train" may be a vehicle, and "valid" a verdict.
        if is_split(name) and (not folders[name] or not SPLIT.fullmatch(name.lower())):
            return f"{name} looks like a split, which pf.scan({tree.join(root, name)!r}) reads"
        if "JPEGImages" in children.get(name, ()):
            return f"{name} looks like a Pascal VOC dataset of its own"
        inner = sorted(child for child in children.get(name, ()) if SPLIT.fullmatch(child.lower()))
        if len(set(map(split_of, inner))) > 1:
            return f"{name} holds the splits {inner}, which are now mixed"
    if {name.lower() for name in tops} in _VERSIONS:
        first, second = (set(map(stem, _names_in(folders, name))) for name in tops[:2])
        if first == second:
            return f"{tops[0]} and {tops[1]} hold the same names, which with_columns and F.Image would pair"
    return None


def _names_in(folders: Folders, top: str) -> list[str]:
    inside = (names for folder, names in folders.items() if folder.partition("/")[0] == top)
    return [name[len(top) + 1 :] for names in inside for name in names]
