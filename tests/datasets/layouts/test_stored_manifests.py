"""Manifests that `to_csv` once wrote must load for ever. They are plain CSV, so their columns tell the version."""

from support import FIXTURES

import pixfeed as pf

GLANDS = FIXTURES / "tf1/glands"


def rows(name):
    dataset = pf.scan_csv(FIXTURES / "manifests" / name)
    found = [dataset[row] for row in range(len(dataset))]
    for row, stem in zip(found, "abc", strict=True):
        assert (GLANDS / f"images_test/{stem}.png").samefile(row.pop("path"))
        assert (GLANDS / f"segments_test/{stem}_anno.png").samefile(row.pop("mask_path"))
    return dataset.classes, found


def test_version_1():
    assert rows("v1.csv") == (
        ["cat", "emu"],
        [
            {"label": 1, "note": "=1+1", "weight": 0.5},
            {"label": 0, "note": "007", "weight": 1},
            {"label": 1, "note": 'a, "b"', "weight": 2},
        ],
    )


def test_version_1_without_a_header():
    assert rows("v1-headless.csv") == (None, [{"label": 1}, {"label": 0}, {"label": 1}])
