"""Bytes to pixels: the options, the decoders, and which way up a file is."""
