import csv
import hashlib
import os
import pickle
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pixfeed.datasets import scan_classes, scan_csv, scan_files, scan_list, scan_pairs
from pixfeed.errors import PixfeedError

quick = settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.fixture
def pets(make):
    return scan_classes(make("pets/cat/0.jpg", "pets/cat/1.jpg", "pets/dog/2.jpg", "pets/emu/3.jpg") / "pets")


@pytest.fixture
def numbered(make):
    """Makes a dataset of any length whose column `n` counts its rows."""
    one = scan_files(make("one/a.jpg") / "one")
    return lambda count, **columns: one[np.zeros(count, int)].with_columns(n=np.arange(count), **columns)


def column(dataset, name="n"):
    return list(dataset._table.values(np.arange(len(dataset)))[name])


@pytest.mark.parametrize(
    "indices", [slice(1, None), slice(None, None, -2), [3, -1, 0], range(2), [], [True, False] * 2]
)
def test_indexing_is_numpys(pets, indices):
    backwards = pets[::-1]
    assert list(backwards[indices]) == list(np.array(list(pets)[::-1])[indices])


def test_bad_indices(pets):
    for outside in 4, -5, [0, 4]:
        with pytest.raises(IndexError):
            pets[outside]
    for wrong in "label", 1.0, [0.5], [[0]], [True], True:
        with pytest.raises(PixfeedError):
            pets[wrong]


def test_it_is_a_value(pets, tmp_path):
    weights, picks = np.arange(4.0), np.array([2, 1])
    data = pets.with_columns(weight=weights)[picks]
    weights[:] = picks[:] = 0
    data.classes.clear()
    data._table.values(np.arange(2))["weight"][:] = 0
    copy = pickle.loads(pickle.dumps(data))
    assert copy[0] == {"path": f"{tmp_path}/pets/dog/2.jpg", "label": 1, "weight": 2.0}
    assert repr(copy) == f"Dataset(2 images, 3 classes, columns=['label', 'weight'], root='{tmp_path}/pets')"


def test_adding_keeps_paths_names_and_origins(make, write):
    root = make("a/1.jpg", "a/1.png", "b/1.jpg", "b/1.png")
    first = scan_list(write("a/x.txt", "\n1.jpg 1.png\n1.jpg 1.png"))[[0]]
    second = scan_list(write("b/y.txt", "1.jpg 1.png"))
    third = scan_pairs(root / "b", root / "b", mask_suffix=".png")
    both = first + third + (second + first)
    assert list(both) == [*first, *third, *second, *first]
    assert both._table.names(np.arange(4)) == ["a/1.jpg", "b/1.jpg", "b/1.jpg", "a/1.jpg"]
    assert list(map(both._table.origin, range(4))) == ["x.txt, line 2", "", "y.txt, line 1", "x.txt, line 2"]


def test_adding_refuses_a_mismatch(pets):
    with pytest.raises(PixfeedError, match="different columns"):
        pets.with_columns(x=[1] * 4) + pets.with_columns(x=["1"] * 4)
    with pytest.raises(PixfeedError, match="different classes"):
        pets + pets.with_columns(label=list("abab"))


def test_columns(pets):
    data = pets[[0, 0]].with_columns(box=[[1, 2], [3, 4]], who=np.array(["x", ""]), label=["b", "a"])
    fields = data._table.values(np.array([1, 0]))
    assert fields["box"].tolist() == [[3, 4], [1, 2]] and fields["who"] == ["", "x"]
    assert fields["label"].dtype == np.int64 and fields["label"].tolist() == [0, 1]
    assert data.classes == ["a", "b"]


@pytest.mark.parametrize(
    "columns",
    [
        *({key: [1] * 4} for key in ("image", "mask", "index", "path", "valid")),
        *({"x": bad} for bad in ([1], "abcd", [1, "a", 2, 3], [None] * 4, [[1], [1, 2], [], []], ["\0"] * 4)),
        {"label": [np.nan] * 4},
    ],
)
def test_bad_columns_are_refused(pets, columns):
    with pytest.raises(PixfeedError):
        pets.with_columns(**columns)


@quick
@given(
    values=st.lists(st.integers(0, 9), min_size=30, max_size=200).filter(lambda values: len(set(values)) > 2),
    fractions=st.sampled_from([(0.8, 0.2), (0.5, 0.25, 0.25), (0.1, 0.1, 0.8)]),
    seed=st.integers(0, 2**70),
    by=st.sampled_from([None, "label", "number", "text"]),
)
def test_a_split_is_a_partition(numbered, values, fractions, seed, by):
    data = numbered(len(values), label=values, number=values, text=list(map(str, values)))
    parts = data.split(fractions, seed=seed, by=by)
    assert sorted(n for part in parts for n in column(part)) == list(range(len(values)))
    assert all(len(part) and column(part) == sorted(column(part)) for part in parts)
    if by in ("number", "text"):
        assert sum(len(set(column(part, by))) for part in parts) == len(set(values))
        return
    for part, fraction in zip(parts, fractions, strict=True):
        assert abs(len(part) - fraction * len(values)) <= 1
        if by == "label":
            counts = Counter(column(part, "label"))
            assert all(abs(counts[label] - fraction * total) < 2 for label, total in Counter(values).items())


