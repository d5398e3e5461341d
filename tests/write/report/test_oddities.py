import numpy as np
import pyarrow as pa
import pytest

from pipeline.write.report.distributions import change_of_scale, distribution_of
from pipeline.write.report.sample import ColumnSample
from pipeline.write.report.spellings import variants_in

RANDOM = np.random.default_rng(0)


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
