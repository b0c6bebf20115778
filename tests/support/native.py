"""Builds the programs of native/tests, and makes small files of every kind for them."""

import io
import os
import subprocess

import cv2
import numpy as np
from PIL import Image

from support import ROOT, noise, png
from support.strategies import SAMPLINGS


def build(name, targets, *options):
    folder = ROOT / "build" / name
    flags = [f"-D{option}" for option in ("CMAKE_CXX_FLAGS=-O1", *options)]
    subprocess.run(["cmake", "-S", ROOT / "native/tests", "-B", folder, "-G", "Ninja", *flags], check=True)
    subprocess.run(["cmake", "--build", folder, "-j", str(os.cpu_count()), "--target", *targets], check=True)
    return folder


def exif_block(orientation, endian="<"):
    exif = Image.Exif()
    exif.endian = endian
    exif[271], exif[274] = "maker", orientation
    return exif.tobytes()[6:]


def png_samples(height=19, width=23):
    kinds = [(1, 1), (1, 2), (1, 4), *((channels, bits) for channels in (1, 2, 3, 4) for bits in (8, 16))]
    for interlaced in False, True:
        for channels, bits in kinds:
            pixels = noise(height, width, channels, np.uint16 if bits == 16 else np.uint8) >> max(8 - bits, 0)
            extra = png.chunk(b"tRNS", bytes(2 * channels)) + png.chunk(b"eXIf", exif_block(6))
            # Stored blocks let a fuzzer change pixels and filters directly.
            options = {"filters": range(5), "interlaced": interlaced, "extra": extra, "chunk_size": 300}
            yield png.encode(pixels, bits, level=6 * interlaced, **options)
            if channels == 1 and bits <= 8:
                yield png.encode(pixels, bits, palette=noise(2**bits, 1), **options)


def jpeg_samples(height=19, width=23):
    for sampling in SAMPLINGS:
        for progressive in 0, 1:
            options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling, cv2.IMWRITE_JPEG_PROGRESSIVE, progressive]
            yield cv2.imencode(".jpg", noise(height, width), [*options, cv2.IMWRITE_JPEG_RST_INTERVAL, 2])[1].tobytes()
    for mode in "L", "CMYK":
        image = Image.fromarray(noise(height, width)).convert(mode)
        image.save(file := io.BytesIO(), "JPEG", exif=b"Exif\0\0" + exif_block(8))
        yield file.getvalue()
