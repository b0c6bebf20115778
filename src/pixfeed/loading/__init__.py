"""From a dataset and its steps to batches."""
