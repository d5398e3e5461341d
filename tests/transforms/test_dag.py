"""Ops compose: each is fitted on what the ops before it give."""

import ast
import collections

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.runtime.exchange import Sizes
from tests.harness import ROOT
from tests.steps import Steps
from transforms.columns import TYPES
from transforms.columns.raw_column import RawColumn
from transforms.features.binding import BindError, bind
from transforms.ops import OPS, parse_op

random = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "id": np.arange(400),
        "x": pd.Series(random.lognormal(0, 1, 400), dtype="float32").mask(random.random(400) < 0.1),
        "name": [f"{'ab'[row % 2] * (1 + row % 5)} {row}" if row % 9 else "" for row in range(400)],
    }
)
CLIP = {"op": "clip", "min": 0.05, "max": 0.3}


def on(column, first, *rest):
    return [{"op": first, "column": column}, *rest]


def built(folder, **features):
    features = {"id": "keep", **features}
    steps = Steps(folder, FRAME.to_csv(index=False), features=features, sizes=Sizes(4000, 2000))
    return steps, FRAME.iloc[steps.raw()["id"].to_numpy()]


def z_score(values, train):
    return (values - np.nanmean(train)) / np.nanstd(train)


def min_max(values, train):
    return (values - np.nanmin(train)) / (np.nanmax(train) - np.nanmin(train))


def clip(values, _):
    return values.clip(CLIP["min"], CLIP["max"])


@pytest.mark.parametrize(
    ("chain", "functions"),
    [
        (["z_score", "min_max"], [z_score, min_max]),
        (["min_max", CLIP, "z_score"], [min_max, clip, z_score]),
        (["z_score", CLIP, "z_score"], [z_score, clip, z_score]),
    ],
)
def test_several_fitted_ops_equal_numpys(tmp_path, chain, functions):
    steps, rows = built(tmp_path, x=chain)
    assert len(steps.prepared.shuffled["train"]) > 2
    for split in "train", "test":
        train = rows.x.to_numpy("float64")
        values = FRAME.x.to_numpy("float64")[steps.raw(split)["id"]]
        values = np.nan_to_num(values, nan=np.nanmean(train))
        for function in functions:
            values, train = function(values, train), function(train, train)
        np.testing.assert_allclose(steps.stored(split)["x"], values, rtol=1e-5, atol=1e-6)


@pytest.mark.slow
def test_ops_with_the_same_fitted_keys_are_each_undone(tmp_path):
    steps, rows = built(tmp_path, x=["z_score", "min_max", "z_score", "min_max"])
    data, present = pipeline.Dataset(steps.output().path), rows.x.notna()
    stored = next(data.numpy("train", 400, shuffle=False))["x"]
    np.testing.assert_allclose(data.inverse("x", stored)[present], rows.x[present], atol=1e-5)


def test_a_vocabulary_counts_what_a_string_op_gives(tmp_path, extended):
    steps, rows = built(tmp_path, name=["first_word", "vocabulary"])
    words = [name.split(" ")[0] for name in rows.name]
    counts = collections.Counter(filter(None, words))
    order = ["", None, *sorted(counts, key=lambda word: (-counts[word], word))]
    assert steps.stored()["name"].tolist() == [order.index(word) for word in words]


def test_number_ops_follow_a_new_op(tmp_path, extended):
    steps, rows = built(tmp_path, name=["first_word", "relative_length", "log1p", "z_score"])
    logs = np.log1p(np.array([len(name.split(" ")[0]) for name in rows.name]) / 5)
    np.testing.assert_allclose(steps.stored()["name"], z_score(logs, logs), rtol=1e-5, atol=1e-6)


def test_a_feature_reads_another_feature(tmp_path, extended):
    steps, rows = built(
        tmp_path,
        hot=on("band", "one_hot"),
        band=[{"op": "bucketize", "column": "scaled", "buckets": 2}],
        scaled=on("x", "log1p", "z_score"),
        word=on("name", "first_word"),
        pair=[{"op": "cross", "columns": ["word", "band"], "buckets": 2**40}],
        length=on("word", "relative_length"),
    )
    stored = steps.stored()
    band = stored["scaled"] >= np.median(stored["scaled"])
    np.testing.assert_array_equal(stored["hot"], np.eye(2)[band.astype(int)])
    assert len(set(stored["pair"])) == len(set(zip(stored["word"], band, strict=True)))
    assert steps.fitted("length") == {"longest": 5}
    assert steps.entry("pair").columns == ["name", "x"]
    assert len(rows) == len(stored["length"])


def dag_of(**chains):
    columns = {
        name: RawColumn(name, TYPES[kind]) for name, kind in [("x", "float"), ("s", "string")]
    }
    return bind({name: list(map(parse_op, chain)) for name, chain in chains.items()}, columns)


def test_fitted_ops_of_one_depth_share_a_pass():
    assert dag_of(s=["keep"]).phases == 0
    assert dag_of(x=["log1p", "z_score"], s=["one_hot"], b=on("x", "bucketize")).phases == 1
    assert dag_of(x=["z_score", "min_max"], y=on("x", "robust", "z_score")).phases == 2
    assert dag_of(a=on("x", "z_score"), b=on("a", "z_score", "robust")).phases == 3
    assert len(dag_of(x=["z_score"]).analyzers) == 1


@pytest.mark.parametrize(
    ("chains", "message"),
    [
        ({"x": ["bucketize", "z_score"]}, "features.x: z_score cannot follow bucketize"),
        ({"s": ["tokens", "one_hot"]}, "one_hot cannot follow tokens"),
        ({"x": ["z_score", "log1p"]}, "Put it before the scaler"),
        ({"a": on("b", "z_score"), "b": on("a", "z_score")}, "'a' reads 'b' reads 'a'"),
        ({"a": on("s", "tokens"), "b": on("a", "keep")}, "no op can follow tokens"),
        ({"abc": on("x", "z_score"), "b": on("abd", "keep")}, "Did you mean 'abc'"),
        ({"c": [{"op": "cross", "columns": ["x", "s"], "buckets": 9}]}, "bucketizes it"),
        ({"s": [{"op": "hash", "buckets": 9, "fill": "mean"}]}, "categories have no mean"),
    ],
)
def test_a_chain_that_cannot_work_says_why(chains, message):
    with pytest.raises(BindError, match=message):
        dag_of(**chains)


def test_no_file_outside_the_ops_asks_which_op_it_has():
    classes, asking = {op.__name__ for op in OPS.values()} | {"Classes"}, []
    for path in [*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("transforms/**/*.py")]:
        for node in [] if "ops" in path.parts else ast.walk(ast.parse(path.read_text())):
            is_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
            if is_call and node.func.id in ("isinstance", "issubclass"):
                names = {getattr(one, "id", None) for one in ast.walk(node.args[1])}
                asking += [(path.name, node.lineno)] * bool(names & classes)
            elif isinstance(node, ast.Compare):
                names = {getattr(one, "attr", None) for one in [node.left, *node.comparators]}
                asking += [(path.name, node.lineno)] * bool(names & {"op", "ops"})
    assert asking == []
