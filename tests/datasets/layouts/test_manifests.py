import math

import pytest

from pixfeed.datasets import scan_csv
from pixfeed.datasets.problems import collecting
from pixfeed.errors import PixfeedError

CLEAN = "path,label,age\ni/a.jpg,dog,3\ni/b.jpg,cat,4\n"

SAVED_AS = {
    "clean": CLEAN,
    "excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "title": "My pets, 2024\n\n" + CLEAN,
    "padded title": "Images,,\n,,\n" + CLEAN + ",,\n",
    "case": CLEAN.replace("path,label", "File Name,LABEL"),
    "pandas index": ",path,label,age\n0,i/a.jpg,dog,3\n1,i/b.jpg,cat,4\n",
    "pandas index twice": ",Unnamed: 0,path,label,age\n0,0,i/a.jpg,dog,3\n1,1,i/b.jpg,cat,4\n",
    "spaces": CLEAN.replace(",", " , "),
    "quotes": '"path","label","age"\n"i/a.jpg", "dog","3"\n"i/b.jpg","cat","4"',
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "backslashes": CLEAN.replace("/", "\\"),
    "comments": "# made from x.jpg\n" + CLEAN + "#i/a.jpg,emu,9\n# end\n",
    "order": "age,class,image\n3,dog,i/a.jpg\n4,cat,i/b.jpg\n",
    "unknown name": CLEAN.replace("path", "Bild"),
    "no extensions": CLEAN.replace(".jpg", ""),
}


@pytest.fixture(autouse=True)
def root(make):
    return make("i/a.jpg", "i/b.jpg", "m/a.png", "m/b.png", "007.jpg", "008.jpg")


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_manifest_as_people_save_it(root, write, form):
    data = scan_csv(write("m.csv", SAVED_AS[form]))
    assert data.classes == ["cat", "dog"]
    assert list(data) == [
        {"path": f"{root}/i/a.jpg", "label": 1, "age": 3},
        {"path": f"{root}/i/b.jpg", "label": 0, "age": 4},
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("i/a.jpg\ni/b.jpg", [("i/a.jpg",), ("i/b.jpg",)]),
        ("i/a.jpg,m/a.png", [("i/a.jpg", "m/a.png")]),
        ("i/a.jpg;m/a.png;4", [("i/a.jpg", "m/a.png", 4)]),
        ("Pets\ni/a.jpg,3", [("i/a.jpg", 3)]),
        ("007,3\n008.jpg,4", [("007.jpg", 3), ("008.jpg", 4)]),
        ("007,road\n008,path", [("007.jpg", 1), ("008.jpg", 0)]),
        ("id,label\n007,3.0\n008,10.0", [("007.jpg", 3), ("008.jpg", 10)]),
        ("id,file\n008,i/a.jpg", [("i/a.jpg", "008")]),
        ("image,label\ni/a.jpg,m/a.png", [("i/a.jpg", "m/a.png")]),
        ("mask,image\nm/a.png,i/a.jpg", [("i/a.jpg", "m/a.png")]),
        ("image,target\ni/a.jpg,0.5", [("i/a.jpg", 0.5)]),
        ("image;weight\ni/a.jpg;0,5", [("i/a.jpg", 0.5)]),
        ("colour,image\n#fff,i/a.jpg", [("i/a.jpg", "#fff")]),
    ],
)
def test_roles(write, rows, text, expected):
    assert rows(scan_csv(write("m.csv", text))) == expected


def test_columns_can_be_chosen(write, rows):
    file = write("m.csv", "Left,Right,kind,label\nm/a.png,i/a.jpg,7,x\n")
    for choices in {"image": "right", "mask": "Left", "label": "KIND"}, {"image": 1, "mask": 0, "label": 2}:
        data = scan_csv(file, **choices)
        assert rows(data) == [("i/a.jpg", "m/a.png", 7, "x")]
        assert tuple(data._table.columns) == ("label", "label_column")
    with pytest.raises(PixfeedError, match=r"label='sort' fits no free column.*'Left', 'Right'"):
        scan_csv(file, label="sort")


def test_columns_never_take_a_batch_key(root, write):
    row = scan_csv(write("m.csv", "image,path,index,valid\ni/a.jpg,x,5,True\n"))[0]
    assert row == {"path": f"{root}/i/a.jpg", "path_column": "x", "index_column": 5, "valid_column": True}


def test_a_columns_type_fits_all_its_cells(write):
    lines = "image,code,size,big\n" + "i/a.jpg,1,2,1\n" * 9000 + "i/a.jpg,007,,12345678901234567890\n"
    data = scan_csv(write("m.csv", lines))
    assert [repr(data[0][name]) for name in ("code", "size", "big")] == ["'1'", "2.0", "'1'"]
    assert data[-1]["code"] == "007" and math.isnan(data[-1]["size"])


def test_given_classes_keep_their_labels(write, rows):
    file = write("m.csv", "i/a.jpg,a\ni/b.jpg,c\n")
    assert rows(scan_csv(file, classes=["a", "b", "c"])) == [("i/a.jpg", 0), ("i/b.jpg", 2)]
    with pytest.raises(PixfeedError, match="line 2 has the class 'c'"):
        scan_csv(file, classes=["a", "b"])


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("i/gone.jpg,1,x", r"i/gone.jpg does not exist \(m.csv, line 7\)"),
        (",1,x", "line 7 has no image"),
        ("i/a.jpg", "line 7 has no label"),
        ("i/a.jpg,NaN,x", "line 7 has no label"),
        ("i/a.jpg,1.5,x", "line 7 has the label 1.5"),
        ("i/a.jpg,two,x", "line 7 has the label 'two' among numbers"),
        ("i/a.jpg,1,x,y", "line 7 has 4 cells, not 3"),
        ("i/a.jpg,1,caf\udce9", "line 7 is not UTF-8"),
        ('i/a.jpg,1,"open\ni/b.jpg,1,x', "line 7 is not valid CSV"),
    ],
)
def test_a_bad_row_is_named_by_its_line(write, last, message):
    with pytest.raises(PixfeedError, match=message):
        scan_csv(write("m.csv", f'Title\nimage,label,note\ni/a.jpg,1,"two\r\nlines"\n\ni/a.jpg,2,x\n{last}\n'))


def test_a_class_in_two_spellings_is_refused_unless_meant(write):
    file = write("m.csv", "i/a.jpg,cat\ni/b.jpg,Cat\n")
    with pytest.raises(PixfeedError, match="'cat', and another line has 'Cat'"):
        scan_csv(file)
    assert scan_csv(file, classes=["cat", "Cat"])[1]["label"] == 1


def test_a_repeated_header_is_refused(write):
    with pytest.raises(PixfeedError, match="two columns named 'x'"):
        scan_csv(write("m.csv", "image,x,x\n007,1,2"))


def test_collecting_keeps_the_good_rows_aligned(write, rows):
    with collecting() as problems:
        data = scan_csv(write("m.csv", "image,label,n\ngone.jpg,1,1\n007,2,2,2\n007,,3\n008,4,4\n"))
    assert sorted(problem.kind for problem in problems) == ["bad-line", "bad-line", "missing"]
    assert rows(data) == [("008.jpg", 4, 4)]
    assert data._table.origin(0) == "m.csv, line 5"
