"""What all steps share: they are frozen values that check their parameters and print as they were written."""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Generator, Iterator, Sized
from contextlib import contextmanager
from typing import Any, ClassVar, NoReturn, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import NDArray

from pixfeed import _native
from pixfeed.draws import Draws
from pixfeed.errors import PixfeedError
from pixfeed.transforms.plan import Plan
from pixfeed.transforms.stage import FILTERS
from pixfeed.transforms.track import Track

Size = int | tuple[int, int]
# A step that must see pixels before it can decide yields a track, and is sent that track's results.
Looking = Generator[Track, list[NDArray[Any]], None]
_Class = TypeVar("_Class", bound=type)


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def frozen(cls: _Class) -> _Class:
    return dataclasses.dataclass(frozen=True, repr=False)(cls)  # type: ignore[return-value]


@frozen
class Value:
    """The `_check_*` methods refuse a bad parameter, and store a good one in its plain, hashable form."""

    def __repr__(self) -> str:
        parts, named = [], False
        for field in sorted(dataclasses.fields(self), key=lambda field: bool(field.kw_only)):
            value = getattr(self, field.name)
            if field.default is not dataclasses.MISSING and value == field.default:
                named = True
            elif named or field.kw_only or field.default is not dataclasses.MISSING:
                parts.append(f"{field.name}={self._shown(field.name)}")
            else:
                parts.append(self._shown(field.name))
        return f"{type(self).__name__}({', '.join(parts)})"

    def _shown(self, name: str) -> str:
        return repr(getattr(self, name))

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _refuse(self, name: str, expected: str) -> NoReturn:
        raise PixfeedError(f"{type(self).__name__}: {name} is {getattr(self, name)!r}, but must be {expected}.")

    def _check_integers(
        self, name: str, lengths: tuple[int, ...] = (), low: int = 1, high: int = _native.MAX_SIDE
    ) -> None:
        """One integer, or a sequence of one of these lengths."""
        value = getattr(self, name)
        try:
            many = np.ndim(value) > 0
            numbers = tuple(operator.index(item) for item in (value if many else [value]))
        except (TypeError, ValueError):
            many, numbers = True, ()
        if (many and len(numbers) not in lengths) or not all(low <= number <= high for number in numbers):
            counts = f", or {' or '.join(map(str, lengths))} of them" if lengths else ""
            self._refuse(name, f"a whole number from {low} to {high}{counts}")
        self._set(name, numbers if many else numbers[0])

    def _check_numbers(self, name: str, low: float = -math.inf, high: float = math.inf, *, many: bool = False) -> None:
        """One finite number or, with `many`, also a sequence of them."""
        try:
            array = np.asarray(getattr(self, name))
        except ValueError:
            array = np.asarray(None)
        numeric = array.dtype.kind in "iuf" and array.size > 0 and array.ndim <= many
        if not (numeric and np.all(np.isfinite(array) & (low <= array) & (array <= high))):
            bounds = f" from {low:g} to {high:g}" if high < math.inf else f" of at least {low:g}"
            self._refuse(name, f"a number{bounds * (low > -math.inf)}{', or one for each channel' * many}")
        # The shortest decimal of a float32 names the same float32, and prints well.
        numbers = [float(str(item)) if array.dtype.kind == "f" else int(item) for item in array.ravel()]
        self._set(name, tuple(numbers) if array.ndim else numbers[0])

    def _check_range(self, name: str, low: float = -math.inf, high: float = math.inf) -> None:
        value = getattr(self, name)
        self._check_tuple(name, 2, low, high, "a pair (lowest, highest)")
        if value[0] > value[1]:
            self._refuse(name, "a pair (lowest, highest)")

    def _check_tuple(self, name: str, length: int, low: float, high: float, meaning: str) -> None:
        try:
            self._check_numbers(name, low, high, many=True)
            fits = np.shape(getattr(self, name)) == (length,)
        except PixfeedError:
            fits = False
        if not fits:
            self._refuse(name, meaning + f", each from {low:g} to {high:g}" * math.isfinite(high))

    def _check_spread(self, name: str, widest: float, low: float, high: float) -> None:
        """A distance from the middle of up to `widest`, or a range from `low` to `high`. See `as_range`."""
        if isinstance(getattr(self, name), Sized):
            self._check_range(name, low, high)
        else:
            self._check_numbers(name, 0, widest)

    def _check_interpolation(self) -> None:
        # torchvision's InterpolationMode holds the name as its value.
        given = vars(self)["interpolation"]
        self._set("interpolation", getattr(given, "value", given))
        self._check_choice("interpolation", FILTERS)

    def _check_choice(self, name: str, choices: tuple[object, ...]) -> None:
        if not any(type(value := getattr(self, name)) is type(choice) and value == choice for choice in choices):
            self._refuse(name, f"one of {', '.join(map(repr, choices))}")


@frozen
class Step(Value):
    """A change to each sample."""

    # Only steps that draw are counted in the key of the draws, so adding one that does not shifts nothing.
    _random: ClassVar[bool] = False
    # How mask files are read, where this is the first step that says: "labels", "binary", "colors" or "soft".
    _mask_reading: ClassVar[str | None] = None
    # Whether `_plan` looks at the masks, which are then decoded once and kept.
    _looks: ClassVar[bool] = False
    # Whether what it does to a sample depends on the others in its batch.
    _compares: ClassVar[bool] = False
    # Whether it changes what the values mean, and so cannot act on only some samples of a batch.
    _for_all: ClassVar[bool] = False
    # A step that needs colours cannot follow one that normalises.
    _normalizes: ClassVar[bool] = False
    _needs_colors: ClassVar[bool] = False

    def _plan(self, plan: Plan, draws: Draws) -> Looking | None:
        raise NotImplementedError


@contextmanager
def naming(step: object) -> Iterator[None]:
    try:
        yield
    except PixfeedError as error:
        raise PixfeedError(f"{step}: {error}") from None


def as_range(spread: float | tuple[float, ...], middle: float = 0) -> tuple[float, float]:
    return (spread[0], spread[1]) if isinstance(spread, tuple) else (middle - spread, middle + spread)


def as_pair(size: Size) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else size
