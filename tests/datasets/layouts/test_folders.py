import os
import unicodedata

import pytest

from pixfeed.datasets import scan, scan_classes, scan_episodes, scan_files, scan_pairs
from pixfeed.datasets.problems import collecting
from pixfeed.errors import PixfeedError

NOT_UTF8 = os.fsdecode(b"caf\xe9.jpg")


@pytest.mark.parametrize("scanner", [scan, scan_classes])
def test_clutter_makes_no_rows_and_no_classes(make, rows, scanner):
    root = make("a/1.png", "b/2.png", "a/._1.png", "__MACOSX/a/._1.png", "a/Thumbs.db", "notes.txt")
    make(".ipynb_checkpoints/x.png", "b/.ipynb_checkpoints/2.png", "b/@eaDir/2.png/t.jpg", "preview.png")
    data = scanner(root)
    assert data.classes == ["a", "b"]
    assert rows(data) == [("a/1.png", 0), ("b/2.png", 1)]


def test_odd_names_are_found_and_open(make):
    names = [
        "b.PNG",
        "c.Jpg",
        "é.jpeg",
        "猫.webp",
        "[1] (2).tif",
        "x.y.NPY",
        "a\nb.gif",
        "a\\b.bmp",
        NOT_UTF8,
    ]
    root = make(*(f"a/{name}" for name in names))
    paths = [row["path"] for row in scan_classes(root)]
    assert paths == [f"{root}/a/{name}" for name in sorted(names)]
    assert all(map(os.path.isfile, paths))


@pytest.mark.parametrize("scanner", [scan, scan_classes])
def test_links_are_followed_once(make, rows, scanner):
    root = make("set/a/real/1.png", "set/b/2.png", "far/3.png", "far2/4.png", "one.png")
    links = {"a/loop": "..", "a/up": "../..", "a/alias": "real", "self": ".", "b/far": "../../far"}
    links |= {"c": "../far2", "b/5.png": "../../one.png", "b/x": "y", "b/y": "x"}
    for name, target in links.items():
        (root / "set" / name).symlink_to(target)
    assert rows(scanner(root / "set")) == [
        ("set/a/real/1.png", 0),
        ("set/b/2.png", 1),
        ("set/b/5.png", 1),
        ("set/b/far/3.png", 1),
        ("set/c/4.png", 2),
    ]


def test_a_broken_link_is_reported(make):
    root = make("a/1.png")
    (root / "a/2.png").symlink_to("gone.png")
    with pytest.raises(PixfeedError, match=r"2\.png is a link that leads nowhere"):
        scan_classes(root)


def test_order_is_torchvisions(make):
    datasets = pytest.importorskip("torchvision.datasets")
    root = make("b/z.png", "b/a/1.png", "b/a-b/1.png", "b/a/c/1.png", "B/10.png", "B/2.png", "10/a.png", "2/a.png")
    peer = datasets.ImageFolder(root)
    data = scan_classes(root)
    assert data.classes == peer.classes
    assert [(row["path"], row["label"]) for row in data] == peer.samples


def test_given_classes_keep_their_labels(make, rows):
    root = make("train/a/1.png", "train/b/1.png", "train/c/1.png", "val/a/1.png", "val/c/1.png", "val/b/")
    train = scan_classes(root / "train")
    assert rows(scan_classes(root / "val", classes=train.classes)) == [("val/a/1.png", 0), ("val/c/1.png", 2)]
    with pytest.raises(PixfeedError, match="val/b has no images"):
        scan_classes(root / "val")
    with pytest.raises(PixfeedError, match="train/b is not among"):
        scan_classes(root / "train", classes=["a", "c"])


@pytest.mark.parametrize("classes", ["ab", {"a", "b"}, ["a", "a"], [0, 1], 2])
def test_bad_classes_are_refused(make, classes):
    with pytest.raises(PixfeedError, match=r"list of names|twice"):
        scan_classes(make("a/1.png"), classes=classes)


def test_pairs_join_by_name(make, rows):
    root = make("i/1.jpg", "i/10.jpg", "i/s/1.JPG", "m/1_mask.png", "m/10_mask.png", "m/s/1_mask.PNG", "m/1_rgb.png")
    expected = [("i/1.jpg", "m/1_mask.png"), ("i/10.jpg", "m/10_mask.png"), ("i/s/1.JPG", "m/s/1_mask.PNG")]
    for suffix in "_mask", "_mask.png":
        assert rows(scan_pairs(root / "i", root / "m", mask_suffix=suffix)) == expected
    with pytest.raises(PixfeedError, match=r"(?s)7 problems.*mask_suffix="):
        scan_pairs(root / "i", root / "m")


