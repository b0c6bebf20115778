"""A large member of a zip is inflated only if it starts like an image."""

import io
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image
from support import noise

import pixfeed as pf

PIXELS = noise(24, 32)


def encoded(kind, mode="RGB", **options):
    file = io.BytesIO()
    if kind == "npy":
        np.save(file, PIXELS)
    elif kind == "big-endian TIFF":
        pytest.importorskip("tifffile").imwrite(file, PIXELS, byteorder=">")
    else:
        Image.init()
        if kind not in Image.SAVE:
            pytest.skip(f"Pillow cannot write {kind}")
        Image.fromarray(PIXELS).convert(mode).save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM", "JPEG2000", "npy")),
        ("JPEG", {"mode": "CMYK"}),
        ("TIFF", {"big_tiff": True}),
        ("big-endian TIFF", {}),
        ("PPM", {"mode": "1"}),
        ("PPM", {"mode": "L"}),
        ("JPEG2000", {"no_jp2": True}),
    ],
    ids=str,
)
def test_every_format_loads_as_it_does_loose(tmp_path, kind, options):
    content = encoded(kind, **options) + bytes(2 << 20)
    (tmp_path / "a.png").write_bytes(content)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.png", content)
    loose, zipped = (batch["image"] for batch in pf.Loader(pf.scan_files([tmp_path / "a.png", tmp_path / "a.zip"])))
    assert loose.shape == (1, 24, 32, 3) and np.array_equal(loose, zipped)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
@pytest.mark.parametrize(("name", "cause"), [("a.jpg", "is not an image"), ("train.txt", "is not text")])
def test_zeros_are_refused_without_being_inflated(tmp_path, name, cause):
    with (
        zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(name, "w") as member,
    ):
        for _ in range(256):
            member.write(bytes(1 << 20))
    program = f"""
import pixfeed as pf
try:
    list(pf.Loader(pf.scan({str(tmp_path / "a.zip" / name)!r})))
except pf.PixfeedError as error:
    print(error)
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])"""
    message, *_, kilobytes = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert f"a.zip/{name} {cause}" in message
    assert int(kilobytes) < 128 << 10
