"""Takes predictions back to their sources' geometry, in one resampling, and averages those of several views."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed.errors import PixfeedError
from pixfeed.loading.provenance import Provenance, paths_of
from pixfeed.outputs.geometry import Axis, Places, traced
from pixfeed.outputs.predictions import Kind, Layout, Meaning, Size, aligns_corners, channels_last, kind_of, to_numpy
from pixfeed.outputs.swaps import unswapped

_STRIP_VALUES = 1 << 18  # scores for a whole source at once could take gigabytes
_NO_LABEL = 255


@dataclass(frozen=True)
class View:
    pixels: NDArray[Any]  # (height, width, channels)
    rows: Axis
    columns: Axis


@dataclass(frozen=True)
class Prediction:
    """All that a model said about one sample. It holds nothing else of the batch."""

    path: str
    size: Size  # of the source
    views: tuple[View, ...]
    kind: Kind
    fill: float | None
    has_channel_axis: bool

    @property
    def bytes(self) -> int:
        return sum(view.pixels.nbytes for view in self.views)

    @property
    def channels(self) -> int:
        return int(self.views[0].pixels.shape[2])

    @property
    def is_complete(self) -> bool:
        """Whether some view saw the whole source."""
        return any((len(view.rows.places), len(view.columns.places)) == self.size for view in self.views)

    def copy(self) -> Prediction:
        return replace(self, views=tuple(replace(view, pixels=view.pixels.copy("K")) for view in self.views))

    def restored(self) -> NDArray[Any]:
        """(height, width, channels) at the source's size. It may be the very pixels that the model gave."""
        if self.kind == "labels":
            return self._labels()
        if self.kind != "scores" and self._result_type == self.views[0].pixels.dtype and self._unmoved():
            return self.views[0].pixels
        return self._interpolated()

    @property
    def _result_type(self) -> np.dtype[Any]:
        given = self.views[0].pixels.dtype
        if self.kind == "scores":
            return np.min_scalar_type(self.channels - 1)
        if self.kind == "image":
            return given if given == np.uint16 else np.dtype(np.uint8)
        return given if given.kind == "f" else np.dtype(np.float32)

    def _unmoved(self) -> bool:
        view, *others = self.views
        pairs = zip((view.rows, view.columns), self.size, strict=True)
        return not others and all(
            axis.size == side and np.array_equal(axis.places, np.arange(side)) for axis, side in pairs
        )

    def _labels(self) -> NDArray[Any]:
        (view,) = self.views
        labels = view.pixels
        if not self._unmoved():
            labels = labels.take(view.columns.nearest, 1).take(view.rows.nearest, 0)
        if labels.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                labels, floats = labels.astype(np.int64), labels
            if not np.array_equal(labels, floats):
                raise PixfeedError(f'The prediction for {self.path} has fractions, so it is not of kind="labels".')
        if labels.shape[:2] == self.size:
            return labels
        fill, dtype = self._fill_for(labels.dtype)
        result = np.full((*self.size, self.channels), fill, dtype)
        result[view.rows.covered, view.columns.covered] = labels
        return result

    def _fill_for(self, dtype: np.dtype[Any]) -> tuple[float, np.dtype[Any]]:
        """The value for what no view saw, and a type that holds it too."""
        if self.kind == "values":
            return np.nan if self.fill is None else self.fill, dtype
        fill = self.fill if self.fill is not None else 0 if self.kind == "image" else _NO_LABEL
        if fill % 1 or (self.kind == "image" and not 0 <= fill <= np.iinfo(dtype).max):
            raise PixfeedError(f"fill is {fill}, which {dtype} {self.kind} cannot hold.")
        return fill, np.result_type(dtype, np.min_scalar_type(int(fill)))

    def _interpolated(self) -> NDArray[Any]:
        height, width = self.size
        fill, dtype = self._fill_for(self._result_type)
        result = np.empty((height, width, 1 if self.kind == "scores" else self.channels), dtype)
        step = max(16, _STRIP_VALUES // (width * self.channels))
        for top in range(0, height, step):
            mean, unseen = self._mean(top, min(top + step, height))
            result[top : top + step] = self.finished(mean)
            if unseen is not None:
                result[top : top + step][unseen] = fill
        return result

    def _mean(self, top: int, bottom: int) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
        """These source rows, averaged over the views that saw each pixel, and where none did."""
        shape, parts = (bottom - top, self.size[1]), []
        for view in self.views:
            first = view.rows.first
            places = view.rows.places[max(top - first, 0) : max(bottom - first, 0)]
            if len(places) and len(view.columns.places):
                low, start = int(places.min()), max(first - top, 0)
                needed = view.pixels[low : int(places.max()) + 2]
                needed = np.ascontiguousarray(needed, np.result_type(needed, np.float32))
                values = _sampled(_sampled(needed, view.columns.places, 1), places - low, 0)
                parts.append(((slice(start, start + len(places)), view.columns.covered), values))
        if len(parts) == 1 and parts[0][1].shape[:2] == shape:
            return parts[0][1], None
        total = np.zeros((*shape, self.channels), np.result_type(self.views[0].pixels, np.float32))
        count = np.zeros(shape, np.float32)
        for where, values in parts:
            total[where] += values
            count[where] += 1
        total /= np.maximum(count, 1)[..., None]
        return total, count == 0

    def finished(self, mean: NDArray[Any]) -> NDArray[Any]:
        """Turns interpolated floats into the result: the best classes, an image, or values."""
        dtype = self._result_type
        if self.kind == "scores":
            if np.isnan(mean.max()):
                raise PixfeedError(f"The scores for {self.path} hold NaN, so they name no class. Check the model.")
            return np.asarray(mean.argmax(axis=2, keepdims=True), dtype)
        if self.kind == "values":
            return mean.astype(dtype, copy=False)
        white, fractions = np.iinfo(dtype).max, self.views[0].pixels.dtype.kind in "bf"
        low, high = mean.min(), mean.max()
        # A network overshoots a little. Far more means another scale, which clipping would hide.
        if not (-0.5 < low <= high < 1.5 if fractions else -0.5 < low <= high < white + 0.5):
            raise PixfeedError(
                f"The image for {self.path} has values from {low:g} to {high:g}, not from 0 to "
                f"{1 if fractions else white}. Undo any normalisation, and clamp it."
            )
        return np.asarray(np.rint(mean.clip(0, 1) * white if fractions else mean), dtype)


def _sampled(values: NDArray[Any], places: Places, axis: int) -> NDArray[Any]:
    """Linear interpolation along one axis."""
    before = places.astype(np.int64)
    share = (places - before).astype(values.dtype)
    if not share.any():
        return values if np.array_equal(before, np.arange(values.shape[axis])) else values.take(before, axis)
    # No weight is ever zero, which would turn a score of minus infinity into NaN.
    between = (share > 0) & (share < 1)
    before = before + (share == 1)
    share = np.where(between, share, values.dtype.type(0.5))[:, None]
    share = share.repeat(values.shape[2], 1) if axis else share[..., None]
    result: NDArray[Any] = values.take(before, axis)
    second = values.take(before + between, axis)
    result *= 1 - share
    second *= share
    result += second
    return result


def predictions_for(batch: Mapping[str, Any], output: Any, meaning: Meaning) -> list[Prediction]:
    """Checks a model's output against its batch, and parts it by sample."""
    paths = paths_of(batch)
    outputs = [output]
    if len(paths.views) > 1 or isinstance(batch.get("image"), list):
        if not isinstance(output, list | tuple) or len(output) != len(paths.views):
            raise PixfeedError(f"The batch has {len(paths.views)} views. Pass a list with the predictions for each.")
        outputs = list(output)
    planar = meaning.is_planar(paths.provenance.planar)
    arrays = [to_numpy(output) for output in outputs]
    stacks = [channels_last(array, len(paths.provenance.rows), planar) for array in arrays]
    if len({(array.ndim, stack.shape[3], stack.dtype) for array, stack in zip(arrays, stacks, strict=True)}) > 1:
        found = ", ".join(f"{array.dtype} {array.shape}" for array in arrays)
        raise PixfeedError(f"The views' predictions must agree in type and channels, but are {found}.")
    kind = kind_of(stacks[0], arrays[0].ndim == 4, meaning.kind)
    if kind == "labels" and len(stacks) > 1:
        raise PixfeedError('Labels cannot be averaged over views. Pass the class scores, with kind="scores".')
    by_view = [_views(view, stack, kind, meaning, planar) for view, stack in zip(paths.views, stacks, strict=True)]
    return [
        Prediction(path, (height, width), tuple(views), kind, meaning.fill, arrays[0].ndim == 4)
        for path, (height, width), *views in zip(paths, paths.provenance.source_size.T.tolist(), *by_view, strict=True)
    ]


def _views(provenance: Provenance, stack: NDArray[Any], kind: Kind, meaning: Meaning, planar: bool) -> list[View]:
    axes = [traced(provenance, slot, meaning.trust_functions) for slot in range(len(stack))]
    _, height, width, _ = stack.shape
    corners = aligns_corners((axes[0][0].size, axes[0][1].size), (height, width), meaning, planar)
    return [
        View(
            unswapped(stack[slot], kind, provenance, slot),
            rows.predicted_at(height, corners),
            columns.predicted_at(width, corners),
        )
        for slot, (rows, columns) in enumerate(axes)
    ]


def in_layout(pixels: NDArray[Any], prediction: Prediction, planar: bool) -> NDArray[Any]:
    """Puts the channels back where the model had them."""
    if prediction.kind == "scores" or not prediction.has_channel_axis:
        return pixels[..., 0]
    return pixels.transpose(2, 0, 1) if planar else pixels


def restore(
    batch: Mapping[str, Any],
    predictions: Any,
    *,
    kind: Kind | None = None,
    fill: float | None = None,
    layout: Layout | None = None,
    align_corners: bool | None = None,
    trust_functions: bool = False,
) -> list[NDArray[Any]]:
    """Undoes each sample's resizing, cropping, padding and flips. Gives an array at the source's size for each row.

    predictions: an array or tensor for the whole batch, at any stride. For `Views`, a list of them, to be averaged.
    kind: "labels" are never interpolated; "scores" are, and then give the best class; "values" are interpolated;
        an "image" is also rounded. By default, floats are values, uint8 or uint16 with channels an image, the rest
        labels.
    fill: for what a crop cut away. By default 255 in labels, NaN in values and 0 in an image.
    layout: of the predictions, where it is not the batch's.
    align_corners: how a smaller prediction lies over the input. By default true for sides such as 8k + 1.
    trust_functions: says that your own functions among the steps move no pixel.
    """
    meaning = Meaning(kind, fill, layout, align_corners, trust_functions)
    planar, results = meaning.is_planar(paths_of(batch).provenance.planar), []
    for prediction in predictions_for(batch, predictions, meaning):
        result = in_layout(prediction.restored(), prediction, planar)
        results.append(result.copy() if np.may_share_memory(result, prediction.views[0].pixels) else result)
    return results
