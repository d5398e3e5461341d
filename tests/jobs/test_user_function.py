import copyreg
import runpy
import shutil
import tempfile

import apache_beam as beam
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf
import tensorflow_transform as tft
import tensorflow_transform.beam as tft_beam

import pipeline
from tests.dataset.test_any_client import constant_model, exported, in_cpp, strings
from tests.harness import ALL_TRAIN, ROOT, run_job, write
from tests.jobs.test_runners import on_flink
from tests.tables import Stop

FUNCTION = ROOT / "examples/features.py"
random = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": random.normal(1, 1, 300).astype("float32"),
        "user": random.choice(["ann", "bo", "cy"], 300),
        "text": [
            " ".join(f"w{n % 25}" for n in random.zipf(1.3, random.integers(1, 8)))
            for _ in range(300)
        ],
        "y": np.arange(300),
    }
)


def config_in(folder):
    files = str(write(folder, FRAME.to_csv(index=False)))
    return {
        "input": {"files": files},
        "preprocessing_fn": f"{FUNCTION}:preprocessing_fn",
        "label": "y",
    }


def dense(values):
    return tf.sparse.to_dense(values) if isinstance(values, tf.SparseTensor) else values


def check_against_plain_tf_transform(output):
    spec = tft.TFTransformOutput(str(output.path)).transformed_feature_spec()
    stored = {name: tf.io.parse_example(output.records(name), spec) for name in output.counts}
    dtypes = {"x": tf.float32, "user": tf.string, "text": tf.string, "y": tf.int64}
    raw = {name: tf.io.FixedLenFeature([], dtype) for name, dtype in dtypes.items()}
    function = runpy.run_path(FUNCTION)["preprocessing_fn"]
    with tempfile.TemporaryDirectory() as folder, tft_beam.Context(folder):
        with beam.Pipeline("FnApiRunner") as job:
            rows = job | beam.Create(FRAME.iloc[stored["train"]["y"].numpy()].to_dict("records"))
            fitted = (rows, tft.DatasetMetadata.from_feature_spec(raw)) | tft_beam.AnalyzeDataset(
                function
            )
            _ = fitted | tft_beam.WriteTransformFn(f"{folder}/plain")
        plain = tft.TFTransformOutput(f"{folder}/plain")
        for ours in stored.values():
            rows = FRAME.iloc[ours["y"].numpy()]
            theirs = plain.transform_raw_features(
                {n: tf.constant(rows[n].tolist(), t) for n, t in dtypes.items()}
            )
            assert ours.keys() == theirs.keys()
            for name, values in theirs.items():
                np.testing.assert_allclose(
                    dense(ours[name]), dense(values), rtol=1e-4, atol=1e-5, err_msg=name
                )


def test_a_function_gives_what_plain_tf_transform_gives_and_is_served(tmp_path):
    output = run_job(tmp_path, **config_in(tmp_path))
    check_against_plain_tf_transform(output)

    loaded = pipeline.Dataset(output.path).load("test", 100).element_spec[0]
    assert any(isinstance(spec, tf.SparseTensorSpec) for spec in loaded.values())
    features, labels = next(pipeline.Dataset(output.path).numpy("test", 100))
    rows = FRAME.iloc[labels].drop(columns="y")
    model = tf.saved_model.load(output.path / "serving/1")
    served = model.signatures["serving_default"](
        **{name: tf.constant(rows[name].tolist()) for name in rows}
    )
    assert served.keys() == {name for name in features if not name.endswith("_length")}
    for name, values in served.items():
        np.testing.assert_allclose(values, features[name], rtol=1e-6)


def refuse_stored_batch():
    raise AssertionError("The runner has stored a batch.")


