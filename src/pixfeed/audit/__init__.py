"""Looking a dataset over: what is wrong with it, its statistics, and what the model will see."""

from pixfeed.audit.checking import check

__all__ = ["check"]
