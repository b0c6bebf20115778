"""The one exception that pixfeed raises on bad or ambiguous input, and its internal forerunner."""


class PixfeedError(Exception):
    """Bad or ambiguous input. The message names the file or step, the cause and the fix."""


class SampleFaults(Exception):
    """Carries the faults of single samples, by their place in the batch, to whoever may skip them.

    Each text completes a sentence that starts with the path of the sample's image, or of its mask.
    """

    def __init__(self, causes: dict[int, str], *, of_masks: bool = False) -> None:
        super().__init__(causes)
        self.causes = causes
        self.of_masks = of_masks
