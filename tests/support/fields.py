"""A dataset with one field of each kind."""

import numpy as np

import pixfeed as pf
from pixfeed import fields as F
from support import blobs, noise, pairs, save

NAMES = ("image", "mask", "after", "large", "parts", "depth")


def with_fields(folder, sizes, root=None):
    """`root` stands for the folder in the scans, as an archive of it does."""
    pairs(folder, sizes)
    for number, (height, width) in enumerate(sizes):
        save(folder / f"after/{number:03}.jpg", noise(height, width, seed=50 + number))
        save(folder / f"large/{number:03}.png", noise(height, width, seed=number).repeat(2, 0).repeat(2, 1))
        save(folder / f"parts/{number:03}.png", blobs(height, width, (0, 3, 400), 70 + number))
        save(folder / f"depth/{number:03}_d.png", noise(height, width, 0, np.uint16, number))
    return scan_fields(root or folder)


def scan_fields(root):
    return pf.scan_pairs(root / "images", root / "masks").with_columns(
        after=F.Image(root / "after"),
        large=F.Image(root / "large", scale=2),
        parts=F.Mask(root / "parts"),
        depth=F.Dense(root / "depth", suffix="_d", fill=-1),
    )
