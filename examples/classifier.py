"""Trains a small PyTorch classifier on a folder with one subfolder for each class.

    python examples/classifier.py path/to/photos --checkpoint run.pt

Stop it at any time: the same command goes on from the last checkpoint, with the batches that it would have seen.
"""

import argparse
from itertools import pairwise
from pathlib import Path

import torch
from torch import nn

import pixfeed as pf
from pixfeed import transforms as T

SIZE = 64
NORMALIZE = T.Normalize.preset("imagenet")
TRAINING = [T.RandomResizedCrop(SIZE, scale=(0.35, 1)), T.RandomHorizontalFlip(), NORMALIZE]
VALIDATION = [T.Resize(SIZE * 8 // 7), T.CenterCrop(SIZE), NORMALIZE]
STEPS_BETWEEN_CHECKPOINTS = 100


def network(classes):
    layers = []
    for inputs, outputs in pairwise((3, 16, 32, 64, 128)):
        layers += [nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, classes))


@torch.no_grad()
def accuracy(model, loader):
    return sum((model(images).argmax(1) == labels).sum().item() for images, labels in loader) / len(loader.dataset)


def save(parts, file):
    if file:
        unfinished = file.with_name(f"{file.name}.partial")
        torch.save({name: part.state_dict() for name, part in parts.items()}, unfinished)
        unfinished.replace(file)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--checkpoint", type=Path)
    options = parser.parse_args()

    data = pf.scan_classes(options.folder)
    training, validation = data.split([0.8, 0.2], by="label")
    shared = {"batch_size": options.batch_size, "framework": "torch", "device": options.device, "as_tuple": True}
    loader = pf.Loader(training, TRAINING, shuffle=True, **shared)
    held_out = pf.Loader(validation, VALIDATION, **shared)

    torch.manual_seed(0)
    model = network(len(data.classes)).to(options.device)
    optimizer = torch.optim.AdamW(model.parameters(), 0.003)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    if options.checkpoint and options.checkpoint.exists():
        for name, state in torch.load(options.checkpoint, map_location="cpu").items():
            parts[name].load_state_dict(state)

    for epoch in range(loader.state_dict()["epoch"], options.epochs):
        model.train()
        for step, (images, labels) in enumerate(loader, 1):
            loss = nn.functional.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if step % STEPS_BETWEEN_CHECKPOINTS == 0:
                save(parts, options.checkpoint)
        save(parts, options.checkpoint)
        print(f"epoch {epoch + 1}: validation accuracy {accuracy(model.eval(), held_out):.3f}", flush=True)


if __name__ == "__main__":
    main()
