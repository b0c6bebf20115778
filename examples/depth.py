"""Learns depth from colour, with the depth maps as a dense field that is NaN wherever a step pads.

    python examples/depth.py images depth --out predicted

`depth` has a 16-bit PNG, a float TIFF or a .npy file for each image, by the same name. Zero means "not measured".
"""

import argparse

import numpy as np

import pixfeed as pf
from pixfeed import fields as F
from pixfeed import transforms as T


def features(images):
    return np.concatenate([images, images**2, np.ones_like(images[..., :1])], axis=3)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("images")
    parser.add_argument("depth")
    parser.add_argument("--out", default="predicted")
    arguments = parser.parse_args()
    data = pf.scan_files(arguments.images).with_columns(depth=F.Dense(arguments.depth, fill=np.nan))

    normalize = T.Normalize.preset("imagenet")
    steps = [T.RandomCrop(96), T.RandomRotation(5), T.RandomHorizontalFlip(), normalize]
    batch = pf.Loader(data, steps, batch_size=32, shuffle=True, repeat=True).batch_at(0, 0)
    known = batch["depth"] > 0  # false for NaN too
    weights = np.linalg.lstsq(features(batch["image"])[known], batch["depth"][known])[0]
    mean = batch["depth"][known].mean()

    errors = []
    with pf.Writer(arguments.out, suffix=".npy") as writer:
        for batch in pf.Loader(data, [normalize]):
            predicted, known = features(batch["image"]) @ weights, batch["depth"] > 0
            writer.write(batch, predicted)
            errors.append([abs(guess - batch["depth"])[known].mean() for guess in (predicted, mean)])
    print("mean error {:.1f}; the mean depth everywhere gives {:.1f}".format(*np.mean(errors, axis=0)))


if __name__ == "__main__":
    main()
