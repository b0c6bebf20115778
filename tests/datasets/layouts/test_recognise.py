import os

import pytest

from pixfeed.datasets import scan, scan_list
from pixfeed.errors import PixfeedError

SPLIT_TREES = {
    "camvid": ("{}/a.png", "{}annot/a.png"),
    "ade20k": ("ADE/images/{}/a.jpg", "ADE/annotations/{}/a.png"),
    "glands": ("images_{}/a.png", "segments_{}/a_anno.png"),
    "split first": ("{}/images/a.jpg", "{}/Masks/a_mask.png"),
    "kaggle": ("{}/a.jpg", "{}_masks/a_mask.gif"),
    "mmseg": ("img_dir/{}/a_sat.jpg", "ann_dir/{}/a_mask.png"),
    "cityscapes": ("leftImg8bit/{}/ulm/ulm_1_leftImg8bit.png", "gtFine/{}/ulm/ulm_1_gtFine_labelIds.png"),
}


@pytest.mark.parametrize("names", [("train", "val"), ("training", "validation")])
@pytest.mark.parametrize("layout", SPLIT_TREES)
def test_the_training_split_unless_another_is_named(make, rows, layout, names):
    train, val = (tuple(path.format(split) for path in SPLIT_TREES[layout]) for split in names)
    root = make(*train, *val, "preview.png" if layout != "ade20k" else "README")
    if layout == "cityscapes":
        make(*(train[1].replace("labelIds", kind) for kind in ("color", "instanceIds")))
    assert rows(scan(root)) == [train]
    assert rows(scan(root / os.path.dirname(val[0]).removesuffix("/ulm"))) == [val]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["a.jpg", "b.jpg", "old/c.jpg"], [("a.jpg",), ("b.jpg",), ("old/c.jpg",)]),
        (["1.jpg", "1_mask.png"], [("1.jpg", "1_mask.png")]),
        (["0_rgb.png", "0_mask.png"], [("0_rgb.png", "0_mask.png")]),
        (["e/0_rgb.png", "e/0_mask.png"], [("e/0_rgb.png", "e/0_mask.png", "e")]),
        (["cat/a.jpg"], [("cat/a.jpg", 0)]),
        (["car/a.jpg", "train/a.jpg"], [("car/a.jpg", 0), ("train/a.jpg", 1)]),
        (["mask/1.jpg", "no_mask/1.jpg"], [("mask/1.jpg", 0), ("no_mask/1.jpg", 1)]),
        (["train/x/a.jpg", "val/x/b.jpg", "preview.png"], [("train/x/a.jpg", 0)]),
        (["train/images/a.jpg", "val/images/a.jpg"], [("train/images/a.jpg",)]),
        (["rgb/a.jpg", "masks/a.png"], [("rgb/a.jpg", "masks/a.png")]),
    ],
)
def test_layouts(make, rows, files, expected):
    assert rows(scan(make(*files))) == expected


def test_lists_manifests_and_globs(make, write, rows):
    root = make("images/a.jpg")
    for path in write("l.lst", "images/a.jpg 3"), write("labels.csv", "images/a.jpg,3"), root:
        assert rows(scan(path)) == [("images/a.jpg", 3)]
    for path in root / "images/*.jpg", root / "images/a.jpg":
        assert rows(scan(path)) == [("images/a.jpg",)]


def test_voc(make, write):
    voc = "VOCdevkit/VOC2012"
    root = make(*(f"{voc}/JPEGImages/{n}.jpg" for n in "abc"), f"{voc}/ImageSets/Segmentation/")
    make(*(f"{voc}/Segmentation{kind}/{n}.png" for n in "ab" for kind in ("Class", "Object")))
    assert [row["mask_path"] for row in scan(root)] == [f"{root}/{voc}/SegmentationClass/{n}.png" for n in "ab"]
    write(f"{voc}/ImageSets/Segmentation/train.txt", "b\r\n")
    assert [row["path"] for row in scan(root / voc)] == [f"{root}/{voc}/JPEGImages/b.jpg"]
    write(f"{voc}/ImageSets/Segmentation/train.txt", "b\nc\nd\n")
    with pytest.raises(PixfeedError, match=r"(?s)d\.jpg does not exist.*c\.jpg has no mask"):
        scan(root)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["val/a.png", "valannot/a.png", "test/a.png", "testannot/a.png"], "no single training split"),
        (["images/a.png", "masks/a_x.png", "masks/a_y.png"], "end in both"),
        (["images/a.png", "masks/"], "has no mask"),
    ],
)
def test_it_does_not_guess(make, files, message):
    with pytest.raises(PixfeedError, match=message):
        scan(make(*files))


@pytest.mark.parametrize(
    ("path", "count", "keys"),
    [
        ("data/CamVid", 46, ["mask_path"]),
        ("data/CamVid/val", 12, ["mask_path"]),
        ("data/CamVid/train.txt", 46, ["mask_path"]),
        ("data/imagenet", 200, []),
        ("data/voc", 3, ["mask_path"]),
        ("tf1/classes", 4, ["label"]),
        ("tf1/deeplab", 1, ["mask_path"]),
        ("tf1/deeplab/list.txt", 1, ["mask_path"]),
        ("tf1/episodes", 4, ["mask_path", "episode"]),
        ("tf1/glands", 3, ["mask_path"]),
    ],
)
def test_real_datasets(shared, path, count, keys):
    data = scan(shared / path)
    assert (len(data), list(data[0])) == (count, ["path", *keys])


def test_the_camvid_list_from_any_root(shared):
    camvid = shared / "data/CamVid"
    for root in None, camvid, camvid.parent:
        assert list(scan_list(camvid / "train.txt", root)) == list(scan(camvid))
