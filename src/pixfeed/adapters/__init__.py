"""What is particular to each framework. A framework is imported only when it is used."""

from __future__ import annotations

from typing import Any

from pixfeed.adapters.adapter import Adapter


def adapter_for(framework: str, device: Any, keys: tuple[str, ...] | None) -> Adapter:
    plain = Adapter(framework, device, keys)
    if framework == "torch" and device is not None and plain.target.type == "cuda":
        from pixfeed.adapters.cuda import CudaAdapter

        return CudaAdapter(framework, device, keys)
    return plain