def test_pairs_may_share_or_nest_folders(make, rows):
    root = make("one/1.jpg", "one/1.png", "two/1.png", "two/1_m.png", "nest/1.png", "nest/m/1.png")
    assert rows(scan_pairs(root / "one", root / "one", mask_suffix=".png")) == [("one/1.jpg", "one/1.png")]
    assert rows(scan_pairs(root / "two", root / "two", mask_suffix="_m")) == [("two/1.png", "two/1_m.png")]
    assert rows(scan_pairs(root / "nest", root / "nest/m")) == [("nest/1.png", "nest/m/1.png")]
    with pytest.raises(PixfeedError, match="cannot be told apart"):
        scan_pairs(root / "one", root / "one")


def test_pairs_join_across_spellings_of_an_accent(make):
    root = make("i/é.jpg", unicodedata.normalize("NFD", "m/é.png"))
    assert os.path.isfile(scan_pairs(root / "i", root / "m")[0]["mask_path"])


def test_orphans_and_twins_are_raised_together_or_collected(make, rows):
    root = make("i/ok.jpg", "m/ok.png", "i/lone.jpg", "m/stray.png", "i/t.jpg", "i/t.png", "m/t.png")
    with collecting() as problems:
        data = scan_pairs(root / "i", root / "m")
    assert rows(data) == [("i/ok.jpg", "m/ok.png")]
    assert [(problem.kind, os.path.relpath(problem.path, root)) for problem in problems] == [
        ("orphan", "i/lone.jpg"),
        ("twin", "i/t.jpg"),
        ("orphan", "m/stray.png"),
    ]
    with pytest.raises(PixfeedError, match=r"(?s)3 problems.*lone\.jpg.*t\.jpg and .*t\.png.*stray\.png"):
        scan_pairs(root / "i", root / "m")


def test_errors_are_short_and_safe_to_print(make):
    root = make("m/", "i/\x1b[2J.png", f"i/0{NOT_UTF8}", *(f"i/{n}.png" for n in range(100)))
    with pytest.raises(PixfeedError, match="102 problems") as raised:
        scan_pairs(root / "i", root / "m")
    lines = str(raised.value).split("\n")
    assert len(lines) < 10 and all(line.isprintable() for line in lines)


def test_episodes_are_in_natural_order(make, rows):
    frames = [("e2", "2_"), ("e2", "10_"), ("e10", "1")]
    root = make("e2/2_depth.png", *(f"{e}/{f}{kind}.png" for e, f in frames for kind in ("rgb", "mask")))
    assert rows(scan_episodes(root)) == [(f"{e}/{f}rgb.png", f"{e}/{f}mask.png", e) for e, f in frames]
    make("e2/3_rgb.png")
    with pytest.raises(PixfeedError, match=r"e2/3_rgb\.png has no mask .*e2/3_mask\.png"):
        scan_episodes(root)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("d[1]", ["a.jpg", "b[2].png", "s/c.jpg", "s/t/d.jpg"]),
        ("d[1]/*.jpg", ["a.jpg"]),
        ("d[1]/*/*", ["s/c.jpg"]),
        ("d[1]/**/*.jpg", ["a.jpg", "s/c.jpg", "s/t/d.jpg"]),
        ("d[1]/b[2].png", ["b[2].png"]),
        (["d[1]/s/c.jpg", "d[1]/a.jpg", "d[1]/a.jpg"], ["s/c.jpg", "a.jpg", "a.jpg"]),
        (["d[1]/s/t", "d[1]/*.png"], ["s/t/d.jpg", "b[2].png"]),
        ({"d[1]/s/c.jpg", "d[1]/a.jpg"}, ["a.jpg", "s/c.jpg"]),
    ],
)
def test_files(make, rows, monkeypatch, given, expected):
    root = make("d[1]/a.jpg", "d[1]/._a.jpg", "d[1]/b[2].png", "d[1]/s/c.jpg", "d[1]/s/t/d.jpg", "d[1]/s/n.txt")
    (root / "d[1]/s/loop").symlink_to("..")
    monkeypatch.chdir(root)
    assert rows(scan_files(given)) == [(f"d[1]/{name}",) for name in expected]


def test_files_that_are_not_there(make):
    root = make("a.jpg")
    with pytest.raises(PixfeedError, match=r"b\.jpg does not exist"):
        scan_files([root / "a.jpg", root / "b.jpg"])
    with pytest.raises(PixfeedError, match="No images match"):
        scan_files(root / "*.png")
    with pytest.raises(PixfeedError, match="no images"):
        scan_files([])


@pytest.mark.parametrize(
    "scanner",
    [scan, scan_classes, scan_episodes, scan_files, lambda path: scan_pairs(path, path.parent / "m")],
)
def test_nothing_found_is_an_error(make, scanner):
    root = make("empty/sub/notes.txt", "m/")
    with pytest.raises(PixfeedError, match="Found no images in"):
        scanner(root / "empty")
    with pytest.raises(PixfeedError, match="absent does not exist"):
        scanner(root / "absent")


@pytest.mark.parametrize("path", [None, 3, "", "a\0b"])
def test_what_is_not_a_path_is_refused(path):
    with pytest.raises(PixfeedError, match="Expected a path"):
        scan(path)
