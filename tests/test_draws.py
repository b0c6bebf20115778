"""The keyed generator. Stored loader state relies on its exact values."""

import numpy as np

from pixfeed import draws


def test_the_hash_gives_splitmix64s_published_outputs():
    first = draws.extend(np.zeros(1, np.uint64), np.arange(3))
    assert first.tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]


def test_shuffles_are_uniform():
    shuffles = [draws.permutation(draws.root_key("test", seed), 3) for seed in range(1200)]
    counts = np.unique(shuffles, axis=0, return_counts=True)[1]
    assert len(counts) == 6
    assert ((counts - 200) ** 2 / 200).sum() < 15.1  # chi-squared at p = 0.01
