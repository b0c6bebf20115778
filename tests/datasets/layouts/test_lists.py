import os
import unicodedata
from unittest.mock import Mock

import numpy as np
import pytest

from pixfeed.datasets import scan_csv, scan_list
from pixfeed.datasets.layouts.listed import MAX_LINE
from pixfeed.datasets.problems import collecting
from pixfeed.errors import PixfeedError
from pixfeed.storage import tree

CLEAN = "i/a.jpg m/a.png\ni/b.jpg m/b.png\n"
MANY = 12_000  # lines: more than one block, so that the bulk path runs too

SAVED_AS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n  \n"),
    "spaces": CLEAN.replace(" ", "   ").replace("\n", " \n "),
    "tabs": CLEAN.replace(" ", "\t").replace("\n", "\t\n"),
    "backslashes": CLEAN.replace("/", "\\"),
    "comments": "# two words\n#i/a.jpg m/a.png\n" + CLEAN.replace("\n", " # see a.jpg\n"),
    "slash": CLEAN.replace("i/", "/i/").replace("m/", "/m/"),
    "dot": CLEAN.replace("i/", "./i/").replace("m/", ".\\m/"),
    "quotes": '"i/a.jpg" "m/a.png"\n\'i/b.jpg\' m/b.png\n',
    "no extensions": "i/a m/a\ni/b m/b\n",
    "absolute": CLEAN.replace("i/", "ROOT/i/").replace("m/", "ROOT/m/"),
    "mixed": "/i/a.jpg m/a.png\nROOT/i/b.jpg /m/b.png\n",
}


