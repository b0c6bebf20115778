"""Learns where two aerial photos of one place differ: two images and one mask in each sample.

    python examples/change_detection.py LEVIR-CD/train --out changes

The folder has A/ (before), B/ (after) and label/, as LEVIR-CD does. The model is linear in each pixel's colours.
"""

import argparse
from pathlib import Path

import numpy as np

import pixfeed as pf
from pixfeed import fields as F
from pixfeed import transforms as T


def features(batch):
    before, after = batch["image"], batch["after"]
    return np.concatenate([before, after, abs(after - before), np.ones_like(before[..., :1])], axis=3)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", default="changes")
    folder, out = vars(parser.parse_args()).values()
    data = pf.scan_pairs(folder / "A", folder / "label").with_columns(after=F.Image(folder / "B"))

    values = [T.MaskBinary(), T.Normalize.preset("imagenet")]
    moves = [T.RandomCrop(128), T.RandomRotate90(), T.RandomHorizontalFlip()]
    steps = [*moves, T.Only(["after"], [T.ColorJitter(0.1)]), *values]
    loader = pf.Loader(data, steps, batch_size=16, shuffle=True, repeat=True)
    batches = [loader.batch_at(0, step) for step in range(4)]
    x = np.concatenate([features(batch).reshape(-1, 10) for batch in batches])
    y = np.concatenate([batch["mask"].ravel() for batch in batches])
    weights = np.linalg.lstsq(x, y.astype(np.float32))[0]
    threshold = np.quantile(x @ weights, 1 - y.mean())

    both = either = changed = pixels = 0
    with pf.Writer(out) as writer:
        for batch in pf.Loader(data, values):
            predicted, truth = features(batch) @ weights > threshold, batch["mask"] == 1
            writer.write(batch, predicted.astype(np.uint8))
            both, either = both + (predicted & truth).sum(), either + (predicted | truth).sum()
            changed, pixels = changed + truth.sum(), pixels + truth.size
    print(f"IoU {both / either:.3f}; calling every pixel changed gives {changed / pixels:.3f}")


if __name__ == "__main__":
    main()
