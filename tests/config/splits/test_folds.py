import collections

import pytest

from pipeline.errors import ConfigError
from tests.harness import table_text, write
from tests.steps import Steps

CONFIG = {"features": {"id": "keep", "user": "keep", "x": "z_score"}, "label": "y"}


def each_fold(tmp_path, files, folds=3, config=CONFIG, **split):
    return [
        Steps(tmp_path, files, **config, split={"folds": folds, "fold": fold, **split})
        for fold in range(folds)
    ]


def values(steps, split, name="id"):
    return steps.raw(split)[name].to_pylist()


@pytest.mark.parametrize("split", [{"key": "user"}, {"method": "random"}, {"method": "stratified"}])
def test_each_row_of_train_is_held_out_once_and_test_stays(tmp_path, split):
    runs = each_fold(tmp_path, table_text(400), **split)
    assert len({frozenset(values(one, "test")) for one in runs}) == 1
    held_out = [row for one in runs for row in values(one, "eval")]
    assert sorted([*held_out, *values(runs[0], "test")]) == list(range(400))
    for one in runs:
        assert set(values(one, "train")) == set(held_out) - set(values(one, "eval"))
        if "key" in split:
            assert not set(values(one, "train", "user")) & set(values(one, "eval", "user"))
    if split.get("method") == "stratified":
        counts = [collections.Counter(values(one, "eval", "y"))["yes"] for one in runs]
        assert max(counts) - min(counts) <= 1


def test_nothing_is_fitted_on_the_fold_that_is_held_out(tmp_path):
    steps = Steps(tmp_path, table_text(100), **CONFIG, split={"folds": 2, "fold": 1})
    train = values(steps, "train", "x")
    assert steps.fitted("x")["mean"] == pytest.approx(sum(train) / len(train))


def test_of_files_that_are_split_the_folds_divide_train(tmp_path):
    folder = write(tmp_path, {"train.csv": table_text(90), "test.csv": table_text(7, seed=1)})
    files = {name: str(folder / f"{name}.csv") for name in ("train", "test")}
    config = {**CONFIG, "input": {"files": files}}
    for steps in each_fold(tmp_path, None, config=config, method="random"):
        assert steps.counts == {"train": 60, "eval": 30, "test": 7}


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ({"folds": 5}, "goes with `fold`"),
        ({"folds": 5, "fold": 5}, "counts from 0"),
        ({"folds": 2, "fold": 0, "ratios": {"train": 0.5, "eval": 0.5}}, "no other split can be"),
        ({"folds": 2, "fold": 0, "method": "time", "column": "day"}, "no effect"),
    ],
)
def test_folds_that_cannot_work_are_refused(tmp_path, split, message):
    with pytest.raises(ConfigError, match=message):
        Steps(tmp_path, table_text(10), split=split)
