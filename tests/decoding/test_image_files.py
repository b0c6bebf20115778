"""Image files as people really have them."""

import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter, ImageOps
from support import SHARED, first_batch, fresh_folder, largest_difference, load, needs_shared, noise, png, save

import pixfeed as pf
from pixfeed import transforms as T

MODES = {"rgb": "RGB", "gray": "L", "rgba": "RGBA"}
CORNER = [T.CenterCrop((4, 4))]


def assert_as_pillow(path):
    for color, mode in MODES.items():
        image = Image.open(path)
        expected = np.atleast_3d((image.convert("RGBA") if image.mode == "P" else image).convert(mode))
        assert np.array_equal(load(path, color=color), expected), (path, color)
        assert np.array_equal(load(path, color=color, depth=16), expected.astype(np.uint16) * 257), (path, color)


@pytest.mark.parametrize(
    ("mode", "suffix", "options"),
    [
        *((mode, ".png", {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
        ("P", ".png", {"transparency": bytes(range(200))}),
        ("L", ".png", {"transparency": 128}),
        *((mode, ".jpg", {"progressive": p}) for mode in ("L", "RGB", "CMYK") for p in (False, True)),
        ("RGB", ".jpg", {"keep_rgb": True}),
        *((mode, ".tiff", {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK")),
        ("RGBA", ".webp", {"lossless": True}),
        *(("RGB", suffix, {}) for suffix in (".webp", ".bmp", ".avif", ".ppm")),
        ("P", ".gif", {"save_all": True, "append_images": [Image.new("P", (37, 21))]}),
    ],
)
def test_every_mode_and_format_equals_pillows_convert(tmp_path, mode, suffix, options):
    path = save(tmp_path / f"a{suffix}", Image.fromarray(noise(21, 37, 4)).convert(mode), **options)
    assert_as_pillow(path)
    assert_as_pillow(path.rename(tmp_path / "misnamed.JPEG"))


@pytest.mark.parametrize(("mode", "suffix"), [("P", ".gif"), ("RGBA", ".tiff"), ("1", ".bmp")])
def test_a_large_file_is_converted_in_bands_with_no_seam(tmp_path, monkeypatch, mode, suffix):
    monkeypatch.setattr("pixfeed.decoding.pillow._BAND_PIXELS", 200)
    assert_as_pillow(save(tmp_path / f"a{suffix}", Image.fromarray(noise(21, 37, 4)).convert(mode)))


@pytest.mark.parametrize(("channels", "bits"), [(1, 1), (1, 2), (1, 4), (1, 8), (1, 16), (3, 8), (3, 16)])
def test_a_transparent_colour_is_compared_with_the_stored_values(tmp_path, channels, bits):
    # At 16 bits, these differ in their low byte alone.
    pixels = (noise(9, 11, channels) % 2).astype(np.uint16 if bits == 16 else np.uint8)
    trns = png.chunk(b"tRNS", struct.pack(">H", 1) * channels)
    (tmp_path / "a.png").write_bytes(png.encode(pixels, bits, extra=trns))
    assert np.array_equal(load(tmp_path / "a.png", color="rgba")[..., 3], np.where(pixels.all(axis=2), 0, 255))


@pytest.mark.parametrize("mode", ["1", "P"])
def test_a_black_and_white_bmp_of_one_or_eight_bits(tmp_path, mode):
    (image := Image.fromarray(white := noise(9, 11, 0) % 2)).putpalette([0, 0, 0, 255, 255, 255])
    path = save(tmp_path / "a.bmp", image.convert(mode))
    assert np.array_equal(load(path, color="gray")[..., 0], white * 255)


def test_a_ycck_jpeg(tmp_path):
    data = save(path := tmp_path / "a.jpg", Image.fromarray(noise(21, 37)).convert("CMYK")).read_bytes()
    transform = data.index(b"Adobe") + 11
    path.write_bytes(data[:transform] + b"\2" + data[transform + 1 :])
    assert Image.open(path).info["adobe_transform"] == 2
    assert_as_pillow(path)


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".pgm", ".npy"])
def test_16_bits_are_kept_or_scaled_but_never_clipped(tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}", np.uint16([[0, 256, 32768, 65535]]))
    assert load(path, depth=16)[0].T.tolist() == [[0, 256, 32768, 65535]] * 3
    assert load(path, color="gray").ravel().tolist() == [0, 1, 128, 255]
    assert load(path, [T.Normalize(0)], depth="keep").max() == 1


def test_a_16_bit_colour_tiff_is_not_silently_narrowed(tmp_path):
    cv2.imwrite(str(path := tmp_path / "a.tiff"), pixels := noise(5, 6, dtype=np.uint16))
    assert np.array_equal(load(path), pixels[..., ::-1] >> 8)
    assert np.array_equal(load(path, depth=16), pixels[..., ::-1])


def test_arrays_of_floats_and_of_many_channels(tmp_path):
    path = save(tmp_path / "a.npy", np.asfortranarray(pixels := noise(5, 6, 13) / 7))
    assert np.array_equal(load(path, color="keep", depth="keep"), pixels.astype(np.float32))
    for options, message in [({"color": "keep"}, 'depth="keep"'), ({"depth": "keep"}, 'color="keep"')]:
        with pytest.raises(pf.PixfeedError, match=message):
            load(path, **options)
    with pytest.raises(pf.PixfeedError, match="holds object"):
        load(save(path, np.array([[None]])))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_arrays_of_every_version_and_byte_order_load_without_pythons_parser(tmp_path, monkeypatch, version):
    pixels = noise(5, 6, dtype=np.uint16)
    with open(path := tmp_path / "a.npy", "wb") as file:
        np.lib.format.write_array(file, pixels.astype(">u2"), version)
    monkeypatch.setattr("ast.literal_eval", None)  # it is not safe on threads
    assert np.array_equal(load(path, depth=16), pixels)
    with pytest.raises(pf.PixfeedError, match="not a plain array"):
        load(save(path, np.zeros((2, 2), "u1,u1")))


def test_a_batch_of_mixed_depths_is_scaled_by_each_files_own_or_refused(tmp_path):
    files = [save(tmp_path / "a.png", np.uint8([[255]])), save(tmp_path / "b.png", np.uint16([[65535]]))]
    options = {"batch_size": 2, "decode": pf.Decode(depth="keep")}
    assert (first_batch(pf.scan_files(files), [T.Normalize(0)], **options)["image"] == 1).all()
    for steps in [], [T.Resize(2, convention="tf2")]:
        with pytest.raises(pf.PixfeedError, match="mixes"):
            first_batch(pf.scan_files(files), steps, **options)


def encoded(suffix, size=(200, 120), **options):
    return save(fresh_folder() / f"a{suffix}", noise(*size), **options).read_bytes()


def with_thumbnail(jpeg):
    """A whole small JPEG inside a segment, whose end marker must not pass for the file's."""
    small = encoded(".jpg", (8, 8))
    return jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(small) + 2) + small + jpeg[2:]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"\n<!DOCTYPE html><html>404</html>", "web page"),
        (bytes(5000), "not an image"),
        *((encoded(suffix)[:-3000], "cut short") for suffix in (".jpg", ".png", ".bmp", ".webp", ".npy")),
        (encoded(".jpg", progressive=True)[:-3000], "cut short"),
        (encoded(".jpg", progressive=True).rpartition(b"\xff\xda")[0], "cut short"),
        (with_thumbnail(encoded(".jpg"))[:-3000], "cut short"),
        (encoded(".jpg")[:-3000] + bytes(9000), "cut short"),
        (encoded(".jpg")[:100], "cut short"),
        (encoded(".png")[:-200] + bytes(50) + encoded(".png")[-150:], "checksum"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_a_bad_file_is_an_error_whichever_crop_is_drawn(tmp_path, capfd, data, cause):
    (path := tmp_path / "a.jpg").write_bytes(data)
    for steps in [], CORNER:
        with pytest.raises(pf.PixfeedError, match=f"{path} .*{cause}"):
            load(path, steps)
    assert capfd.readouterr() == ("", "")


@given(st.data())
def test_any_changed_byte_of_a_png_is_an_error_or_harmless(draws):
    data = bytearray(png.encode(pixels := noise(12, 9), chunk_size=90))
    data[draws.draw(st.integers(0, len(data) - 1))] ^= draws.draw(st.integers(1, 255))
    (path := fresh_folder() / "a.png").write_bytes(data)
    try:
        assert np.array_equal(load(path, CORNER), pixels[4:8, 2:6])
    except pf.PixfeedError as error:
        assert str(path) in str(error)


def test_a_jpeg_that_was_cut_and_given_a_new_end_never_shows_a_grey_half(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(encoded(".jpg")[:6000] + b"\xff\xd9")
    with pytest.raises(pf.PixfeedError, match="cut short"):
        load(path)


@pytest.mark.parametrize(
    ("suffix", "oddity"),
    [
        (".jpg", lambda data: data + b"\xff\xd8 trailing bytes" * 99),
        (".jpg", lambda data: data[:-2]),
        (".jpg", lambda data: data.replace(b"\xff\xdb", b"\0\0junk\xff\xff\xdb", 1)),
        (".jpg", lambda data: data[:-2] + bytes(7) + data[-2:]),
        (".jpg", lambda data: data[:2] + b"\xff\xe1\0\x10Exif\0\0II*\0\xff\xff\xff\xff" + data[2:]),
        (".jpg", with_thumbnail),
        (".jpg", lambda _: encoded(".jpg", icc_profile=bytes(2_000_000))),
        (".png", lambda _: encoded(".png", icc_profile=noise(1000, 700).tobytes())),
        (".png", lambda data: data + b"trailing bytes"),
        (".png", lambda data: data[:-12]),
        (".png", lambda data: data[:33] + png.chunk(b"tEXt", b"a\0b")[:-1] + b"?" + data[33:]),
    ],
)
def test_harmless_oddities_load_in_silence(tmp_path, capfd, suffix, oddity):
    (path := tmp_path / f"a{suffix}").write_bytes(oddity(clean := encoded(suffix)))
    assert np.array_equal(load(path), Image.open(io.BytesIO(clean)))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".npy"])
def test_max_pixels(tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}", noise(10, 10))
    assert load(path, max_pixels=100).shape == (10, 10, 3)
    with pytest.raises(pf.PixfeedError, match=r"claims 10x10 pixels.*max_pixels"):
        load(path, max_pixels=99)


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_bombs_are_refused_under_a_memory_cap(tmp_path):
    jpeg, bitmap = encoded(".jpg", (8, 8)), encoded(".bmp", (8, 8))
    frame, packer = jpeg.index(b"\xff\xc0") + 5, zlib.compressobj(1)
    zeros = packer.compress(bytes(1 << 24)) + packer.flush(zlib.Z_FULL_FLUSH)
    more_zeros = packer.compress(bytes(1 << 24)) + packer.flush(zlib.Z_FULL_FLUSH)
    bombs = {
        "claims.jpg": jpeg[:frame] + struct.pack(">HH", 60000, 60000) + jpeg[frame + 4 :],
        "claims.png": png.assemble(60000, 60000, zlib.compress(bytes(100))),
        "claims.bmp": bitmap[:18] + struct.pack("<ii", 60000, 60000) + bitmap[26:],
        "inflates.png": png.assemble(8, 8, zeros + more_zeros * 127),
        "inflates-large.png": png.assemble(2000, 2000, zeros + more_zeros * 127),
    }
    for name, data in bombs.items():
        (tmp_path / name).write_bytes(data)
    program = f"""
import resource, pixfeed as pf
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
for name in {list(bombs)}:
    try:
        list(pf.Loader(pf.scan_files([{str(tmp_path)!r} + "/" + name]), threads=1))
    except pf.PixfeedError as error:
        print(str(error).splitlines()[0])"""
    lines = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert ["max_pixels" in line for line in lines] == [True, True, True, False, False]
    assert all("far more data" in line for line in lines[3:])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    "steps", [[T.Resize((50, 70))], [T.RandomResizedCrop(40, (0.3, 1))], [T.CenterCrop(499), T.Resize(50)]]
)
def test_a_draft_is_close_to_the_exact_result_and_not_shifted(tmp_path, orientation, steps):
    exif = Image.Exif()
    exif[274] = orientation
    smooth = Image.fromarray(noise(17, 23)).resize((793, 601), Image.BICUBIC).filter(ImageFilter.BLUR)
    path = save(tmp_path / "a.jpg", smooth, quality=95, exif=exif)
    exact, draft = load(path, steps).astype(int), load(path, steps, draft=True)
    assert 0 < abs(exact - draft).mean() < abs(exact[1:] - exact[:-1]).mean() / 10
    assert np.array_equal(load(path, CORNER, draft=True), load(path, CORNER))


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize("between", [[], [T.BGR()], [T.BGR(), T.CenterCrop(280, fill=9), T.BGR()]])
def test_a_draft_does_not_depend_on_whether_its_neighbour_is_padded(tmp_path, orientation, between):
    exif = Image.Exif()
    exif[274] = orientation
    files = [save(tmp_path / f"{side}.jpg", noise(side, side + 6), exif=exif) for side in (403, 100)]
    steps, decode = [T.CenterCrop(301), *between, T.Resize(40)], pf.Decode(draft=True)
    alone, together = (pf.Loader(pf.scan_files(files), steps, decode=decode, batch_size=size) for size in (1, 2))
    assert np.array_equal(alone.batch_at(0, 0)["image"][0], together.batch_at(0, 0)["image"][0])


@needs_shared
def test_pngsuite():
    paths = sorted(SHARED.glob("pngsuite/*.png"))
    assert len(paths) > 150
    for path in paths:
        if path.read_bytes()[24] < 16:
            expected = np.asarray(Image.open(path).convert("RGBA"))
            assert np.array_equal(load(path, exif=False), expected[..., :3]), path
            # Pillow misses the transparent key of 2-bit and 4-bit grey, so there the colour stands in for it.
            if path.name == "tbbn0g04.png":
                expected = np.dstack([expected[..., :3], (expected[..., 0] != 255) * 255])
            assert np.array_equal(load(path, color="rgba", exif=False), expected), path
        else:
            expected = np.atleast_3d(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
            order = [0, 0, 0] if expected.shape[2] == 1 else [2, 1, 0, 3][: expected.shape[2]]
            ours = load(path, color="rgba", depth="keep")
            assert np.array_equal(ours[..., : len(order)], expected[..., order]), path


@needs_shared
def test_jpegsuite_and_exif():
    paths = [*SHARED.glob("jpegsuite/*/*.jpg"), *SHARED.glob("exif/*.jpg")]
    assert len(paths) > 80
    for path in paths:
        try:
            expected = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        except OSError:
            assert cv2.imread(str(path)) is None
            with pytest.raises(pf.PixfeedError, match=f"{path} is a JPEG whose header gives no size"):
                load(path)
        else:
            assert largest_difference(load(path), expected) == 0, path


@pytest.mark.parametrize(("channels", "lossless"), [(3, False), (3, True), (4, False)])
def test_a_webp_is_refused_by_the_size_in_its_header(tmp_path, monkeypatch, channels, lossless):
    path = save(tmp_path / "a.webp", noise(30, 41, channels), lossless=lossless)
    monkeypatch.setattr("pixfeed.decoding.pillow._open", None)
    with pytest.raises(pf.PixfeedError, match="claims 41x30 pixels"):
        load(path, max_pixels=1000)
