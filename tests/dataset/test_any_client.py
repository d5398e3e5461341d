"""Exported models, called with strings from Python and with REST requests through C++."""

import base64
import csv
import io
import json
import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

import pipeline
from pipeline.input import parsing
from tests.harness import ALL_TRAIN, ROOT
from tests.input.parsing.test_in_graph import spellings
from tests.steps import Steps
from tests.test_docs import blocks
from transforms.columns.spelling import Column

pytestmark = pytest.mark.slow
IN_ORDER = {"split": ALL_TRAIN, "output": {"shuffle": False}}


def built(folder, files, **config):
    return pipeline.Dataset(Steps(folder, files, **{**IN_ORDER, **config}).output().path)


def in_cpp(model, *requests):
    """Returns the answer to each request."""
    command = [sys.executable, "-P", ROOT / "tests/cpp_loader.py", model]
    return json.loads(subprocess.check_output(command, input=json.dumps(requests), text=True))


def strings(*instances):
    return {"signature_name": "serving_strings", "instances": list(instances)}


def exported(data, model=None, **options):
    data.export(model, f"{data.path}-model", **options)
    return f"{data.path}-model"


def constant_model(inputs, scores):
    """A model whose answer is known, and which takes some features in any case."""
    import keras

    taken = {
        name: keras.Input(shape, dtype=kind, name=name) for name, (shape, kind) in inputs.items()
    }
    first = keras.ops.cast(next(iter(taken.values())), "float32")
    zeros = keras.ops.sum(keras.layers.Flatten()(first), axis=1, keepdims=True) * 0
    return keras.Model(taken, zeros + np.array([scores], np.float32))


def test_strings_transform_and_the_stored_record_agree_in_every_spelling(tmp_path):
    random, columns, cells, features = np.random.default_rng(0), {}, {}, {}
    for number, (settings, own) in enumerate(spellings(seed=3)):
        name, column = f"Column {number}", Column(**settings)
        readable = [one for one in own if not parsing.parse(pa.array([one]), column).faulty[0]]
        if column.row_shape[1:]:  # A file spells all its matrices in one way.
            readable = [one for one in readable if not re.match(r"\[\d", one)]
        columns[name], cells[name] = settings, random.choice(readable, 60).tolist()
        has_gaps = not column.column_type.has_storable_gaps
        features[name] = {"op": "keep", "fill": 0} if has_gaps else "keep"
    csv.writer(text := io.StringIO()).writerows([cells, *zip(*cells.values(), strict=True)])
    checks = {"allow": {"two_digit_years": True}}
    data = built(tmp_path, text.getvalue(), columns=columns, features=features, checks=checks)

    [stored] = data.numpy("train", 100, shuffle=False)
    serve = tf.saved_model.load(exported(data)).signatures["serving_strings"]
    served = serve(**{name: tf.constant(own) for name, own in cells.items()})
    transformed = data.transform(pa.table(cells))
    for name in columns:
        np.testing.assert_array_equal(served[name], stored[name], str(columns[name]))
        for row, values in enumerate(transformed[name]):
            expected = stored[name][row]
            is_list = f"{name}_length" in stored
            np.testing.assert_array_equal(values, expected[: len(values)] if is_list else expected)


def test_the_manuals_request_gets_the_manuals_answer(tmp_path):
    [request, answer] = (json.loads(code) for _, code in blocks("docs/serving.md", "json"))
    config = {
        "input": {"delimiter": ";", "decimal": ","},
        "columns": {"genres": {"type": "string", "separator": "|"}},
        "features": {
            "released": {"op": "calendar", "part": "weekday"},
            "rating": "min_max",
            "genres": "multi_hot",
            "votes": {"op": "keep", "fill": 0},
        },
    }
    text = (
        "released;rating;genres;votes\n2020-01-01;1,0;Comedy|Children;5\n2021-01-01;5,0;Comedy;7\n"
    )
    model = exported(built(tmp_path, text, **config))
    bad = strings({**request["instances"][0], "rating": "good"})
    good, refused = in_cpp(model, request, bad)
    assert good == answer
    assert re.search(r"Column .?'rating.?' has a cell that cannot be read.*good", refused["error"])


