"""What is inferred does not depend on where in the input a row is."""

import functools
import gzip
import json

import pytest

import tests.steps
from pipeline.config import loading
from pipeline.errors import DataError
from pipeline.input import readers, sources
from pipeline.plan.infer import sample
from pipeline.plan.infer.verify import unexpected_cells
from tests.harness import ALL_TRAIN, APART, write
from tests.tables import Stop
from transforms.lazy import tf

ROWS, UNSAMPLED = 3000, 1500
Steps = functools.partial(tests.steps.Steps, split=APART)


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROWS", 320)
    monkeypatch.setattr(unexpected_cells, "MAX_ROWS", 320)


def table(cells):
    return "x,v\n" + "".join(f'0.5,"{cell}"\n' for cell in cells)


def usual(pattern):
    return [pattern.format(row % 12 + 1, row % 15 + 13) for row in range(ROWS)]


def with_odd(cells, odd):
    return [*cells[:UNSAMPLED], *odd, *cells[UNSAMPLED:]]


def choices(steps):
    return steps.plan.config.columns, steps.plan.config.features, steps.prepared.row_counts.rejected


ODD = {
    "fraction": ("{}", ["1.5"], "float"),
    "leading zero": ("{}", ["007"], "string"),
    "beyond int64": ("{}", ["9" * 20], "string"),
    "one point": ("{}", ["1.0"], "int"),
    "thousands": ("{}.5", ["1,234.5"], "float"),
    "symbol": ("{}", ["$3"], "int"),
    "one word": ("{}", ["lost"], "int"),
    "many words": ("{}", [f"A{row % 9}" for row in range(900)], "string"),
    "first values": ("", ["2.5", "3"], "float"),
    "time of day": ("2024-01-{:02}", ["2024-01-01 10:30"], "timestamp"),
    "missing bool": ("true", [""], "bool"),
    "other case": ("yes", ["Yes"], "string"),
}


@pytest.mark.parametrize("case", ODD)
@pytest.mark.slow
def test_odd_rows_give_the_same_choices_wherever_they_are(tmp_path, case):
    pattern, odd, kind = ODD[case]
    cells = usual(pattern)
    first = Steps(tmp_path, table(odd + cells))
    assert first.plan.config.columns["v"].type == kind
    assert first.prepared.row_counts.rejected == (case == "one word")
    for files in (
        table(cells + odd),
        table(with_odd(cells, odd)),
        {"a.csv": table(cells), "b.csv.gz": gzip.compress(table(odd).encode())},
    ):
        assert choices(Steps(tmp_path, files)) == choices(first)


@pytest.mark.slow
def test_too_many_odd_cells_stop_the_run_once_the_job_has_counted_them(tmp_path):
    rows = table(usual("{}") + ["lost"] * 10)
    assert Stop(Steps, tmp_path, rows, input={"max_rejected": 0.001}).codes == ["mixed_values"]


def test_the_job_finds_what_the_sample_lacks_and_no_row_moves(tmp_path):
    cells = usual("{}")
    widened = Steps(tmp_path, table(with_odd(cells, ["1.5"])), split={"key": "v"})
    assert widened.explanations == [
        "Rows beyond the sample differ from it: 'v' has '1.5', so it is float and not int."
    ]
    before = Steps(tmp_path, table(cells), split={"key": "v"})
    for split in before.counts:
        assert set(widened.raw(split)["v"].to_pylist()) - {1.5} == set(
            before.raw(split)["v"].to_pylist()
        )


def test_a_few_bad_cells_are_rejects_and_no_reason_to_start_again(tmp_path):
    steps = Steps(tmp_path, table(with_odd(usual("{}"), ["lost", "n.d.", "--"])))
    assert (steps.explanations, steps.prepared.row_counts.rejected) == ([], 3)


def test_a_leading_zero_leaves_numbers_that_are_compared_numbers(tmp_path):
    steps = Steps(
        tmp_path, table(with_odd(usual("{}"), ["07"])), filters=[{"column": "v", "min": 3}]
    )
    assert sum(steps.counts.values()) == ROWS * 10 // 12 + 1


