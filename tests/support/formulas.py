"""TensorFlow 1's arithmetic, read from its formulas in plain NumPy."""

import numpy as np


def positions(source, target):
    return np.arange(target, dtype=np.float32) * (np.float32(source) / np.float32(target))


def tf1_nearest(pixels, size):
    for axis, target in enumerate(size):
        source = pixels.shape[axis]
        pixels = pixels.take(np.minimum(positions(source, target).astype(int), source - 1), axis)
    return pixels


def tf1_bilinear(pixels, size):
    pixels = pixels.astype(np.float32)
    for axis in 1, 0:
        places = positions(pixels.shape[axis], size[axis])
        low = places.astype(int)
        first, second = pixels.take(low, axis), pixels.take(np.minimum(low + 1, pixels.shape[axis] - 1), axis)
        fraction = (places - np.floor(places)).reshape(-1, *[1] * (2 - axis))
        pixels = first + (second - first) * fraction
    return pixels


def tf1_scaled(size, scale):
    return tuple(max(int(np.float32(side) * np.float32(scale)), 1) for side in size)


def standardized(pixels):
    pixels = pixels.astype(np.float64)
    return (pixels - pixels.mean()) / max(pixels.std(), pixels.size**-0.5)