def test_raw_requests_may_have_empty_matrices_and_whole_cells_and_no_milliseconds(tmp_path):
    columns = {
        "boxes": {"type": "float", "shape": [None, 4]},
        "genres": {"type": "string", "separator": "|"},
        "at": "timestamp",
    }
    text = 'boxes,genres,at\n"[[1, 2, 3, 4]]",Comedy|Children,2024-05-01\n'
    features = {"boxes": "keep", "genres": "vocabulary", "at": "keep"}
    data = built(tmp_path, text, columns=columns, features=features)
    row = {"boxes": [], "genres": ["Comedy|Children"], "at": 1_714_521_600}
    requests = [{"instances": [{**row, "at": row["at"] * scale}]} for scale in (1, 1000)]
    good, late = in_cpp(f"{data.path}/serving/1", *requests)
    assert good == {"predictions": [{**row, "genres": [3, 2]}]}
    assert "after the year 9999" in late["error"]
    with pytest.raises(pipeline.DataError, match="since 1970"):
        data.transform([{"at": row["at"] * 1000}])


def test_a_model_with_text_ops_images_and_a_lookup_runs_in_cpp(tmp_path):
    from PIL import Image

    Image.new("RGB", (2, 2), (255, 0, 0)).save(tmp_path / "a.png")
    (tmp_path / "films.csv").write_text("film,year\n7,1990\n")
    features = {
        "text": {"op": "tokens", "normalize": "NFKC"},
        "picture": {"op": "image", "size": [1, 1]},
        "year": {"op": "keep", "fill": 0},
    }
    join = {"files": str(tmp_path / "films.csv"), "key": "film"}
    text = f"text,picture,film\nthe cat,{tmp_path}/a.png,7\n"
    data = built(tmp_path, text, columns={"picture": "image"}, features=features, join=join)
    picture = {"b64": base64.b64encode((tmp_path / "a.png").read_bytes()).decode()}
    [answer] = in_cpp(exported(data), strings({"text": "the cat", "picture": picture, "film": "7"}))
    [stored] = data.numpy("train", 1)
    assert data.manifest["requires"] == ["tensorflow_text"]
    del stored["text_length"]
    assert answer["predictions"] == [{name: values[0].tolist() for name, values in stored.items()}]


TABLE = "user,t,x,unused,y,kind\n" + "".join(
    f"u{t // 4},{t},{t}.5,{t}.1,{t * 10},{'ab'[t % 2]}\n" for t in range(12)
)
X = {"x": ((), "float32")}
SCALED = {"x": "z_score", "unused": "z_score"}


@pytest.mark.parametrize(
    ("config", "inputs", "scores", "expected"),
    [
        ({"label": "kind"}, X, [0.25], [{"class": "a", "probabilities": [0.75, 0.25]}] * 2),
        ({"features": {**SCALED, "y": "min_max"}}, X, [0.5], [{"prediction": 55.0}] * 2),
        (
            {"features": {**SCALED, "y": {"op": "bucketize", "buckets": 3}}},
            X,
            [0, 0.25, 0.75],
            [{"class": "2", "probabilities": [0, 0.25, 0.75]}] * 2,
        ),
        (
            {"group": {"by": "user"}},
            {"x": ((None,), "float32")},
            [0.5],
            [{"user": "u", "prediction": [0.5]}],
        ),
        (
            {"windows": {"order_by": "t", "length": 2}},
            {"x": ((2,), "float32")},
            [0.5],
            [{"prediction": [0.5]}],
        ),
    ],
    ids=["classifier", "regression", "buckets", "group", "window"],
)
def test_each_kind_of_model_answers_in_cpp_and_needs_only_what_it_uses(
    tmp_path, config, inputs, scores, expected
):
    data = built(tmp_path, TABLE, **{"label": "y", "features": SCALED, **config})
    model = exported(data, constant_model(inputs, scores), from_logits=False)
    placing = [
        {"user": "u"} if "group" in config else {"t": t} if "windows" in config else {}
        for t in (1, 2)
    ]
    cells = [
        {"x": x} | {name: str(own[name]) for name in own}
        for x, own in zip(["1.5", ""], placing, strict=True)
    ]
    raw = {"instances": [{"x": 1.5} | own for own in placing]}
    assert in_cpp(model, strings(*cells), raw) == [{"predictions": expected}] * 2


def test_a_history_is_sent_in_plain_numbers_however_the_file_spells_them(tmp_path):
    data = built(
        tmp_path,
        "u;t;p\na;1;1,125\na;2;2\n",
        columns={"p": {"type": "float", "decimal": ",", "thousands": "."}},
        history={"ps": {"of": "p", "by": "u", "order_by": "t", "last": 3}},
        features={"ps": {"op": "keep", "fill": -1}},
    )
    serve = tf.saved_model.load(exported(data)).signatures["serving_strings"]
    assert serve(ps=tf.constant(["[1.125, null]"]))["ps"].numpy().tolist() == [[1.125, -1]]
