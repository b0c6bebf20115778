"""Pascal VOC's segmentation data: JPEGImages, SegmentationClass, and lists of ids in ImageSets."""

from __future__ import annotations

from pixfeed.datasets.dataset import Dataset
from pixfeed.datasets.joining import keyed
from pixfeed.datasets.layouts.files import scan_files
from pixfeed.datasets.layouts.listed import line_blocks
from pixfeed.datasets.layouts.pairs import match, paired_table, skipping_call
from pixfeed.datasets.layouts.split_names import SplitChoice, split_of
from pixfeed.datasets.naming import WHAT_IMAGES_ARE, is_clutter
from pixfeed.datasets.problems import Report
from pixfeed.datasets.walking import images_under
from pixfeed.storage import tree


def scan_voc_masks(images: str, masks: str, choice: SplitChoice) -> Dataset:
    """Most VOC photos have no mask, so the split's list, or else the masks, say which belong."""
    file = _list_of_ids(tree.join(tree.split(images)[0], "ImageSets", "Segmentation"), choice)
    report = Report(images)
    image_keys, mask_keys = keyed(images_under(images, report), ""), keyed(images_under(masks, report), ".png")
    wanted = set(mask_keys)
    if file:
        with tree.open_text(file) as text:
            ids = [line.strip() for lines in line_blocks(text, file) for line in lines]
        wanted = {name for name in ids if name and not name.startswith("#")}
        for line, name in enumerate(ids, 1):
            if name in wanted and name not in image_keys and name not in mask_keys:
                path = tree.join(images, f"{name}.jpg")
                cause = f"{path} does not exist ({tree.split(file)[1]}, line {line})."
                report.add("missing", path, cause, "Restore the file, or put # before its line.")
    if split_of(file or "") == "test" and wanted and wanted.isdisjoint(mask_keys) and wanted.issubset(image_keys):
        return scan_files([tree.join(images, name) for key in sorted(wanted) for name in image_keys[key]])
    for key, names in image_keys.items():
        if key not in wanted:
            report.leave_out("another split" if key in mask_keys else "no mask", images, names)
    image_keys, mask_keys = ({key: keys[key] for key in keys if key in wanted} for keys in (image_keys, mask_keys))
    call = skipping_call("scan_pairs", images, masks, mask_suffix=".png")
    pairs = match(images, image_keys, masks, mask_keys, ".png", report, call)
    alone = f"pf.scan_files({images!r}) reads the images alone."
    report.close(len(pairs), f"Only those with a PNG mask in {masks} count; {alone} {WHAT_IMAGES_ARE}")
    return Dataset(paired_table(images, masks, pairs).leaving_out(report.left_out))


def _list_of_ids(folder: str, choice: SplitChoice) -> str | None:
    if choice.pending:
        names = sorted(name for name in tree.file_names(folder) if name.endswith(".txt") and not is_clutter(name))
        return tree.join(folder, choice.take(tree.split(tree.split(folder)[0])[0], names))
    # Where a folder above was chosen as the split, the list of the same name goes with it.
    files = (tree.join(folder, f"{name}.txt") for name in (choice.wanted, "train") if name)
    return next(filter(tree.is_file, files), None)
