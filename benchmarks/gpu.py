"""Times a ResNet-50 training step fed by pixfeed, by DataLoader with pin_memory, and from a batch already on the GPU.

    python benchmarks/gpu.py path/to/photos

Both loaders make a random resized crop, flip and normalise. A small folder is repeated, so its files come from the
page cache. The aim for pixfeed is to be within 3% of the batch that is already there.
"""

import argparse
import itertools
import json
import statistics
import sys
import time
from pathlib import Path

import torch
import torchvision
from PIL import Image
from torchvision.transforms import v2

import pixfeed as pf
from pixfeed import transforms as T
from pixfeed.resources import usable_threads

NORMALIZE = T.Normalize.preset("imagenet")
RESIDENT = "already on the device"


class Photos(torch.utils.data.Dataset):
    def __init__(self, data, size, length):
        self.rows, self.length = [data[row] for row in range(min(len(data), length))], length
        self.transform = v2.Compose(
            [
                v2.RandomResizedCrop(size),
                v2.RandomHorizontalFlip(),
                v2.PILToTensor(),
                v2.ToDtype(torch.float32, scale=True),
                v2.Normalize(NORMALIZE.mean, NORMALIZE.std),
            ]
        )

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        row = self.rows[index % len(self.rows)]
        with Image.open(row["path"]) as image:
            return self.transform(image.convert("RGB")), row["label"]


def from_pixfeed(data, options):
    steps = [T.RandomResizedCrop(options.size), T.RandomHorizontalFlip(), NORMALIZE]
    yield from pf.Loader(
        data,
        steps,
        batch_size=options.batch_size,
        shuffle=True,
        repeat=True,
        framework="torch",
        device=options.device,
        as_tuple=True,
        threads=options.workers,
    )


def from_dataloader(data, options):
    photos = Photos(data, options.size, options.batch_size * (options.warmup + options.steps + 2 * options.workers))
    pins = options.device.type == "cuda"
    for batch in torch.utils.data.DataLoader(
        photos, options.batch_size, shuffle=True, num_workers=options.workers, pin_memory=pins
    ):
        yield [tensor.to(options.device, non_blocking=True) for tensor in batch]


def from_device(data, options):
    batch = next(from_pixfeed(data, options))
    yield from itertools.repeat(batch)


def trainer(device):
    model = torchvision.models.resnet50().to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 0.001, momentum=0.9)
    on_gpu = device.type == "cuda"

    def step(images, labels):
        with torch.autocast(device.type, torch.bfloat16, enabled=on_gpu):
            loss = torch.nn.functional.cross_entropy(model(images.to(memory_format=torch.channels_last)), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def seconds_per_step(step, batches, options):
    def clock_after(count):
        for batch in itertools.islice(batches, count):
            step(*batch)
        if options.device.type == "cuda":
            torch.cuda.synchronize(options.device)
        return time.perf_counter()

    start = clock_after(options.warmup)
    seconds = clock_after(options.steps) - start
    batches.close()
    return seconds / options.steps


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--workers", type=int, default=usable_threads(), help="threads, and DataLoader's processes")
    parser.add_argument("--warmup", type=int, default=40, help="enough to use up what DataLoader has made ahead")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if options.device.type == "cuda" and not torch.cuda.is_available():
        sys.exit("This benchmark needs a CUDA GPU.")

    data = pf.scan_files(options.folder)
    data = data.with_columns(label=[row % 1000 for row in range(len(data))])
    torch.backends.cudnn.benchmark = True
    step = trainer(options.device)
    feeds = {RESIDENT: from_device, "pixfeed": from_pixfeed, "DataLoader": from_dataloader}
    times = {name: [] for name in feeds}
    # The feeds take turns, so that a drift in the clock speed falls on all of them.
    for _, (name, feed) in itertools.product(range(options.rounds), feeds.items()):
        times[name].append(seconds_per_step(step, feed(data, options), options))
        print(f"{name}: {1000 * times[name][-1]:.2f} ms", file=sys.stderr)

    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    report = {
        "device": torch.cuda.get_device_name(options.device) if options.device.type == "cuda" else str(options.device),
        "batch_size": options.batch_size,
        "workers": options.workers,
        "milliseconds_per_step": {name: round(1000 * seconds, 2) for name, seconds in medians.items()},
        "ratio": {name: round(seconds / medians[RESIDENT], 3) for name, seconds in medians.items()},
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
