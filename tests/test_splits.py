import collections
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config import loading
from pipeline.errors import DataError
from pipeline.stages import cuts
from tests.harness import ALL_TRAIN, TINY, mill, table_text, write

TEXT = table_text(400)
FRAME = pd.read_csv(io.StringIO(TEXT))


def rows_by_split(tmp_path, text=TEXT, **config):
    output = mill(tmp_path, text, features={"id": "keep"}, sizes=TINY, **config)
    return output, {name: FRAME.iloc[output.stored(name)["id"]] for name in output.counts}


def test_a_key_stays_in_one_split_as_data_grows(tmp_path):
    _, before = rows_by_split(tmp_path, "\n".join(TEXT.splitlines()[:200]), split={"key": "user"})
    _, after = rows_by_split(tmp_path, split={"key": "user"})
    assert sum(rows.user.nunique() for rows in after.values()) == FRAME.user.nunique()
    assert all(set(before[name].id) < set(after[name].id) for name in before)


def test_a_column_added_later_moves_no_row(tmp_path):
    first, before = rows_by_split(tmp_path)
    saved = loading.parse_yaml((first.path / "config.yaml").read_text(), "")
    wider = FRAME.assign(extra=7).to_csv(index=False)
    _, after = rows_by_split(tmp_path, wider, split=saved["split"], columns=saved["columns"])
    assert all(set(before[name].id) == set(after[name].id) for name in before)


def test_random_is_exact_with_any_names(tmp_path):
    split = {"method": "random", "ratios": {"holdout": 0.25, "fit": 0.75}, "train": "fit"}
    assert rows_by_split(tmp_path, split=split)[0].counts == {"fit": 300, "holdout": 100}


def test_stratified_is_exact_in_each_class(tmp_path):
    output, splits = rows_by_split(tmp_path, split={"method": "stratified"}, label="y")
    for name, share in ("train", 0.8), ("eval", 0.1), ("test", 0.1):
        counts = splits[name].y.value_counts()
        assert (abs(counts - share * FRAME.y.value_counts()) < 1).all()
        assert output.manifest["splits"][name]["classes"] == counts.to_dict()
    weights = len(splits["train"]) / (2 * splits["train"].y.value_counts())
    assert output.manifest["label"]["class_weights"] == pytest.approx(weights.to_dict())


def test_time_by_ratios_keeps_the_order_and_each_day_whole(tmp_path):
    _, splits = rows_by_split(tmp_path, split={"method": "time", "column": "day"})
    assert splits["train"].day.max() < splits["eval"].day.min()
    assert splits["eval"].day.max() < splits["test"].day.min()
    assert splits["eval"].day.min() == FRAME.day.sort_values().iloc[320]


def test_time_by_cuts(tmp_path):
    split = {
        "method": "time",
        "column": "day",
        "cuts": {"test": "2024-01-25", "eval": "2024-01-20"},
    }
    _, splits = rows_by_split(tmp_path, split=split)
    spans = {name: (rows.day.min()[-2:], rows.day.max()[-2:]) for name, rows in splits.items()}
    assert spans == {"train": ("01", "19"), "eval": ("20", "24"), "test": ("25", "28")}


def test_a_column_names_the_splits(tmp_path):
    text = "x,part\n1,TRAIN\n2,train\n1,Validation\n3,\n"
    split = {"method": "column", "column": "part"}
    output = mill(tmp_path, text, split=split, input={"max_rejected": 0.5})
    assert output.counts == {"train": 2, "validation": 1}
    assert output.manifest["splits"]["validation"]["also_in_train"] == 1
    assert [row["line"] for row in output.rejects] == [5]


def test_a_value_that_is_no_folder_name_names_no_split(tmp_path):
    with pytest.raises(DataError, match=r"'\.\./up' cannot name a split"):
        mill(tmp_path, "x,s\n1,train\n2,../up\n", split={"method": "column", "column": "s"})
    assert not (tmp_path / "up").exists()


def test_eval_is_carved_out_of_train_and_dedupe_keeps_trains_copy(tmp_path):
    folder = write(
        tmp_path,
        {"a.csv": TEXT, "b.csv": "\n".join(TEXT.splitlines()[:9]) + "\n0,u,2024-01-01,1,w,no"},
    )
    files = {"test": str(folder / "b.csv"), "train": str(folder / "a.csv")}
    split = {"method": "random", "ratios": {"train": 0.9, "eval": 0.1}}
    output = mill(
        tmp_path, input={"files": files}, split=split, dedupe=True, features={"id": "keep"}
    )
    assert output.counts == {"train": 360, "eval": 40, "test": 1}
    assert output.manifest["rows"]["duplicates"] == 8


def test_dedupe_by_columns_keeps_the_same_row_in_any_order(tmp_path):
    backwards = FRAME[::-1].to_csv(index=False)
    one, splits = rows_by_split(tmp_path, dedupe=["user"], split=ALL_TRAIN)
    assert sorted(splits["train"].user) == sorted(FRAME.user.unique())
    assert (
        rows_by_split(tmp_path, backwards, dedupe=["user"], split=ALL_TRAIN)[0].checksums
        == one.checksums
    )


def test_limit_and_file_order_with_gzip(tmp_path):
    settings = {"shuffle": False, "compression": "gzip", "num_shards": 2}
    output, splits = rows_by_split(tmp_path, input={"limit": 90}, output=settings, split=ALL_TRAIN)
    assert splits["train"].id.tolist() == list(range(90))
    assert list(output.checksums) == [f"train/data.tfrecords-0000{i}-of-00002.gz" for i in (0, 1)]


def test_ratios_of_one_and_zero_give_train_alone(tmp_path):
    split = {"ratios": {"train": 1, "eval": 0, "test": 0}}
    assert mill(tmp_path, "x\n1\n1\n1\n2\n", split=split).counts == {"train": 4}


def test_an_empty_train_is_an_error_and_another_a_warning(tmp_path):
    with pytest.raises(DataError, match=r"'train' has no rows .*400 filtered"):
        mill(tmp_path, TEXT, filters=[{"column": "x", "min": 1e6}])
    text = "x,same\n" + "".join(f"{x},1\n" for x in range(200))
    warnings = mill(tmp_path, text, split={"key": "same"}).warnings
    assert "'eval' has no rows" in warnings
    assert "'train' has 100.0% of the rows, and 80.0% were asked for" in warnings


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 2**64 - 2)), min_size=1, max_size=60),
    st.sampled_from([[0.8, 0.1, 0.1], [0.5, 0.5], [0.01, 0.99]]),
)
def test_cuts_are_the_order_statistics(rows, shares):
    table = pa.Table.from_pylist(
        [{"stratum": s, "rank": r, "count": 1} for s, r in rows], cuts.RANKS
    )
    wanted = cuts.targets(cuts.binned(table, 62), shares)
    found = cuts.cuts(cuts.candidates(table, 62, wanted), 62, wanted)
    for stratum, count in collections.Counter(s for s, _ in rows).items():
        ranks = [*sorted(r for s, r in rows if s == stratum), cuts.PAST_ALL]
        quotas = cuts.quotas(count, shares)
        assert (
            quotas.sum() == count
            and quotas[0]
            and (abs(quotas - np.multiply(shares, count)) <= 1).all()
        )
        assert found[stratum] == [ranks[start] for start in quotas.cumsum()[:-1]]
