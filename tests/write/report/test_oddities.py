import numpy as np
import pyarrow as pa
import pytest

from pipeline.checks.sentinels import sentinel_in
from pipeline.write.report.distributions import change_of_scale, distribution_of
from pipeline.write.report.sample import ColumnSample
from pipeline.write.report.spellings import variants_in

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("others", "common", "is_sentinel"),
    [
        (RANDOM.normal(2, 1, 800), -200, True),
        (RANDOM.integers(600, 2000, 800), -200, True),
        (RANDOM.integers(1, 90, 800), 9999, True),
        (RANDOM.integers(1, 900, 800), -1, True),
        (RANDOM.integers(1000, 1100, 800), 0, False),
        (RANDOM.integers(1, 100, 800), 100, False),
        (RANDOM.integers(0, 4, 800), -1, False),
        (RANDOM.normal(0, 1, 800).clip(-2), -2, False),
    ],
)
def test_a_common_value_far_from_the_rest_is_a_sentinel(others, common, is_sentinel):
    assert sentinel_in(np.append(others, [common] * 200)) == (common if is_sentinel else None)


def test_spellings_of_a_common_word_are_found_and_distinct_codes_are_not():
    sampled = pa.array(["male"] * 9 + ["Male", "male.", "C", "c", "C++", "aB3", "Ab3"] + ["C"] * 9)
    assert variants_in(sampled, pa.array(["ｍａｌｅ"])) == dict.fromkeys(
        ["Male", "male.", "ｍａｌｅ"], "male"
    )


@pytest.mark.parametrize("spread", [0.5, 1, 2.5])
@pytest.mark.parametrize("factor", [1, 1.61, 1 / 1.61])
def test_another_unit_shows_however_widely_a_quantity_is_spread(spread, factor):
    def sample(scale):
        values = np.random.default_rng(int(scale * 100) + 1).lognormal(0, spread, 3000) * scale
        return ColumnSample(pa.array(values.round(2)), np.zeros(3000, bool))

    found = change_of_scale(distribution_of(sample(0.9)), sample(0.9 * factor + 0.011))
    assert found == pytest.approx(0 if factor == 1 else factor, rel=0.15)
