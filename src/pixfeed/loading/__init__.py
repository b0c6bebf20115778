"""Epochs of batches: which samples, in what order, and how far ahead."""
