"""The steps that a Loader runs on each sample. docs/transforms.md describes them."""

from pixfeed.transforms.batch import OneHot
from pixfeed.transforms.mask import MaskBinary, MaskChannels, MaskColors, MaskMap, MaskSoft
from pixfeed.transforms.mirror import RandomHorizontalFlip, RandomVerticalFlip
from pixfeed.transforms.size import RandomResizedCrop, RandomScale, Resize
from pixfeed.transforms.value import BGR, Normalize, Standardize, SubtractImage
from pixfeed.transforms.views import Views
from pixfeed.transforms.window import CenterCrop, Pad, PadTo, RandomCrop

__all__ = [
    "BGR",
    "CenterCrop",
    "MaskBinary",
    "MaskChannels",
    "MaskColors",
    "MaskMap",
    "MaskSoft",
    "Normalize",
    "OneHot",
    "Pad",
    "PadTo",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomScale",
    "RandomVerticalFlip",
    "Resize",
    "Standardize",
    "SubtractImage",
    "Views",
]
