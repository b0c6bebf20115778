import numpy as np
import pytest
from PIL import Image
from support import SHARED, blobs, largest_difference, needs_shared, noise, save

import pixfeed as pf
from pixfeed.recipes.modern import ade20k, cityscapes, imagenet_eval, imagenet_train


@pytest.fixture
def photos(tmp_path):
    for number in range(6):
        save(tmp_path / f"train/{number % 3}/{number}.jpg", noise(200 + 31 * number, 290, seed=number))
    return tmp_path


def test_imagenet_training(photos):
    first, second = (next(iter(imagenet_train(photos, version=version, batch_size=4))) for version in (1, 2))
    assert (first["image"].shape, first["label"].shape) == ((4, 224, 224, 3), (4,))
    assert (second["image"].shape, second["label"].shape) == ((4, 176, 176, 3), (4, 3))
    assert second["label"].sum(axis=1) == pytest.approx([1] * 4)
    with pytest.raises(pf.PixfeedError, match="version is 3"):
        imagenet_train(photos, version=3)


@pytest.mark.parametrize("version", [1, 2])
def test_imagenet_evaluation_is_that_of_torchvisions_weights(photos, version):
    theirs = pytest.importorskip("torchvision.models").ResNet50_Weights[f"IMAGENET1K_V{version}"].transforms()
    (batch,) = imagenet_eval(photos, version=version, layout="NCHW")
    assert largest_difference(batch["image"], [theirs(Image.open(path)).numpy() for path in batch["path"]]) < 1.01 / 57


@pytest.mark.parametrize(("kind", "ids"), [("labelIds", {255, 0, 13, 18}), ("labelTrainIds", {4, 7, 26, 33})])
def test_cityscapes(tmp_path, kind, ids):
    for number in range(2):
        save(tmp_path / f"leftImg8bit/train/ulm/ulm_{number}_leftImg8bit.png", noise(64, 128))
        save(tmp_path / f"gtFine/train/ulm/ulm_{number}_gtFine_{kind}.png", blobs(64, 128, (4, 7, 26, 33)))
    (batch,) = cityscapes(tmp_path)
    assert batch["image"].shape == (2, 512, 1024, 3) and set(np.unique(batch["mask"])) == ids
    assert next(iter(cityscapes(tmp_path, train=False)))["mask"].shape == (1, 1024, 2048)


def test_ade20k_pads_with_zero_after_normalising_and_ignores_the_padding(tmp_path):
    save(tmp_path / "images/training/a.jpg", noise(60, 45))
    save(tmp_path / "annotations/training/a.png", blobs(60, 45, (1, 150)))
    (batch,) = ade20k(pf.scan(tmp_path)[[0] * 16], batch_size=16)
    padding = batch["mask"] == 255
    assert batch["mask"].shape == (16, 512, 512) and set(np.unique(batch["mask"])) == {0, 149, 255}
    assert np.array_equal((batch["image"] == 0).all(axis=3), padding)
    assert next(iter(ade20k(tmp_path, train=False)))["mask"].shape == (1, 683, 512)
    with pytest.raises(pf.PixfeedError, match="ade20k needs images with masks"):
        ade20k(pf.scan_files(tmp_path / "images/training"))


@needs_shared
def test_a_pretrained_resnet_sees_the_same_classes_as_through_pillow():
    timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")
    try:
        model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    except OSError as error:
        pytest.skip(f"the weights could not be downloaded: {error}")
    settings = timm.data.resolve_model_data_config(model)
    theirs, resize = timm.data.create_transform(**settings), int(224 / settings["crop_pct"])
    loader = imagenet_eval(
        SHARED / "imagenet", resize=resize, interpolation=settings["interpolation"], framework="torch"
    )
    agreed = []
    with torch.inference_mode():
        for batch in loader:
            expected = torch.stack([theirs(Image.open(path).convert("RGB")) for path in batch["path"]])
            agreed += (model(batch["image"]).argmax(1) == model(expected).argmax(1)).tolist()
    print(f"{sum(agreed)} of {len(agreed)} agree")
    assert len(agreed) == 200 and sum(agreed) >= 197


@pytest.mark.parametrize("recipe", [imagenet_train, imagenet_eval])
@pytest.mark.parametrize("options", [{}, {"decode": pf.Decode(color="rgb", max_pixels=10**6)}])
def test_imagenet_photos_are_turned_upright_unless_exif_is_false(tmp_path, recipe, options):
    def pixels(name, stored, orientation=1, **more):
        (tags := Image.Exif())[274] = orientation
        dataset = pf.scan_files([save(tmp_path / f"{name}.png", stored, exif=tags)])
        return recipe(dataset, version=1, **options, **more).batch_at(0, 0)["image"]

    stored = noise(260, 300)
    assert np.array_equal(pixels("tagged", stored, 6), pixels("upright", np.rot90(stored, -1)))
    assert np.array_equal(pixels("tagged", stored, 6, exif=False), pixels("plain", stored))
    with pytest.raises(pf.PixfeedError, match="exif is 'no'"):
        pixels("plain", stored, exif="no")


def test_imagenet_evaluation_without_exif_is_that_of_torchvisions_image_folder(tmp_path):
    torchvision = pytest.importorskip("torchvision")
    (tags := Image.Exif())[274] = 6
    save(tmp_path / "cat/a.jpg", noise(260, 300), exif=tags)
    theirs = torchvision.datasets.ImageFolder(tmp_path, torchvision.models.ResNet50_Weights.IMAGENET1K_V2.transforms())
    (batch,) = imagenet_eval(pf.scan_classes(tmp_path), exif=False, layout="NCHW")
    assert largest_difference(batch["image"][0], theirs[0][0].numpy()) < 1.01 / 57
