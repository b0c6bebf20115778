"""Folders and lists become a `Dataset`: one module per layout, over one compact table."""

from pixfeed.datasets.classes import scan_classes
from pixfeed.datasets.columnar import scan_table
from pixfeed.datasets.dataset import Dataset
from pixfeed.datasets.episodes import scan_episodes
from pixfeed.datasets.files import scan_files
from pixfeed.datasets.lists import scan_list
from pixfeed.datasets.manifests import scan_csv
from pixfeed.datasets.pairs import scan_pairs
from pixfeed.datasets.recognise import scan
from pixfeed.datasets.shards import scan_shards

__all__ = [
    "Dataset",
    "scan",
    "scan_classes",
    "scan_csv",
    "scan_episodes",
    "scan_files",
    "scan_list",
    "scan_pairs",
    "scan_shards",
    "scan_table",
]