def test_the_runner_keeps_no_batch_between_three_passes(tmp_path, monkeypatch):
    (tmp_path / "thrice.py").write_text(
        "import tensorflow_transform as tft\n"
        "def f(inputs):\n"
        "    x = tft.scale_to_0_1(tft.scale_to_z_score(inputs['x']))\n"
        "    return {'x': x - tft.mean(x)}\n"
    )
    # Beam also pickles some elements to estimate their size, but it never loads those.
    monkeypatch.setitem(copyreg.dispatch_table, pa.RecordBatch, lambda _: (refuse_stored_batch, ()))
    function = f"{tmp_path}/thrice.py:f"
    output = run_job(tmp_path, "x\n1.5\n2\n3.5\n", preprocessing_fn=function, split=ALL_TRAIN)
    scaled = np.array([0, 0.25, 1])
    np.testing.assert_allclose(sorted(output.stored()["x"]), scaled - scaled.mean(), atol=1e-6)


@pytest.mark.slow
def test_so_it_does_on_flink(tmp_path):
    check_against_plain_tf_transform(on_flink(tmp_path, config_in(tmp_path)))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def fn(inputs):\n    return {'y': inputs['z']}", r"f\.py, line 2\): KeyError: 'z'"),
        ("def fn(inputs):\n    return {'x': inputs['x']}", "must return the label"),
        ("def fn(inputs):\n    return {'y': inputs['x'] > 0}", "'y' is bool"),
        ("def fun(inputs): pass", "Did you mean 'fun'"),
    ],
)
def test_a_faulty_function_is_refused_before_the_job(tmp_path, source, message):
    function = f"{write(tmp_path, {'f.py': source})}/f.py:fn"
    with pytest.raises(pipeline.ConfigError, match=message):
        run_job(tmp_path, "x,y\n1,2\n", preprocessing_fn=function, label="y")


def test_nans_are_counted_and_a_changed_neighbour_module_is_seen(tmp_path):
    source = "import a_neighbour\ndef fn(row): return {'r': a_neighbour.ratio(row), 'n': row['x']}"
    helper = "def ratio(inputs): return inputs['x'] / inputs['d']"
    code = write(tmp_path, {"f.py": source, "a_neighbour.py": helper})
    files = write(tmp_path, "x,d\n0.0,0.0\n1.5,0.0\n2.5,\n3.5,0.5\n")
    config = {"preprocessing_fn": f"{code}/f.py:fn", "split": ALL_TRAIN}
    assert Stop(run_job, tmp_path, files, **config).codes == ["not_finite"]
    config["checks"] = {"allow": {"not_finite": ["r"]}}
    output = run_job(tmp_path, files, **config)
    [finding] = [found for found in output.findings if found["code"] == "not_finite"]
    assert (finding["columns"], list(finding["counts"].values())) == (["r"], [3])
    (code / "a_neighbour.py").write_text(f"{helper} + 1")
    with pytest.raises(pipeline.ConfigError, match=r"a_neighbour\.py has changed"):
        run_job(tmp_path, files, to=output.path, **config)
    again = run_job(tmp_path, files, **config)
    assert pipeline.Dataset(again.path).transform([{"x": 3, "d": 2}])["r"].tolist() == [2.5]


@pytest.mark.slow
def test_a_missing_int_stops_a_function_that_never_tests_for_it(tmp_path):
    source = """import tensorflow as tf, tensorflow_transform as tft
def scaled(x): return {"z": tft.scale_to_0_1(tf.cast(x, tf.float32))}
def careless(row): return scaled(row["x"])
def careful(row): return scaled(tf.where(row["x"] == tf.int64.min, row["n"] - 2, row["x"]))
"""
    code, files = write(tmp_path, {"f.py": source}), write(tmp_path, "x,n\n1,0\n2,1\n3,2\n,3\n")

    def built(function, **config):
        name = f"{code}/f.py:{function}"
        return run_job(tmp_path, files, preprocessing_fn=name, split=ALL_TRAIN, **config)

    stop = Stop(built, "careless")
    assert stop.codes == ["missing_int"]
    assert sorted(built("careless", **stop.choices[0]).stored()["z"]) == [0, 0.5, 1]
    assert sorted(built("careful").stored()["z"]) == [0, 0, 0.5, 1]


