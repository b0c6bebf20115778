"""Several classes for a row, and floats as labels, from the Loader to the command line."""

import numpy as np
import pytest
from support import save

import pixfeed as pf
from pixfeed import transforms as T
from pixfeed.viewing import preview

TAGS = [[1, 1, 0], [1, 0, 0], [1, 0, 0], [0, 0, 0]]


@pytest.fixture
def tagged(tmp_path):
    """Image n is filled with 60 n."""
    for number in range(4):
        save(tmp_path / f"{number}.png", np.full((8, 8, 3), 60 * number, np.uint8))
    lines = "".join(f"{number}.png,{','.join(map(str, row))}\n" for number, row in enumerate(TAGS))
    (tmp_path / "m.csv").write_text("image,haze,road,water\n" + lines)
    data = pf.scan_csv(tmp_path / "m.csv", label=["haze", "road", "water"])
    data.to_csv(tmp_path / "tags.csv")
    return data


@pytest.mark.parametrize("mixer", [T.MixUp(alpha=20), T.CutMix(alpha=20)], ids=repr)
def test_mixed_rows_follow_the_pixels(tagged, mixer):
    batch = pf.Loader(tagged, [T.Normalize(0, 1, scale=1), T.OneHot(), mixer], batch_size=4).batch_at(0, 0)
    taken = batch["image"][0].mean() / 180
    assert 0 < taken < 1 and batch["label"].dtype == np.float32
    assert batch["label"] == pytest.approx(np.array(TAGS) * (1 - taken) + np.roll(TAGS, 1, 0) * taken, abs=1e-6)
    assert [row["label"].tolist() for row in tagged] == TAGS


def test_one_hot_refuses_another_width(tagged):
    with pytest.raises(pf.PixfeedError, match="row of 3 numbers, not 5"):
        pf.Loader(tagged, [T.OneHot(5)]).batch_at(0, 0)


def test_single_floats_are_never_taken_for_class_ids(tagged):
    for step in T.OneHot(4), T.MixUp(num_classes=4):
        with pytest.raises(pf.PixfeedError, match="float"):
            pf.Loader(tagged.with_columns(label=[0.0, 1, 2, 3]), [step], batch_size=4).batch_at(0, 0)


def test_balanced_draws_a_class_and_then_a_row(tagged):
    loader = pf.Loader(tagged[[0, 1, 2, 3] * 1000], shuffle=True, weights="balanced", batch_size=500)
    drawn = np.concatenate([batch["index"] for batch in loader]) % 4
    assert np.bincount(drawn) / 4000 == pytest.approx(np.array([4, 1, 1, 3]) / 9, abs=0.025)
    with pytest.raises(pf.PixfeedError, match="one weight for each row"):
        pf.Loader(tagged.with_columns(label=[0.5, 1, 2, 3]), shuffle=True, weights="balanced")


def test_captions(tagged, monkeypatch):
    monkeypatch.setattr(preview, "contact_sheet", lambda pictures: [picture.caption for picture in pictures])
    assert pf.Loader(tagged).preview(4) == ["0.png: haze + road", "1.png: haze", "2.png: haze", "3.png: no class"]
    assert pf.Loader(tagged.with_columns(label=[0.1, 1, 2, 3])).preview(2) == ["0.png: 0.1", "1.png: 1"]
    assert pf.Loader(tagged.with_columns(label=[[-2, 0.5]] * 4)).preview(1) == ["0.png: -2, 0.5"]


def test_check_counts_classes_and_compares_the_labels_of_copies(tagged):
    report = pf.check(tagged)
    assert [row["images"] for row in report.to_dict()["datasets"][0]["labels"]] == [3, 1, 0]
    assert [found.kind for found in report.findings] == ["unused-class"] and "water" in report.to_html()
    (copy,) = pf.check(tagged[[0, 0]].with_columns(label=[0.25, 0.5])).findings
    assert "labelled 0.5, not 0.25" in copy.message


def test_check_reports_cells_that_look_like_lists(tagged, tmp_path):
    (tmp_path / "m.csv").write_text("image,label\n0.png,haze primary\n1.png,haze\n2.png,primary water\n")
    (found,) = pf.check(tmp_path / "m.csv").findings
    assert found.kind == "unsure-labels" and "label_separator=' '" in found.fix


def test_stats(tagged, run, tmp_path):
    exec(text := run("stats", "tags.csv").out, names := {})
    assert names["image_counts"] == {"haze": 3, "road": 1, "water": 0} and "75.00%" in text
    assert names["class_weights"] == pytest.approx([2 / 3, 2, 0], rel=1e-5)
    tagged.with_columns(label=[0.5, 1, 2, 3]).to_csv(tmp_path / "floats.csv")
    exec(run("stats", "floats.csv").out, names := {})
    assert "mean" in names and "image_counts" not in names


@pytest.mark.parametrize("label", [None, [0.1, 1, 2, -3], [[0.5, 2], [1, 2], [3, 4], [5, 6]]])
def test_an_export_keeps_the_labels(tagged, run, tmp_path, label):
    data = tagged if label is None else tagged.with_columns(label=label)
    data.to_csv(tmp_path / "saved.csv")
    assert run("export", "saved.csv", "--out", "out", "--size", 4).code == 0
    exported = pf.scan(tmp_path / "out/index.csv")
    assert exported.classes == data.classes
    theirs = {row["source"]: np.asarray(row["label"]).tolist() for row in exported}
    assert theirs == {row["path"]: np.asarray(row["label"]).tolist() for row in data}


def test_a_name_that_is_not_utf8_survives_export_and_saving(run, tmp_path):
    source = tmp_path / "data/caf\udce9.png"
    save(tmp_path / "data/a.png", np.zeros((8, 8, 3), np.uint8)).rename(source)
    assert run("export", "data", "--out", "out", "--size", 4).code == 0
    exported = pf.scan(tmp_path / "out/index.csv")
    exported.to_csv(tmp_path / "again.csv")
    assert exported[0]["source"] == str(source) and list(pf.scan(tmp_path / "again.csv")) == list(exported)
