"""Pixels against torchvision on Pillow images, OpenCV and NumPy."""

import itertools

import cv2
import numpy as np
import pytest
from PIL import Image
from support import blobs, first_batch, largest_difference, noise, one_pair, transform

import pixfeed as pf
from pixfeed import transforms as T

torch = pytest.importorskip("torch")
v2 = pytest.importorskip("torchvision.transforms.v2")
F = v2.functional

IMAGE, MASK = noise(45, 62), blobs(45, 62)
PICTURE = Image.fromarray(IMAGE)
FILTERS = ["nearest", "bilinear", "bicubic"]


def drawn(steps, count, image=IMAGE, mask=MASK, **options):
    return first_batch(one_pair(image, mask)[[0] * count], steps, batch_size=count, **options)


def tensor(pixels):
    return torch.tensor(pixels).permute(2, 0, 1)


def share_off(ours, theirs, levels=0):
    assert np.shape(ours) == np.shape(theirs)
    return (np.abs(np.asarray(ours, float) - np.asarray(theirs, float)) > levels).mean()


def assert_warped_alike(step, warp, interpolation):
    """Pillow drops fractions where we round, and its 16-bit coordinates settle a few ties the other way."""
    batch = drawn([step], 1)
    assert share_off(batch["image"][0], warp(PICTURE, interpolation, 9), interpolation != "nearest") < 0.003
    assert share_off(batch["mask"][0], warp(Image.fromarray(MASK), "nearest", 255)) < 0.003


def mode(name):
    return v2.InterpolationMode(name)


@pytest.mark.parametrize("interpolation", FILTERS)
@pytest.mark.parametrize("options", [{}, {"expand": True}, {"center": (10, 31)}])
@pytest.mark.parametrize("angle", [17, -131, 180])
def test_rotation(angle, options, interpolation):
    step = T.RandomRotation((angle, angle), interpolation=mode(interpolation), fill=9, **options)
    assert_warped_alike(step, lambda x, how, fill: F.rotate(x, angle, mode(how), fill=fill, **options), interpolation)


@pytest.mark.parametrize("interpolation", FILTERS)
def test_affine(interpolation):
    step = T.RandomAffine((25, 25), None, (1.3, 1.3), (10, 10, -20, -20), interpolation=interpolation, fill=9)
    assert_warped_alike(
        step, lambda x, how, fill: F.affine(x, 25, [0, 0], 1.3, [10, -20], mode(how), fill), interpolation
    )


def test_affine_shifts_by_whole_pixels_within_its_bounds():
    shifts = {(x, y): F.affine(PICTURE, 0, [x, y], 1, 0).tobytes() for x in range(-3, 4) for y in range(-1, 2)}
    images = drawn([T.RandomAffine(0, (3 / 62, 1 / 45))], 400)["image"]
    assert {image.tobytes() for image in images} == set(shifts.values())


def test_perspective_is_one_of_torchvisions():
    image, corners = IMAGE[:16, :20], np.array([[0, 0], [19, 0], [19, 15], [0, 15]])
    inwards = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
    choices = [corners + inwards * np.reshape(moves, (4, 2)) for moves in itertools.product((0, 1), repeat=8)]
    candidates = np.array([F.perspective(Image.fromarray(image), corners.tolist(), end.tolist()) for end in choices])
    ours = drawn([T.RandomPerspective(0.15, 1)], 40, image, MASK[:16, :20])["image"]
    errors = [(np.abs(candidates - one.astype(int)) > 1).mean(axis=(1, 2, 3)) for one in ours]
    assert max(error.min() for error in errors) < 0.01
    assert len({error.argmin() for error in errors}) > 30


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize("channels", [1, 5])
def test_warps_of_other_types(dtype, channels):
    pixels = noise(20, 31, channels, np.uint16).astype(dtype)
    ours = transform(pixels, [T.RandomRotation((33, 33), interpolation="bilinear")])
    planes = [Image.fromarray(pixels[..., c].astype(np.float32)).rotate(33, Image.BILINEAR) for c in range(channels)]
    assert ours.dtype == dtype and largest_difference(ours, np.dstack(planes)) < 1


def test_elastic_shifts_are_as_large_and_as_smooth_as_torchvisions():
    places = np.dstack(np.mgrid[:400, :300]).astype(np.float32)
    torch.manual_seed(0)
    theirs = v2.ElasticTransform(60, 3)(tensor(places)).permute(1, 2, 0).numpy()
    ours, theirs = (
        (moved - places)[20:-20, 20:-20] for moved in (transform(places, [T.ElasticTransform(60, 3)]), theirs)
    )
    for measure in (lambda x: x), (lambda x: np.diff(x, axis=0)), (lambda x: np.diff(x, axis=1)):
        assert measure(ours).std(axis=(0, 1)) == pytest.approx(measure(theirs).std(axis=(0, 1)), rel=0.1)
    assert abs(ours.mean()) < 0.2 and abs(np.corrcoef(ours.reshape(-1, 2).T)[0, 1]) < 0.1


