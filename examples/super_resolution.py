"""Learns a filter that enlarges images four times, from pairs whose crops must cover the same ground.

    python examples/super_resolution.py small large

Each file in `large` has the name of one in `small`, and four times its height and width.
"""

import argparse

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import pixfeed as pf
from pixfeed import fields as F
from pixfeed import transforms as T

SCALE, CROP = 4, 24


def patches(batch):
    """Each 5x5 neighbourhood of the small images, and the 4x4 block of the large ones under its middle."""
    small = sliding_window_view(batch["image"], (5, 5), axis=(2, 3)).reshape(-1, 25)
    blocks = batch["large"].reshape(-1, CROP, SCALE, CROP, SCALE).swapaxes(2, 3)
    return small, blocks[:, 2:-2, 2:-2].reshape(-1, SCALE**2)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("small")
    parser.add_argument("large")
    arguments = parser.parse_args()
    data = pf.scan_files(arguments.small).with_columns(large=F.Image(arguments.large, scale=SCALE))

    steps = [T.RandomCrop(CROP), T.RandomHorizontalFlip(), T.RandomRotate90(), T.Normalize(0)]
    train, test = (
        pf.Loader(part, steps, batch_size=64, shuffle=True, repeat=True, layout="NCHW").batch_at(0, 0)
        for part in data.split((0.75, 0.25))
    )
    weights = np.linalg.lstsq(*patches(train))[0]
    small, large = patches(test)
    learnt, repeated = (-10 * np.log10(np.mean((guess - large) ** 2)) for guess in (small @ weights, small[:, 12:13]))
    print(f"PSNR {learnt:.2f} dB; repeating each pixel gives {repeated:.2f} dB")


if __name__ == "__main__":
    main()
