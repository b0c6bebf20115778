"""Pickles from release 0.1.0 look for Decode here."""

from pixfeed.decoding.options import Decode

__all__ = ["Decode"]
