"""`pixfeed demo`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

import pixfeed as pf
from pixfeed.cli.bench import stream
from pixfeed.cli.common import PathArgument, say, usual_loader
from pixfeed.cli.scenes import save_scenes
from pixfeed.viewing.restore import viewable_images, viewable_masks
from pixfeed.viewing.sheet import contact_sheet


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

    batch = loader.batch_at(0, 0)
    images, masks = viewable_images(batch, 12), viewable_masks(batch, 12)
    captions = [os.path.basename(name) for name in batch["path"][:12]]
    out.mkdir(parents=True, exist_ok=True)
    contact_sheet(list(images), None if masks is None else list(masks), captions).save(out / "sheet.png")
    say(f"Saved {out / 'sheet.png'}")
