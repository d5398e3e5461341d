"""Small files that are read together give what each gives alone."""

import gzip

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.config import loading
from pipeline.errors import DataError
from pipeline.input import readers, sources
from pipeline.prepare.reading import small_files
from pipeline.prepare.reading.read import Read
from pipeline.rows import row_index
from pipeline.runtime.exchange import Sizes
from tests.harness import ALL_TRAIN, write
from tests.list_runner import ListPipeline
from tests.steps import RUNNER, Steps, values_in

HEADS = ["a,b\n"] * 8 + ["a,b\r\n", "\ufeffa,b\n", "B,A\n", "Title\n\na,b\n", "a,b,c\n", "a,b", ""]
LINES = ["1,x\n", "2,y\r\n", '3,"two\nlines"\n', "\n", ",\n"] * 4
ODD_LINES = ["4\n", "5,x,y\n", "a,b\n", "Total,9\n", '6,"open\n', '7,shut"\n', "8,end", "9,z\r"]
ODD_LINES += ["\ufeff0,marked\n"]


def found_in(cells_of_files):
    """Lists rows and rejects by file and line, and the warnings. Or it gives the error."""
    rows, warnings = [], []
    try:
        for cells in cells_of_files():
            origins = row_index.origins(cells.source.number, cells.lines)
            rows += zip(origins, cells.table.select(["a", "b"]).to_pylist(), strict=True)
            for one in cells.rejects.to_pylist():
                rows.append((row_index.origins(cells.source.number, one.pop("line")), one))
            warnings += [finding.message for finding in cells.findings]
    except DataError as error:
        return str(error)
    return sorted(rows, key=lambda row: row[0]), set(warnings)


@settings(max_examples=60)
@given(st.data(), st.booleans(), st.sampled_from([LINES, LINES + ODD_LINES]))
@pytest.mark.slow
def test_csv_files_give_the_same_together_as_alone(tmp_path_factory, data, header, lines):
    heads = st.sampled_from(HEADS if header else ["", "\ufeff"])
    file = st.tuples(heads, st.lists(st.sampled_from(lines), max_size=4).map("".join)).map("".join)
    texts = data.draw(st.lists(file, min_size=2, max_size=4))
    folder = write(tmp_path_factory.getbasetemp(), {f"{n}.csv": t for n, t in enumerate(texts)})
    options = {"files": str(folder), "format": "csv", "delimiter": ",", "header": header}
    config = loading.load({"input": options | ({} if header else {"names": ["a", "b"]})})
    reader = readers.FORMATS["csv"](config.input, ("a", "b"))
    files = sources.find(config.input)
    [pack] = small_files.packed(files, 2**20)

    together = found_in(lambda: small_files.read(pack, reader, 2**20))
    assert together == found_in(lambda: (c for one in files for c in reader.cells(one, 2**20)))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("{}.csv", lambda n, x: f"n,x\n{n},1\n{n},{x}\n"),
        ("part={}/a.csv", lambda n, x: f"n,x\n{n},1\n{n},{x}\n"),
        ("{}.csv.gz", lambda n, x: gzip.compress(f"n,x\n{n},1\n{n},{x}\n".encode())),
        ("{}.jsonl", lambda n, x: f'\n{{"n": {n}, "x": "1"}}\n{{"n": {n}, "x": "{x}"}}\n'),
    ],
)
def test_they_make_one_chunk_and_a_reject_names_its_own_file(tmp_path, name, content):
    files = {name.format(n): content(n, "bad" if n == 3 else 2) for n in range(5)}
    steps = Steps(
        tmp_path,
        files,
        input={"max_rejected": 0.5},
        columns={"n": "int", "x": "int"},
        features={"n": "keep", "x": "keep"},
        split=ALL_TRAIN,
        output={"shuffle": False},
    )
    assert len(values_in(steps.job.outputs[Read])) == 1
    assert steps.raw()["n"].to_pylist() == [0, 0, 1, 1, 2, 2, 3, 4, 4]
    [reject] = steps.prepared.row_counts.examples
    assert reject["file"].endswith(name.format(3)) and reject["line"] == 3


