import numpy as np
import pytest
from sklearn.preprocessing import QuantileTransformer

from tests.steps import Steps
from transforms.fitting import FittedValues
from transforms.lazy import tf
from transforms.ops import parse_op


@pytest.mark.parametrize("distribution", ["uniform", "normal"])
def test_it_equals_scikit_learn_with_ties_and_beyond_the_range(tmp_path, distribution):
    random = np.random.default_rng(0)
    columns = {"smooth": random.lognormal(size=900), "tied": random.poisson(2, 900) * 1.0}
    rows = (f"{smooth:.4f},{tied}" for smooth, tied in zip(*columns.values(), strict=True))
    op = {"op": "quantile", "distribution": distribution, "quantiles": 50}
    steps = Steps(
        tmp_path,
        "\n".join(["smooth,tied", *rows]),
        features=dict.fromkeys(columns, op),
        split={"ratios": {"train": 0.3, "test": 0.7}},
    )
    for name in columns:
        train, test = (
            steps.raw(split)[name].to_numpy().astype(np.float64)[:, None]
            for split in ("train", "test")
        )
        oracle = QuantileTransformer(n_quantiles=50, output_distribution=distribution).fit(train)
        # These are the quantiles of scikit-learn up to 1.9. Later versions do not interpolate them.
        oracle.quantiles_ = np.quantile(train, oracle.references_, axis=0)
        stored = steps.stored("test")[name]
        np.testing.assert_allclose(stored, oracle.transform(test)[:, 0], atol=1e-5)
        inverse = parse_op(op).invert(tf.constant(stored), FittedValues(name, steps.fitted(name)))
        np.testing.assert_allclose(inverse, np.clip(test[:, 0], train.min(), train.max()), 1e-3)
