"""The other half of an inference job: evaluation at full size, tiles, serving, and predictions back to files."""
