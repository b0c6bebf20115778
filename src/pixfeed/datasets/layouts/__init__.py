"""One module for each way in which a dataset lies on a disk, and what those modules share."""
