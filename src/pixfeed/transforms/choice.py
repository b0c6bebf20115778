"""Steps that run other steps on only some samples, or on only some batches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pixfeed.draws import Draws
from pixfeed.errors import PixfeedError
from pixfeed.transforms.batch import BatchFacts, Jobs, Mixer, on_batches
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.step import Looking, Step, frozen, naming


@frozen
class Choosing(Step, Mixer):
    transforms: Sequence[Any]
    _random = True

    def __post_init__(self) -> None:
        if not isinstance(self.transforms, Iterable) or not (steps := tuple(self.transforms)):
            self._refuse("transforms", "a list of steps")
        self._set("transforms", steps)
        name = type(self).__name__
        for step in steps:
            if not isinstance(step, Step | Mixer):
                raise PixfeedError(
                    f"{name} cannot hold {step!r}, only built-in steps on samples, MixUp and CutMix. "
                    "Your own function can take (sample, rng) and decide for itself."
                )
            if isinstance(step, Step) and step._for_all:
                raise PixfeedError(f"{name} cannot hold {step}, which must treat all samples alike. Move it outside.")
        if len(set(map(on_batches, steps))) > 1:
            raise PixfeedError(f"{name} cannot hold both steps on samples and steps on batches.")

    def _shown(self, name: str) -> str:
        return repr(list(self.transforms)) if name == "transforms" else super()._shown(name)

    @property
    def _looks(self) -> bool:  # type: ignore[override]
        return any(step._looks for step in self.transforms)

    @property
    def _compares(self) -> bool:  # type: ignore[override]
        return any(step._compares for step in self.transforms)

    @property
    def _needs_colors(self) -> bool:  # type: ignore[override]
        return any(step._needs_colors for step in self.transforms)

    def _choose(self, draws: Draws) -> Iterable[NDArray[np.bool_]]:
        """For each step, the samples that get it."""
        raise NotImplementedError

    def _turns(self, draws: Draws) -> Iterator[tuple[Any, NDArray[np.bool_], Draws]]:
        for step, chosen in zip(self.transforms, self._choose(draws), strict=True):
            yield step, chosen, draws.branch() if step._random else draws

    def _plan(self, plan: Plan, draws: Draws) -> Looking:
        for step, chosen, own in self._turns(draws):
            with plan.only(chosen), naming(step):
                yield from step._plan(plan, own) or ()

    def _check(self, has_labels: bool, has_masks: bool, classes: int | None) -> None:
        for step in self.transforms:
            step._check(has_labels, has_masks, classes)

    def _apply(self, batch: dict[str, Any], facts: BatchFacts, draws: Draws, *, active: bool = True) -> Jobs:
        for step, chosen, own in self._turns(draws):
            yield from step._apply(batch, facts, own, active=active and bool(chosen[0]))


@frozen
class RandomApply(Choosing):
    """All of the steps, with probability `p`."""

    p: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_numbers("p", 0, 1)

    def _choose(self, draws: Draws) -> Iterable[NDArray[np.bool_]]:
        return [draws.chance(self.p)] * len(self.transforms)


@frozen
class RandomChoice(Choosing):
    """One of the steps, with chances in proportion to `p`, or equal ones."""

    p: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.p is not None:
            self._check_tuple("p", len(self.transforms), 0, 1e9, "a weight for each step")
            if not any(self.p):
                self._refuse("p", "above zero for some step")

    def _choose(self, draws: Draws) -> Iterable[NDArray[np.bool_]]:
        ends = np.cumsum(self.p or [1] * len(self.transforms))
        picked = (ends / ends[-1]).searchsorted(draws.uniform(), side="right")
        return [picked == place for place in range(len(ends))]