@pytest.mark.parametrize("place", [0, UNSAMPLED])
def test_one_cell_does_not_make_thousands_of_all_decimal_points(tmp_path, place):
    cells = usual("{}.1{}")
    cells.insert(place, "1,5")
    stop = Stop(Steps, tmp_path, table(cells))
    grouped, steps = (Steps(tmp_path, table(cells), **choice) for choice in stop.choices)
    assert stop.codes == ["thousands_points"] and max(grouped.raw()["v"].to_pylist()) > 1000
    assert max(steps.raw()["v"].to_pylist()) < 13 and steps.prepared.row_counts.rejected == 1


@pytest.mark.parametrize(("odd", "rejected"), [("0", 0), ("1700000000000", 1), ("x", 1)])
def test_one_odd_count_leaves_seconds_since_1970_a_time(tmp_path, odd, rejected):
    steps = Steps(tmp_path, table(with_odd(usual("170000{:02}{}"), [odd])).replace("v", "time", 1))
    assert steps.plan.config.columns["time"].format == "epoch"
    assert (steps.explanations, steps.prepared.row_counts.rejected) == ([], rejected)


@pytest.mark.parametrize(
    ("pattern", "odd", "kind"),
    [("{}", "1.5", "float"), ("{:02}/01/2024", "25/01/2024", "timestamp")],
)
def test_what_the_first_rows_show_needs_no_second_attempt(tmp_path, pattern, odd, kind):
    cells = usual(pattern)
    cells.insert(250, odd)
    steps = Steps(tmp_path, table(cells))
    assert (steps.plan.config.columns["v"].type, steps.explanations) == (kind, [])


