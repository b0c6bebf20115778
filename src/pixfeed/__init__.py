"""Image files and masks in, training-ready batches out.

Public are the names listed here and in `transforms` and `recipes`. All other modules are internal.
"""

from pixfeed import simd as _simd
from pixfeed import transforms
from pixfeed.datasets import (
    Dataset,
    scan,
    scan_classes,
    scan_csv,
    scan_episodes,
    scan_files,
    scan_list,
    scan_pairs,
)
from pixfeed.errors import PixfeedError
from pixfeed.loading.decode import Decode
from pixfeed.loading.loader import Loader

__version__ = "0.1.0"

__all__ = [
    "Dataset",
    "Decode",
    "Loader",
    "PixfeedError",
    "scan",
    "scan_classes",
    "scan_csv",
    "scan_episodes",
    "scan_files",
    "scan_list",
    "scan_pairs",
    "transforms",
]

_simd.obey_environment()