@pytest.mark.parametrize("block_bytes", [16, 2**20])
def test_a_byte_order_mark_before_any_row_is_dropped(tmp_path, block_bytes):
    files = {"a.csv": 'n,s\n1,x\n\ufeff2,"y\n\ufeffz"\n', "b.csv": "n,s\n\ufeff3,x\n\ufeff4,x\n"}
    config = {"columns": {"n": "int"}, "features": {"n": "keep", "s": "keep"}, "split": ALL_TRAIN}
    rows = Steps(tmp_path, files, sizes=Sizes(block_bytes=block_bytes), **config).raw().to_pylist()
    assert {row["n"]: row["s"] for row in rows} == {1: "x", 2: "y\n\ufeffz", 3: "x", 4: "x"}


def test_a_line_of_a_mark_alone_after_a_carriage_return_is_a_reject(tmp_path):
    files = {"a.csv": "n,s\r1,x\r\ufeff\n2,y\r".encode()}
    steps = Steps(tmp_path, files, input={"max_rejected": 1}, split=ALL_TRAIN)
    assert sorted(steps.raw()["s"].to_pylist()) == ["x", "y"]
    assert [reject["line"] for reject in steps.prepared.row_counts.examples] == [3]


def test_an_empty_first_file_does_not_move_a_column(tmp_path):
    folder = write(tmp_path, {"a.csv": "", "b.csv": "1,\n"})
    options = {"files": str(folder), "delimiter": ",", "header": False, "names": ["a", "b"]}
    config = loading.load({"input": options})
    [pack] = small_files.packed(sources.find(config.input), 2**20)
    parts = small_files.read(pack, readers.FORMATS["csv"](config.input, ("b",)), 2**20)
    assert [cell for cells in parts for cell in cells.table["b"].to_pylist()] == [""]


def test_parquet_files_with_full_dictionaries_at_any_depth_are_joined(tmp_path):
    (tmp_path / "in").mkdir()
    words = [[f"{file}-{row}" for row in range(100)] for file in "abc"]
    for number, own in enumerate(words):
        column = pa.array(own).cast(pa.dictionary(pa.int8(), pa.string()))
        lists = pa.ListArray.from_arrays(list(range(101)), column)
        table = pa.table({"s": pa.StructArray.from_arrays([column], ["c"]), "l": lists})
        pyarrow.parquet.write_table(table, tmp_path / f"in/{number}.parquet")
    features = {"s.c": "vocabulary", "l": "vocabulary"}
    rows = Steps(tmp_path, tmp_path / "in", features=features, split=ALL_TRAIN).raw().to_pylist()
    expected = {word: [word] for own in words for word in own}
    assert {row["s.c"]: row["l"] for row in rows} == expected


def test_a_message_about_a_group_names_each_rows_own_file(tmp_path):
    files = {"a.csv": "g,c,x\n1,u,1\n", "b.csv": "g,c,x\n2,u,1\n1,v,2\n"}
    with pytest.raises(DataError, match=r"line 2 of \S+a\.csv and line 3 of \S+b\.csv"):
        Steps(tmp_path, files, group={"by": "g", "context": ["c"]}, split=ALL_TRAIN)


def test_a_later_file_that_changes_after_the_listing_is_named(tmp_path):
    folder = write(tmp_path, {"a.csv": "n\n1\n", "b.csv": "n\n2\n"})
    steps = Steps(tmp_path, folder, split=ALL_TRAIN)
    (folder / "b.csv").write_text("n\n2\n3\n")
    with pytest.raises(DataError, match=r"b\.csv has changed"):
        values_in(ListPipeline(RUNNER.options) | steps.launch.job)


def test_a_pack_ends_at_a_large_file_at_another_split_and_at_a_blocks_size():
    sizes = [(9, ""), (9, ""), (11, ""), (9, ""), *[(10, "test")] * 17]
    files = [
        sources.Source("", size, number=n, split=split) for n, (size, split) in enumerate(sizes)
    ]
    packs = [pack.files for pack in small_files.packed(files, 160)]
    assert list(map(len, packs)) == [2, 1, 1, 16, 1]
    assert [file for pack in packs for file in pack] == files
