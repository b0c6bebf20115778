import io
import pickle
import shutil
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import fresh_folder, load, noise, save

import pixfeed as pf
from pixfeed.storage import tree

KINDS = ["pax.tar", "gnu.tar", "ustar.tar", "stored.zip", "deflated.ZIP"]
FORMATS = {"pax": tarfile.PAX_FORMAT, "gnu": tarfile.GNU_FORMAT, "ustar": tarfile.USTAR_FORMAT}


def packed(folder, name):
    path = folder.parent / name
    if path.suffix == ".tar":
        with tarfile.open(path, "w", format=FORMATS.get(path.stem, tarfile.PAX_FORMAT)) as tar:
            tar.add(folder, ".")
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_STORED if path.stem == "stored" else zipfile.ZIP_DEFLATED) as zip:
            for file in sorted(folder.rglob("*")):
                zip.write(file, file.relative_to(folder))
    return path


def names(dataset, root):
    return [row["path"].removeprefix(f"{root}/") for row in dataset]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("inner", ["photos", "street", "street/train.txt", "street/labels.csv", "photos/*/*.png"])
def test_an_archive_gives_what_its_folder_gives(data, same_pixels, kind, inner):
    archive = packed(data, kind)
    ours, theirs = pf.scan(archive / inner), pf.scan(data / inner)
    assert (names(ours, archive), ours.classes) == (names(theirs, data), theirs.classes)
    same_pixels(ours, theirs)


@pytest.mark.parametrize("kind", KINDS)
def test_pixels_are_pillows(data, kind):
    assert np.array_equal(load(packed(data, kind) / "photos/b/1.png"), Image.open(data / "photos/b/1.png"))


@given(
    st.dictionaries(
        st.text("abé猫 [.-", min_size=1, max_size=70).map("x".__add__), st.binary(max_size=1100), max_size=5
    ),
    st.sampled_from(["pax.tar", "gnu.tar", "stored.zip", "deflated.zip"]),
)
def test_any_names_and_sizes_come_back(files, kind):
    folder = fresh_folder() / "in"
    (folder / ("deep" * 30)).mkdir(parents=True)
    for name, content in files.items():
        (folder / ("deep" * 30) / name).write_bytes(b"#" + content)
    inside = f"{packed(folder, kind)}/{'deep' * 30}"
    assert sorted(tree.list_folder(inside).files) == sorted(files)
    for name, content in files.items():
        with tree.open_text(f"{inside}/{name}") as text:
            assert text.read().encode("utf-8", "surrogateescape") == b"#" + content


@pytest.mark.parametrize("kind", ["pax.tar", "deflated.zip"])
def test_clutter_is_skipped_and_odd_names_are_found(tmp_path, kind):
    wanted = ["cat/b.PNG", "cat/café [1].png", "猫/c.Jpg"]
    for name in [*wanted, "cat/._b.png", "__MACOSX/cat/._b.png", ".ipynb_checkpoints/a.png"]:
        save(tmp_path / "in" / name, noise(4, 4))
    (tmp_path / "in/cat/Thumbs.db").touch()
    archive = packed(tmp_path / "in", kind)
    dataset = pf.scan(archive)
    assert (names(dataset, archive), dataset.classes) == (wanted, ["cat", "猫"])
    assert len(list(pf.Loader(dataset))) == 3


def test_zips_from_windows_and_macos(data):
    picture = (data / "photos/b/1.png").read_bytes()
    with zipfile.ZipFile(path := data / "a.zip", "w") as zip:
        zip.writestr("cat\\1.png", picture)
        with zip.open("cat/cafXX.png", "w", force_zip64=True) as member:  # its two headers differ in length
            member.write(picture)
    path.write_bytes(path.read_bytes().replace(b"cafXX", "café".encode()))
    dataset = pf.scan_classes(path)
    assert names(dataset, path) == ["cat/1.png", "cat/café.png"]
    first, second = pf.Loader(dataset)
    assert np.array_equal(first["image"], second["image"])


def test_links_in_a_tar_are_followed_once(data, same_pixels):
    photos = data / "photos"
    (photos / "a/soft.png").symlink_to("../b/1.png")
    (photos / "b/hard.jpg").hardlink_to(photos / "a/0.jpg")
    (photos / "a/loop").symlink_to("..")
    (photos / "c").symlink_to("../street/images")
    archive = packed(data, "a.tar")
    assert names(pf.scan_classes(archive / "photos"), archive) == names(pf.scan_classes(photos), data)
    same_pixels(pf.scan_classes(archive / "photos"), pf.scan_classes(photos))
    (photos / "a/outside.png").symlink_to(photos / "b/1.png")
    with pytest.raises(pf.PixfeedError, match=r"outside\.png is a link that leads nowhere"):
        pf.scan_classes(packed(data, "a.tar") / "photos")


def test_a_folder_may_be_named_like_an_archive(data, same_pixels):
    shutil.copytree(data / "photos", data / "photos.zip")
    same_pixels(pf.scan(data / "photos.zip"), pf.scan(data / "photos"))


def test_images_and_masks_in_two_archives(data, same_pixels):
    images = packed(data / "street/images", "images.zip")
    masks = packed(data / "street/masks", "masks.zip")
    same_pixels(pf.scan_pairs(images, masks), pf.scan(data / "street"))
    same_pixels(pf.scan(images), pf.scan(data / "street"))


