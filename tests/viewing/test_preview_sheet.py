import numpy as np
import pytest
from PIL import Image
from support import assert_same_batches, pairs, save
from support.fields import NAMES, with_fields

import pixfeed as pf
from pixfeed import transforms as T
from pixfeed.viewing import preview


@pytest.fixture
def shown(monkeypatch):
    """Gives the images, masks and captions that go onto a loader's sheet."""

    def parts(pictures):
        masks = [one.masks[0] for one in pictures if one.masks]
        return (
            [one.panels["image"] for one in pictures],
            masks or None,
            [one.caption for one in pictures],
        )

    monkeypatch.setattr(preview, "contact_sheet", parts)
    return lambda loader, count=12: loader.preview(count)


@pytest.mark.parametrize(
    ("last", "options"),
    [
        ([], {}),
        ([T.Normalize.preset("imagenet")], {"layout": "NCHW"}),
        ([T.Normalize.preset("caffe")], {"dtype": "float16", "mask_dtype": "int64"}),
        ([T.BGR()], {"dtype": "bfloat16"}),
    ],
)
def test_it_shows_the_samples_that_the_loader_gives(shown, tmp_path, last, options):
    dataset, steps = pairs(tmp_path, [(20, 30)] * 9), [T.RandomCrop(16), T.RandomHorizontalFlip()]
    plain = pf.Loader(dataset, steps, batch_size=9, shuffle=True)
    loader = pf.Loader(dataset, steps + last, batch_size=2, shuffle=True, **options)
    loader.set_epoch(3)
    images, masks, captions = shown(loader, 5)
    batch = plain.batch_at(3, 0)
    np.testing.assert_array_equal(images, batch["image"][:5])
    np.testing.assert_array_equal(masks, batch["mask"][:5])
    assert captions == [path[-7:] for path in batch["path"][:5]]


def test_the_loader_keeps_its_place(tmp_path):
    dataset = pairs(tmp_path, [(8, 8)] * 6)
    loader, twin = (pf.Loader(dataset, [T.RandomCrop(4)], batch_size=2, shuffle=True) for _ in range(2))
    batches = []
    for _ in range(2):
        loader.preview(3)
        for batch in loader:
            state = loader.state_dict()
            loader.preview(3)
            assert loader.state_dict() == state
            batches.append(batch)
    assert_same_batches(batches, [*twin, *twin])


def test_padding_is_left_out_and_an_endless_loader_ends(shown, tmp_path):
    dataset = pairs(tmp_path, [(8, 8)] * 3)
    assert shown(pf.Loader(dataset, batch_size=2, pad_last=True), 12)[2] == ["000.png", "001.png", "002.png"]
    assert len(shown(pf.Loader(dataset, batch_size=2, repeat=True), 7)[0]) == 7
    (tmp_path / "images/000.png").write_bytes(b"")
    assert shown(pf.Loader(dataset, on_error="skip"), 12)[2] == ["001.png", "002.png"]


def test_captions_name_classes_and_views(shown, tmp_path):
    for name in "cat", "dog":
        save(tmp_path / f"{name}/a.png", np.zeros((8, 8, 3), np.uint8))
    dataset = pf.scan(tmp_path)
    assert shown(pf.Loader(dataset), 2)[2] == ["a.png: cat", "a.png: dog"]
    assert shown(pf.Loader(dataset, [T.OneHot()], batch_size=2), 2)[2] == ["a.png: cat", "a.png: dog"]
    images, masks, captions = shown(pf.Loader(dataset, [T.Views([[T.Resize(4)], [T.Resize(6)]])]), 3)
    assert ([len(image) for image in images], masks) == ([4, 6, 4], None)
    assert captions == ["a.png: cat, view 0", "a.png: cat, view 1", "a.png: dog, view 0"]


def test_clips_are_shown_frame_by_frame(shown, tmp_path):
    for frame in range(3):
        save(tmp_path / f"e1/{frame}rgb.png", np.full((8, 8, 3), frame, np.uint8))
        save(tmp_path / f"e1/{frame}mask.png", np.full((8, 8), frame, np.uint8))
    images, masks, _ = shown(pf.Loader(pf.scan_episodes(tmp_path), frames=2, batch_size=2), 4)
    assert [image[0, 0, 0] for image in images] == [mask[0, 0] for mask in masks] == [0, 1, 1, 2]


def test_the_command_saves_the_sheet_of_a_users_loader(run, tmp_path):
    dataset = pairs(tmp_path, [(20, 30)] * 4)
    (tmp_path / "shown_pipeline.py").write_text("import pixfeed as pf\nloader = pf.Loader(pf.scan('.'))\n")
    assert run("preview", "--recipe", "shown_pipeline:loader", "--count", 3).code == 0
    np.testing.assert_array_equal(Image.open("preview.png"), pf.Loader(dataset).preview(3))
    assert run("preview", ".", "--size", 16, "--out", "usual.jpg").code == 0
    assert Image.open("usual.jpg").format == "JPEG"
    with pytest.raises(pf.PixfeedError, match="count is 0"):
        pf.Loader(dataset).preview(0)


def test_captions_give_the_shares_of_mixed_labels(shown, tmp_path):
    for name in "cat", "dog":
        save(tmp_path / f"{name}/a.png", np.zeros((8, 8, 3), np.uint8))
    loader = pf.Loader(pf.scan(tmp_path), [T.Normalize(0), T.MixUp(alpha=20)], batch_size=2)
    (less, minor), (more, major) = sorted(zip(loader.batch_at(0, 0)["label"][0], ["cat", "dog"], strict=True))
    assert shown(loader, 1)[2] == [f"a.png: {more:.2g} {major} + {less:.2g} {minor}"]


def test_each_field_has_a_panel(tmp_path, monkeypatch):
    data, crop = with_fields(tmp_path, [(20, 30)] * 2), [T.RandomCrop(16)]
    loader = pf.Loader(data, [*crop, T.Only(["after"], [T.Normalize.preset("caffe")])], layout="NCHW")
    assert loader.preview(2).width > 6 * 224
    monkeypatch.setattr(preview, "contact_sheet", list)
    (picture,), batch = loader.preview(1), pf.Loader(data, crop).batch_at(0, 0)
    assert tuple(picture.panels) == NAMES
    for name in "image", "after", "large":
        assert np.array_equal(picture.panels[name], batch[name][0])
    green = picture.panels["depth"][..., 1].ravel().astype(int)
    assert (np.diff(green[batch["depth"].argsort(axis=None)]) >= 0).all() and np.ptp(green) > 200
