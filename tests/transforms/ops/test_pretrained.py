"""Pretrained tokenizers, against `tokenizers` itself."""

import json
import random
import shutil
import sys

import pytest

import pipeline
from pipeline.errors import ConfigError
from tests.harness import ALL_TRAIN, TINY
from tests.pretrained import CORPUS, as_jsonl, from_hub, library, public_texts, saved, wordpiece
from tests.steps import Steps
from tests.tables import Stop
from transforms.lazy import tf
from transforms.pretrained import wordpiece as in_graph
from transforms.pretrained.tokenizer import Tokenizer

IN_ORDER = {"split": ALL_TRAIN, "output": {"shuffle": False}}
ODDITIES = [
    *["[MASK]", "[mask]", "[SEP", "<eos>", "##", "  ", "\n", "\t", "\r\n", " \n ", "x" * 13, "'s"],
    *"\0\x7f\x85\x89\xa0\xad\u200b\u2028\u3000\ufeff\ufffd\ue000\u0301\u212b\uf900😀",
]


def odd_texts(count, seed=0):
    chosen, parts = random.Random(seed), [*" ".join(CORPUS).split(), *ODDITIES, *" " * 30]
    return ["".join(chosen.choices(parts, k=chosen.randrange(14))) for _ in range(count)]


def steps(folder, texts, pretrained, config=IN_ORDER, **options):
    rows = [{"n": n, "text": text} for n, text in enumerate(texts)]
    features = {"n": "keep", "text": {"op": "tokens", "pretrained": pretrained, **options}}
    return Steps(folder, as_jsonl(rows), features=features, **config)


def lists(stored):
    return [row.tolist() for row in stored]


@pytest.mark.parametrize("max_length", [None, 7])
@pytest.mark.parametrize(
    ("model", "is_in_graph"), [("bert", True), ("bert", False), ("gpt", False)]
)
@pytest.mark.slow
def test_the_ids_are_the_librarys(tmp_path, request, model, is_in_graph, max_length):
    folder, texts = request.getfixturevalue(model), odd_texts(400)
    found = steps(tmp_path, texts, folder, max_length=max_length, in_graph=is_in_graph)
    expected = library(folder, max_length).encode_batch(texts)
    assert lists(found.stored()["text"]) == [one.ids for one in expected]
    assert bool(found.plan.dag.prepared) != is_in_graph


@pytest.mark.slow
@pytest.mark.parametrize(
    "normalizing",
    [
        {},
        {"lowercase": False},
        {"strip_accents": False, "handle_chinese_chars": False},
        {"clean_text": False, "lowercase": False, "strip_accents": True},
    ],
)
def test_the_graph_normalizes_every_character_as_the_file_says(tmp_path, normalizing):
    oracle = wordpiece(**normalizing)
    points = [one for one in range(sys.maxunicode + 1) if not 0xD800 <= one < 0xE000]
    texts = ["a".join(map(chr, points[at : at + 64])) for at in range(0, len(points), 64)]
    tokenizer = Tokenizer.stored_in(saved(tmp_path, oracle))
    found = tf.strings.split(in_graph._normalized(tf.constant(texts), tokenizer)).to_list()
    for text, words in zip(texts, found, strict=True):
        expected = oracle.pre_tokenizer.pre_tokenize_str(oracle.normalizer.normalize_str(text))
        assert words == [word.encode() for word, _ in expected]


@pytest.mark.parametrize(
    ("is_in_graph", "max_length"), [(True, 12), (True, 13), (False, 12), (True, None)]
)
def test_a_pair_is_cut_and_told_apart_as_the_library_does(tmp_path, bert, is_in_graph, max_length):
    pairs = [("a " * first, "b " * second) for first in range(13) for second in range(13)]
    op = {"op": "tokens", "pretrained": bert, "columns": ["q", "a"], "in_graph": is_in_graph}
    rows = as_jsonl({"n": 1, "q": first, "a": second} for first, second in pairs)
    stored = Steps(
        tmp_path, rows, features={"x": op | {"max_length": max_length}}, **IN_ORDER
    ).stored()
    expected = library(bert, max_length).encode_batch(pairs)
    assert lists(stored["x"]) == [one.ids for one in expected]
    assert lists(stored["x_type_ids"]) == [one.type_ids for one in expected]