@pytest.mark.slow
def test_a_callable_goes_beside_declared_features_and_is_served_with_them(tmp_path):
    power = 2

    def custom(inputs):
        words = tf.strings.split(inputs["text"])
        return {
            "words": tft.compute_and_apply_vocabulary(words, vocab_filename="words"),
            "scaled": tft.scale_to_0_1(inputs["twice"] ** power),
            "per_key": tft.scale_to_z_score_per_key(inputs["x"], inputs["user"]),
            "bucket": tft.bucketize(inputs["x"], 4),
            "of_label": inputs["y"] * 2,
        }

    config = config_in(tmp_path) | {
        "preprocessing_fn": custom,
        "columns": {"x": "float"},
        "derive": {"twice": "x * 2"},
        "features": {"user": "one_hot", "y": "z_score"},
        "checks": {"allow": {"label_leak": ["of_label"]}},
    }
    data = pipeline.build(config, tmp_path / "out")
    [(train, _)], [(test, labels)] = data.load("train", 300), data.load("test", 300)
    assert (np.min(train["scaled"]), np.max(train["scaled"])) == (0, 1)
    numbers = data.inverse("y", labels).round().astype(int)
    np.testing.assert_array_equal(test["of_label"], numbers * 2)

    moved = shutil.copytree(tmp_path / "out/serving/1", tmp_path / "moved")
    rows = FRAME.iloc[numbers]
    answer = tf.saved_model.load(str(moved)).signatures["serving_default"](
        x=tf.constant(rows["x"].astype(str).astype(float)),
        **{name: tf.constant(rows[name].to_numpy()) for name in ("user", "text")},
    )
    assert set(answer) == {"words", "scaled", "per_key", "bucket", "user"}
    for name, values in answer.items():
        stored = test[name].to_tensor() if name == "words" else test[name]
        np.testing.assert_array_equal(values, stored)
    output = tft.TFTransformOutput(data.path)
    assert output.vocabulary_size_by_name("words") == 25
    assert output.num_buckets_for_transformed_feature("bucket") == 4

    with pytest.raises(pipeline.ConfigError, match="overwrite"):
        pipeline.build(config, tmp_path / "out")
    with pytest.raises(pipeline.ConfigError, match="'custom' was a callable"):
        pipeline.build(tmp_path / "out/config.yaml", tmp_path / "again")
    with pytest.raises(pipeline.ConfigError, match="returns 'x', which the config stores"):
        clashing = {"preprocessing_fn": lambda inputs: inputs, "features": {"x": "keep"}}
        pipeline.build({"input": config["input"], **clashing}, tmp_path / "again")
    more = {"input": {"files": str(write(tmp_path, rows.drop(columns="y").to_csv(index=False)))}}
    reused = pipeline.build({**more, "transform_from": data.path}, tmp_path / "reused")
    assert set(reused.manifest["features"]) == set(answer)


@pytest.mark.slow
def test_a_sparse_output_with_gaps_gets_a_message(tmp_path):
    def one_hot(inputs):
        return {"y": tf.sparse.from_dense(tf.one_hot(inputs["y"] % 3, 3))}

    with pytest.raises(pipeline.DataError, match="no gaps in a row"):
        pipeline.build(config_in(tmp_path) | {"preprocessing_fn": one_hot}, tmp_path / "out")


@pytest.mark.slow
def test_a_functions_label_of_zeros_and_ones_exports_as_a_classifier(tmp_path):
    def own(inputs):
        return {"x": inputs["x"], "y": inputs["y"] % 2}

    data = pipeline.build(config_in(tmp_path) | {"preprocessing_fn": own}, tmp_path / "out")
    model = exported(data, constant_model({"x": ((), "float32")}, [0.75]), from_logits=False)
    expected = {"class": "1", "probabilities": [0.25, 0.75], "prediction": [0.75]}
    assert in_cpp(model, strings({"x": "2"})) == [{"predictions": [expected]}]
