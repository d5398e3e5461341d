import keras
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from tensorflow_serving.apis import input_pb2

import pipeline
from pipeline.prepare import gather
from pipeline.prepare.chunk import packed
from tests.dataset.test_any_client import in_cpp, strings
from tests.harness import ALL_TRAIN, TINY
from tests.steps import Steps

STUDENTS = "class,teacher,pupil,score,rank\na,T1,p1,.1,1\nb,T2,p2,.2,0\na,T1,p3,.3,0\n"
ELWC = {"format": "elwc", "shuffle": False}


def lists_of(output):
    records = [
        one for split in output.counts if output.counts[split] for one in output.records(split)
    ]
    return [input_pb2.ExampleListWithContext.FromString(record) for record in records]


@pytest.mark.slow
def test_students_in_classes_are_loaded_with_a_mask_and_served(tmp_path):
    features = {
        "teacher": "vocabulary",
        "score": "keep",
        "letters": {"op": "tokens", "column": "pupil", "tokenizer": "chars"},
    }
    group = {"by": "class", "context": "teacher"}
    output = Steps(
        tmp_path,
        STUDENTS,
        label="rank",
        features=features,
        group=group,
        split=ALL_TRAIN,
        output=ELWC,
    ).output()
    assert [len(one.examples) for one in lists_of(output)] == [2, 1]
    assert output.manifest["splits"]["train"]["rows"] == 3
    data = pipeline.Dataset(output.path)
    batch, labels = next(data.numpy("train", 2, shuffle=False))
    assert labels.tolist() == [[1, 0], [0, -1]]
    assert batch["mask"].tolist() == [[True, True], [True, False]]
    assert batch["teacher"].tolist() == [2, 3]
    assert batch["letters"].tolist() == [[[2, 3], [2, 5]], [[2, 4], [0, 0]]]
    inputs = {"score": keras.Input([None]), "mask": keras.Input([None], dtype="bool")}
    data.export(
        keras.Model(inputs, keras.ops.where(inputs["mask"], inputs["score"] * 10, 0)),
        tmp_path / "m",
    )
    request = {"class": tf.constant(["a", "a"]), "score": tf.constant([0.1, 0.3])}
    served = (model := tf.saved_model.load(tmp_path / "m")).signatures["serving_default"]
    np.testing.assert_allclose(served(**request)["prediction"], [[1, 3]], 1e-6)
    assert list(model.signatures) == ["serving_default", "serving_examples", "serving_strings"]
    [answer] = in_cpp(
        tmp_path / "m", strings(*({"class": "a", "score": score} for score in ("0.5", "0.25")))
    )
    assert answer == {"predictions": [{"class": "a", "prediction": [5, 2.5]}]}


def test_a_long_group_is_refused_or_cut(tmp_path):
    text, group = "g,t\na,3\na,1\na,2\nb,9\n", {"by": "g", "order_by": "t", "max_rows": 2}
    settings = {"features": {"t": "keep"}, "split": ALL_TRAIN}
    with pytest.raises(
        pipeline.DataError, match=r"3 and line 4 of .*a\.csv \(g = 'a'\).* 3 rows.*too_long"
    ):
        Steps(tmp_path, text, group=group, **settings)
    output = Steps(tmp_path, text, group={**group, "too_long": "cut"}, **settings)
    assert sorted(output.raw()["t"].to_pylist()) == [[1, 2], [9]]
    counts = output.prepared
    assert (counts.split_counts.rows.total(), counts.row_counts.filtered) == (3, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"group": {"by": "class", "context": "score"}}, "line 2 and line 4 .* differ in 'score'"),
        ({"group": {"by": "class"}, "split": {"key": "pupil"}}, "differ in `split.key`"),
        (
            {"group": {"by": "class"}, "split": {"method": "column", "column": "pupil"}},
            "two splits",
        ),
        ({"windows": {"order_by": "rank", "length": 1}}, "line 3 and line 4 .* have the same time"),
        ({"windows": {"order_by": "rank", "length": 1}, "split": {"method": "random"}}, "overlap"),
        ({"output": {"format": "elwc"}}, "needs a `group`"),
    ],
)
def test_what_would_mix_up_a_group_is_an_error(tmp_path, settings, message):
    with pytest.raises(pipeline.Error, match=message):
        Steps(tmp_path, STUDENTS, features={"score": "keep"}, **settings)


