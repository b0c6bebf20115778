"""JPEGs with the chroma samplings that common encoders do not offer."""

import numpy as np
import pytest
from PIL import Image

import pixfeed as pf
from pixfeed import transforms as T

SIDE = 384


def segment(marker, *body):
    return bytes([0xFF, marker, *(len(body) + 2).to_bytes(2, "big"), *body])


def coded(value):
    """Both Huffman tables code a number's length in four bits. Its own bits follow."""
    size = abs(value).bit_length()
    return f"{size:04b}" + (f"{value if value > 0 else value + (1 << size) - 1:0{size}b}" if size else "")


def random_jpeg(samplings):
    """A baseline file with five random coefficients in each block. `samplings` has (across, down) for Y, Cb, Cr."""
    rng, bits, last = np.random.default_rng(0), [], [0, 0, 0]
    for _ in range(SIDE * SIDE // (64 * samplings[0][0] * samplings[0][1])):
        for component, (across, down) in enumerate(samplings):
            for _ in range(across * down):
                level = int(rng.integers(-40, 40))
                bits += [coded(level - last[component]), *map(coded, rng.choice([-9, -4, 3, 8], 4).tolist()), coded(0)]
                last[component] = level
    text = "".join(bits)
    text += "1" * (-len(text) % 8)
    table, size = (0, 0, 0, 11, *[0] * 12, *range(11)), SIDE.to_bytes(2, "big")
    components = [
        byte for number, (across, down) in enumerate(samplings, 1) for byte in (number, across << 4 | down, 0)
    ]
    return b"".join(
        [
            b"\xff\xd8",
            segment(0xDB, 0, *[8] * 64),
            segment(0xC0, 8, *size, *size, 3, *components),
            segment(0xC4, 0x00, *table, 0x10, *table),
            segment(0xDA, 3, 1, 0, 2, 0, 3, 0, 0, 63, 0),
            int(text, 2).to_bytes(len(text) // 8, "big").replace(b"\xff", b"\xff\0"),
            b"\xff\xd9",
        ]
    )


@pytest.mark.parametrize("luma", [(4, 2), (2, 4), (4, 1), (1, 4), (3, 2), (2, 3), (2, 2), (2, 1), (1, 2)], ids=str)
def test_a_cropped_draft_is_that_part_of_the_whole_draft(tmp_path, luma):
    (path := tmp_path / "a.jpg").write_bytes(random_jpeg([luma, (1, 1), (1, 1)]))

    def load(*steps):
        return pf.Loader(pf.scan_files([path]), steps, decode=pf.Decode(draft=True)).batch_at(0, 0)["image"][0]

    assert np.array_equal(load(), Image.open(path))
    for factor in 2, 4, 8, 16:
        whole, part = load(T.Resize(SIDE // factor)), load(T.CenterCrop(160), T.Resize(160 // factor))
        # Resizing treats the crop's edge as the image's, so the rim differs.
        start, end = 112 // factor + 2, 272 // factor - 2
        assert np.array_equal(part[2:-2, 2:-2], whole[start:end, start:end]), factor
