"""Batches on a CUDA device: copied on a side stream as soon as they are made, and finished on the GPU."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from typing import Any

import torch
from numpy.typing import NDArray

from pixfeed.loading.decode import CHANNELS
from pixfeed.loading.engine import Engine, Work
from pixfeed.loading.files import Files
from pixfeed.loading.frameworks.pinned import PinnedMemory
from pixfeed.loading.frameworks.tensors import converted, to_torch
from pixfeed.loading.handoff import Handoff, wanted
from pixfeed.loading.joint import Share
from pixfeed.loading.producer import Made, Producer
from pixfeed.loading.provenance import Paths, Provenance
from pixfeed.loading.reading import Tally
from pixfeed.loading.sampler import Ticket
from pixfeed.transforms.batch import OneHot
from pixfeed.transforms.program import Program
from pixfeed.transforms.value import BGR, Normalize


@dataclass(frozen=True)
class CudaHandoff(Handoff):
    def equip(self, producer: Producer, threads: int) -> tuple[Producer, Engine]:
        # Only now, since a launcher may choose this process's GPU after the loader is built.
        device = self.target if self.target.index is not None else torch.device("cuda", torch.cuda.current_device())
        lighter, normalize = lightened(producer)
        uploader = Uploader(device, self.keys, producer, normalize)
        parts = {part.name: getattr(lighter, part.name) for part in fields(lighter) if part.init}
        return UploadingProducer(**parts, uploader=uploader), Engine(threads, uploader.memory)

    def explain(self, producer: Producer) -> list[str]:
        if normalize := lightened(producer)[1]:
            return [f"They cross to {self.target} as uint8, and {normalize} runs there."]
        return [f"They cross to {self.target} as they are stored."]

    def deliver(self, made: Made) -> Any:
        # `batch_at` makes its batch wholly on the CPU, and a plain copy moves it.
        return self._arranged(made.uploader.receive(made)) if isinstance(made, Uploaded) else super().deliver(made)


def lightened(producer: Producer) -> tuple[Producer, Normalize | None]:
    """A producer of narrower batches, and the step that it leaves to the GPU where that gives the same values."""
    producer = replace(producer, output=replace(producer.output, default_ids=None))
    program, decode = producer.program, producer.decode
    last = [step for step, _ in program.batch_steps]
    steps = list(program.transforms[: len(program.transforms) - len(last)])
    normalize = steps.pop() if steps else None
    if type(normalize) is not Normalize or any(type(step) is not OneHot for step in last):
        return producer, None
    if decode.depth != 8 or decode.color == "keep":
        return producer, None
    shorter = Program([*steps, *[BGR()] * normalize.bgr, *last])
    plans = shorter.rehearse(CHANNELS[decode.color], "uint8", producer.table.has_masks)
    if len(plans) < len(shorter.routes) or any(plan.image.dtype != "uint8" for plan in plans):
        return producer, None
    return replace(producer, program=shorter, output=replace(producer.output, dtype=None)), normalize


@dataclass(kw_only=True)
class Uploaded(Made):
    uploader: Uploader
    on_device: dict[str, Any]
    tensors: list[Any]
    copied: Any  # a CUDA event


@dataclass(frozen=True)
class UploadingProducer(Producer):
    uploader: Uploader = field(kw_only=True)

    def make(self, engine: Engine, ticket: Ticket, tally: Tally, head_start: Files | Share | None = None) -> Work[Made]:
        made = yield from super().make(engine, ticket, tally, head_start)
        return self.uploader.send(made) if made.batch else made


class Uploader:
    def __init__(self, device: Any, keys: tuple[str, ...] | None, full: Producer, normalize: Normalize | None) -> None:
        self.memory = PinnedMemory(device)
        self._device, self._keys, self._normalize = device, keys, normalize
        self._stream = torch.cuda.Stream(device)
        self._routes, self._image_type = full.program.routes, full.output.dtype or "float32"
        self._widens_ids = full.output.mask_dtype is None
        if normalize:
            # Tensors on the device, since PyTorch divides by a plain number by multiplying with its reciprocal.
            self._scale, self._mean, self._std = (
                torch.tensor(values, dtype=torch.float32).reshape((-1, 1, 1) if full.output.planar else -1).to(device)
                for values in (1 / 255 if normalize.scale is None else normalize.scale, normalize.mean, normalize.std)
            )

    def send(self, made: Made) -> Uploaded:
        """Starts the copies, and does not wait for them."""
        batch, tensors = wanted(made, self._keys), []

        def copy(array: NDArray[Any], bfloat16: bool, device: Any) -> Any:
            tensors.append(self.memory.pinned(to_torch(array, bfloat16)).to(device, non_blocking=True))
            return tensors[-1]

        copied = torch.cuda.Event()
        # A batch that is sent ahead during evaluation may be received in training.
        with torch.cuda.device(self._device), torch.cuda.stream(self._stream), torch.inference_mode(False):
            try:
                on_device = converted(batch, copy, made.provenances[0].dtype == "bfloat16", self._device)
            finally:
                copied.record(self._stream)
                self.memory.hold(batch, copied)
        if self._normalize and made.batch and isinstance(paths := made.batch["path"], Paths):
            self._amend(paths, made.provenances)
        return Uploaded(
            made.batch,
            made.provenances,
            made.skipped,
            uploader=self,
            on_device=on_device,
            tensors=tensors,
            copied=copied,
        )

    def _amend(self, paths: Paths, views: list[Provenance]) -> None:
        """Whoever shows the batch undoes the steps that its provenance lists, so list the GPU's too."""
        paths.views = [
            replace(view, dtype=self._image_type, plans=[(segment, view.plans[0][1])])
            for view, (segment,) in zip(views, self._routes, strict=True)
        ]
        paths.provenance = paths.views[0]

    def receive(self, made: Uploaded) -> dict[str, Any]:
        """Makes the caller's stream, not the CPU, wait for the copies."""
        stream = torch.cuda.current_stream(self._device)
        stream.wait_event(made.copied)
        for tensor in made.tensors:
            # Else the allocator would give it to the next copy while the caller's kernels still read it.
            tensor.record_stream(stream)
        batch = made.on_device
        for key, finish in ("image", self._normalized), ("mask", self._widened):
            if key in batch:
                batch[key] = [*map(finish, batch[key])] if isinstance(batch[key], list) else finish(batch[key])
        return batch

    def _normalized(self, image: Any) -> Any:
        """The CPU's operations in the CPU's order. Each is its own kernel, so each rounds as it does there."""
        if not self._normalize:
            return image
        return (image * self._scale).sub_(self._mean).div_(self._std).to(getattr(torch, self._image_type))

    def _widened(self, mask: Any) -> Any:
        return mask.to(torch.int64) if self._widens_ids and not mask.is_floating_point() else mask
