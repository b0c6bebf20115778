import base64
import io
import json
import os
import shutil
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image
from support import FIXTURES, noise, pairs, save

import pixfeed as pf

NAMES = [
    "<img src=x onerror=alert(1)>\"'&amp;<script>",
    "\x1b[2J\x1b]0;title\x07\r\x9b",
    "two\nlines\u2028\u202e",
    "[bold red]{x}%s\\1",
    "caf\udce9",
    "猫. 犬",
]


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def lay_out_faults(folder, name):
    save(folder / f"{name}/{name}/{name}1.png", noise(8, 8))
    save(folder / f"{name}/{name}/{name}2.png", noise(8, 8))
    (folder / f"{name}/{name}/{name}3.png").touch()
    save(folder / f"{name}/{name}b/a.png", noise(8, 9))
    (folder / f"{name}/{name}c").mkdir()


def test_split_chooses_the_rows(tmp_path, run):
    save(tmp_path / "train/a/0.png", noise(4, 4))
    (tmp_path / "val/a").mkdir(parents=True)
    (tmp_path / "val/a/0.png").touch()
    assert [run("check", tmp_path, *more)[0] for more in ([], ["--split", "val"])] == [0, 1]


def test_exit_codes(run, tmp_path):
    pairs(tmp_path, [(8, 8)] * 3)
    assert run("check", ".", "--strict").code == 0
    shutil.copy("images/000.png", "images/001.png")
    assert (run("check", ".").code, run("check", ".", "--strict").code) == (0, 1)
    assert run("check", ".", "--num-classes", 3).code == 1
    assert run("check", ".", "--num-classes", 3, "--ignore-index", 7).code == 0
    for arguments in (
        ["nowhere"],
        [],
        [".", "--ignore-index", "void"],
        [".", "--depth", "12"],
        [".", "--html", "no/a.html"],
    ):
        code, out, err = run("check", *arguments)
        assert (code, out, err.startswith("error: ")) == (2, "", True)


def test_all_lists_every_finding(run, tmp_path):
    for number in range(8):
        (tmp_path / f"{number}.png").touch()
    assert [run("check", ".", *more).out.count("is empty") for more in ([], ["--all"])] == [5, 8]


def test_decode_options(run, tmp_path):
    save(tmp_path / "a.npy", np.zeros((4, 4, 6), np.float32))
    assert run("check", ".").code == 1
    assert run("check", ".", "--color", "keep", "--depth", "keep").code == 0


def test_a_users_own_loader(run, tmp_path):
    pairs(tmp_path / "a", [(8, 8)] * 2)
    pairs(tmp_path / "b", [(9, 9)] * 2)
    (tmp_path / "checked_pipeline.py").write_text(
        "import pixfeed as pf\n"
        "def make(path): return pf.Loader(pf.scan(path), [pf.transforms.MaskMap({7: 3})])\n"
        "def fixed(): return make('a')\n"
    )
    assert run("check", "a", "b", "--num-classes", 4).code == 1
    assert run("check", "a", "b", "--num-classes", 4, "--recipe", "checked_pipeline:make").code == 0
    assert "same dataset" in run("check", "a", "b", "--recipe", "checked_pipeline:fixed").err
    os.remove("a/masks/000.png")
    code, out, _ = run("check", "--recipe", "checked_pipeline:fixed")
    assert (code, "a/images/000.png has no mask" in out) == (1, True)


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_names_stay_text(run, tmp_path, name):
    lay_out_faults(tmp_path, "plain")
    lay_out_faults(tmp_path, name)
    plain, odd = (run("check", folder, "--html", f"{page}.html") for page, folder in enumerate(["plain", name]))
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in name)
    assert odd.out == plain.out.replace("plain", shown)

    plain_page, page = (Page((tmp_path / f"{page}.html").read_text("utf-8")) for page in range(2))
    assert page.tags == plain_page.tags
    assert [key for key, _ in page.attributes] == [key for key, _ in plain_page.attributes]
    assert page.text == plain_page.text.replace("plain", shown)

    out = run("check", name, "--json").out
    assert out.isascii() and out.replace("\n", "").isprintable()
    assert [os.path.exists(found["path"]) for found in json.loads(out)["findings"]] == [True] * 3

    code, _, err = run("stats", f"{name}/{name}")
    assert (code, f"{shown}3.png is empty" in err) == (2, True)
    os.rmdir(f"{name}/{name}c")
    exec(run("stats", name, "--skip").out.encode(), names := {})
    assert names["image_counts"] == {name: 2, f"{name}b": 1}
    os.remove(f"{name}/{name}/{name}3.png")
    assert run("preview", name).code == 0


def test_a_terminal_that_knows_only_latin_letters(run, tmp_path, monkeypatch):
    (tmp_path / "猫.png").touch()
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "latin-1", write_through=True))
    assert run("check", ".").code == 1
    assert b"\\u732b.png is empty" in terminal.buffer.getvalue()


def test_the_page_holds_its_pictures_and_charts(tmp_path):
    for number in range(50):
        color = (200, 30, 30) if number < 2 else (number, 0, 0)
        save(tmp_path / f"{number:02}/a.png", np.full((300, 600 + number * (number > 1), 3), color, np.uint8))
    page = Page(pf.check(tmp_path).to_html())
    links = [value for key, value in page.attributes if key in ("src", "href")]
    assert [link[:5] for link in links] == ["#dupl", "data:", "data:"]
    picture = Image.open(io.BytesIO(base64.b64decode(links[1].partition(",")[2])))
    assert picture.size == (200, 100)
    assert np.abs(np.asarray(picture, int) - (200, 30, 30)).max() <= 3
    assert (page.tags.count("rect"), "circle" in page.tags, "script" in page.tags) == (50, True, False)


def test_the_json_format_is_as_released(run, tmp_path):
    for name, value in {"images/a": 10, "images/b": 10, "images/c": 40, "masks/a": 0, "masks/b": 3}.items():
        save(tmp_path / f"{name}.png", np.full((2, 3), value, np.uint8))
    (tmp_path / "list.txt").write_text("images/a.png 0\nimages/c.png 1\n")
    (tmp_path / "pairs.txt").write_text("images/a.png masks/a.png\nimages/c.png masks/b.png\n")
    outputs = {
        "check": run("check", ".", "list.txt", "--num-classes", 2, "--json"),
        "stats": run("stats", "pairs.txt", "--json"),
    }
    for command, (_, out, _) in outputs.items():
        found = json.loads(out.replace(str(tmp_path), "/data"), parse_float=lambda text: round(float(text), 9))
        expected = json.loads((FIXTURES / f"audit/{command}-1.json").read_text())
        for entry in found.get("findings", ()):
            assert entry.pop("message") and entry.pop("fix")  # the wording is free to change
        assert found == expected


def test_a_dataset_is_never_overwritten(run, tmp_path):
    files = [save(tmp_path / "a.npy", noise(8, 8)), save(tmp_path / "b.png", noise(8, 8))]
    before = [file.read_bytes() for file in files]
    assert "never replaced" in run("stats", ".", "--mean-image", "a.npy").err
    assert "never replaced" in run("preview", ".", "--out", "b.png").err
    assert "must end in .html" in run("check", ".", "--html", "b.png").err
    assert [file.read_bytes() for file in files] == before
    assert len(pf.scan(tmp_path)) == 2
