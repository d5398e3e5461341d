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