def test_an_object_where_the_sample_has_null_gives_only_its_fields(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_BYTES", 2**12)
    rows = with_odd([{"x": 0.5, "u": None}] * ROWS, [{"x": 1.5, "u": {"a": 1}}, {}])
    steps = Steps(tmp_path, {"a.jsonl": "\n".join(map(json.dumps, rows))})
    assert list(steps.plan.config.features) == ["x", "u.a"]


def test_a_declared_type_is_never_changed(tmp_path):
    steps = Steps(tmp_path, table(with_odd(usual("{}"), ["1.5"])), columns={"v": "int"})
    assert (steps.plan.config.columns["v"].type, steps.prepared.row_counts.rejected) == ("int", 1)


@pytest.mark.parametrize("columns", [{}, {"v": "int"}])
def test_a_bad_cell_that_nothing_uses_keeps_its_row(tmp_path, columns):
    text = table(with_odd(usual("{}"), ["lost", "1.5"]))
    steps = Steps(tmp_path, text, features={"x": "keep"}, columns=columns)
    assert (sum(steps.counts.values()), steps.explanations) == (ROWS + 2, [])
    assert not steps.launch.notes.findings and not steps.prepared.row_counts.findings


def test_dedupe_tells_apart_cells_that_nothing_else_uses(tmp_path):
    text = table(with_odd(usual("{}"), ["lost", "gone", "gone", ""]))
    assert sum(Steps(tmp_path, text, features={"x": "keep"}, dedupe=True).counts.values()) == 15
    text = table(with_odd(usual("{}"), ["007"]))
    assert sum(Steps(tmp_path, text, features={"x": "keep"}, dedupe=True).counts.values()) == 13


def test_a_field_that_the_sample_lacks_becomes_a_feature(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_BYTES", 2**12)
    rows = with_odd([{"x": 0.5}] * ROWS, [{"x": 1.5, "late": {"n": 3}}])
    files = {"a.jsonl": "\n".join(map(json.dumps, rows))}
    steps = Steps(tmp_path, files, split=ALL_TRAIN)
    assert "the column 'late.n'" in steps.explanations[0]
    assert max(steps.raw()["late.n"].to_pylist()) == 3
    assert Steps(tmp_path, files, features={"x": "keep"}, split=ALL_TRAIN).explanations == []


@pytest.mark.parametrize("others", [1, 99])
@pytest.mark.slow
def test_a_column_of_one_later_file_is_missing_in_the_others(tmp_path, others):
    files = {f"{number:02}.csv": "x\n0.5\n" for number in range(others)}
    steps = Steps(tmp_path, files | {"49b.csv": "x,z\n1,7\n"}, split=ALL_TRAIN)
    assert steps.raw()["z"].to_pylist().count(7) == 1 and len(steps.raw()) == others + 1
    assert "'z' is not in the first file" in steps.launch.notes.findings[0].message
    optional = {"z": {"optional": True}}
    followed = Steps(tmp_path, files | {"49b.csv": "x,z\n1,7\n"}, split=ALL_TRAIN, columns=optional)
    assert (
        followed.plan.config.split == steps.plan.config.split and not followed.launch.notes.findings
    )


def test_other_splits_can_widen_a_number_and_nothing_else(tmp_path):
    def types(test_cells):
        (tmp_path / "train.csv").write_text(table([1, 2, 3]))
        (tmp_path / "test.csv").write_text(table(test_cells))
        files = {split: str(tmp_path / f"{split}.csv") for split in ("train", "test")}
        steps = Steps(tmp_path, input={"files": files, "max_rejected": 1}, split={})
        return steps.plan.config.columns["v"].type

    assert (types(["1.5"]), types(["a", "b", "c", "d"])) == ("float", "int")


def test_a_libsvm_index_beyond_the_sample_widens_the_vector(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.input.readers.libsvm.SAMPLE_BYTES", 100)
    files = {"a.svm": "\n".join(with_odd(["1 1:0.5 2:1"] * ROWS, ["0 0:1", "0 5:2"]))}
    steps = Steps(tmp_path, files)
    options = steps.plan.config.input
    assert (options.first_index, options.width, sum(steps.counts.values())) == (0, 6, ROWS + 2)
    assert Steps(tmp_path, files, input={"width": 2}).prepared.row_counts.rejected == 2


def example(values):
    record = tf.train.Example()
    feature = record.features.feature["v"]
    kinds = {int: feature.int64_list, float: feature.float_list, bytes: feature.bytes_list}
    kinds[type(values[0])].value.extend(values)
    return record.SerializeToString()


@pytest.mark.parametrize("place", [0, UNSAMPLED, ROWS])
@pytest.mark.parametrize("odd", [[1, 2], [b"lost"]])
def test_one_odd_tfrecord_is_rejected(tmp_path, monkeypatch, odd, place):
    monkeypatch.setattr(sample, "MAX_ROWS", 2000)
    monkeypatch.setattr(unexpected_cells, "MAX_ROWS", 2000)
    records = [example([7])] * ROWS
    records.insert(place, example(odd))
    with tf.io.TFRecordWriter(str(path := tmp_path / "a.tfrecord")) as writer:
        for record in records:
            writer.write(record)
    steps = Steps(tmp_path, path)
    assert [one["line"] for one in steps.prepared.row_counts.examples] == [place + 1]
    assert (steps.plan.spellings["v"].type, steps.plan.spellings["v"].shape) == ("int", None)


def test_the_sample_finds_whole_records_in_the_middle_of_quoted_text(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_BYTES", 2**14)
    text = "n,t\n" + "".join(f'{row},"a\nword,b\n""c"",d\ne"\n' for row in range(ROWS))
    config = Steps(tmp_path, text).plan.config
    reader = readers.reader_for(config.input)
    cells = sample.Sampler(reader, sources.find(config.input), []).spread().cells
    rows = [int(one) for one in cells["n"].to_pylist()]
    assert rows == sorted(set(rows)) and (rows[0], rows[-1]) == (0, ROWS - 1)
    assert set(cells["t"].to_pylist()) == {'a\nword,b\n"c",d\ne'}


@pytest.mark.slow
def test_the_lines_for_a_remote_runner_give_what_a_local_one_finds(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_BYTES", 2**12)
    rows = with_odd([{"x": 0.5, "v": 1}] * ROWS, [{"x": 1.5, "v": 2.5, "late": "a"}])
    folder = write(tmp_path, {"a.jsonl": "\n".join(map(json.dumps, rows))})
    with pytest.raises(DataError, match="Add this to the config") as raised:
        Steps(tmp_path, folder, widen=False)
    pasted = loading.parse_yaml(str(raised.value).split("run again:")[1], "pasted")
    assert (
        Steps(tmp_path, folder, widen=False, **pasted).plan.config
        == Steps(tmp_path, folder).plan.config
    )


def test_a_column_that_is_unique_only_in_the_sample_is_no_id(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROWS", 128)
    text = "user_id,x\n" + "".join(f"{row * 7919 % 9973},{row}.5\n" for row in range(40_000))
    steps = Steps(tmp_path, text)
    assert "'user_id' is no id" in steps.explanations[0]
    assert steps.plan.config.split.key == ("user_id", "x")