@pytest.mark.parametrize("by", [None, "label", "group"])
def test_every_row_is_as_likely_to_be_held_out(numbered, by):
    data = numbered(20, label=np.arange(20) % 7, group=np.arange(20) // 2)
    counts = Counter(n for seed in range(400) for n in column(data.split((0.7, 0.3), seed=seed, by=by)[1]))
    assert all(80 < counts[n] < 160 for n in range(20))


@pytest.mark.parametrize(
    ("fractions", "options", "message"),
    [
        ((80, 20), {}, "add up to 1"),
        (0.8, {}, "add up to 1"),
        ((1.5, -0.5), {}, "positive"),
        ((0.99, 0.01), {}, "leaves a part empty"),
        ((0.5, 0.5), {"by": "who"}, r"columns are \['label', 'site'\]"),
        ((0.5, 0.5), {"by": "site"}, "only 1 distinct"),
        ((0.5, 0.5), {"seed": 0.5}, "whole number"),
    ],
)
def test_bad_splits_are_refused(pets, fractions, options, message):
    with pytest.raises(PixfeedError, match=message):
        pets.with_columns(site=["x"] * 4).split(fractions, **options)


def test_bootstrap(numbered):
    data = numbered(10_000)
    first, again, second = (column(data.bootstrap(seed)) for seed in (0, 0, 1))
    assert first == again != second and len(first) == 10_000
    assert len(set(first)) == pytest.approx(6321, abs=120)


def test_the_draws_never_change(numbered):
    data = numbered(10, label=np.arange(10) % 2, group=np.arange(10) // 2)
    held_out = [column(data.split((0.6, 0.4), by=by)[1]) for by in (None, "label", "group")]
    assert (held_out, column(data.bootstrap(0))) == (
        [[0, 1, 8, 9], [1, 5, 6, 8], [0, 1, 2, 3]],
        [0, 5, 0, 4, 2, 4, 0, 5, 7, 6],
    )


def test_the_fingerprint_never_changes(pets, make, tmp_path):
    parts = [b"\0cat/0.jpg\0cat/1.jpg\0dog/2.jpg\0emu/3.jpg", b"", np.array([0, 0, 1, 2], "<i8").tobytes()]
    spelt_out = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:16]
    assert pets._table.fingerprint() == spelt_out == "e0ee5efe5e62f7aa"
    make("i/é.jpg", "m/é.png")
    assert scan_pairs(tmp_path / "i", tmp_path / "m")._table.fingerprint() == "0e3b821c8738719e"


def test_the_fingerprint_follows_the_rows_alone(pets, tmp_path):
    moved = scan_classes(shutil.move(tmp_path / "pets", tmp_path / "moved"))
    same = [pets, moved, pets[:], pets[:2] + pets[2:], pets.with_columns(x=[1] * 4)]
    assert len({data._table.fingerprint() for data in same}) == 1
    different = [pets, pets[::-1], pets[:3], pets.with_columns(label=[0, 0, 1, 1])]
    assert len({data._table.fingerprint() for data in different}) == 4


@pytest.mark.parametrize("place", ["pets", "pets/cat", ".", "far/away", "link"])
def test_a_csv_loads_wherever_it_was_saved(pets, make, place):
    root = make("far/away/")
    (root / "link").symlink_to("far/away")
    pets.to_csv(root / place / "m.csv")
    loaded = scan_csv(root / place / "m.csv")
    assert loaded.classes == pets.classes
    assert [(os.path.realpath(row["path"]), row["label"]) for row in loaded] == [
        (os.path.realpath(row["path"]), row["label"]) for row in pets
    ]


def test_the_csv_format(make, pets, tmp_path):
    file = tmp_path / "m.csv"
    pets[[0, 3]].with_columns(note=["=1", "ok"]).to_csv(file)
    assert file.read_text() == "image,label,label:class,note\npets/cat/0.jpg,0,cat,'=1\npets/emu/3.jpg,2,emu,ok\n"
    assert scan_csv(file).classes == ["cat", "1", "emu"]
    pairs = scan_pairs(make("i/a.jpg", "m/a.png") / "i", tmp_path / "m")
    pairs.with_columns(x=[1]).to_csv(file, header=False)
    assert file.read_text() == "i/a.jpg,m/a.png\n"
    assert list(scan_csv(file)) == list(pairs)


AWKWARD = st.text("=+-@#'\" ,;\t\r\n\\01.eé", max_size=5).map(str.rstrip)


@quick
@given(
    names=st.lists(AWKWARD, min_size=2, max_size=2),
    notes=st.lists(AWKWARD | st.sampled_from(["true", "nan", "1"]), min_size=2, max_size=2),
    heading=st.sampled_from(["note", "Note", "target", "masks", "=x", "name"]),
    number=st.floats(allow_nan=False),
)
def test_a_csv_round_trips_and_holds_no_formula(make, names, notes, heading, number):
    names = [f"{name}x.jpg" for name in names]
    root = make(*names)
    data = scan_files([root / name for name in names])
    data = data.with_columns(**{heading: notes}, real=[number, 1], flag=[True, False], whole=[-3, 2])
    data.to_csv(root / "m.csv")
    assert list(scan_csv(root / "m.csv")) == list(data)
    with open(root / "m.csv", newline="", encoding="utf-8") as text:
        risky = [cell for row in csv.reader(text) for cell in row if cell.startswith(tuple("=+-@\t\r"))]
    assert all(cell[1].isdigit() and float(cell) <= 0 for cell in risky)


def test_class_names_round_trip(make, tmp_path):
    data = scan_classes(make("10/a.jpg", "2/a.jpg", "=x/a.jpg", "caf\udce9/a.jpg"))
    data.to_csv(tmp_path / "m.csv")
    loaded = scan_csv(tmp_path / "m.csv")
    assert (list(loaded), loaded.classes) == (list(data), data.classes)


def test_a_failed_save_leaves_the_old_file(pets, write, monkeypatch):
    file = write("m.csv", "old")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(PixfeedError, match="No space left"):
        pets.to_csv(file)
    assert file.read_text() == "old" and sorted(os.listdir(file.parent)) == ["m.csv", "pets"]