@pytest.fixture(autouse=True)
def root(make):
    return make("i/a.jpg", "i/b.jpg", "m/a.png", "m/b.png")


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_list_as_people_save_it(root, write, form):
    text = SAVED_AS[form].replace("ROOT", str(root))
    data = scan_list(write("l.txt", "\ufeff" + text * (MANY // 2)))
    everything = np.arange(len(data))
    assert data._table.names(everything) == ["i/a.jpg", "i/b.jpg"] * (MANY // 2)
    assert data._table.paths("mask", everything) == [f"{root}/m/a.png", f"{root}/m/b.png"] * (MANY // 2)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("my cat.jpg 3", ("my cat.jpg", 3)),
        ("my cat.jpg", ("my cat.jpg",)),
        ("my cat 3", ("my cat.jpg", 3)),
        ("my cat.jpg my mask.png", ("my cat.jpg", "my mask.png")),
        ("my cat.jpg -1", ("my cat.jpg", -1)),
        ("a.jpg copy.jpg 2", ("a.jpg copy.jpg", 2)),
        ("no #3.jpg 1 # odd", ("no #3.jpg", 1)),
        ("#1.jpg 1", ("#1.jpg", 1)),
        ("007 5", ("007.jpg", 5)),
        ("007", ("007.jpg",)),
        ("v1.2 5", ("v1.2.jpg", 5)),
        ("a\\b.jpg", ("a\\b.jpg",)),
        ("bob's.jpg 1", ("bob's.jpg", 1)),
        ("caf\udce9.jpg 1", ("caf\udce9.jpg", 1)),
        ("é.jpg 1", (unicodedata.normalize("NFD", "é.jpg"), 1)),
        ("image label\n007.jpg 4", ("007.jpg", 4)),
    ],
)
def test_awkward_names(make, write, rows, line, expected):
    make(*(name for name in expected if isinstance(name, str)))
    assert rows(scan_list(write("l.txt", line))) == [expected]


def test_class_names(write, rows):
    file = write("l.txt", "i/a.jpg sea lion\ni/b.jpg cat\n")
    assert scan_list(file).classes == ["cat", "sea lion"]
    assert rows(scan_list(file, classes=["cat", "dog", "sea lion"])) == [("i/a.jpg", 2), ("i/b.jpg", 0)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x.jpg y.jpg z.jpg", "is ambiguous"),
        ("i/a.jpg m/a.png 3", "is not one image"),
        ("i/a.jpg 3 4", "is not one image"),
        ("i/a.jpg", "has an image alone, but line 1 has an image and a number"),
        ("i/a.jpg m/a.png", "has an image and a mask"),
        ("i/a.jpg three", "has an image and a class name"),
        ("i/a.jpg 0.5", "has the label 0.5"),
        ("i/a.jpg " + "9" * 30, "has the label 999"),
    ],
)
@pytest.mark.parametrize("before", [1, MANY])
def test_a_bad_line_is_named(make, write, line, message, before):
    make("x.jpg", "x.jpg y.jpg", "y.jpg z.jpg", "z.jpg")
    with pytest.raises(PixfeedError, match=f"l.txt, line {before + 1} {message}"):
        scan_list(write("l.txt", "i/a.jpg 1\n" * before + f"{line}\ni/b.jpg 1\n"))


def test_a_missing_file_is_named_with_its_line(root, make, write):
    make("i/folder.jpg/")
    file = write("l.txt", CLEAN * MANY + "\ni/a.jpg m/gone.png\ni/folder.jpg m/a.png\n" + CLEAN)
    with pytest.raises(PixfeedError, match=rf"{root}/m/gone.png does not exist \(l.txt, line {2 * MANY + 2}\)"):
        scan_list(file)
    with collecting() as problems:
        data = scan_list(file)
    assert [problem[:2] for problem in problems] == [
        ("missing", f"{root}/i/folder.jpg"),
        ("missing", f"{root}/m/gone.png"),
    ]
    assert len(data) == 2 * MANY + 2
    assert data._table.origin(len(data) - 1) == f"l.txt, line {2 * MANY + 5}"


def test_an_id_that_fits_two_files_is_refused(make, write):
    make("7.jpg", "7.png")
    with pytest.raises(PixfeedError, match=r"could be 7\.jpg or 7\.png"):
        scan_list(write("l.txt", "7 1"))


def test_a_list_may_name_its_own_folder(root, write, rows):
    file = write("i/l.txt", "/i/a.jpg\n/i/b.jpg\n")
    for given in None, root, root / "i":
        assert rows(scan_list(file, given)) == [("i/a.jpg",), ("i/b.jpg",)]


def test_paths_outside_the_root(root, write):
    data = scan_list(write("i/l.txt", f"/a.jpg\n{root}/m/a.png\n../m/b.png\n"))
    assert data._table.names(np.arange(3)) == ["a.jpg", f"{root}/m/a.png", "../m/b.png"]
    assert all(os.path.isfile(row["path"]) for row in data)


@pytest.mark.parametrize(("scanner", "gap"), [(scan_list, " "), (scan_csv, ",")])
def test_rows_cost_no_look_ups(write, monkeypatch, scanner, gap):
    spies = {name: Mock(wraps=getattr(tree, name)) for name in ("is_file", "file_names")}
    for name, spy in spies.items():
        monkeypatch.setattr(tree, name, spy)
    assert len(scanner(write("l.txt", SAVED_AS["slash"].replace(" ", gap) * MANY))) == 2 * MANY
    assert sum(spy.call_count for spy in spies.values()) < 20


@pytest.mark.parametrize("scanner", [scan_list, scan_csv])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "Found no images"),
        ("\n# nothing\n", "Found no images"),
        ("image\n", "Found no images"),
        ("i/a.jpg\n".encode("utf-16"), "UTF-16"),
        ("i/é.jpg\n".encode("cp1252"), "is not UTF-8"),
        ("i/a.jpg\n" + "x" * (MAX_LINE + 1), "line 2 is longer than the limit of 65,536"),
        ("x" * (50 * MAX_LINE), "line 1 is longer"),
    ],
    ids=range(7),
)
def test_unusable_files(write, scanner, content, message):
    with pytest.raises(PixfeedError, match=message):
        scanner(write("l.txt", content))


@pytest.mark.parametrize("scanner", [scan_list, scan_csv])
def test_a_list_that_is_not_there(root, scanner):
    for path in root / "gone.txt", root:
        with pytest.raises(PixfeedError, match="Cannot read"):
            scanner(path)