def test_padding_is_the_models_own_and_has_a_mask(tmp_path, bert, gpt):
    for folder, pad_id in (bert, 3), (gpt, 2):
        stored = steps(
            tmp_path, ["a", "a b " * 9], folder, max_length=6, pad=True, end=True
        ).stored()
        ids = library(folder).encode("a").ids + [2] * (folder == gpt)
        assert stored["text"][0].tolist() == ids + [pad_id] * (6 - len(ids))
        assert stored["text"][1][-1] == 2
        assert stored["text_attention_mask"].sum(axis=1).tolist() == [len(ids), 6]


def test_a_tokenizer_changes_neither_the_split_nor_the_columns_other_features(tmp_path, gpt):
    rows = as_jsonl({"text": text} for text in odd_texts(300))
    plain = {"word": {"op": "vocabulary", "column": "text"}}
    without = Steps(tmp_path, rows, features=plain)
    beside = Steps(tmp_path, rows, features=plain | {"text": {"op": "tokens", "pretrained": gpt}})
    for split in "train", "test":
        assert beside.stored(split)["word"].tolist() == without.stored(split)["word"].tolist()


@pytest.mark.parametrize("model", ["bert", "gpt"])
def test_pieces_lose_no_token_and_share_a_split(tmp_path, request, model):
    folder, texts = request.getfixturevalue(model), odd_texts(120)
    options = {"max_length": 6, "pieces": True, "end": True}
    found = steps(tmp_path, texts, folder, {"output": {"shuffle": False}, "sizes": TINY}, **options)
    rebuilt, splits = {}, {}
    for split in found.counts:
        stored = found.stored(split)
        for n, ids in zip(stored["n"], lists(stored["text"]), strict=True):
            assert len(ids) <= 6 and splits.setdefault(n, split) == split
            assert model == "gpt" or (ids[0], ids[-1]) == (1, 2)
            rebuilt.setdefault(n, []).extend(ids if model == "gpt" else ids[1:-1])
    expected = library(folder).encode_batch(texts, add_special_tokens=False)
    assert rebuilt == {
        n: one.ids + [2] * (model == "gpt" and one.ids[-1:] != [2])
        for n, one in enumerate(expected)
    }
    assert found.prepared.split_counts.rows.total() == 120 < sum(found.counts.values())


def test_pieces_are_shuffled_apart_and_their_row_is_fitted_on_once(tmp_path, gpt):
    rows = [{"x": x, "y": "ab"[x > 0], "text": "a b " * (400 if x else 1)} for x in (0, 4, 8)]
    op = {"op": "tokens", "pretrained": gpt, "max_length": 8, "pieces": True}
    features = {"x": "z_score", "text": op}
    found = Steps(
        tmp_path, as_jsonl(rows), features=features, label="y", split=ALL_TRAIN, sizes=TINY
    )
    x = found.stored()["x"]
    assert found.fitted("x")["mean"] == 4 and (x[1:] != x[:-1]).sum() > len(x) / 4
    assert found.prepared.split_counts.class_counts("y", "train") == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"in_graph": True}, "only BERT's WordPiece runs in the graph"),
        ({"pieces": True}, "`pieces` needs a `max_length`"),
        ({"max_length": 1, "end": True}, "leaves no room beside the special tokens"),
        ({"start": True}, "`start` needs the model's `bos_token`"),
        ({"lowercase": True}, "unknown key 'lowercase'"),
        ({"revision": "main"}, "is a folder, which has no `revision`"),
        ({"pretrained": "./absent"}, "absent has no tokenizer.json"),
    ],
)
def test_options_that_cannot_work_are_refused(tmp_path, gpt, options, message):
    with pytest.raises(ConfigError, match=message):
        steps(tmp_path, ["a"], **{"pretrained": gpt, **options})


