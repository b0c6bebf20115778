"""`pixfeed demo`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import pixfeed as pf
from pixfeed.cli.bench import stream
from pixfeed.cli.common import PathArgument, say, usual_loader
from pixfeed.cli.scenes import save_scenes
from pixfeed.storage.atomic import whole_file


def demo(
    path: PathArgument = None,
    out: Annotated[Path, typer.Option(help="The folder for the sheet and the drawn dataset.")] = Path("pixfeed-demo"),
    seconds: Annotated[float, typer.Option(min=0.01)] = 2,
) -> None:
    """Stream augmented batches from PATH, or from a small dataset drawn now, and save a sheet of them."""
    if path is None:
        save_scenes(out / "data", 64)
        path = str(out / "data")
    loader = usual_loader(pf.scan(path), None)
    say(f"{path}: {loader.dataset!r}\n{loader.explain()}")
    stats = stream(loader, seconds)
    say(f"{stats['images_per_second']:,.0f} images per second on {stats['threads']} threads")

    loader.set_epoch(0)
    with whole_file(out / "sheet.png", make_folder=True) as file:
        loader.preview(12).save(file, "PNG")
    say(f"Saved {out / 'sheet.png'}")
