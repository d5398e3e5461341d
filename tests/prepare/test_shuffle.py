import numpy as np

from tests.harness import TINY, table_text
from tests.steps import Steps


def test_the_seed_reorders_rows_and_moves_none_to_another_split(tmp_path):
    first, second = (
        Steps(tmp_path, table_text(200), features={"id": "keep"}, seed=s) for s in (0, 1)
    )
    for split in first.counts:
        one, other = (steps.raw(split)["id"].to_pylist() for steps in (first, second))
        assert one != other and sorted(one) == sorted(other)


def test_copies_are_kept_and_spread_out(tmp_path):
    text = "x\n" + "1\n" * 500 + "".join(f"{x}\n" for x in range(2, 502))
    output = Steps(
        tmp_path, text, features={"x": "keep"}, split={"ratios": {"train": 1}}, sizes=TINY
    )
    copies = output.raw()["x"].to_numpy() == 1
    assert copies.sum() == 500 and len(copies) == 1000
    assert all(25 < tenth.sum() < 75 for tenth in np.split(copies, 10))


def test_splits_and_order_are_the_same_in_every_release(tmp_path):
    text = "id,x,word\n" + "".join(f"{i},{i / 4},é{i % 3}\n" for i in range(12))
    split = {"ratios": {"train": 0.6, "eval": 0.4}}
    output = Steps(tmp_path, text, features={"id": "keep"}, split=split)
    order = {name: output.raw(name)["id"].to_pylist() for name in output.counts}
    assert order == {"train": [0, 6, 9, 11, 5, 10, 4], "eval": [1, 8, 2, 3, 7]}
