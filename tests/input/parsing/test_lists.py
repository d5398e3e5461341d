import json

import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.harness import read


@pytest.mark.parametrize(
    ("cell", "column", "expected"),
    [
        ("1  2\t3", {"separator": " "}, [1, 2, 3]),
        ("[[1 2]\n [3 4]]", {"separator": " ", "shape": [2, 2]}, [1, 2, 3, 4]),
        ("1; 2;", {"separator": ";"}, [1, 2]),
        ("1,5|2,25", {"type": "float", "separator": "|", "decimal": ","}, [1.5, 2.25]),
        ("a| b ||c", {"separator": "|"}, ["a", "b", "c"]),
        ('["a,b", "\\u00e9"]', {}, ["a,b", "é"]),
        ("['x', 'y z']", {}, ["x", "y z"]),
        ("[true, false]", {}, [1, 0]),
        ("[9007199254740993]", {}, [2**53 + 1]),
        ("NA", {"type": "int", "shape": [None]}, []),
    ],
)
def test_spellings_of_a_list(tmp_path, cell, column, expected):
    text = 'k,v\n1,"{}"\n'.format(cell.replace('"', '""'))
    found = read(tmp_path, text, columns={"v": column}, input={"delimiter": ",", "header": True})
    assert found.values["v"] == [expected]


def test_a_list_of_the_wrong_shape_or_with_a_bad_item_is_rejected(tmp_path):
    cells = ["[[1,2],[3,4]]", "[1,2,3]", "[[1,2,3],[4]]", "[[1,2],[3,x]]", "[[1,2"]
    text = "k,v\n" + "".join(f'{i},"{cell}"\n' for i, cell in enumerate(cells))
    found = read(tmp_path, text, columns={"v": {"type": "float", "shape": [2, 2]}})
    assert found.values["v"] == [[1, 2, 3, 4]]
    expected = ["shape [2, 2]", "shape [2, 2]", "an item that is not a number", "is not a list"]
    assert all(one in row["reason"] for one, row in zip(expected, found.rejects, strict=True))


def test_lists_are_inferred_alike_from_json_and_parquet(tmp_path):
    rows = [{"id": "a", "e": [0.5, 1.5], "t": ["x"]}, {"id": "b", "e": [2.0, 3.0], "t": ["y", "z"]}]
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    for files in tmp_path / "a.parquet", {"a.jsonl": "\n".join(map(json.dumps, rows))}:
        found = read(tmp_path, files)
        assert found.values == pa.Table.from_pylist(rows).to_pydict()
        assert [found.config.columns[name].shape for name in "et"] == [(2,), (None,)]