@pytest.mark.parametrize(
    "step",
    [
        T.ElasticTransform(interpolation="nearest", fill=255),
        T.RandomPerspective(interpolation="nearest", fill=255),
        T.RandomAffine(90, (0.3, 0.3), (0.5, 2), 30, fill=255),
    ],
)
def test_masks_move_with_their_images(step):
    batch = drawn([step], 8, IMAGE, IMAGE[..., 1])
    assert np.array_equal(batch["image"][..., 1], batch["mask"]) and (batch["mask"] != IMAGE[..., 1]).any()


def test_quarter_turns():
    turns = []
    for batch in pf.Loader(one_pair(IMAGE, MASK)[[0] * 24], [T.RandomRotate90()]):
        turns += [k for k in range(4) if np.array_equal(batch["image"][0], np.rot90(IMAGE, k))]
        assert np.array_equal(batch["mask"][0], np.rot90(MASK, turns[-1]))
    assert len(turns) == 24 and set(turns) == {0, 1, 2, 3}


@pytest.mark.parametrize("how", ["edge", "reflect", "symmetric"])
def test_padding_modes(how):
    batch = drawn([T.Pad((3, 100, 70, 0), padding_mode=how)], 1)
    assert np.array_equal(batch["image"][0], np.pad(IMAGE, ((100, 0), (3, 70), (0, 0)), how))
    assert np.array_equal(batch["mask"][0], np.pad(MASK, ((100, 0), (3, 70)), how))
    cropped = drawn([T.RandomCrop((50, 62), padding_mode=how)], 1)
    assert np.array_equal(cropped["mask"][0], np.pad(MASK, ((0, 5), (0, 0)), how))


@pytest.mark.parametrize("name", ["brightness", "contrast", "saturation"])
@pytest.mark.parametrize("factor", [0, 0.37, 1, 1.8])
@pytest.mark.parametrize("channels", [1, 3])
def test_jitter_is_pillows(name, factor, channels):
    pixels, step, theirs = (
        IMAGE[..., :channels],
        T.ColorJitter(**{name: (factor, factor)}),
        getattr(F, f"adjust_{name}"),
    )
    assert np.array_equal(transform(pixels, [step]).squeeze(), theirs(Image.fromarray(pixels.squeeze()), factor))
    deep = transform(pixels.astype(np.uint16) * 257, [step])
    exact = theirs(tensor(pixels) / 255, factor).permute(1, 2, 0)
    assert largest_difference(deep / 65535, exact) < 2e-4  # torchvision's weight of red is 0.2989


@pytest.mark.parametrize("turn", [-0.5, -0.13, 0, 0.3, 0.5])
def test_hue(turn):
    exact = F.adjust_hue(tensor(IMAGE) / 255, turn).permute(1, 2, 0) * 255
    assert largest_difference(transform(IMAGE, [T.ColorJitter(hue=(turn, turn))]), exact) < 0.501


def test_jitter_takes_every_order():
    changes = [(F.adjust_brightness, 1.7), (F.adjust_contrast, 0.6), (F.adjust_saturation, 1.9)]
    expected = set()
    for order in itertools.permutations(changes):
        picture = PICTURE
        for change, factor in order:
            picture = change(picture, factor)
        expected.add(picture.tobytes())
    images = drawn([T.ColorJitter(*[(factor, factor) for _, factor in changes])], 60)["image"]
    assert {image.tobytes() for image in images} == expected


def test_grey_and_solarize():
    grey = np.array(PICTURE.convert("L"))[..., None]
    assert np.array_equal(transform(IMAGE, [T.Grayscale()]), grey)
    assert np.array_equal(transform(grey, [T.Grayscale(3)]), grey.repeat(3, 2))
    assert np.array_equal(transform(IMAGE, [T.RandomGrayscale(1)]), grey.repeat(3, 2))
    assert np.array_equal(transform(IMAGE, [T.RandomSolarize(100, 1)]), F.solarize(PICTURE, 100))


def test_photometric_distortion_against_opencvs_hsv():
    def in_hsv(pixels, saturation, degrees):
        hsv = cv2.cvtColor(pixels.astype(np.float32), cv2.COLOR_RGB2HSV)
        hsv[..., 0], hsv[..., 1] = (hsv[..., 0] + degrees) % 360, np.minimum(hsv[..., 1] * saturation, 1)
        return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)

    def scaled(pixels, factor):
        return np.clip(pixels * np.float32(factor), 0, 255).astype(np.uint8)

    small = IMAGE[:12, :20]
    cases = list(itertools.product([(1, 1), (1.4, 1), (1, 1.4)], [1, 1.3], [-4, -2, 0, 2]))
    candidates = np.array([scaled(in_hsv(scaled(small, a), s, h).round(), b) for (a, b), s, h in cases], int)
    ours = drawn([T.PhotoMetricDistortion(0, (1.4, 1.4), (1.3, 1.3), 2)], 800, small, MASK[:12, :20])["image"]
    errors = np.array([np.abs(candidates - one).max(axis=(1, 2, 3)) for one in ours])
    assert errors.min(axis=1).max() <= 2  # one rounding, times the contrast
    assert (errors.min(axis=0) <= 2).all()
    assert np.mean([np.array_equal(one, small) for one in ours]) == pytest.approx(0.5 * 0.5 * 0.625, abs=0.04)


