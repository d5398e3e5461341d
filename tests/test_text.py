import collections
import gzip
import math
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
import sentencepiece
import tensorflow as tf
import tensorflow_transform as tft
from hypothesis import given
from hypothesis import strategies as st

import pipeline
from pipeline.errors import ConfigError, DataError
from tests.harness import ALL_TRAIN, ROOT, TINY, mill, read, write

IN_ORDER = {"split": ALL_TRAIN, "output": {"shuffle": False}}


def parallel(tmp_path, sides, **options):
    folder = write(tmp_path, sides)
    files = {name.split(".")[0]: str(folder / name) for name in sides}
    config = {"input": {"format": "parallel_text", "files": files}, "features": {"a": "keep"}}
    return read(tmp_path, None, **config | options)


def test_only_a_line_feed_ends_a_line_and_quotes_mean_nothing(tmp_path):
    text = '\ufeff"a\rb\r\n\n c\u2028d\x0ce, f\n007'
    reading = read(
        tmp_path, text, input={"format": "text"}, block_bytes=4, features={"text": "keep"}
    )
    assert (reading.values, reading.lines) == (
        {"text": ['"a\rb', "c\u2028d\x0ce, f", "007"]},
        [1, 3, 4],
    )


def test_tab_separated_pairs(tmp_path):
    reading = read(
        tmp_path, '"a b\tc d\nalone\ne f\tg h"\n', input={"format": "text", "delimiter": "\t"}
    )
    assert reading.values == {"c0": ['"a b', "e f"], "c1": ["c d", 'g h"']}
    assert [row["line"] for row in reading.rejects] == [2]


def test_a_file_for_each_record_with_its_folder_as_the_label(tmp_path):
    files = {
        f"{kind}/{i}.txt": f"{kind} film\nnumber {i}" for kind in ("bad", "good") for i in range(9)
    }
    data = pipeline.Dataset(
        mill(tmp_path, files, input={"format": "text_files"}, **IN_ORDER, sizes=TINY).path
    )
    features, labels = next(data.numpy("train", 99, shuffle=False))
    assert data.inverse("label", labels).tolist() == ["bad"] * 9 + ["good"] * 9
    assert data.inverse("text", features["text"]).tolist() == [
        one.replace("\n", " ") for one in files.values()
    ]


@given(
    pairs=st.lists(st.tuples(*[st.text('ab\r" é', max_size=9)] * 2), min_size=1, max_size=20),
    block_bytes=st.integers(1, 40),
    ending=st.sampled_from(["", "\n"]),
)
def test_parallel_files_stay_aligned(tmp_path, pairs, block_bytes, ending):
    left, right = ("\n".join(side) for side in zip(*pairs, ("last", "line"), strict=True))
    sides = {"a.txt": "\ufeff" + left + ending, "b.gz": gzip.compress(right.encode())}
    reading = parallel(tmp_path, sides, block_bytes=block_bytes)
    expected = [(a.strip(), b.strip()) for a, b in [*pairs, ("last", "line")] if (a + b).strip()]
    assert list(zip(reading.values["a"], reading.values["b"], strict=True)) == expected


def test_files_of_unequal_length_give_both_counts(tmp_path):
    assert len(parallel(tmp_path, {"a": "a\rb\nc\n", "b": "x\ny\n"}).lines) == 2
    with pytest.raises(DataError, match=r"a has 2 and .*b has 3"):
        parallel(tmp_path, {"a": "a\nb\n", "b": "x\ny\nz"})


def test_blank_lines_after_the_last_pair_are_passed_over(tmp_path):
    assert parallel(tmp_path, {"a": "a\nb\n\n \n", "b": "x\ny"}).lines == [1, 2]


def test_a_file_whose_lines_end_in_carriage_returns_is_not_taken_for_one_line(tmp_path):
    with pytest.raises(DataError, match="carriage returns and no line feed"):
        read(tmp_path, {"a.txt": "one\rtwo\r"}, input={"format": "text"})


def test_filters_on_length_and_ratio(tmp_path):
    def kept(**rule):
        sides = {"a": "one\none  two three\n\n", "b": "eins\neins\nnichts\n"}
        return parallel(tmp_path, sides, filters=[{"column": "a", **rule}]).lines

    assert kept(min_length=1, max_length=2) == kept(max_ratio=2, to="b") == [1]
    assert kept(min_length=4, unit="chars") == [2]


def test_inference_picks_characters_for_text_without_spaces(tmp_path):
    rows = "".join(f"this is sentence number {i},这是第{i}个很长的句子\n" for i in range(40))
    features = read(tmp_path, "en,zh\n" + rows).config.features
    assert [features[name][0].tokenizer for name in ("en", "zh")] == ["words", "chars"]


TEXTS = ["the cat", "the", "The ﬁrst Café, the best!", "", "the cat sat on the mat"]
CLEAN = {"lowercase": True, "strip_accents": True, "split_punctuation": True}


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    options = {
        "plain": {},
        "clean": CLEAN,
        "padded": {"max_length": 2, "pad": True},
        "marked": {"max_length": 4, "start": True, "end": True},
        "chars": {"tokenizer": "chars"},
        "pairs": {"ngrams": 2},
        "shared": {"vocabulary": "both"},
        "other": {"vocabulary": "both", "column": "other"},
        "weights": {"op": "tfidf", "top_k": 3},
    }
    features = {name: {"op": "tokens", "column": "text", **own} for name, own in options.items()}
    text = "text;other\n" + "".join(f"{one};dog dog cat\n" for one in TEXTS)
    return mill(
        tmp_path_factory.mktemp("text"),
        text,
        input={"delimiter": ";"},
        features=features,
        **IN_ORDER,
    )


