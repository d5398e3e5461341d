import numpy as np
import pyarrow as pa
import pytest

from pipeline.runtime import exchange
from pipeline.runtime.scratch import Scratch
from tests.list_runner import flat_map, for_each_key


@pytest.mark.parametrize("spills", [False, True])
def test_two_rounds_bring_each_part_together(tmp_path, spills):
    scratch, parts = Scratch(str(tmp_path), spills), np.random.default_rng(0).integers(20, size=300)
    whole = exchange.with_parts(pa.table({"row": np.arange(300)}), parts)
    tables = [whole[start : start + 100] for start in (0, 100, 200)]
    pieces = flat_map(exchange.cut, tables, scratch, 4)
    assert len(pieces) == 3 * 4
    pieces = flat_map(exchange.cut, for_each_key(pieces, exchange.repack, 1000), scratch, None)
    found = for_each_key(pieces, lambda blobs: [exchange.gathered(blobs)["row"].to_pylist()])
    assert sorted(map(sorted, found)) == sorted(
        np.flatnonzero(parts == n).tolist() for n in range(20)
    )
    assert bool(list(tmp_path.iterdir())) != spills


def test_a_larger_input_takes_more_rounds():
    rounds = [exchange.Exchange(Scratch(""), exchange.Sizes(), size).rounds for size in (1, 10**12)]
    assert rounds == [1, 2]
