"""Sentences of tagged words."""

import pytest

from pipeline.errors import DataError
from tests.harness import ALL_TRAIN, TINY
from tests.steps import Steps

CLEAN = 'Ann\tB-PER\n"\tO\n#\tO\n\n1\tO\nNA\tB-LOC\n'
ROWS = [(["Ann", '"', "#"], ["B-PER", "O", "O"]), (["1", "NA"], ["O", "B-LOC"])]
IN_ORDER = {"split": ALL_TRAIN, "output": {"shuffle": False}}


def rows_of(found):
    raw = found.raw()
    return list(zip(raw["words"].to_pylist(), raw["tags"].to_pylist(), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n\n", "\n\t\n\n") + "\n\n",
        "-DOCSTART- -X- -X- O\n\n" + CLEAN.replace("\t", " NN  I-NP "),
        "# sent_id = 1\n" + CLEAN.replace("\n\n", "\n\n# a comment\n"),
    ],
)
def test_a_sentence_is_a_row_however_the_file_is_saved(tmp_path, text):
    assert rows_of(Steps(tmp_path, {"a.conll": text.encode()}, **IN_ORDER)) == ROWS


def test_tags_are_an_ordered_label_and_blocks_end_with_sentences(tmp_path):
    found = Steps(
        tmp_path, {"a.txt": (CLEAN + "\n") * 200}, input={"format": "conll"}, sizes=TINY, **IN_ORDER
    )
    assert rows_of(found) == ROWS * 200
    assert [row.tolist() for row in found.stored()["tags"][:2]] == [[1, 2, 2], [2, 0]]


def test_conll_u_gives_the_parts_of_speech_of_its_words(tmp_path):
    lines = [("1-2", "zum", "_"), ("1", "zu", "ADP"), ("2", "dem", "DET"), ("2.1", "x", "X")]
    text = "# text = zum\n" + "".join(
        f"{n}\t{word}\t_\t{tag}" + "\t_" * 6 + "\n" for n, word, tag in lines
    )
    found = Steps(tmp_path, {"a.conllu": text}, **IN_ORDER)
    assert rows_of(found) == [(["zu", "dem"], ["ADP", "DET"])]
    assert list(found.plan.dag.features) == ["words", "tags"]


def test_a_sentence_with_an_odd_line_is_rejected_whole(tmp_path):
    found = Steps(
        tmp_path, {"a.conll": CLEAN + "\nb\tO\nc\n"}, input={"max_rejected": 1}, **IN_ORDER
    )
    [reject] = found.prepared.row_counts.examples
    assert rows_of(found) == ROWS and (reject["line"], reject["text"]) == (8, "b\tO\nc")


def test_numbered_words_need_the_names_of_their_columns(tmp_path):
    files = {"a.conll": "1\tAnn\tB-PER\n2\truns\tO\n"}
    with pytest.raises(DataError, match=r"numbers its words.*`input\.names`"):
        Steps(tmp_path, files)
    found = Steps(tmp_path, files, input={"names": ["id", "words", "tags"]}, **IN_ORDER)
    assert rows_of(found) == [(["Ann", "runs"], ["B-PER", "O"])]
