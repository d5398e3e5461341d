import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import TargetEncoder

from pipeline.errors import ConfigError, DataError
from tests.harness import ALL_TRAIN, APART, TINY
from tests.steps import Steps
from transforms.graph.evaluation import FOLD_DRAWS

HALVES = {"ratios": {"train": 0.5, "test": 0.5}, **APART}
LABELS = {
    "number": lambda signal, random: np.round(1e3 + signal + random.normal(size=len(signal)), 2),
    "two classes": lambda signal, random: np.where(random.normal(signal) > 0, "yes", "no"),
    "four classes": lambda signal, random: np.array(list("abcd"))[
        np.digitize(random.normal(signal), [-1, 0, 1])
    ],
}


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join([",".join(columns), *(",".join(map(str, row)) for row in rows)]) + "\n"


def cities(label="number", rows=300):
    random = np.random.default_rng(0)
    city = random.zipf(1.4, rows) % 60
    names = [f"c{one}" if one != 2 else "" for one in city]
    return table(id=range(rows), city=names, y=LABELS[label](np.sin(city), random))


def column(steps, split, name):
    return np.array(steps.raw(split)[name].to_pylist())


@pytest.mark.parametrize(
    ("label", "smoothing"),
    [*((label, "auto") for label in LABELS), ("number", 0.0), ("two classes", 7.5)],
)
def test_it_equals_scikit_learn_given_the_same_folds(tmp_path, label, smoothing):
    features = {"city": {"op": "target_mean", "smoothing": smoothing, "folds": 4}}
    steps = Steps(tmp_path, cities(label), label="y", features=features, split=HALVES, sizes=TINY)
    train, folds = steps.stored(), column(steps, "train", FOLD_DRAWS) % 4
    splits = [(np.flatnonzero(folds != one), np.flatnonzero(folds == one)) for one in range(4)]
    kind = "continuous" if label == "number" else "auto"
    encoder = TargetEncoder(smooth=smoothing, target_type=kind, cv=splits)

    labels = train["y"].astype(np.float64) if label == "number" else train["y"]
    expected = encoder.fit_transform(column(steps, "train", "city")[:, None], labels)
    assert len(steps.prepared.shuffled["train"]) > 1
    np.testing.assert_allclose(train["city"], expected.squeeze(), rtol=1e-6, atol=1e-7)
    expected = encoder.transform(column(steps, "test", "city")[:, None])
    np.testing.assert_allclose(steps.stored("test")["city"], expected.squeeze(), rtol=1e-6)


@pytest.mark.slow
def test_unique_ids_predict_train_no_better_than_test(tmp_path):
    labels = np.random.default_rng(1).integers(2, size=8000)
    text = table(id=[f"i{one}" for one in range(8000)], y=labels)
    output = Steps(tmp_path, text, label="y", features={"id": "target_mean"}, split=HALVES).output()
    train, test = output.stored("train"), output.stored("test")
    assert roc_auc_score(test["y"], test["id"]) == 0.5
    assert 0.47 < roc_auc_score(train["y"], train["id"]) <= 0.5


def test_copies_that_are_set_apart_are_spread_over_the_folds(tmp_path):
    random = np.random.default_rng(2)
    text = table(city=random.choice(list("abc"), 3000), y=random.integers(2, size=3000))
    features = {"city": "target_mean"}
    train = Steps(tmp_path, text, label="y", features=features, split=ALL_TRAIN | APART).stored()
    assert abs(roc_auc_score(train["y"], train["city"]) - 0.5) < 0.05


@pytest.mark.parametrize(
    "config", [{"split": {"key": "user"}}, {"group": {"by": "user"}, "split": {"method": "random"}}]
)
def test_rows_that_share_a_split_share_a_fold(tmp_path, config):
    users = np.arange(2000) // 5
    text = table(
        user=users, n=np.arange(2000) / 7, y=np.random.default_rng(3).integers(2, size=400)[users]
    )
    steps = Steps(tmp_path, text, label="y", features={"user": "target_mean"}, **config)
    rows = steps.plan.config.shape.each_row_once(steps.prepared.shuffled["train"][0].read())
    pairs = set(zip(rows["user"].to_pylist(), rows[FOLD_DRAWS].to_pylist(), strict=True))
    assert len(pairs) == len({user for user, _ in pairs}) == len({draw for _, draw in pairs})


@pytest.mark.slow
def test_later_ops_are_fitted_on_what_the_records_hold(tmp_path):
    features = {
        "bucket": {"op": "bucketize", "column": "id", "buckets": 9},
        "rate": [{"op": "target_mean", "column": "bucket"}, "z_score"],
        "scaled": {"op": "min_max", "column": "rate"},
    }
    steps = Steps(
        tmp_path, cities("two classes"), label="y", features=features, split=ALL_TRAIN | APART
    )
    train = steps.output().stored()
    assert len(set(train["rate"])) > 9
    np.testing.assert_allclose([train["rate"].mean(), train["rate"].std()], [0, 1], atol=1e-5)
    assert (train["scaled"].min(), train["scaled"].max()) == (0, 1)


def test_the_mean_is_that_of_the_stored_label(tmp_path):
    features = {"city": {"op": "target_mean", "smoothing": 1e12, "label": "y"}, "y": "z_score"}
    steps = Steps(tmp_path, cities(), label=["id", "y"], features=features, split=HALVES)
    np.testing.assert_allclose(steps.stored("test")["city"], 0, atol=1e-4)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "needs a `label`"),
        ({"label": ["id", "y"]}, "several labels"),
        ({"label": "y", "features": {"city": {"op": "target_mean", "label": "Y"}}}, "mean 'y'"),
        ({"label": "city"}, "it reads itself"),
        ({"label": "y", "features": {"city": "target_mean", "y": "keep"}}, "one number or one"),
        ({"label": "y", "windows": {"order_by": "id", "length": 2}}, "records of several folds"),
    ],
)
def test_a_config_that_cannot_work_is_refused(tmp_path, config, message):
    with pytest.raises(ConfigError, match=message):
        Steps(tmp_path, cities("two classes"), **{"features": {"city": "target_mean"}, **config})


def test_no_op_can_follow_the_means_of_several_classes(tmp_path):
    features = {"city": ["target_mean", "z_score"]}
    with pytest.raises(DataError, match="4 classes, and no op can follow"):
        Steps(tmp_path, cities("four classes"), label="y", features=features, split=APART).stored()


def test_train_in_one_fold_gets_the_overall_mean_and_a_warning(tmp_path):
    text, split = table(key=[1, 1], city="ab", y=[100, 102]), {"key": "key", **ALL_TRAIN}
    steps = Steps(tmp_path, text, label="y", features={"city": "target_mean"}, split=split)
    assert steps.stored()["city"].tolist() == [101, 101]
    assert "one_fold" in steps.codes
