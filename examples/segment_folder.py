"""Segments every image under a folder into a mirrored tree of palette PNGs. Run it again to go on after a crash.

    python examples/segment_folder.py photos masks
    python examples/segment_folder.py photos masks --model deeplab.pt --device cuda

The model is a TorchScript file that turns ImageNet-normalised images into class scores, at any stride. Without one,
a stand-in that needs only NumPy sorts each 8x8 block by its colour.
"""

import argparse

import numpy as np

import pixfeed as pf
from pixfeed import transforms as T

STRIDE = 8
COLORS = np.array(
    [[-1.5, -1.5, -1.3], [0, 0, 0.2], [1.8, 2, 2.2], [1, -0.7, -0.8], [-0.6, 0.3, -0.8], [-0.4, 0.5, 1.5]]
)


def color_model(images):
    count, channels, height, width = images.shape
    blocks = images.reshape(count, 1, channels, height // STRIDE, STRIDE, width // STRIDE, STRIDE).mean(axis=(4, 6))
    return -((blocks - COLORS[:, :, None, None].astype(np.float32)) ** 2).sum(axis=2)


def torch_model(file, device):
    import torch

    network = torch.jit.load(file, map_location=device).eval()

    @torch.inference_mode()
    def scores(images):
        output = network(torch.from_numpy(images).to(device))
        return output["out"] if isinstance(output, dict) else output

    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("images")
    parser.add_argument("output")
    parser.add_argument("--model", help="a TorchScript file")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--size", type=int, default=256, help="the short side that the model sees")
    parser.add_argument("--batch-size", type=int, default=4)
    options = parser.parse_args()

    model = torch_model(options.model, options.device) if options.model else color_model
    steps = [
        T.Resize(options.size, max_size=4 * options.size),
        T.Normalize.preset("imagenet"),
        T.PadTo(multiple=4 * STRIDE),
    ]
    images = pf.scan_files(options.images)
    with pf.Writer(options.output, kind="scores") as out:
        todo = out.unfinished(images)
        print(f"{len(todo)} of {len(images)} images to do", flush=True)
        # In a bucket, an image's padding does not depend on its neighbours, which are others in a rerun.
        for bucket in pf.shape_buckets(todo, steps):
            with pf.Loader(bucket, steps, batch_size=options.batch_size, layout="NCHW") as loader:
                for batch in loader:
                    out.write(batch, model(batch["image"]))


if __name__ == "__main__":
    try:
        main()
    except pf.PixfeedError as error:
        raise SystemExit(str(error)) from None
