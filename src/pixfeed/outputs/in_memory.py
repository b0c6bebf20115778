"""Makes a batch from images that have no dataset, by the very code that a Loader runs."""

from __future__ import annotations

from typing import Any

import numpy as np

from pixfeed import draws
from pixfeed.adapters.adapter import Adapter
from pixfeed.datasets.table import Paths, Table
from pixfeed.datasets.text import Text
from pixfeed.engine.output import Output
from pixfeed.engine.reading import Samples
from pixfeed.engine.renderer import Renderer
from pixfeed.engine.workers import Engine, Work
from pixfeed.transforms.program import Program


class Batcher:
    """Steps that act on whole batches are left out: they are about labels, and there are none."""

    def __init__(self, program: Program, framework: str, device: Any, layout: str | None, dtype: Any) -> None:
        self._adapter = Adapter(framework, device)
        self._renderer = Renderer(program, Output.of(framework, layout, dtype), checks_names=False)
        program.check_geometry()

    def make(self, engine: Engine, samples: Samples, seed: int = 0, first: int = 0) -> Work[dict[str, Any]]:
        """The draws are those of a Loader's first epoch, from the position `first` on."""
        rows = np.arange(len(names := samples.run[0].paths["image"]))
        keys = draws.extend(draws.extend(draws.root_key("sample", seed), 0), first + rows)
        (plans,) = yield from self._renderer.plan(engine, samples, keys)
        nowhere = Table({"image": Paths("", Text.of(names))})
        values, views, _, _ = yield from self._renderer.render(engine, plans, keys, nowhere, rows)
        return self._adapter({"image": values["image"], "path": values["path"]}, views[0].dtypes)
