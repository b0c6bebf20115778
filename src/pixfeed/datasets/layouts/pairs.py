"""Two trees, of images and of masks, joined by name."""

from __future__ import annotations

from pixfeed.datasets.dataset import Dataset
from pixfeed.datasets.joining import KEEP_ONE_TWIN, Keyed, keyed
from pixfeed.datasets.naming import WHAT_IMAGES_ARE, PathArg, existing_folder, stem, without_suffix
from pixfeed.datasets.problems import Report, refusal
from pixfeed.datasets.table import Paths, Table
from pixfeed.datasets.text import Text
from pixfeed.datasets.walking import images_under
from pixfeed.storage import tree
from pixfeed.storage.remote import scanning


@scanning()
def scan_pairs(images: PathArg, masks: PathArg, *, image_suffix: str = "", mask_suffix: str = "") -> Dataset:
    """Pairs `images/<name><image_suffix>.*` with `masks/<name><mask_suffix>.*`, at any depth.

    The two may be one folder if the suffixes differ. Files that lack the suffix are left out.
    """
    images, masks = existing_folder(images), existing_folder(masks)
    report = Report(images)
    real_images, real_masks = tree.resolve(images), tree.resolve(masks)
    if real_images == real_masks:
        image_keys, mask_keys = keyed_apart(images_under(images, report), image_suffix, mask_suffix)
    else:
        # Either tree may lie inside the other.
        to_masks, to_images = tree.relative(real_masks, real_images), tree.relative(real_images, real_masks)
        image_keys = keyed(images_under(images, report, lambda folder: folder != to_masks), image_suffix)
        mask_keys = keyed(images_under(masks, report, lambda folder: folder != to_images), mask_suffix)
    wanted = f"Names must end in {image_suffix!r} (image_suffix=). " if image_suffix else ""
    pairs = match(images, image_keys, masks, mask_keys, mask_suffix, report) if image_keys else []
    report.close(len(pairs), wanted + WHAT_IMAGES_ARE)
    return Dataset(paired_table(images, masks, pairs, image_suffix))


def keyed_apart(names: list[str], image_suffix: str, mask_suffix: str) -> tuple[Keyed, Keyed]:
    """Tells images from masks in one tree. A name that fits both suffixes goes to the more exact."""
    if image_suffix == mask_suffix:
        raise refusal(
            f"Images and masks share a folder and the suffix {mask_suffix!r}, so they cannot be told apart. "
            'Pass a mask_suffix= such as "_mask" or ".png".'
        )
    first, second = sorted(
        [image_suffix, mask_suffix], key=lambda suffix: (len(stem(suffix)), len(suffix)), reverse=True
    )
    exact = keyed(names, first)
    rest = keyed((name for name in names if without_suffix(name, first) is None), second)
    return (exact, rest) if first == image_suffix else (rest, exact)


def match(
    images: str, image_keys: Keyed, masks: str, mask_keys: Keyed, mask_suffix: str, report: Report
) -> list[tuple[str, str]]:
    """The (image, mask) names that pair one to one. The others are reported."""
    unpaired = "Add or remove files so that each has a partner, or say how names differ with mask_suffix= "
    unpaired += "and image_suffix=."
    pairs = []
    for key in {**image_keys, **mask_keys}:
        its_images, its_masks = image_keys.get(key, []), mask_keys.get(key, [])
        if len(its_images) == len(its_masks) == 1:
            pairs.append((its_images[0], its_masks[0]))
        elif len(its_images) > 1 or len(its_masks) > 1:
            for root, names in (images, its_images), (masks, its_masks):
                if len(names) > 1:
                    twins = [tree.join(root, name) for name in names]
                    report.add("twin", twins[0], f"{' and '.join(twins)} have the same name.", KEEP_ONE_TWIN)
        elif its_images:
            path = tree.join(images, its_images[0])
            tried = tree.join(masks, key + mask_suffix) + (".*" if stem(mask_suffix) == mask_suffix else "")
            report.add("orphan", path, f"{path} has no mask (looked for {tried}).", unpaired)
        else:
            path = tree.join(masks, its_masks[0])
            report.add("orphan", path, f"{path} has no image.", "Add the image, or remove the mask.", of_mask=True)
    return pairs


def paired_table(images: str, masks: str, pairs: list[tuple[str, str]], image_suffix: str = "") -> Table:
    image_names, mask_names = (Text.of([pair[side] for pair in pairs]) for side in (0, 1))
    return Table({"image": Paths(images, image_names), "mask": Paths(masks, mask_names)}, image_suffix=image_suffix)
