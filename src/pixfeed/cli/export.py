"""`pixfeed export`."""

from __future__ import annotations

import csv
import io
import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray
from PIL import Image

import pixfeed as pf
from pixfeed.cli.common import PathArgument, RecipeOption, SizeOption, make_loader, save, say
from pixfeed.datasets.cells import marked
from pixfeed.datasets.text import pack, unpack
from pixfeed.progress import progress_bar
from pixfeed.viewing.restore import as_array, viewable_images, viewable_masks

_FOLDERS = {"image": "images", "mask": "masks"}


class Format(StrEnum):
    npy = "npy"
    png = "png"


def export(
    out: Annotated[Path, typer.Option(help="The folder for images/, masks/ and index.csv.")],
    path: PathArgument = None,
    recipe: RecipeOption = None,
    kind: Annotated[
        Format, typer.Option("--format", help="npy: exact values. png: as a person sees them.")
    ] = Format.npy,
    size: SizeOption = None,
    seed: int = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the files of an earlier export.")] = False,
) -> None:
    """Save one epoch of what a pipeline yields, a file for each sample."""
    loader = make_loader(path, recipe, size, seed=seed)
    _check_folder(out, loader.dataset, overwrite)
    index: list[dict[str, Any]] = []
    with loader, progress_bar("Exporting", len(loader.dataset)) as advance:
        for batch in loader:
            arrays = _exact(batch) if kind is Format.npy else _viewable(batch)
            slots = np.flatnonzero(as_array(batch["valid"]))[: len(loader.dataset) - len(index)].tolist()
            for slot in slots:
                row: dict[str, Any] = {key: f"{_FOLDERS[key]}/{len(index):06}.{kind}" for key in arrays}
                for key, array in arrays.items():
                    _write(out / row[key], _encoded(array[slot], kind))
                if "label" in batch:
                    label = as_array(batch["label"][slot])
                    row["label"] = (label.argmax() if label.ndim else label).item()
                index.append(row | {"source": unpack(marked(pack([batch["path"][slot]])))[0]})
            advance(len(slots))
            if len(index) == len(loader.dataset):  # an endless loader stops here too
                break
    table = io.StringIO()
    writer = csv.DictWriter(table, index[0] if index else ["image"])
    writer.writeheader()
    writer.writerows(index)
    _write(out / "index.csv", table.getvalue().encode(errors="surrogateescape"))
    say(f"Saved {len(index)} samples, listed in {out / 'index.csv'}")


def _check_folder(out: Path, dataset: pf.Dataset, overwrite: bool) -> None:
    taken = [path for folder in _FOLDERS.values() for path in sorted(out.glob(f"{folder}/[0-9]*"))]
    taken += out.glob("index.csv")
    if taken and not overwrite:
        raise pf.PixfeedError(f"{taken[0]} is in the way. Choose another --out, or pass --overwrite.")
    table, rows = dataset._table, np.arange(len(dataset))
    inputs = table.images(rows) + (table.masks(rows) if table.has_masks else []) if taken else []
    if clashes := set(map(os.path.realpath, taken)) & set(map(os.path.realpath, inputs)):
        raise pf.PixfeedError(f"{min(clashes)} is one of the inputs, which are never replaced. Choose another --out.")


def _exact(batch: dict[str, Any]) -> dict[str, NDArray[Any]]:
    if isinstance(batch["image"], list) or not isinstance(batch["path"][0], str):
        raise pf.PixfeedError("export takes one image for each sample, not several views or frames.")
    return {key: as_array(batch[key]) for key in _FOLDERS if key in batch}


def _viewable(batch: dict[str, Any]) -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {"image": viewable_images(batch)}
    if (masks := viewable_masks(batch)) is not None:
        masks = np.rint(masks * 255) if masks.dtype.kind == "f" else masks
        if masks.min() < 0 or masks.max() > 65535:
            raise pf.PixfeedError(f"A PNG cannot hold mask ids from {masks.min()} to {masks.max()}. Use --format npy.")
        arrays["mask"] = masks.astype(np.uint8 if masks.max() < 256 else np.uint16)
    return arrays


def _encoded(array: NDArray[Any], kind: Format) -> bytes:
    file = io.BytesIO()
    if kind is Format.npy:
        np.save(file, array)
    else:
        Image.fromarray(array).save(file, "PNG", compress_level=1)
    return file.getvalue()


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    save(path, data)
