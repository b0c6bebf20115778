"""Finding the images under a folder."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from pixfeed.datasets.naming import is_clutter, is_image
from pixfeed.datasets.problems import Report
from pixfeed.storage import tree


def walk(root: str, report: Report, enter: Callable[[str], bool] = lambda _: True) -> dict[str, list[str]]:
    """Maps each folder, relative to `root`, to its images' sorted paths, also relative to `root`.

    Links are followed, but a folder is visited once, under its real name where that is in the tree.
    """
    real_root = tree.resolve(root)
    found: dict[str, list[str]] = {}
    seen: set[str] = set()
    queue = deque([("", real_root)])
    while queue:
        folder, real = queue.popleft()
        leads_above_root = bool(folder) and real_root.startswith(tree.join(real, ""))
        if real in seen or leads_above_root:
            continue
        seen.add(real)
        listing = tree.list_folder(tree.join(root, folder))
        start = f"{folder}/" if folder else ""
        found[folder] = [start + name for name in _images(listing.files)]
        for name in _images(listing.broken):
            path = tree.join(root, start + name)
            report.add("missing", path, f"{path} is a link that leads nowhere.", "Mend or remove the link.")
        inner = [name for name in sorted(listing.folders) if not is_clutter(name) and enter(start + name)]
        tree.expect_listing(tree.join(root, start + name) for name in inner)
        queue.extendleft((start + name, tree.join(real, name)) for name in inner)
        for name in sorted(listing.links):
            if not is_clutter(name) and enter(start + name):
                queue.append((start + name, tree.resolve(tree.join(real, name))))
    return dict(sorted(found.items()))


def images_under(root: str, report: Report, enter: Callable[[str], bool] = lambda _: True) -> list[str]:
    return sorted(name for names in walk(root, report, enter).values() for name in names)


def _images(names: list[str]) -> list[str]:
    return sorted(name for name in names if is_image(name) and not is_clutter(name))
