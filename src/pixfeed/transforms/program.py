"""A list of steps, checked, numbered for its draws, and cut where users' own functions stand."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from pixfeed.draws import Draws, Keys, extend
from pixfeed.errors import PixfeedError
from pixfeed.transforms.batch import BatchStep, Mixer, on_batches
from pixfeed.transforms.color import NOT_COLORS
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.step import Looking, Step, Value
from pixfeed.transforms.step import naming as naming
from pixfeed.transforms.track import Track
from pixfeed.transforms.views import Views

Transform = Value | Callable[..., dict[str, Any]]
# Names a step's stream of draws: how many steps before it draw and, after Views, the view.
Stream = tuple[int, ...]


def stream_keys(keys: Keys, stream: Stream) -> Keys:
    for part in stream:
        keys = extend(keys, part)
    return keys


@dataclass(frozen=True)
class Function:
    """A user's own `f(sample)` or `f(sample, rng)`."""

    call: Callable[..., Any]
    stream: Stream

    def __str__(self) -> str:
        return getattr(self.call, "__name__", None) or type(self.call).__name__


@dataclass(frozen=True)
class Segment:
    """Built-in steps that run in one native task, and the users' functions after them."""

    steps: tuple[tuple[Step, Stream], ...]
    functions: tuple[Function, ...]

    def plan(self, plan: Plan, keys: Keys) -> Looking:
        for step, stream in self.steps:
            for track in plan.tracks:
                track.step = step
            with naming(step):
                yield from step._plan(plan, Draws(stream_keys(keys, stream))) or ()


class Program:
    def __init__(self, transforms: Iterable[Transform]) -> None:
        if callable(transforms) or isinstance(transforms, Value):
            raise PixfeedError(f"transforms must be a list of steps. Write [{transforms!r}].")
        self.transforms = tuple(transforms)
        steps = list(self.transforms)
        last: list[BatchStep] = []
        while steps and on_batches(steps[-1]):
            last.insert(0, cast(BatchStep, steps.pop()))
        self.batch_steps = tuple(
            (step, (-1, sum(earlier._random for earlier in last[:place])) if step._random else ())
            for place, step in enumerate(last)
        )
        place = next((place for place, step in enumerate(steps) if isinstance(step, Views)), len(steps))
        self.has_views = place < len(steps)
        shared = _numbered(steps[:place], ())
        routes = [shared]
        if place < len(steps) and isinstance(views := steps[place], Views):
            routes = [
                shared + _numbered([*own, *steps[place + 1 :]], (-2, view)) for view, own in enumerate(views.views)
            ]
        self.routes = tuple(_segments(route) for route in routes)  # one for each view
        self.is_one_segment = [len(route) for route in self.routes] == [1]
        for segment in itertools.chain.from_iterable(self.routes):
            _check_order([step for step, _ in segment.steps])
        if self.has_views and (mixer := next((step for step in last if isinstance(step, Mixer)), None)):
            raise PixfeedError(f"{mixer} cannot mix several views. Remove it, or Views.")
        self.looks = any(isinstance(step, Step) and step._looks for route in routes for step, _ in route)
        readings = {_mask_reading(route) for route in routes}
        if len(readings) > 1:
            raise PixfeedError("Views: all views must read masks alike. Put the mask steps before Views.")
        self.mask_reading = readings.pop()

    @property
    def plans_samples_apart(self) -> bool:
        """Whether one plan, made from headers alone, says all that happens to a sample in whichever batch."""
        if self.looks or not self.is_one_segment:
            return False
        return not any(step._compares for step, _ in self.routes[0][0].steps)

    def check_batch_steps(self, has_labels: bool, has_masks: bool, classes: int) -> None:
        """Refuses those that the dataset cannot serve, unless a user's function may yet add what they need."""
        if all(len(segments) == 1 for segments in self.routes):
            for step, _ in self.batch_steps:
                with naming(step):
                    step._check(has_labels, has_masks, classes)
                classes = classes or getattr(step, "num_classes", None) or 0

    def rehearse(self, channels: int, dtype: str, has_masks: bool) -> list[Plan]:
        """Plans an empty batch, so that a step that cannot apply fails before any file is read.

        Gives the plans of the routes that have no user's function, after which nothing is known.
        """
        plans = []
        for first, *later in self.routes:
            size = np.zeros((2, 0), np.int64)
            mask = Track(size, 3 if self.mask_reading == "colors" else 1, "uint8", labels=True)
            plan = Plan(Track(size, channels, dtype, labels=False), mask if has_masks else None)
            planning = first.plan(plan, np.zeros(0, np.uint64))
            track = next(planning, None)
            try:
                while track:
                    track = planning.send([])
            except StopIteration:
                pass
            if not later:
                plans.append(plan)
        return plans


def _takes_rng(function: Callable[..., Any]) -> bool:
    try:
        signature = inspect.signature(function)
    except ValueError:  # some compiled functions do not say
        return False
    parameters = [
        parameter
        for parameter in signature.parameters.values()
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    ]
    if sum(parameter.default is parameter.empty for parameter in parameters) > 2:
        raise PixfeedError(f"{function!r} must take (sample) or (sample, rng).")
    return len(parameters) > 1 and (parameters[1].default is parameters[1].empty or parameters[1].name == "rng")


def _numbered(steps: list[Any], prefix: Stream) -> list[tuple[Any, Stream]]:
    numbered, drawing = [], 0
    for step in steps:
        if on_batches(step):
            raise PixfeedError(f"{step} acts on whole batches, so it must come after all other steps.")
        if isinstance(step, Views):
            raise PixfeedError("A list of steps can hold only one Views.")
        if isinstance(step, type):
            raise PixfeedError(f"{step.__name__} is a class. Write {step.__name__}(...).")
        if type(step).__module__.startswith(("torchvision", "albumentations")):
            raise PixfeedError(
                f"{type(step).__name__} is another library's step. Use the one in pixfeed.transforms, "
                "or call it from your own function of a sample."
            )
        if not isinstance(step, Step) and not callable(step):
            raise PixfeedError(f"{step!r} is neither a step nor a function of a sample.")
        random = step._random if isinstance(step, Step) else _takes_rng(step)
        numbered.append((step, (*prefix, drawing) if random else ()))
        drawing += random
    return numbered


def _segments(route: list[tuple[Any, Stream]]) -> tuple[Segment, ...]:
    """The last segment has no functions: it is the one that writes the batch."""
    segments = [Segment((), ())]
    for step, stream in route:
        if isinstance(step, Step) and segments[-1].functions:
            segments.append(Segment((), ()))
        steps, functions = segments[-1].steps, segments[-1].functions
        if isinstance(step, Step):
            segments[-1] = Segment((*steps, (step, stream)), ())
        else:
            segments[-1] = Segment(steps, (*functions, Function(step, stream)))
    return (*segments, Segment((), ())) if segments[-1].functions else tuple(segments)


def _check_order(steps: list[Step]) -> None:
    """Needs no pixel type, so it also covers the steps that `rehearse` cannot."""
    for step in itertools.dropwhile(lambda step: not step._normalizes, steps):
        if step._needs_colors:
            raise PixfeedError(f"{step}: {NOT_COLORS}")


def _mask_reading(route: list[tuple[Any, Stream]]) -> str:
    steps = [step for step, _ in route if isinstance(step, Step) and step._mask_reading]
    for step in steps[1:]:
        if step._mask_reading in ("soft", "colors"):
            raise PixfeedError(f"{step} decides how mask files are read, so it must come before {steps[0]}.")
    return (steps and steps[0]._mask_reading) or "labels"
