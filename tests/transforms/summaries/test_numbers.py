import numpy as np

from transforms.summaries.numbers import QUANTILE_POINTS, Numbers


def test_merged_quantiles_are_within_the_stated_error():
    values = np.random.default_rng(0).lognormal(0, 2, 200_000)
    parts = [Numbers.of(part, quantiles=True) for part in np.split(values, 8)]
    shares = np.linspace(0.01, 0.99, 99)
    ranks = np.searchsorted(np.sort(values), Numbers.merge(parts).quantiles(shares)) / len(values)
    assert np.abs(ranks - shares).max() <= 1 / QUANTILE_POINTS
