import collections

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.splits.base import PAST_ALL
from pipeline.prepare.splitting import boundaries


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 2**64 - 2)), min_size=1, max_size=60),
    st.sampled_from([[0.8, 0.1, 0.1], [0.5, 0.5], [0.01, 0.99]]),
)
def test_boundaries_are_the_order_statistics(rows, shares):
    table = pa.Table.from_pylist(
        [{"stratum": s, "rank": r, "count": 1} for s, r in rows], boundaries.RANKS
    )
    wanted = boundaries.targets(boundaries.binned(table, 62), shares)
    found = boundaries.boundaries(boundaries.candidates(table, 62, wanted), 62, wanted, "abc")
    for stratum, count in collections.Counter(s for s, _ in rows).items():
        ranks = [*sorted(r for s, r in rows if s == stratum), PAST_ALL]
        quotas = boundaries.quotas(np.array([count]), shares)[0]
        assert (
            quotas.sum() == count
            and quotas[0]
            and (abs(quotas - np.multiply(shares, count)) <= 1).all()
        )
        own = found.ranks[found.strata.to_pylist().index(stratum)]
        assert own.tolist() == [ranks[start] for start in quotas.cumsum()[:-1]]
