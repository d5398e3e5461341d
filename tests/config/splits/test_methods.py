import io

import pandas as pd
import pytest

from pipeline.config import rendering
from pipeline.errors import DataError
from pipeline.runtime.exchange import Sizes
from tests.harness import ALL_TRAIN, table_text
from tests.steps import Steps

TEXT = table_text(400)
FRAME = pd.read_csv(io.StringIO(TEXT))


SEVERAL_BLOCKS = Sizes(block_bytes=4000, bucket_bytes=3000, fan_out=2)


def rows_by_split(tmp_path, text=TEXT, **config):
    output = Steps(tmp_path, text, features={"id": "keep"}, sizes=SEVERAL_BLOCKS, **config)
    return output, {name: FRAME.iloc[output.raw(name)["id"].to_numpy()] for name in output.counts}


def test_a_key_stays_in_one_split_as_data_grows(tmp_path):
    _, before = rows_by_split(tmp_path, "\n".join(TEXT.splitlines()[:200]), split={"key": "user"})
    _, after = rows_by_split(tmp_path, split={"key": "user"})
    assert sum(rows.user.nunique() for rows in after.values()) == FRAME.user.nunique()
    assert all(set(before[name].id) < set(after[name].id) for name in before)


def test_random_is_exact_with_any_names(tmp_path):
    split = {"method": "random", "ratios": {"holdout": 0.25, "fit": 0.75}, "train": "fit"}
    assert rows_by_split(tmp_path, split=split)[0].counts == {"fit": 300, "holdout": 100}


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
    split = {"method": "column", "column": "part", "copies": "apart"}
    output = Steps(tmp_path, text, split=split, input={"max_rejected": 0.5})
    assert output.counts == {"train": 2, "validation": 1}
    assert output.prepared.also_in_train == {"validation": 1}
    assert [row["line"] for row in output.prepared.row_counts.examples] == [5]


def test_a_value_that_is_no_folder_name_names_no_split(tmp_path):
    with pytest.raises(DataError, match=r"'\.\./up' cannot name a split"):
        Steps(tmp_path, "x,s\n1,train\n2,../up\n", split={"method": "column", "column": "s"})
    assert not (tmp_path / "up").exists()


def test_dedupe_by_columns_keeps_the_same_row_in_any_order(tmp_path):
    backwards = FRAME[::-1].to_csv(index=False)
    _, splits = rows_by_split(tmp_path, dedupe=["user"], split=ALL_TRAIN)
    assert sorted(splits["train"].user) == sorted(FRAME.user.unique())
    _, again = rows_by_split(tmp_path, backwards, dedupe=["user"], split=ALL_TRAIN)
    assert again["train"].id.tolist() == splits["train"].id.tolist()


def test_ratios_of_one_and_zero_give_train_alone(tmp_path):
    split = {"ratios": {"train": 1, "eval": 0, "test": 0}}
    assert Steps(tmp_path, "x\n1\n1\n1\n2\n", split=split).counts == {"train": 4}


def test_stratified_is_exact_in_each_class(tmp_path):
    _, splits = rows_by_split(tmp_path, split={"method": "stratified", "column": "word"})
    for name, share in ("train", 0.8), ("eval", 0.1), ("test", 0.1):
        counts = (
            splits[name].word.value_counts().sub(share * FRAME.word.value_counts(), fill_value=0)
        )
        assert (counts.abs() <= 1).all()


def test_a_new_method_has_options_of_its_own(tmp_path, extended):
    split = {"method": "largest", "column": "id", "descending": True}
    steps, splits = rows_by_split(tmp_path, split=split)
    assert sorted(splits["test"].id) == list(range(40))
    assert rendering.settings_of(steps.plan.config)["split"].items() >= split.items()