def test_a_damaged_tokenizer_is_refused(tmp_path):
    (tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(ConfigError, match="are not a tokenizer's"):
        steps(tmp_path, ["a"], str(tmp_path))


@pytest.mark.slow
def test_the_build_reports_a_graph_that_differs_from_the_library(tmp_path, bert, monkeypatch):
    assert steps(tmp_path, odd_texts(50), bert, max_length=9).output().codes == ["cut_text"]
    monkeypatch.setattr(in_graph, "_normalized", lambda texts, _: texts)
    stop = Stop(steps(tmp_path, ["the dog", "The dog"], bert).output)
    options = stop.choices[0]["features"]["text"]
    lower, upper = steps(tmp_path, ["the dog", "The dog"], **options).stored()["text"]
    assert (stop.codes, lower.tolist()) == (["tokenizer_differs"], upper.tolist())


@pytest.mark.slow
@pytest.mark.parametrize("model", ["bert", "gpt"])
def test_an_output_needs_only_its_own_copy_of_the_tokenizer(tmp_path, request, model):
    original = request.getfixturevalue(model)
    folder, texts = (
        shutil.copytree(original, tmp_path / "model"),
        ["the lazy dog ", " fox", "a " * 30],
    )
    output = steps(tmp_path, texts, str(folder), max_length=12).output()
    shutil.rmtree(folder)
    data, expected = (
        pipeline.Dataset(output.path),
        [one.ids for one in library(original, 12).encode_batch(texts)],
    )
    pad_id = output.fitted("text")["pad_id"]

    assert lists(data.transform([{"n": 0, "text": text} for text in texts])["text"]) == expected
    padded = next(data.numpy("train", 3, shuffle=False))
    assert lists(padded["text"]) == [ids + [pad_id] * (12 - len(ids)) for ids in expected]
    assert data.inverse("text", padded["text"])[0] == texts[0][: None if model == "gpt" else -1]
    packed = next(data.numpy("train", 1, pack=64))
    assert (packed["text"][packed["text_segment_ids"] == 0] == pad_id).all()
    assert sum(len(batch["text"]) for batch in data.numpy("train", 2, bucket=True)) == 3

    assert output.manifest["splits"]["train"]["cut"] == {"text": 1}
    assert list(output.manifest.get("prepared", ())) == ["text_ids"] * (model == "gpt")
    lengths = sorted(map(len, expected))
    row = f"<tr><td>text<td>train<td>{sum(lengths)}<td>{lengths[1]}<td>12<td>12<td>1"
    assert row in (output.path / "report.html").read_text()

    rows = as_jsonl({"n": 0, "text": text} for text in texts)
    again = Steps(tmp_path, rows, transform_from=str(output.path), **IN_ORDER).output()
    assert lists(again.stored()["text"]) == expected


@pytest.mark.slow
def test_derived_and_joined_texts_are_tokenized_in_the_job_and_by_transform(tmp_path, gpt):
    (tmp_path / "side.jsonl").write_text(json.dumps({"id": 1, "title": " dog "}))
    op = {"op": "tokens", "pretrained": gpt}
    output = Steps(
        tmp_path,
        "id,en,de\n1,fox,Fuchs\n",
        join={"files": str(tmp_path / "side.jsonl"), "key": "id"},
        derive={"task": "'translate: ' || en"},
        features={"task": op, "title": op | {"max_length": 2, "pieces": True}, "de": op},
        label="de",
        **IN_ORDER,
    ).output()
    stored, oracle = output.stored(), library(gpt)
    assert lists(stored["task"])[0] == oracle.encode("translate: fox").ids
    assert [one for piece in lists(stored["title"]) for one in piece] == oracle.encode(" dog ").ids
    found = pipeline.Dataset(output.path).transform([{"id": 1, "en": "fox"}])
    assert {name: lists(one) for name, one in found.items()} == {
        name: lists(stored[name]) for name in ("task", "title")
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "is_in_graph"),
    [
        ("google-bert/bert-base-uncased", True),
        ("google-bert/bert-base-cased", True),
        ("google-bert/bert-base-multilingual-cased", True),
        ("openai-community/gpt2", False),
        ("google-t5/t5-small", False),
    ],
)
def test_real_tokenizers_give_their_own_ids_for_public_texts(tmp_path, data, name, is_in_graph):
    folder, texts = from_hub(name), [*public_texts(data), *odd_texts(3000)]
    found = steps(tmp_path, texts, folder)
    assert bool(found.plan.dag.prepared) != is_in_graph
    pairs = zip(
        texts, lists(found.stored()["text"]), library(folder).encode_batch(texts), strict=True
    )
    assert [text for text, ids, expected in pairs if ids != expected.ids] == []


