from collections import Counter

import pytest

from pipeline.errors import DataError
from pipeline.prepare.row_counts import RowCounts
from pipeline.prepare.splitting.split_counts import SplitCounts
from pipeline.write.commit import account


def test_a_lost_row_stops_the_commit():
    rows, splits = RowCounts(read=3, rejected=2), SplitCounts(rows=Counter(train=1))
    assert account(rows, splits, written=1).written == 1
    for counts, written in (splits, 0), (SplitCounts(), 0), (SplitCounts(), 1):
        with pytest.raises(DataError, match="do not add up"):
            account(rows, counts, written)
