import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import DataError
from tests.harness import read, write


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
