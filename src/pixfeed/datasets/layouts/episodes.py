"""The layout `root/<episode>/<frame>rgb.png`."""

from __future__ import annotations

from dataclasses import replace

from pixfeed.datasets.dataset import Dataset
from pixfeed.datasets.layouts.pairs import keyed_apart, match, paired_table
from pixfeed.datasets.naming import PathArg, existing_folder, natural
from pixfeed.datasets.problems import Report
from pixfeed.datasets.text import Text
from pixfeed.datasets.walking import walk
from pixfeed.storage.remote import scanning


@scanning()
def scan_episodes(root: PathArg, *, image_suffix: str = "rgb.png", mask_suffix: str = "mask.png") -> Dataset:
    """One folder of frames and masks for each episode, both in natural order, with an `episode` column."""
    root = existing_folder(root)
    report = Report(root)
    folders = walk(root, report)
    pairs: list[tuple[str, str]] = []
    episodes: list[str] = []
    for folder in sorted(filter(None, folders), key=natural):
        frames, masks = keyed_apart(sorted(folders[folder], key=natural), image_suffix, mask_suffix)
        matched = match(root, frames, root, masks, mask_suffix, report)
        pairs += matched
        episodes += [folder] * len(matched)
    report.close(
        len(pairs),
        f"Expected <episode>/<frame>{image_suffix} there, each beside its <frame>{mask_suffix}. "
        "Pass image_suffix= and mask_suffix= for other names.",
    )
    return Dataset(replace(paired_table(root, root, pairs, image_suffix), columns={"episode": Text.of(episodes)}))