def test_groups_are_dealt_whole_by_count_and_by_time(tmp_path):
    text = "g,t\n" + "".join(f"{row // 3},{row}\n" for row in range(60))
    settings = {"group": {"by": "g"}, "features": {"t": "keep"}, "sizes": TINY}
    assert Steps(tmp_path, text, split={"method": "random"}, **settings).counts == {
        "train": 16,
        "eval": 2,
        "test": 2,
    }
    split = {"method": "time", "column": "t", "cuts": {"test": 31}}
    output = Steps(tmp_path, text, split=split, output={"shuffle": False}, **settings)
    assert output.raw()["t"].to_pylist() == np.arange(30).reshape(10, 3).tolist()


@pytest.mark.parametrize("stride", [1, 3])
def test_windows_equal_numpys_and_count_each_row_once(tmp_path, stride):
    text = "g,t\n" + "".join(f"{row % 2},{row}\n" for row in range(59, -1, -1))
    windows = {"series": "g", "order_by": "t", "length": 3, "horizon": 2, "stride": stride}
    split = {"cuts": {"test": 40}}
    steps = Steps(
        tmp_path, text, features={"t": "z_score"}, windows=windows, split=split, sizes=TINY
    )
    for name, first, stop in ("train", 0, 40), ("test", 34, 60):
        series = [np.arange(first + g, stop, 2) for g in (0, 1)]
        views = [np.lib.stride_tricks.sliding_window_view(one, 5)[::stride] for one in series]
        assert sorted(steps.raw(name)["t"].to_pylist()) == sorted(np.concatenate(views).tolist())
    in_train = np.unique(steps.raw()["t"].to_pylist())
    assert steps.prepared.split_counts.rows["train"] == len(in_train)
    assert steps.fitted("t")["mean"] == pytest.approx(in_train.mean())


@pytest.mark.slow
def test_windows_come_back_with_their_labels_past_as_sequence_examples(tmp_path):
    text = "t,y\n" + "".join(f"{row},{row * 1000}\n" for row in range(6))
    output = {"format": "sequence_example", "shuffle": False}
    settings = {"label": "y", "features": {"t": "keep"}, "split": ALL_TRAIN, "output": output}
    steps = Steps(tmp_path, text, windows={"order_by": "t", "length": 3, "horizon": 2}, **settings)
    features, labels = next(pipeline.Dataset(steps.output().path).numpy("train", 9, shuffle=False))
    assert features["t"].tolist() == (features["y_past"] // 1000).tolist() == [[0, 1, 2], [1, 2, 3]]
    assert labels.tolist() == [[3000, 4000], [4000, 5000]]


def test_a_huge_group_is_refused_by_key_and_file_before_it_is_loaded(tmp_path, monkeypatch):
    steps, arrived = Steps(tmp_path, STUDENTS, group={"by": "class"}, split=ALL_TRAIN), []
    keys = pa.table({"group0": [7], "file": ["a.csv"], "key": [{"class": "a"}]})
    blob = steps.context.scratch.put(pa.table({"keys": packed(keys)}))
    monkeypatch.setattr(gather, "MAX_PART_BYTES", 3 * blob.table_bytes)
    blobs = (arrived.append(blob) or blob for _ in range(1000))
    with pytest.raises(pipeline.DataError, match=r"\(class = 'a'\) are over the limit.* in a\.csv"):
        gather.runs_of(blobs, steps.plan.prepare)
    assert len(arrived) == 4
