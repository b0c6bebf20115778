"""The benchmark's workloads, and data for them."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Workload:
    """classify: random resized crop, flip. infer: plain resize, float16 NHWC. segment: scale, crop or pad, flip."""

    name: str
    kind: str
    folder: str
    batch_size: int
    size: tuple[int, int]
    scale: tuple[float, float] = (1, 1)
    images: list[str] = field(default_factory=list)
    masks: list[str] = field(default_factory=list)


WORKLOADS = [
    Workload("classify", "classify", "photos", 50, (224, 224)),
    Workload("infer", "infer", "photos", 50, (224, 224)),
    Workload("seg-jpeg", "segment", "voc", 16, (321, 321), (0.5, 1.5)),
    Workload("seg-png", "segment", "camvid", 16, (321, 321), (0.5, 1.5)),
    Workload("seg-large", "segment", "street", 4, (512, 1024), (0.5, 2.0)),
]


def workloads_in(folder):
    """All five where `folder` has the four subfolders that `generate` makes; else those that fit its dataset."""
    import pixfeed as pf

    def filled(workload, path):
        dataset = pf.scan(path)
        rows = [dataset[row] for row in range(min(len(dataset), 2000))]
        rows *= -(-8 * workload.batch_size // len(rows))
        masks = [row["mask_path"] for row in rows if "mask_path" in row]
        return replace(workload, folder=str(path), images=[row["path"] for row in rows], masks=masks)

    if all(Path(folder, workload.folder).is_dir() for workload in WORKLOADS):
        return [filled(workload, Path(folder, workload.folder)) for workload in WORKLOADS]
    segment = filled(replace(WORKLOADS[2], name="segment"), folder)
    return [segment] if segment.masks else [filled(workload, folder) for workload in WORKLOADS[:2]]


def texture(rng, height, width):
    """Noise at every scale, which costs a codec about what a photo does."""
    total = np.full((height, width, 3), 128, np.float32)
    for step in 1, 2, 4, 8, 16, 32, 64, 128:
        coarse = rng.normal(128, 30, (height // step + 1, width // step + 1, 3 if step > 2 else 1))
        layer = Image.fromarray(coarse.clip(0, 255).astype(np.uint8).squeeze()).resize((width, height), Image.BICUBIC)
        total += (np.atleast_3d(layer) - np.float32(128)) * (0.15 * step**0.35)
    return Image.fromarray(total.clip(0, 255).astype(np.uint8))


def generate(root, scale=1.0):
    rng = np.random.default_rng(0)
    kinds = [("photos", 200, 375, 500, "jpg"), ("voc", 64, 375, 500, "jpg")]
    kinds += [("camvid", 64, 360, 480, "png"), ("street", 16, 1024, 2048, "png")]
    for name, count, height, width, suffix in kinds:
        for number in range(max(int(count * scale), 2)):
            pictures = {f"class{number % 2}" if name == "photos" else "images": texture(rng, height, width)}
            if name != "photos":
                ids = Image.fromarray(rng.integers(0, 12, (9, 12), np.uint8))
                pictures["masks"] = ids.resize((width, height), Image.NEAREST)
            for part, picture in pictures.items():
                path = Path(root, name, part, f"{number:03}.{'png' if part == 'masks' else suffix}")
                path.parent.mkdir(parents=True, exist_ok=True)
                picture.save(path, quality=92)
