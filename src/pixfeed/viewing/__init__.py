"""Batches as pictures that a person can judge."""
