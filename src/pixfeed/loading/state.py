"""A loader's place in its stream, as JSON values. Every version ever written must keep loading."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pixfeed.errors import PixfeedError
from pixfeed.loading.sampler import Cursor, Sampler

_VERSION = 1
_NUMBERS = ("epoch", "position", "seed", "samples")


def saved_state(cursor: Cursor, sampler: Sampler, fingerprint: str) -> dict[str, Any]:
    return {
        "version": _VERSION,
        "epoch": cursor.epoch,
        "position": cursor.position,
        "seed": sampler.seed,
        "samples": sampler.count,
        "order": sampler.order_name,
        "dataset": fingerprint,
    }


def restored_state(state: Mapping[str, Any], sampler: Sampler, fingerprint: str) -> tuple[Cursor, int]:
    """The cursor and the seed."""
    version = state.get("version") if isinstance(state, Mapping) else None
    if isinstance(version, int) and version > _VERSION:
        raise PixfeedError(f"This loader state has version {version}, from a later pixfeed. Upgrade to load it.")
    numbered = version == _VERSION and all(type(state.get(name)) is int for name in _NUMBERS)
    if not numbered or state["epoch"] < 0 or not 0 <= state["position"] <= state["samples"]:
        raise PixfeedError("This is not a loader state. Pass what Loader.state_dict() returned, unchanged.")
    fresh = "To go on regardless, leave the state out and call set_epoch()."
    if state["samples"] != sampler.count and state.get("dataset") == fingerprint:
        raise PixfeedError(
            f"This state's epochs had {state['samples']} samples, but this loader's have {sampler.count}. "
            "Use the same frames."
        )
    if state["samples"] != sampler.count:
        raise PixfeedError(
            f"This state is from another dataset: that had {state['samples']} samples, and this has "
            f"{sampler.count}. {fresh}"
        )
    if state.get("dataset") != fingerprint:
        raise PixfeedError(f"This state is from another dataset: its file names, labels or their order differ. {fresh}")
    if state.get("order") != sampler.order_name:
        raise PixfeedError(
            f"This state's samples came {state.get('order')!r}, but this loader's come {sampler.order_name!r}. "
            "Use the same shuffle and weights."
        )
    return Cursor(state["epoch"], state["position"]), state["seed"]
