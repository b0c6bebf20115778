"""Small pictures of single files, for the HTML report."""

from __future__ import annotations

import base64
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pixfeed.audit.measures import rendered
from pixfeed.loading.decode import Decode, Reading
from pixfeed.loading.engine import Engine, Work
from pixfeed.loading.reading import Tally, finish_reading, start_reading
from pixfeed.viewing.overlay import id_color

_SIDE = 200


def thumbnail(engine: Engine, path: str, *, of_mask: bool) -> str | None:
    """A data: URL, or None for a file that cannot be decoded. A mask's ids get colours."""
    ids = engine.finish(_shrunk(engine, path, "labels")) if of_mask else None
    pixels = engine.finish(_shrunk(engine, path, None)) if ids is None else _painted(ids[..., 0])
    if pixels is None:
        return None
    kind, file = "jpeg" if ids is None else "png", io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _shrunk(engine: Engine, path: str, masks: str | None) -> Work[NDArray[Any] | None]:
    reading = Reading(Decode(), masks)
    files, faults = yield from finish_reading(engine, start_reading(engine, [path], reading, None), Tally())
    if faults:
        return None
    files.turn(True)
    slots = np.arange(1)
    track = files.track(slots, masks=masks is not None)
    if (longest := files.size.max()) > _SIDE:
        track.resize(np.maximum(files.size * _SIDE // longest, 1), "bilinear", "pillow")
    _, pixels = yield from rendered(engine, files, slots, track, faults)
    return None if faults else pixels[0]


def _painted(mask: NDArray[Any]) -> NDArray[np.uint8]:
    ids, places = np.unique(mask, return_inverse=True)
    return np.array([id_color(id) or (0, 0, 0) for id in ids.tolist()], np.uint8)[places]
