import numpy as np

from pipeline.rows import hashing


def test_the_mixer_is_splitmix64():
    # The first two outputs of the reference generator, seeded with 0.
    states = np.array([0, 0x9E3779B97F4A7C15], np.uint64)
    assert hashing.mix(states).tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]
