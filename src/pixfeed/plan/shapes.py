"""The sizes that a plan can give, whatever is drawn, and the limit on them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from pixfeed.errors import Fault, PixfeedError, SampleFaults
from pixfeed.plan.operations import Geometry, Pairs
from pixfeed.plan.plan import Entry, Plan
from pixfeed.plan.sizes import ANY_SIZE, Bounds

# What steps may enlarge a sample to. A source with a quarter as many pixels raises it.
MOST_PIXELS = 1 << 30
_TOO_LARGE = f"more than the limit of {MOST_PIXELS:,} pixels"


def size_bounds(plan: Plan, start: Bounds = ANY_SIZE) -> Bounds:
    """The bounds on the plan's result, for sources within `start`."""
    return _followed(_moves(plan), start, 0)


def check_least_size(plan: Plan) -> None:
    """Refuses a plan whose result is past the limit whatever its sources and draws are."""
    moves = _moves(plan)
    lows = [_followed(moves[: end + 1], ANY_SIZE, 0).low for end in range(len(moves))]
    culprit = None
    for entry, (height, width) in zip(moves, lows, strict=True):
        culprit = (culprit or (entry.instruction, width, height)) if height * width > MOST_PIXELS else None
    if culprit:
        raise PixfeedError(
            "{}: it makes every sample at least {}x{}, {}. Give it a smaller size.".format(*culprit, _TOO_LARGE)
        )


def check_allocation(plan: Plan, name: str, size: Pairs) -> None:
    """Refuses a pass whose result, of this size, is past the limit. Sizes that are fused away cost nothing."""
    if not size.size or int(size.max()) ** 2 <= MOST_PIXELS:
        return
    limits = np.maximum(4 * plan.source_sizes[name].prod(axis=0), MOST_PIXELS)
    scale = plan.formats[name].field._scale
    for sample in np.flatnonzero(size.prod(axis=0) > limits)[:1].tolist():
        for operation, instruction, _, _ in _moves(plan):
            assert isinstance(operation, Geometry)
            height, width = (operation.after[:, sample] * scale).tolist()
            if height * width > limits[sample]:
                cause = f"would become {width}x{height} in {instruction}, {_TOO_LARGE}"
                raise SampleFaults({sample: Fault("too-large", cause, "Give that step a smaller size")}, name)


def _moves(plan: Plan) -> list[Entry]:
    return [entry for entry in plan.record if isinstance(entry.operation, Geometry)]


def _followed(moves: Sequence[Entry], bounds: Bounds, depth: int) -> Bounds:
    """`moves` are all on the same branches of the first `depth` choices."""

    def choice_of(entry: Entry) -> object:
        return [branch.stream for branch in entry.instruction.branches[depth : depth + 1]]

    for choice, group in groupby(moves, choice_of):
        entries = list(group)
        if not choice:
            for entry in entries:
                bounds = _after(entry, bounds)
            continue
        outcomes = [
            _followed([one for one in entries if one.instruction.branches[depth].number == number], bounds, depth + 1)
            for number in entries[0].instruction.branches[depth].possible
        ]
        bounds = Bounds.around(outcome.corners() for outcome in outcomes)
    return bounds


def _after(entry: Entry, bounds: Bounds) -> Bounds:
    operation, instruction, _, rule = entry
    if rule:
        return rule(bounds)
    # The step computed an array. That is the only possible size if its input was certain and it drew nothing.
    assert isinstance(operation, Geometry)
    if bounds.is_exact and not instruction.stream and not instruction.branches:
        same = np.equal(bounds.low, operation.before.T).all(axis=1)
        return Bounds.around([operation.after[:, same]]) if same.any() else ANY_SIZE
    return ANY_SIZE
