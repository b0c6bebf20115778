"""CamVid, and generated data in its layout: clean, and with one fault of each kind."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from support import SHARED, blobs, needs_shared, noise, save

import pixfeed as pf
from pixfeed.audit.findings import KINDS


@pytest.fixture(params=["generated", pytest.param("CamVid", marks=needs_shared)])
def camvid(request, tmp_path):
    root = tmp_path / "CamVid"
    if request.param == "CamVid":
        shutil.copytree(SHARED / "CamVid", root, copy_function=shutil.copyfile)
        for folder in root, *root.glob("*/"):
            folder.chmod(0o755)
        return root
    for split, numbers in ("train", range(24)), ("val", range(24, 28)):
        for number in numbers:
            save(root / f"{split}/{number:02}.png", noise(36, 48, seed=number))
            save(root / f"{split}annot/{number:02}.png", blobs(36, 48, range(12), number))
        lines = [f"/CamVid/{split}/{n:02}.png /CamVid/{split}annot/{n:02}.png\n" for n in numbers]
        (root / f"{split}.txt").write_text("".join(lines))
    return root


def as_jpeg(path, orientation=1):
    exif = Image.Exif()
    exif[274] = orientation
    Image.open(path).save(jpeg := path.with_suffix(".jpg"), exif=exif)
    path.unlink()
    return jpeg


def plant_in_pairs(root):
    """Gives the kind and the path of each fault."""
    images, masks = sorted(root.glob("train/*")), sorted(root.glob("trainannot/*"))
    ids = np.array(Image.open(masks[0]))
    images[0].write_bytes(images[0].read_bytes()[:-2000])
    images[1].write_text("<html>404</html>")
    masks[2].write_bytes(b"")
    masks[3].unlink()
    images[4].unlink()
    shutil.copy(images[5], twin := images[5].with_suffix(".jpg"))
    save(masks[6], np.pad(ids, ((0, 0), (0, 1))))
    as_jpeg(images[7], 3)
    save(masks[9], np.dstack([ids * 20, 255 - ids * 20, ids * 9]))
    stray = ids.copy()
    stray[-1, -1] = 13
    save(masks[10], stray)
    save(masks[11], np.full_like(ids, 255))
    save(masks[12], (ids == 3).astype(np.uint8) * 255)
    shutil.copy(images[13], images[14])
    shutil.copy(images[15], leaked := min(root.glob("val/*")))
    images[16].unlink()
    images[16].symlink_to("nowhere.png")
    masks[16].unlink()
    return {
        ("unreadable", images[0]),
        ("unreadable", images[1]),
        ("unreadable", masks[2]),
        ("orphan", images[3]),
        ("orphan", masks[4]),
        ("twin", twin),
        ("size-mismatch", masks[6]),
        ("exif-ambiguous", masks[7]),
        ("lossy-mask", as_jpeg(masks[8])),
        ("color-mask", masks[9]),
        ("label-range", masks[10]),
        ("all-ignore", masks[11]),
        ("ignored-foreground", masks[12]),
        ("duplicate", images[14]),
        ("leak", leaked),
        ("missing", images[16]),
        ("exif-turned", as_jpeg(images[17], 6)),
    }


def plant_in_classes(root):
    frames = iter(sorted(root.glob("train/*"))[18:])
    for folder in "train/day", "train/dusk", "train/night", "val/day", "val/night":
        (root / "times" / folder).mkdir(parents=True)
        shutil.copy(next(frames), root / "times" / folder)
    (root / "times/train/twilight").mkdir()
    return {
        ("empty-class", root / "times/train/twilight"),
        ("class-mismatch", root / "times/val"),
        ("unused-class", root / "times/val"),
    }


def plant_in_list(root):
    with open(root / "val.txt", "a") as lines:
        lines.write("/CamVid/val/alone.png\n")
    (gone := max(root.glob("valannot/*"))).unlink()
    return {("bad-line", root / "val.txt"), ("missing", gone)}


def assert_finds(report, planted):
    assert sorted((found.kind, found.path) for found in report.findings) == sorted((k, str(p)) for k, p in planted)
    assert all(found.fix.endswith(".") and found.fix[0].isupper() for found in report.findings)
    return {kind for kind, _ in planted}


def test_each_planted_fault_is_found_and_nothing_else(camvid):
    planted = plant_in_pairs(camvid)
    kinds = assert_finds(pf.check(camvid / "train", camvid / "val", num_classes=12), planted)
    planted = plant_in_classes(camvid)
    kinds |= assert_finds(pf.check(camvid / "times/train", camvid / "times/val", num_classes=3), planted)
    planted = plant_in_list(camvid)
    kinds |= assert_finds(pf.check(camvid / "val.txt"), planted)
    # The other kinds are planted in tests/decoding/test_options.py and in the tests of the scans.
    assert len(kinds) == 18 and kinds <= set(KINDS)


def test_the_clean_copy_has_no_findings(camvid, run):
    assert pf.check(camvid / "train", camvid / "val", num_classes=12).findings == ()
    assert pf.check(pf.scan(camvid / "train.txt"), camvid / "val.txt", num_classes=11, ignore_index=11).findings == ()
    code, out, _ = run("check", camvid, "--strict")
    assert (code, "0 errors and 0 warnings" in out) == (0, True)


def test_the_command_says_the_same_at_any_thread_count_and_changes_nothing(camvid, run):
    def state():
        return {path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in camvid.rglob("*")}

    plant_in_pairs(camvid)
    before, splits = state(), (camvid / "train", camvid / "val")
    code, out, _ = run("check", *splits, "--num-classes", 12, "--json", "--html", "report.html", "--threads", 5)
    assert code == 1
    assert json.loads(out) == pf.check(*splits, num_classes=12, threads=1).to_dict()
    assert state() == before


@pytest.mark.parametrize("kind", ["tar", "zip"])
def test_an_archive_has_the_findings_of_its_folder(camvid, kind):
    planted = {fault for fault in plant_in_pairs(camvid) if fault[0] != "missing"}
    next(path for path in camvid.glob("train/*") if path.is_symlink()).unlink()
    archive = shutil.make_archive(camvid, kind, camvid)
    report = pf.check(f"{archive}/train", f"{archive}/val", num_classes=12)
    assert_finds(report, {(name, f"{archive}/{path.relative_to(camvid)}") for name, path in planted})
    assert report.to_html().count("<img") == 22