@pytest.mark.slow
def test_t5s_decoder_starts_with_its_own_token(tmp_path):
    op = {"op": "tokens", "pretrained": from_hub("google-t5/t5-small")}
    output = Steps(
        tmp_path, "en,de\nA dog.,Ein Hund.\n", features={"en": op, "de": op}, **IN_ORDER
    ).output()
    inputs, target, _ = next(pipeline.Dataset(output.path).numpy("train", 1, seq2seq=("en", "de")))
    ids = library(op["pretrained"]).encode("Ein Hund.").ids
    assert (lists(target), lists(inputs["decoder_input"])) == ([ids], [[0, *ids[:-1]]])


@pytest.mark.slow
def test_the_texts_of_a_group_are_decoded(tmp_path, gpt):
    op = {"op": "tokens", "pretrained": gpt, "max_length": 9, "pad": True}
    output = Steps(
        tmp_path, "u,t\n1,fox\n1,dog\n", features={"t": op}, group={"by": "u"}, **IN_ORDER
    ).output()
    data = pipeline.Dataset(output.path)
    assert data.inverse("t", next(data.numpy("train", 1))["t"]).tolist() == [["fox", "dog"]]


@pytest.mark.parametrize(
    "config",
    [
        {"truncation_side": "left"},
        {"split_special_tokens": True},
        {
            "added_tokens_decoder": {
                "160": {"content": "<new>", "special": True, "normalized": False}
            }
        },
        {"pad_token": "<new>"},
    ],
    ids=lambda config: next(iter(config)),
)
@pytest.mark.slow
def test_the_tokenizers_config_counts_as_in_transformers(tmp_path, config):
    from transformers import PreTrainedTokenizerFast

    folder = saved(tmp_path / "model", wordpiece(), **config)
    texts = ["a [MASK] <new> b", "the quick brown fox jumps over a [MASK] <new>"]
    expected = PreTrainedTokenizerFast.from_pretrained(folder)(texts, truncation=True, max_length=9)
    assert expected["input_ids"] != [ids.ids for ids in library(folder, 9).encode_batch(texts)]
    for is_in_graph in None, False:
        stored = steps(tmp_path, texts, folder, max_length=9, in_graph=is_in_graph).stored()
        assert lists(stored["text"]) == expected["input_ids"]


@pytest.mark.parametrize("options", [{}, {"in_graph": False}, {"pieces": True, "max_length": 9}])
def test_a_text_that_spells_its_start_and_end_gets_each_once(tmp_path, bert, options):
    stored = steps(tmp_path, ["[CLS] a b [SEP]", "[CLS]a b", "[CLS]"], bert, **options).stored()
    expected = [library(bert).encode(text).ids for text in ("a b", "a b", "")]
    assert lists(stored["text"]) == expected


def test_a_derived_text_keeps_its_spaces_and_its_conditions_do_not(tmp_path, gpt):
    rows = as_jsonl(
        [{"p": "Answer:", "c": " yes\n", "lang": " en"}, {"p": "a ", "c": "b", "lang": "x"}]
    )
    derive = {"q": "p || c", "text": "CASE WHEN lang = 'en' THEN q ELSE concat(q, ' ') END"}
    features = {"text": {"op": "tokens", "pretrained": gpt}}
    stored = Steps(tmp_path, rows, derive=derive, features=features, **IN_ORDER).stored()
    assert library(gpt).decode_batch(lists(stored["text"])) == ["Answer: yes\n", "a b "]


def test_a_line_of_text_is_tokenized_without_its_end(tmp_path, gpt):
    features = {"text": {"op": "tokens", "pretrained": gpt}}
    found = Steps(
        tmp_path, {"a.txt": b" a \r\nb\nc"}, input={"format": "text"}, features=features, **IN_ORDER
    )
    assert library(gpt).decode_batch(lists(found.stored()["text"])) == [" a ", "b", "c"]
