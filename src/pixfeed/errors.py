"""The one exception that pixfeed raises on bad or ambiguous input."""


class PixfeedError(Exception):
    """Bad or ambiguous input. The message names the file or step, the cause and the fix."""