@pytest.fixture(scope="module")
def stored(output):
    return next(iter(pipeline.Dataset(output.path).load("train", 9, shuffle=False)))


def test_ids_and_their_inverse(output, stored):
    data = pipeline.Dataset(output.path)
    assert stored["plain"][:2].to_list() == [[2, 3], [2]]
    assert stored["padded"][:2].numpy().tolist() == [[2, 3], [2, 0]]
    assert data.inverse("clean", stored["clean"])[2] == "the first cafe , the best !"
    assert data.inverse("chars", stored["chars"]).tolist() == [
        unicodedata.normalize("NFKC", t) for t in TEXTS
    ]
    assert data.inverse("pairs", stored["pairs"][0]) == "the cat the cat"
    assert data.inverse("plain", data.transform([{"text": "the yak"}])["plain"]) == ["the <unk>"]
    start, end = (output.fitted("marked")[key] for key in ("start_id", "end_id"))
    assert stored["marked"][3:].to_list() == [[start, end], [start, 2, 3, end]]
    assert stored["other"][0].numpy().tolist() == [2, 2, 3] and stored["shared"][0][1] == 3


def test_cuts_and_lengths_are_counted(output):
    train = output.manifest["splits"]["train"]
    assert train["cut"] == {"marked": 2, "padded": 2}
    assert train["lengths"]["plain"] == [[0, 1], [1, 1], [2, 1], [5, 1], [6, 1]]
    assert "'padded' was cut in 2 of 5 rows" in output.warnings and "'plain'" not in output.warnings


def test_tfidf_by_its_definition(stored):
    texts = [unicodedata.normalize("NFKC", text).split() for text in TEXTS]
    having = collections.Counter(word for text in texts for word in set(text))
    top = sorted(having, key=lambda word: (-having[word], word))[:3]
    expected = [
        [
            text.count(word) / max(len(text), 1) * (1 + math.log(6 / (having[word] + 1)))
            for word in top
        ]
        for text in texts
    ]
    np.testing.assert_allclose(stored["weights"], expected, rtol=1e-6)


def test_tf_transform_and_serving_read_and_give_the_same(output, stored):
    graph = tft.TFTransformOutput(str(output.path))
    raw = {"text": tf.constant(TEXTS), "other": tf.constant(["dog dog cat"] * 5)}
    served = tf.saved_model.load(output.path / "serving/1").signatures["serving_default"](**raw)
    parsed = tf.io.parse_example(output.records(), graph.transformed_feature_spec())
    for found in served, parsed, graph.transform_raw_features(raw):
        assert found.keys() == stored.keys()
        for name, values in found.items():
            dense = [
                one.to_tensor() if isinstance(one, tf.RaggedTensor) else one
                for one in (values, stored[name])
            ]
            np.testing.assert_array_equal(*dense, err_msg=name)
    assert output.manifest["requires"] == ["tensorflow_text"]


def test_sentencepiece_ids_are_the_librarys_and_training_is_repeatable(tmp_path):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdeﬁÉ"), random.integers(2, 7))) for _ in range(80)]
    lines = [" ".join(random.choice(words, 6)) for _ in range(400)]
    op = {"op": "tokens", "tokenizer": "sentencepiece", "lowercase": True}

    def run(**more):
        return mill(
            tmp_path,
            "\n".join(lines),
            input={"format": "text"},
            features={"text": op | more},
            **IN_ORDER,
        )

    first, second = (run(vocab_size=60, sample=300) for _ in range(2))
    model = first.path / "transform_fn/assets/text.model"
    assert model.read_bytes() == (second.path / "transform_fn/assets/text.model").read_bytes()
    assert run(model=str(model), max_length=500).checksums == first.checksums

    normalized = [unicodedata.normalize("NFKC", line).lower() for line in lines]
    expected = sentencepiece.SentencePieceProcessor(str(model)).encode(normalized)
    data = pipeline.Dataset(first.path)
    assert next(iter(data.load("train", 400, shuffle=False)))["text"].to_list() == expected
    served = tf.saved_model.load(first.path / "serving/1").signatures["serving_default"](
        text=tf.constant(lines)
    )
    assert [row[row != 0].tolist() for row in served["text"].numpy()] == expected
    assert data.inverse("text", expected).tolist() == normalized


def test_features_that_share_a_vocabulary_must_tokenize_alike(tmp_path):
    features = {
        "a": {"op": "tokens", "vocabulary": "v"},
        "b": {"op": "tokens", "vocabulary": "v", "lowercase": True},
    }
    with pytest.raises(ConfigError, match="share a vocabulary"):
        parallel(tmp_path, {"a": "x", "b": "y"}, features=features)


def test_text_ops_work_while_another_thread_imports_tf_transform():
    script = """if True:
        import sys, threading, time
        from transforms.lazy import tf, tft
        from transforms.ops.tokens import Tokens
        threading.Thread(target=lambda: tft.mean).start()
        while "tf_keras" not in sys.modules:
            time.sleep(0.001)
        print(Tokens(op="tokens").split(tf.constant(["a b"])).to_list())
    """
    command = ["env", "-u", "TF_USE_LEGACY_KERAS", sys.executable, "-c", script]
    printed = subprocess.check_output(command, text=True, cwd=ROOT, timeout=120)
    assert printed == "[[b'a', b'b']]\n"
