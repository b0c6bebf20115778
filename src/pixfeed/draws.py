"""Counter-based random numbers: each is a hash of its key, so none depends on what was drawn before it.

Stored loader state relies on these exact values; tests/test_draws.py pins them.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]

_GOLDEN = 0x9E3779B97F4A7C15
# As arrays, which NumPy takes faster than scalars.
_GOLDEN_WORD, _FIRST, _SECOND, _ONE, *_SHIFTS = (
    np.array(word, np.uint64) for word in (_GOLDEN, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 1, 30, 27, 31)
)


def extend(keys: Keys, part: int | NDArray[np.integer]) -> Keys:
    """Hashes one more part into each key, with the SplitMix64 finaliser. The arguments broadcast."""
    if isinstance(part, int):
        mixed: Keys = keys + np.uint64((part + 1) * _GOLDEN % 2**64)
    else:
        mixed = keys + (part.astype(np.uint64) + _ONE) * _GOLDEN_WORD
    mixed ^= mixed >> _SHIFTS[0]
    mixed *= _FIRST
    mixed ^= mixed >> _SHIFTS[1]
    mixed *= _SECOND
    mixed ^= mixed >> _SHIFTS[2]
    return mixed


def root_key(purpose: str, seed: int) -> Keys:
    """The key, of shape (1,), that starts a stream. Only the first eight letters of `purpose` count."""
    tag = int.from_bytes(purpose.encode()[:8], "little")
    return extend(extend(np.zeros(1, np.uint64), tag), int(seed))


def unit(keys: Keys) -> NDArray[np.float64]:
    """One number in [0, 1) for each key."""
    return (keys >> np.uint64(11)) * 2.0**-53


def below(keys: Keys, bound: int | NDArray[np.int64]) -> NDArray[np.int64]:
    """One integer in [0, bound) for each key."""
    return (unit(keys) * bound).astype(np.int64)


def permutation(key: Keys, count: int) -> NDArray[np.int64]:
    """A uniform shuffle of range(count)."""
    rows = np.arange(count, dtype=np.uint64)
    # The row rides in the low bits of its hash, so one plain sort does the work of a slower argsort.
    low = np.uint64((1 << count.bit_length()) - 1)
    tagged = extend(key, rows)
    tagged &= ~low
    tagged |= rows
    tagged.sort()
    tagged &= low
    return tagged.view(np.int64)


class Draws:
    """One step's random numbers for a batch. Each call gives new ones, with samples along the last axis.

    A user's step may use `uniform`, `below` and `chance`. With `count`, each sample gets that many.
    """

    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._calls = 0

    def keys(self, count: int | None = None) -> Keys:
        self._calls += 1
        keys = extend(self._keys, self._calls)
        return keys if count is None else extend(keys, np.arange(count)[:, None])

    def uniform(self, low: float = 0, high: float = 1, count: int | None = None) -> NDArray[np.float64]:
        return low + (high - low) * unit(self.keys(_rows(count, low, high)))

    def chance(self, probability: float) -> NDArray[np.bool_]:
        return unit(self.keys()) < probability

    def beta(self, alpha: float) -> NDArray[np.float64]:
        """From Beta(alpha, alpha), by way of the polar form of Student's t, which needs no rejection."""
        inner, cosine = (1 - self.uniform()) ** (1 / alpha), np.cos(self.uniform(0, 2 * np.pi))
        centred: NDArray[np.float64] = cosine * np.sqrt((1 - inner) / (inner + (1 - inner) * cosine**2))
        return np.clip(0.5 + centred / 2, 0, 1)

    def seeds(self) -> NDArray[np.float64]:
        """For native noise. They have 53 bits, so a table of floats carries them."""
        return self.uniform(0, 2**53)

    def below(self, bound: int | NDArray[np.int64], count: int | None = None) -> NDArray[np.int64]:
        return below(self.keys(_rows(count, bound)), bound)

    def branch(self) -> Draws:
        """An independent stream, for a step inside this one."""
        return Draws(self.keys())


def _rows(count: int | None, *limits: object) -> int | None:
    """Limits with several rows, such as a height and a width for each sample, get a draw for each row."""
    rows = [len(limit) for limit in limits if isinstance(limit, np.ndarray) and limit.ndim == 2]
    return max(rows) if count is None and rows else count
