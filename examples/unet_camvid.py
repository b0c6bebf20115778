"""Trains a small U-Net on CamVid, on the CPU, and compares its validation mIoU with a constant prediction's.

    python examples/unet_camvid.py path/to/CamVid

The folder holds train/, trainannot/, val/ and valannot/, with ids 0 to 10 and 11 for void, as SegNet's copy does.
CamVid was labelled by Brostow, Fauqueur and Cipolla's team.
"""

import argparse
from itertools import islice, pairwise
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

import pixfeed as pf
from pixfeed import transforms as T

CLASSES, VOID = 11, 11
NORMALIZE = T.Normalize.preset("imagenet")
TRAINING = [T.RandomScale(0.4, 0.65), T.RandomCrop((96, 128), mask_fill=VOID), T.RandomHorizontalFlip(), NORMALIZE]
VALIDATION = [T.Resize((180, 240)), NORMALIZE]


def two_convolutions(inputs, outputs):
    layers = []
    for channels in inputs, outputs:
        layers += [nn.Conv2d(channels, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self, widths=(16, 24, 32, 48, 64)):
        super().__init__()
        self.down = nn.ModuleList(two_convolutions(*pair) for pair in pairwise((3, *widths)))
        self.up = nn.ModuleList(two_convolutions(wide + narrow, narrow) for wide, narrow in pairwise(widths[::-1]))
        self.classify = nn.Conv2d(widths[0], CLASSES, 1)

    def forward(self, x):
        skips = []
        for block in self.down:
            skips.append(x := block(functional.max_pool2d(x, 2) if skips else x))
        for block, skip in zip(self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([functional.interpolate(x, skip.shape[2:]), skip], 1))
        return self.classify(x)


def train(model, data, steps):
    # Memory in NHWC order, seen as NCHW, is PyTorch's channels_last, which its CPU convolutions prefer.
    loader = pf.Loader(
        data, TRAINING, batch_size=8, shuffle=True, repeat=True, framework="torch", layout="NHWC", cache="memory"
    )
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    for step, batch in enumerate(islice(loader, steps), 1):
        loss = functional.cross_entropy(model(batch["image"].permute(0, 3, 1, 2)), batch["mask"], ignore_index=VOID)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 50 == 0 or step == steps:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
    print(loader.stats()["advice"])


@torch.no_grad()
def confusion_of(model, data):
    """Pixel counts, with a row for each true class and a column for each predicted one."""
    counts = torch.zeros(CLASSES * CLASSES, dtype=torch.int64)
    for images, masks in pf.Loader(data, VALIDATION, batch_size=4, framework="torch", as_tuple=True):
        pairs = masks * CLASSES + model(images).argmax(1)
        counts += pairs[masks != VOID].bincount(minlength=len(counts))
    return counts.view(CLASSES, CLASSES)


def mean_iou(confusion):
    """Over the classes that the truth has."""
    hits, truth = confusion.diag(), confusion.sum(1)
    return (hits / (truth + confusion.sum(0) - hits))[truth > 0].mean().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=1200)
    options = parser.parse_args()
    training, validation = (
        pf.scan_pairs(options.folder / split, options.folder / f"{split}annot") for split in ("train", "val")
    )

    torch.manual_seed(0)
    model = UNet().to(memory_format=torch.channels_last)
    train(model, training, options.steps)

    confusion = confusion_of(model.eval(), validation)
    truth = confusion.sum(1)
    constant = truth[:, None] * functional.one_hot(truth.argmax(), CLASSES)
    print(f"validation mIoU: {mean_iou(confusion):.3f}")
    print(f"best constant prediction: {mean_iou(constant):.3f}")


if __name__ == "__main__":
    main()
