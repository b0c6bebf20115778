"""Image files and masks in, training-ready batches out."""

from pixfeed.errors import PixfeedError

__all__ = ["PixfeedError"]
