import numpy as np
import pytest

import pipeline
from tests.harness import ALL_TRAIN, TINY, read
from tests.steps import Steps

IN_ORDER = {"split": ALL_TRAIN, "output": {"shuffle": False}}


def test_ops_fit_items_or_channels_as_numpy_does(tmp_path):
    values = np.random.default_rng(0).normal([0, 10, 100], [1, 2, 3], (60, 4, 3)).astype("f")
    values[0, 0, 1] = np.nan
    np.savez(tmp_path / "a.npz", x=values)
    features = {
        "x": {"op": "z_score", "by_channel": True, "flag_missing": True},
        "all": {"op": "z_score", "column": "x"},
        "band": {"op": "bucketize", "buckets": 2, "by_channel": True, "column": "x"},
    }
    stored = Steps(tmp_path, tmp_path / "a.npz", features=features, sizes=TINY, **IN_ORDER).stored()
    for name, axes in ("x", (0, 1)), ("all", None):
        expected = (values - np.nanmean(values, axes)) / np.nanstd(values, axes)
        np.testing.assert_allclose(stored[name], np.nan_to_num(expected), atol=1e-4)
    np.testing.assert_array_equal(stored["x_missing"], np.isnan(values))
    np.testing.assert_array_equal(stored["band"][1:], (values >= np.nanmedian(values, (0, 1)))[1:])


@pytest.mark.parametrize(
    ("op", "message"),
    [("tokens", "does not take lists"), ({"op": "vocabulary", "by_channel": True}, "by_channel")],
)
def test_ops_that_cannot_take_a_list_say_so(tmp_path, op, message):
    with pytest.raises(pipeline.ConfigError, match=message):
        read(tmp_path, "k,v\n1,a|b\n", columns={"v": {"separator": "|"}}, features={"v": op})
