"""Draws a small segmentation dataset, so that the demo needs no download."""

from __future__ import annotations

import random
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from pixfeed.storage.atomic import whole_file

GROUND, SUN, HOUSE, TREE = 1, 2, 3, 4  # the sky is 0


def draw_scene(seed: int, height: int = 360, width: int = 480) -> tuple[Image.Image, Image.Image]:
    chance = random.Random(seed)
    sky = np.linspace((60, 120, 220), (210, 230, 250), height)[:, None].repeat(width, 1) * chance.uniform(0.7, 1)
    image, mask = Image.fromarray(sky.astype(np.uint8)), Image.new("L", (width, height))

    def shape(kind: str, points: list[int], color: tuple[int, int, int], label: int) -> None:
        shade = chance.uniform(0.75, 1)
        getattr(ImageDraw.Draw(image), kind)(points, tuple(int(value * shade) for value in color))
        getattr(ImageDraw.Draw(mask), kind)(points, label)

    horizon, x, y = height // 2 + chance.randint(-30, 30), chance.randrange(width), chance.randrange(height // 4)
    shape("ellipse", [x - 30, y, x + 30, y + 60], (255, 230, 90), SUN)
    shape(
        "polygon",
        [0, horizon, width, horizon + chance.randint(-25, 25), width, height, 0, height],
        (130, 180, 90),
        GROUND,
    )
    for y in sorted(chance.randint(horizon + 25, height) for _ in range(7)):
        x, half = chance.randrange(width), 14 + (y - horizon) // 6
        if chance.random() < 0.4:
            shape("rectangle", [x - half, y - 3 * half // 2, x + half, y], (235, 220, 190), HOUSE)
            eaves = y - 3 * half // 2
            shape("polygon", [x - half - 6, eaves, x, eaves - half, x + half + 6, eaves], (190, 70, 50), HOUSE)
        else:
            shape("rectangle", [x - half // 6, y - half, x + half // 6, y], (110, 75, 45), TREE)
            shape("ellipse", [x - half, y - 3 * half, x + half, y - half + 4], (40, 120, 55), TREE)
    grain = np.random.default_rng(seed).normal(0, 4, (height, width, 1))
    return Image.fromarray(np.clip(np.asarray(image) + grain, 0, 255).astype(np.uint8)), mask


def save_scenes(folder: Path, count: int) -> None:
    """As images/*.jpg and masks/*.png. Files that are there already are kept."""
    for number in range(count):
        paths = folder / f"images/scene{number:03}.jpg", folder / f"masks/scene{number:03}.png"
        if not all(path.exists() for path in paths):
            for path, picture in zip(paths, draw_scene(number), strict=True):
                with whole_file(path, make_folder=True) as file:
                    picture.save(file, "JPEG" if path.suffix == ".jpg" else "PNG", quality=90)
