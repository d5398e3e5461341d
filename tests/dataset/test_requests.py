"""A request gets the values of training, or an error that names the column."""

import base64
import io
import json
import unicodedata

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from PIL import Image

import pipeline
from tests.dataset.test_any_client import built, constant_model, exported, in_cpp, strings
from transforms.serving import composing, images

pytestmark = pytest.mark.slow
MISSING_INT = -(2**63)
DECOMPOSED = unicodedata.normalize("NFD", "Kraków")


def example(row):
    """Returns the REST API's form of a tf.Example, without the missing values."""
    message = tf.train.Example()
    for name, value in row.items():
        feature = message.features.feature[name]
        for item in value if isinstance(value, list) else [] if value is None else [value]:
            if isinstance(item, str):
                feature.bytes_list.value.append(item.encode())
            else:
                (feature.int64_list if isinstance(item, int) else feature.float_list).value.append(
                    item
                )
    return {"examples": {"b64": base64.b64encode(message.SerializeToString()).decode()}}


def examples(*rows):
    return {"signature_name": "serving_examples", "instances": list(map(example, rows))}


def in_each_signature(rows):
    """Returns three requests for some rows, in which None is a missing int."""

    def cell(value):
        return "" if value is None else json.dumps(value) if isinstance(value, list) else str(value)

    def raw(row):
        values = {name: MISSING_INT if value is None else value for name, value in row.items()}
        for name in (name for name in row if isinstance(row[name], list)):
            longest = max(len(other[name]) for other in rows)
            values[name] = row[name] + [""] * (longest - len(row[name]))
        return values

    cells = [{name: cell(value) for name, value in row.items()} for row in rows]
    return strings(*cells), {"instances": list(map(raw, rows))}, examples(*rows)


def echo(inputs):
    """A model that answers with the features that it takes."""
    import keras

    taken = {
        name: keras.Input(shape, dtype=kind, name=name) for name, (shape, kind) in inputs.items()
    }
    return keras.Model(
        taken, {f"got_{name}": keras.ops.cast(taken[name], "float32") for name in taken}
    )


def oddly_spelt(word, random):
    return random.choice([word, unicodedata.normalize("NFD", word), f" {word} "]).item()


@pytest.mark.parametrize("shape", ["rows", "group", "windows"])
def test_shuffled_long_incomplete_and_oddly_spelt_requests_never_get_other_values(tmp_path, shape):
    random, cities = np.random.default_rng(0), ["Kraków", "São Paulo", "Oslo", "Hà Nội", "서울"]
    rows = [
        {
            "user": f"ü{t % 4}",
            "t": t,
            "city": random.choice(cities).item(),
            "n": t * 7 % 11,
            "y": t + 0.5,
        }
        for t in range(24)
    ]
    config = {
        "rows": {},
        "group": {"group": {"by": "user", "order_by": "t", "max_rows": 4, "too_long": "cut"}},
        "windows": {"windows": {"series": "user", "order_by": "t", "length": 3}},
    }[shape]
    data = built(
        tmp_path,
        pd.DataFrame(rows).to_csv(index=False),
        label="y",
        history={"seen": {"of": "city", "by": "user", "order_by": "t", "last": 2}}
        if not config
        else {},
        features={"t": "keep", "city": "vocabulary", "n": "keep"}
        | ({} if config else {"seen": "vocabulary"}),
        **config,
    )
    steps = {"rows": (), "group": (None,), "windows": (3,)}[shape]
    inputs = dict.fromkeys(["t", "city", "n"], (steps, "int64"))
    inputs |= {} if config else {"seen": ((None,), "int64")}
    stored = [record for record, _ in data.numpy("train", pad=True)]
    by_times = {str(record["t"].tolist()): record for record in stored}

    requests, cases = [], []
    for _ in range(20):
        users = random.choice(4, random.integers(1, 4), replace=False)
        end = random.integers(16, 21)
        sent = [dict(row) for row in rows[:end] if row["t"] % 4 in users]
        for row in sent:
            row["seen"] = [earlier["city"] for earlier in rows[row["t"] % 4 : row["t"] : 4]]
            row["seen"] = [oddly_spelt(city, random) for city in row["seen"]]
            row |= {name: oddly_spelt(row[name], random) for name in ("user", "city")}
        latest = [row for row in sent if row["t"] % 4 == users[0]]
        fault = random.choice(["", "", "n", "t", "few" if shape == "windows" else ""])
        if fault == "few":
            sent = [row for row in sent if row not in latest[2:]]
        elif fault:
            latest[0 if shape == "group" else -1][fault] = None
        names = [*inputs, *["user"] * bool(config)]
        sent = [
            {name: sent[index][name] for name in names} for index in random.permutation(len(sent))
        ]
        requests += in_each_signature(sent)
        cases += [(fault, len(users) if config else len(sent), end)] * 3

    answers = in_cpp(exported(data, echo(inputs)), *requests)
    for answer, (fault, count, end) in zip(answers, cases, strict=True):
        if fault:
            assert repr("user" if fault == "few" else str(fault)) in answer["error"].replace(
                "\\", ""
            )
            continue
        assert len(answer["predictions"]) == count
        for record in answer["predictions"]:
            times = np.array(record["got_t"], int).tolist()
            for name in inputs:
                expected, found = (
                    by_times[str(times)][name].ravel(),
                    np.ravel(record[f"got_{name}"]),
                )
                assert found.tolist() == np.pad(expected, (0, len(found) - len(expected))).tolist()
            assert not config or record["user"].strip()[-1] == str(times[0] % 4)
            assert shape != "windows" or times[-1] >= end - 4


