import pytest

from tests.harness import read, table_text


def test_ids_are_left_out_and_free_text_is_tokenized(tmp_path):
    header, *rows = table_text(100).splitlines()
    lines = [f"{row},k{index},note number {index} of many" for index, row in enumerate(rows)]
    config = read(tmp_path, "\n".join([header + ",token,note", *lines]), label="Y").config
    ops = {name: chain[0].op for name, chain in config.features.items()}
    assert ops == {
        "user": "vocabulary",
        "day": "calendar",
        "x": "z_score",
        "word": "vocabulary",
        "note": "tokens",
    }


def ops_of(config):
    return {name: chain[0].op for name, chain in config.features.items()}


@pytest.mark.parametrize("modulus", [7, 1000])
def test_ids_written_with_a_point_are_the_same_as_without(tmp_path, modulus):
    def table(point):
        return "shop_id,x\n,1\n" + "".join(f"{row * 3 % modulus}{point},0.5\n" for row in range(60))

    with_point, without = read(tmp_path, table(".0")), read(tmp_path, table(""))
    assert (with_point.values, with_point.types) == (without.values, without.types)
    assert ops_of(with_point.config) == ops_of(without.config)


def test_whole_floats_that_measure_something_stay_floats(tmp_path):
    assert read(tmp_path, "price\n1.0\n2.0\n").types == {"price": "float"}


def test_numbers_that_float64_cannot_tell_apart_are_codes(tmp_path):
    text = "author\n" + "".join(f"{15 * 10**17 + row % 5}\n" for row in range(60))
    assert ops_of(read(tmp_path, text).config) == {"author": "vocabulary"}


@pytest.mark.parametrize(
    ("cells", "replace"),
    [
        (["Yes", "yes", "No", "no", "no"], {"Yes": "yes", "No": "no"}),
        (["Yes", "Yes", "No", "NO", "NA"], {"NO": "No"}),
        (["1", "0", "true", "false"], {"1": "true", "0": "false"}),
        (["Yes", "No", "No"], {}),
    ],
)
def test_one_answer_in_several_spellings_is_one_value(tmp_path, cells, replace):
    reading = read(tmp_path, "x,y\n" + "".join(f"0.5,{cell}\n" for cell in cells), label="y")
    assert reading.config.columns["y"].replace == replace
    assert ("merged_spellings" in reading.codes) == bool(replace)