def test_photometric_brightness_is_an_offset():
    flat = np.full((45, 62, 3), 100, np.uint8)
    offsets = drawn([T.PhotoMetricDistortion(32, (1, 1), (1, 1), 0)], 400, flat)["image"][:, 0, 0, 0] - 100.0
    assert -32 <= offsets.min() < -29 and 29 < offsets.max() < 32 and 0.4 < (offsets == 0).mean() < 0.6


@pytest.mark.parametrize(("kernel", "sigma"), [((3, 3), 0.1), ((23, 5), 2.0), ((1, 41), 9.0)])
def test_blur(kernel, sigma):
    exact = F.gaussian_blur(tensor(IMAGE).float(), kernel, sigma).permute(1, 2, 0)
    assert largest_difference(transform(IMAGE, [T.GaussianBlur(kernel, sigma)]), exact) < 0.501
    tiny = IMAGE[:2, :4].astype(np.float32)
    assert (
        largest_difference(transform(tiny, [T.GaussianBlur(kernel, sigma)]), cv2.GaussianBlur(tiny, kernel, sigma))
        < 1e-3
    )


def test_noise_is_normal_and_independent():
    values = drawn([T.GaussianNoise(0.02, 0.05)], 20, np.full((45, 62, 3), 120, np.uint8))["image"]
    scores = (values - 120.0 - 0.02 * 255) / (0.05 * 255)
    assert [scores.mean(), scores.std(), (scores**4).mean() / 3] == pytest.approx([0, 1, 1], abs=0.025)
    assert all(abs((scores * np.roll(scores, 1, axis)).mean()) < 0.01 for axis in range(4))
    floats = np.full((40, 40, 1), 250, np.float32)
    assert transform(floats, [T.GaussianNoise()]).max() == 255 < transform(floats, [T.GaussianNoise(clip=False)]).max()


def test_erased_boxes_are_spread_as_torchvisions():
    def boxes(images):
        erased = np.array(images)[..., 0] == 7
        heights, widths = erased.any(axis=2).sum(axis=1), erased.any(axis=1).sum(axis=1)
        assert np.array_equal(heights * widths, erased.sum(axis=(1, 2)))
        return [heights.mean(), widths.mean(), (heights > 0).mean(), erased[:, :22].mean(), erased[:, :, :31].mean()]

    blank, theirs = np.zeros((45, 62, 3), np.uint8), v2.RandomErasing(0.8, ratio=(0.2, 1), value=7)
    torch.manual_seed(0)
    expected = boxes([theirs(tensor(blank)).permute(1, 2, 0).numpy() for _ in range(1000)])
    batch = drawn([T.RandomErasing(0.8, ratio=(0.2, 1), value=7)], 1000, blank)
    assert boxes(batch["image"]) == pytest.approx(expected, rel=0.1) and (batch["mask"] == MASK).all()
    noisy = drawn([T.Normalize(0), T.RandomErasing(1, value="random")], 30, blank)["image"]
    assert noisy[noisy != 0].std() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(
    ("ours", "theirs", "bins"),
    [
        (T.TrivialAugmentWide(5, interpolation="bilinear"), v2.TrivialAugmentWide(5), range(5)),
        (T.RandAugment(1, 9, interpolation="bilinear"), v2.RandAugment(1, 9), [9]),
    ],
)
def test_policies_give_exactly_torchvisions_set_of_results(ours, theirs, bins):
    image = (IMAGE[:36, :41] * 0.7 + 30).astype(np.uint8)
    image[..., 0] = image[..., 0].astype(int) ** 2 // 255
    candidates = []
    for name, (magnitudes, signed) in theirs._AUGMENTATION_SPACE.items():
        scale = magnitudes(theirs.num_magnitude_bins, 36, 41)
        for magnitude in {
            0 if scale is None else float(scale[at]) * sign for at in bins for sign in (1, 1 - 2 * signed)
        }:
            arguments = Image.fromarray(image), name, magnitude, mode("bilinear"), {"others": 0}
            candidates.append(np.array(theirs._apply_image_or_video_transform(*arguments), np.int16))
    batch = drawn([ours], 250 * len(bins), image, MASK[:36, :41])
    distinct = {one.tobytes(): one for one in batch["image"]}.values()
    errors = np.array([(np.abs(np.array(candidates) - one) > 1).mean(axis=(1, 2, 3)) for one in distinct])
    assert errors.min(axis=1).max() < 0.003 and errors.min(axis=0).max() < 0.003
    assert (batch["image"][batch["mask"] == 255] == 0).all() and (batch["mask"] == 255).any()
