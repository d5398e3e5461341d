import collections

import pytest

from pipeline.config.output import Output
from pipeline.write import sharding
from tests.harness import ALL_TRAIN, TINY, table_text
from tests.steps import Steps


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharding")
    return Steps(folder, table_text(300), split=ALL_TRAIN, sizes=TINY).prepared


@pytest.mark.parametrize(("shards", "workers", "tasks"), [(1, 1, 1), (1, 4, 4), (7, 1, 7)])
def test_tasks_follow_the_workers_and_hold_each_record_once(prepared, shards, workers, tasks):
    found = list(sharding.encode_tasks(prepared, Output(num_shards=shards), 10**9, workers))
    assert len(found) == tasks
    by_shard = collections.defaultdict(list)
    for task in found:
        for bucket, wanted in task.pieces:
            by_shard[task.shard.path] += [(bucket.index, n) for n in range(bucket.records)[wanted]]
    records = [record for own in by_shard.values() for record in own]
    assert records == sorted(set(records)) and len(records) == 300
    assert {len(own) for own in by_shard.values()} <= {300 // shards, 300 // shards + 1}


def test_one_large_shard_is_encoded_in_stretches(prepared):
    size = prepared.split_counts.sizes.total()
    assert len(list(sharding.encode_tasks(prepared, Output(num_shards=1), size // 3 + 1, 1))) == 3


def test_shards_come_in_powers_of_two():
    assert [sharding.shard_count(size, 10) for size in (0, 10, 11, 30, 41)] == [1, 1, 2, 4, 8]
