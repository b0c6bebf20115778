"""The steps that a Loader runs on each sample. docs/transforms.md describes them."""

from pixfeed.transforms.batch import OneHot
from pixfeed.transforms.choice import Only, RandomApply, RandomChoice
from pixfeed.transforms.color import ColorJitter, Grayscale, PhotoMetricDistortion, RandomGrayscale, RandomSolarize
from pixfeed.transforms.degrade import GaussianBlur, GaussianNoise, RandomErasing
from pixfeed.transforms.expect import ExpectSize
from pixfeed.transforms.mask import MaskBinary, MaskChannels, MaskColors, MaskMap, MaskReduceZero, MaskSoft
from pixfeed.transforms.mirror import RandomHorizontalFlip, RandomVerticalFlip
from pixfeed.transforms.mixing import CutMix, MixUp
from pixfeed.transforms.policies import RandAugment, TrivialAugmentWide
from pixfeed.transforms.size import RandomResizedCrop, RandomScale, Resize, ResizeToFit
from pixfeed.transforms.step import Step
from pixfeed.transforms.value import BGR, Normalize, Standardize, SubtractImage
from pixfeed.transforms.views import Views
from pixfeed.transforms.warp import ElasticTransform, RandomAffine, RandomPerspective, RandomRotate90, RandomRotation
from pixfeed.transforms.window import CenterCrop, Pad, PadTo, RandomCrop

__all__ = [
    "BGR",
    "CenterCrop",
    "ColorJitter",
    "CutMix",
    "ElasticTransform",
    "ExpectSize",
    "GaussianBlur",
    "GaussianNoise",
    "Grayscale",
    "MaskBinary",
    "MaskChannels",
    "MaskColors",
    "MaskMap",
    "MaskReduceZero",
    "MaskSoft",
    "MixUp",
    "Normalize",
    "OneHot",
    "Only",
    "Pad",
    "PadTo",
    "PhotoMetricDistortion",
    "RandAugment",
    "RandomAffine",
    "RandomApply",
    "RandomChoice",
    "RandomCrop",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomPerspective",
    "RandomResizedCrop",
    "RandomRotate90",
    "RandomRotation",
    "RandomScale",
    "RandomSolarize",
    "RandomVerticalFlip",
    "Resize",
    "ResizeToFit",
    "Standardize",
    "Step",
    "SubtractImage",
    "TrivialAugmentWide",
    "Views",
]
