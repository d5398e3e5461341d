"""Lists of words and their tags, against `word_ids()` of `transformers`."""

import numpy as np
import pandas as pd
import pytest

from pipeline.errors import ConfigError
from tests.pretrained import as_jsonl, from_hub, library
from tests.steps import Steps
from tests.transforms.ops.test_pretrained import IN_ORDER, lists

SENTENCES = [
    (["The", "foxes", "jumped", "."], ["O", "B", "I", "O"]),
    (["\u200b", "Cafe\u0301", "doesn't"], ["I", "B", "O"]),
    (["NA"], ["B"]),
]
ROWS = [{"words": words, "tags": tags} for words, tags in SENTENCES]


def op_of(pretrained, **options):
    return {"words": {"op": "tokens", "pretrained": pretrained, "align": "tags", **options}}


def on_tokens(word_ids, tags, classes):
    return [
        -100 if word in (None, before) else classes.index(tags[word])
        for before, word in zip([None, *word_ids], word_ids, strict=False)
    ]


@pytest.mark.parametrize(
    ("model", "options"),
    [("bert", {}), ("bert", {"in_graph": False, "max_length": 6}), ("gpt", {})],
)
def test_each_words_tag_is_stored_at_its_first_token(tmp_path, request, model, options):
    folder = request.getfixturevalue(model)
    stored = Steps(tmp_path, as_jsonl(ROWS), features=op_of(folder, **options), **IN_ORDER).stored()
    oracle = library(folder, options.get("max_length"))
    if model == "gpt":
        oracle.pre_tokenizer.add_prefix_space = True
    for row, (words, tags) in enumerate(SENTENCES):
        expected = oracle.encode(words, is_pretokenized=True)
        assert stored["words"][row].tolist() == expected.ids
        assert stored["tags"][row].tolist() == on_tokens(expected.word_ids, tags, ["B", "I", "O"])


def test_a_list_of_words_is_not_tokenized_as_json(tmp_path, bert):
    features = {"words": {"op": "tokens", "pretrained": bert}}
    stored = Steps(tmp_path, as_jsonl(ROWS), features=features, **IN_ORDER).stored()
    expected = [library(bert).encode(words, is_pretokenized=True).ids for words, _ in SENTENCES]
    assert lists(stored["words"]) == expected


def test_tags_may_be_numbers_and_the_lists_texts_and_padding_is_ignored(tmp_path, bert):
    rows = {"a.csv": "words,tags\na b,7 0\nb,10\nb a,1\n"}
    features = op_of(bert, max_length=5, pad=True)
    found = Steps(tmp_path, rows, features=features, input={"max_rejected": 1}, **IN_ORDER)
    assert lists(found.stored()["tags"]) == [[-100, 7, 0, -100, -100], [-100, 10, *[-100] * 3]]
    [reject] = found.prepared.row_counts.examples
    assert reject["line"] == 4 and "does not have one tag for each word" in reject["reason"]


@pytest.mark.parametrize("as_cell", [list, np.array])
def test_lists_that_pandas_has_printed_give_the_same_records(tmp_path, gpt, as_cell):
    rows = [
        {"words": words, "tags": [len(tag + word) for tag, word in zip(tags, words, strict=True)]}
        for words, tags in SENTENCES
    ]
    printed = pd.DataFrame(rows).map(lambda cell: str(as_cell(cell))).to_csv(index=False)
    found, expected = (
        Steps(tmp_path, files, features=op_of(gpt), **IN_ORDER).stored()
        for files in (printed, as_jsonl(rows))
    )
    for name in "words", "tags":
        assert lists(found[name]) == lists(expected[name])


def test_tags_that_are_not_stored_are_refused(tmp_path, bert):
    rows = as_jsonl(row | {"intent": "x"} for row in ROWS)
    with pytest.raises(ConfigError, match="aligns 'tags', so list that column under `label`"):
        Steps(tmp_path, rows, features=op_of(bert), label="intent")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["google-bert/bert-base-cased", "FacebookAI/roberta-base"])
def test_wnuts_ids_and_tags_are_those_of_transformers(tmp_path, data, name):
    from transformers import AutoTokenizer

    path, folder = data / "tagging/wnut17/emerging.dev.conll", from_hub(name)
    blocks = path.read_text().strip().split("\n\n")
    sentences = [[line.split("\t") for line in block.split("\n")] for block in blocks]
    found = Steps(tmp_path, {"a.conll": path.read_bytes()}, features=op_of(folder), **IN_ORDER)
    stored, classes = found.stored(), found.fitted("tags")["classes"]
    oracle = AutoTokenizer.from_pretrained(folder, add_prefix_space=True)
    expected = oracle(
        [[word for word, _ in pairs] for pairs in sentences], is_split_into_words=True
    )
    assert lists(stored["words"]) == expected["input_ids"] and len(sentences) == 1009
    assert lists(stored["tags"]) == [
        on_tokens(expected.word_ids(row), [tag for _, tag in pairs], classes)
        for row, pairs in enumerate(sentences)
    ]