def test_lists_lead_into_and_out_of_archives(data, same_pixels):
    (data / "street/lists").mkdir()
    (data / "street/lists/in.txt").write_text("../images/0.jpg\n..\\images\\1\n../../photos/a/0.jpg\n")
    archive = packed(data / "street", "street.tar")
    same_pixels(pf.scan(archive / "lists/in.txt"), pf.scan(data / "street/lists/in.txt"))
    mixed = pf.scan_files([archive / "images", data / "photos"])
    mixed.to_csv(data / "mixed.csv")
    assert list(pf.scan(data / "mixed.csv")) == list(mixed)
    (data / "gone.txt").write_text("street.tar/images/0.jpg\nstreet.tar/images/99.jpg\n")
    with pytest.raises(pf.PixfeedError, match=r"street\.tar/images/99\.jpg does not exist \(gone\.txt, line 2\)"):
        pf.scan(data / "gone.txt")
    with pytest.raises(pf.PixfeedError, match="only read"):
        mixed.to_csv(archive / "a.csv")


@pytest.mark.parametrize("kind", ["pax.tar", "stored.zip", "deflated.zip"])
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", None])
def test_a_bad_member_is_one_bad_file(data, kind, content):
    file = data / "street/images/3.jpg"
    file.write_bytes(file.read_bytes()[:-200] if content is None else content)
    dataset = pf.scan_files(packed(data, kind) / "street/images")
    with pytest.raises(pf.PixfeedError, match=rf"{kind}/street/images/3\.jpg "):
        list(pf.Loader(dataset))
    with pytest.warns(UserWarning, match="Skipped"):
        assert len(list(pf.Loader(dataset, on_error="skip"))) == 11


@pytest.mark.parametrize("kind", ["stored.zip", "deflated.zip"])
def test_a_zips_checksums_are_checked(data, kind):
    archive = packed(data, kind)
    with zipfile.ZipFile(archive) as zip:
        info = zip.getinfo("street/images/3.jpg")
    content = bytearray(archive.read_bytes())
    content[info.header_offset + info.compress_size] ^= 1
    archive.write_bytes(content)
    with pytest.raises(pf.PixfeedError, match=r"3\.jpg is damaged inside its zip"):
        load(archive / "street/images/3.jpg")


def test_archives_that_cannot_be_read_say_why(data):
    tar, zip = packed(data, "a.tar").read_bytes(), packed(data, "a.zip").read_bytes()
    with tarfile.open(data.parent / "a.tar") as opened:
        header = opened.getmembers()[9].offset
    with tarfile.open(fileobj=(gzipped := io.BytesIO()), mode="w:gz") as opened:
        opened.add(data, ".")
    with zipfile.ZipFile(bzipped := io.BytesIO(), "w", zipfile.ZIP_BZIP2) as opened:
        opened.writestr("a.png", b"a")
    for name, content, cause in [
        ("cut.tar", tar[: len(tar) // 2], "is cut short"),
        ("neatly_cut.tar", tar[:header], "is cut short"),
        ("flipped.tar", tar[:header] + b"\1" + tar[header + 1 :], "is damaged at byte"),
        ("holed.tar", tar[:header] + bytes(1024) + tar[header + 1024 :], "is damaged at byte"),
        ("page.tar", b"<html>" * 200, "is not a whole tar"),
        ("empty.tar", b"", "is not a whole tar"),
        ("hidden.tar", gzipped.getvalue(), "is compressed as a whole"),
        ("a.tar.gz", gzipped.getvalue(), "is compressed as a whole"),
        ("cut.zip", zip[:-100], "is cut short"),
        ("bzip.zip", bzipped.getvalue(), "another compression"),
    ]:
        (data / name).write_bytes(content)
        with pytest.raises(pf.PixfeedError, match=f"{name} .*{cause}"):
            pf.scan(data / name)


@pytest.mark.parametrize("cache", [None, "memory", "folder"])
def test_a_changed_archive_gives_the_new_pixels(tmp_path, cache):
    save(tmp_path / "in/a.png", noise(8, 8, seed=1))
    dataset = pf.scan(packed(tmp_path / "in", "a.tar"))
    loader = pf.Loader(dataset, cache=tmp_path / "cache" if cache == "folder" else cache)
    for _ in range(6):
        assert np.array_equal(next(iter(list(loader)))["image"][0], noise(8, 8, seed=1))
    assert bool(loader.stats()["cache_hits"]) == bool(cache)
    save(tmp_path / "in/0.png", noise(30, 30))
    save(tmp_path / "in/a.png", noise(8, 8, seed=2))
    packed(tmp_path / "in", "a.tar")
    for _ in range(6):
        assert np.array_equal(next(iter(list(loader)))["image"][0], noise(8, 8, seed=2))


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_large_cached_images_keep_their_own_pixels(tmp_path, suffix):
    files = [tmp_path / f"in/{number}.{suffix}" for number in range(2)]
    for number, file in enumerate(files):
        save(file, noise(24, 24, seed=number).repeat(100, 0).repeat(100, 1))
    loader = pf.Loader(pf.scan(packed(tmp_path / "in", "a.tar")), cache="memory", threads=1)
    for _ in range(2):
        for batch, file in zip(loader, files, strict=True):
            assert np.array_equal(batch["image"][0], Image.open(file))


def test_another_process_reads_the_pickled_dataset_with_no_extra_imported(data):
    dataset = pf.scan(packed(data, "a.zip") / "street")
    script = """if True:
        import pickle, sys, pixfeed as pf
        print(sum(int(batch["image"].sum()) for batch in pf.Loader(pickle.load(sys.stdin.buffer))))
        assert not {"obstore", "pyarrow", "ray"} & sys.modules.keys()"""
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(dataset), capture_output=True, check=True)
    assert int(done.stdout) == sum(int(batch["image"].sum()) for batch in pf.Loader(dataset))
