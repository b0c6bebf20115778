"""Makes a batch from images that are in memory already, by the very code that a Loader runs."""

from __future__ import annotations

from typing import Any

import numpy as np

from pixfeed import draws
from pixfeed.datasets import table
from pixfeed.datasets.text import Text
from pixfeed.loading.arguments import choice
from pixfeed.loading.decode import Decode
from pixfeed.loading.engine import Engine, Work
from pixfeed.loading.handoff import Handoff
from pixfeed.loading.output import Output
from pixfeed.loading.provenance import Paths, Provenance
from pixfeed.loading.reading import Images, Tally
from pixfeed.loading.route import Route
from pixfeed.pixel_types import IMAGE_TYPES, type_name
from pixfeed.transforms.program import Program


class Batcher:
    """Steps that act on whole batches are left out: they are about labels, and there are none."""

    def __init__(
        self, program: Program, decode: Decode, framework: str, device: Any, layout: str | None, dtype: Any
    ) -> None:
        self._program, self._decode = program, decode
        self._handoff = Handoff(framework, device)
        self._output = Output(
            framework == "torch" if layout is None else choice("layout", layout, ("NCHW", "NHWC")) == "NCHW",
            None if dtype is None else type_name(dtype, "dtype", IMAGE_TYPES),
        )

    def make(self, engine: Engine, images: Images, name: str, seed: int = 0, first: int = 0) -> Work[dict[str, Any]]:
        """The draws are those of a Loader's first epoch, from the position `first` on."""
        rows = np.arange(len(images.ready))
        keys = draws.extend(draws.extend(draws.root_key("sample", seed), 0), first + rows)
        paths, routes = Paths([name] * len(rows)), []
        for segments in self._program.routes:
            routes.append(Route(engine, Tally(), keys, images, None, {"index": rows, "path": paths}, {}))
            yield from routes[-1].run(segments, self._output)
        nowhere = table.Table(table.Paths("", Text.of(paths)))
        paths.views = [
            Provenance(nowhere, rows, self._output.planar, route.dtype, images.size, images.orientation, route.plans)
            for route in routes
        ]
        paths.provenance, paths.decode = paths.views[0], self._decode
        image = [route.image for route in routes] if self._program.has_views else routes[0].image
        return self._handoff({"image": image, "path": paths}, routes[0].dtype)