def test_a_forgotten_or_misspelt_column_fails_and_a_gap_at_a_lists_end_stays(tmp_path):
    earlier = {"by": "u", "order_by": "t"}
    data = built(
        tmp_path,
        "u,t,c,x\n1,0,a,1\n1,1,,2\n1,2,b,3\n",
        history={"n": {"aggregate": "count", **earlier}, "seen": {"of": "c", "last": 3, **earlier}},
        features={"x": "z_score", "n": "z_score", "seen": "vocabulary"},
    )
    stored = list(data.numpy("train", pad=True, shuffle=False))[2]["seen"].tolist()
    row = {"x": 3, "n": 2, "seen": ["a", ""]}
    for model in exported(data), f"{data.path}/serving/1":
        good, padded, *refused = in_cpp(
            model,
            examples(row),
            {"instances": [{**row, "seen": ["a", "", ""], "seen_length": 2}]},
            examples({"x": 3, "seen": []}),
            examples({**row, "n": None}),
            examples({"X": 3, "n": 2, "seen": []}),
            {"instances": [{**row, "seen_length": 3}]},
        )
        assert good == padded and good["predictions"][0]["seen"] == stored and len(stored) == 2
        for answer, name in zip(refused, ["'n'", "'n'", "[x]", "'seen'"], strict=True):
            assert name in answer["error"].replace("\\", "")
    with pytest.raises(pipeline.DataError, match="'n' is missing"):
        data.transform([{**row, "n": None}])


@pytest.mark.parametrize(
    ("key", "serving"), [("day", "given"), ("sale", "given"), ("city", "lookup")]
)
def test_a_table_whose_keys_are_ever_new_is_given_and_reject_holds_in_a_lookup(
    tmp_path, key, serving
):
    days = pd.date_range("2024-01-01", periods=20).strftime("%Y-%m-%d").tolist()
    sales = pd.DataFrame({"sale": range(200), "day": days * 10, "city": [DECOMPOSED, "Oslo"] * 100})
    prices = sales[[key]].drop_duplicates().assign(price=lambda table: table.index + 0.5)
    prices.to_csv(tmp_path / "prices.csv", index=False)
    join = {"files": str(tmp_path / "prices.csv"), "key": key, "unmatched": "reject"}
    data = built(tmp_path, sales.to_csv(index=False), join=join, features={"price": "keep"})
    assert list(data.manifest.get("prepared", ())) == ["price"] * (serving == "given")
    if serving == "lookup":
        requests = in_each_signature([{"city": DECOMPOSED}]) + in_each_signature([{"city": "Rome"}])
        answers = in_cpp(exported(data), *requests)
        assert answers[:3] == [{"predictions": [{"price": 0.5}]}] * 3
        assert all("has no match" in answer["error"] for answer in answers[3:])
        with pytest.raises(pipeline.DataError, match=r"'city' has no match.*Rome"):
            data.transform([{"city": "Rome"}])


def test_the_graph_composes_text_as_unicode_says():
    random = np.random.default_rng(0)
    characters = list(map(chr, [*range(0x20, 0xD800), *range(0xE000, 0x30000)]))
    changing = [own for own in characters if unicodedata.normalize("NFD", own) != own]
    marks = [own for own in characters if unicodedata.combining(own)]
    parts = sorted({part for own in changing for part in unicodedata.normalize("NFD", own)})
    texts = ["", *changing, *(unicodedata.normalize("NFD", own) for own in changing)]
    for alphabet in [*parts, *marks], [*"aeoAu", *marks[:60], *changing[:90]], parts[-1300:]:
        texts += ["".join(random.choice(alphabet, random.integers(1, 7))) for _ in range(1500)]
    found = [own.decode() for own in composing.composed(tf.constant(texts)).numpy()]
    assert found == [unicodedata.normalize("NFC", own) for own in texts]


