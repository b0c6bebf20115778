"""Batches sent to a real writer, and read back from its event file."""

import io

import numpy as np
import pytest
from PIL import Image
from support import blobs, first_batch, noise, one_pair

from pixfeed import transforms as T
from pixfeed.viewing.tensorboard import to_tensorboard

IMAGE, MASK = noise(12, 18), blobs(12, 18, (0, 1))


def logged(folder, tag):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator").EventAccumulator(str(folder))
    (event,) = events.Reload().Images(tag)
    assert event.step == 7
    return np.asarray(Image.open(io.BytesIO(event.encoded_image_string)).convert("RGB"))[:12, :18]


@pytest.mark.parametrize("module", ["tensorboardX", "torch.utils.tensorboard"])
@pytest.mark.parametrize(
    ("steps", "options"),
    [
        ([], {}),
        ([T.Normalize.preset("imagenet")], {"framework": "torch"}),
        ([T.Normalize.preset("caffe"), T.MaskChannels()], {"dtype": "float16"}),
        ([T.BGR(), T.SubtractImage(noise(12, 18, seed=1)), T.Normalize(0.5, 0.5)], {"layout": "NCHW"}),
        ([T.Standardize()], {}),  # the noise spans 0 to 255, so stretching restores it
    ],
)
def test_images_look_as_they_did_and_masks_tint_them(tmp_path, module, steps, options):
    pytest.importorskip(options.get("framework", "numpy"))
    with pytest.importorskip(module).SummaryWriter(str(tmp_path)) as writer:
        to_tensorboard(writer, first_batch(one_pair(IMAGE, MASK), steps, **options), 7, tag="train")
    assert np.array_equal(logged(tmp_path, "train/images"), IMAGE)
    assert np.array_equal((logged(tmp_path, "train/overlays") != IMAGE).any(axis=2), MASK == 1)
