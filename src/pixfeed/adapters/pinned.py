"""Batch memory that a GPU can copy from on its own, while the CPU goes on."""

from __future__ import annotations

import mmap
import os
import sys
from collections import deque
from typing import Any

import torch

from pixfeed import _native
from pixfeed.errors import PixfeedError

# Smaller blocks come from malloc and may share a page, which CUDA refuses to lock twice.
_OWN_PAGES_FROM = 256 << 10
_PORTABLE = 1  # cudaHostRegisterPortable
_UNLIMITED = 1 << 62
_MOST_COPIES = 4


class PinnedMemory(_native.Recycler):
    """Locks each block's pages the first time that it is copied from, and keeps them locked as it is recycled.

    Two rules make this safe. No block is freed while it is locked: the recycler keeps them all until `keep(0)`.
    No block is reused while it is being copied: its arrays are held until the copy's event has passed.
    """

    def __init__(self, device: Any) -> None:
        super().__init__()
        super().keep(_UNLIMITED)
        self._device = device
        self._process = os.getpid()
        self._sizes: dict[int, int] = {}  # of the blocks that can be locked, by address
        self._locked: set[int] = set()
        self._copies: deque[tuple[Any, object]] = deque()  # an event, and what must live until it has passed

    def take(self, size: int, /) -> _native.Block:
        while self._copies and self._copies[0][0].query():
            self._copies.popleft()
        block = super().take(size)
        memory = block.array()
        if memory.size >= _OWN_PAGES_FROM and not memory.ctypes.data % mmap.PAGESIZE:
            self._sizes[memory.ctypes.data] = memory.size
        return block

    def pinned(self, tensor: Any) -> Any:
        """The tensor itself where it is one of these blocks, else a copy in PyTorch's own pinned memory."""
        address = tensor.data_ptr()
        if address not in self._sizes:
            return tensor.pin_memory()
        if address not in self._locked:
            if code := int(torch.cuda.cudart().cudaHostRegister(address, self._sizes[address], _PORTABLE)):
                raise PixfeedError(
                    f"CUDA could not pin {self._sizes[address]:,} bytes of memory (error {code}). "
                    "Lower prefetch, or leave out device and move the batches yourself."
                )
            self._locked.add(address)
        return tensor

    def hold(self, arrays: object, event: Any) -> None:
        self._copies.append((event, arrays))
        if len(self._copies) > _MOST_COPIES:
            self._copies[0][0].synchronize()
            self._copies.popleft()

    def keep(self, idle_bytes: int, /) -> None:
        """Locking is slow, so the only limit that is obeyed is zero, with which an engine closes."""
        if idle_bytes:
            return
        # A forked child must not call CUDA, and has no copies under way.
        if self._process == os.getpid() and self._locked:
            with torch.cuda.device(self._device):
                for event, _ in self._copies:
                    event.synchronize()
                for address in self._locked:
                    torch.cuda.cudart().cudaHostUnregister(address)
        self._sizes.clear()
        self._locked.clear()
        self._copies.clear()
        super().keep(0)

    def __del__(self) -> None:
        if not sys.is_finalizing():  # by then PyTorch may be gone, and the pages go with the process
            self.keep(0)