def encoded(image, kind, orientation=None):
    exif = image.getexif()
    exif.update({274: orientation} if orientation else {})
    image.save(file := io.BytesIO(), kind, **({"exif": exif} if orientation else {}))
    return file.getvalue()


def test_an_image_that_a_build_converts_is_refused_and_no_other():
    from pipeline.input.images import converted

    pixels = np.random.default_rng(0).integers(0, 256, (8, 6, 4), np.uint8)
    clear = Image.fromarray(pixels)
    plain = clear.convert("RGB")
    files = [encoded(plain, kind) for kind in ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF")]
    files += [encoded(plain, kind, turn) for kind in ("JPEG", "PNG", "WEBP") for turn in (1, 3, 6)]
    files += [
        encoded(own, kind) for own in (clear, plain.convert("RGBA")) for kind in ("PNG", "WEBP")
    ]
    files += [encoded(plain.convert(mode), "JPEG") for mode in ("L", "CMYK")]
    files += [encoded(plain.convert("P"), kind) for kind in ("PNG", "BMP")]
    for number, content in enumerate(files):
        if converted(content)[0] == content:
            assert images.CHECKS["image"](tf.constant([content]), "photo") == [content], number
        else:
            with pytest.raises(tf.errors.InvalidArgumentError, match="photo"):
                images.CHECKS["image"](tf.constant([content]), "photo")
                pytest.fail(f"Image {number} has passed.")


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    text = "x,y\n-1,no\n1,yes\n"
    return built(tmp_path_factory.mktemp("classes"), text, label="y", features={"x": "min_max"})


def served(data, model, **cells):
    signature = tf.saved_model.load(exported(data, model)).signatures["serving_strings"]
    answers = signature(**{name: tf.constant(own) for name, own in cells.items()})
    return {name: values.numpy() for name, values in answers.items()}


def dense_model(weights, activation=None, dtype=None):
    import keras

    x, layer = keras.Input((), name="x"), keras.layers.Dense(len(weights), activation, dtype=dtype)
    model = keras.Model({"x": x}, layer(keras.layers.Reshape((1,))(x)))
    layer.set_weights([np.array([weights]), np.zeros(len(weights))])
    return model


@pytest.mark.parametrize(
    "model",
    [
        ([0.3],),
        ([0.3], "sigmoid"),
        ([1, 1.3],),
        ([1, 1.3], "softmax"),
        ([0.3], None, "mixed_float16"),
    ],
    ids=str,
)
def test_logits_and_probabilities_are_told_apart(classes, model):
    answer = served(classes, dense_model(*model), x=["1"])
    assert answer["class"].tolist() == [b"yes"] and answer["probabilities"].dtype == np.float32
    np.testing.assert_allclose(answer["probabilities"], [[0.4256, 0.5744]], atol=1e-3)


def test_a_model_with_another_end_must_say_what_it_gives(classes):
    for model in dense_model([0.3], "relu"), constant_model({"x": ((), "float32")}, [0.3]):
        with pytest.raises(pipeline.ConfigError, match="from_logits"):
            classes.export(model, f"{classes.path}-model")


def test_several_labels_of_a_row_come_by_name(tmp_path):
    columns = {"tags": {"type": "string", "separator": "|"}}
    data = built(
        tmp_path, "x,tags\n1.5,a|c\n2.5,b\n", columns=columns, label="tags", features={"x": "keep"}
    )
    answer = served(data, dense_model([2, -1, 1]), x=["1", "-1"])
    assert answer["classes"].tolist() == [[b"a", b"c"], [b"b", b""]]
    np.testing.assert_allclose(answer["probabilities"][0], [0.8808, 0.2689, 0.7311], atol=1e-4)


def test_a_label_that_is_scaled_for_each_series_is_answered_in_its_units(tmp_path):
    import keras

    lines = [
        f"{shop},{day},{scale * day}\n"
        for shop, scale in [("a", 1), ("b", 100)]
        for day in range(8)
    ]
    data = built(
        tmp_path,
        "shop,day,units\n" + "".join(lines),
        label="units",
        features={"units": {"op": "z_score", "by": "shop"}},
        windows={"series": "shop", "order_by": "day", "length": 2},
    )
    past = keras.Input([2], name="units_past")
    repeats_last = keras.Model({"units_past": past}, past[:, -1:])
    cells = {
        "shop": ["b", "a", "a", "b"],
        "day": ["9", "8", "9", "8"],
        "units": ["900", "8", "9", "800"],
    }
    answer = served(data, repeats_last, **cells)
    assert answer["shop"].tolist() == [b"b", b"a"]
    np.testing.assert_allclose(answer["prediction"], [[900], [9]], rtol=1e-5)
