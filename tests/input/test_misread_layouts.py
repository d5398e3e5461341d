"""Files that are well formed, and that would give wrong rows if they were read as they seem."""

import io
import json
import struct
import zipfile

import numpy as np
import pyarrow.parquet
import pytest

import pipeline
from pipeline.errors import ConfigError
from pipeline.input import images
from pipeline.input.scanning import json_array
from pipeline.runtime.exchange import Sizes
from tests.harness import ALL_TRAIN, TINY, read, write
from tests.steps import Steps
from tests.tables import Stop, pasted
from transforms.lazy import tf


@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_a_quote_that_swallows_rows_stops_until_quotes_are_ordinary(tmp_path, delimiter):
    sentences = [f"This is sentence {number}." for number in range(40)]
    sentences[5], sentences[30] = '"I will go.', 'And then he left."'
    lines = [delimiter.join([f"c{at}.mp3", text, "2"]) for at, text in enumerate(sentences)]
    text = "\n".join([delimiter.join(["path", "sentence", "votes"]), *lines]) + "\n"
    stop = Stop(read, tmp_path, text)
    assert stop.codes == ["rows_in_cell"]
    [choice] = stop.choices
    assert read(tmp_path, text, **choice).values["sentence"] == sentences


def test_prose_of_several_lines_is_one_cell(tmp_path):
    notes = ["One.\nTwo, three.", "Four,\nfive.", "Six.\n\nSeven."]
    text = "n,note\n" + "".join(f'{at},"{note}"\n' for at, note in enumerate(notes))
    assert read(tmp_path, text, features={"note": "keep"}).values["note"] == notes


def test_folders_of_splits_are_never_split_anew(tmp_path):
    paths = [
        f"{split}/{label}/a.txt" for split in ("Train", "seg_val", "test2017") for label in "xy"
    ]
    for path in paths:
        (tmp_path / "in" / path).parent.mkdir(parents=True)
        (tmp_path / "in" / path).write_text(path)
    options = {"input": {"format": "text_files"}, "features": {"text": "keep"}}
    steps = Steps(tmp_path, tmp_path / "in", **options)
    texts = {split: sorted(steps.raw(split)["text"].to_pylist()) for split in steps.counts}
    assert texts == {"train": paths[:2], "eval": paths[2:4], "test": paths[4:]}
    assert steps.codes == ["folders_as_splits"]

    (tmp_path / "in/unlabelled").mkdir()
    (tmp_path / "in/unlabelled/b.txt").write_text("b")
    stop = Stop(Steps, tmp_path, tmp_path / "in", **options)
    assert stop.codes == ["split_folders"]
    assert Steps(tmp_path, **pasted(options, stop.choices[0])).counts == steps.counts


SALES = [12.5, 30.25, 7, 19, 1022.75, 41]


@pytest.mark.parametrize("end", ["\n", ""])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    "last", ["Total,1132.5", '"Grand total:","$1,132.50"', ",1132.5", "Alle,1132.50"]
)
def test_a_row_that_holds_the_sums_is_rejected(tmp_path, last, encoding, end):
    rows = "".join(f"s{at},{amount}\n" for at, amount in enumerate(SALES))
    reading = read(tmp_path, f"shop,sales\n{rows}{last}{end}", input={"encoding": encoding})
    assert (reading.values["sales"], reading.codes) == (SALES, ["total_row"])
    assert [row["line"] for row in reading.rejects] == [8]


@pytest.mark.parametrize("sizes", [Sizes(), TINY])
def test_totals_count_against_no_limit_in_a_file_of_any_size(tmp_path, sizes):
    rows = "".join(f"shop number {at},{at}\n" for at in range(60))
    files = {f"{number}.csv": f"shop,sales\n{rows}Total,1770" for number in range(2)}
    files["1.csv"] = files["1.csv"].replace("shop ", "store ")
    steps = Steps(tmp_path, files, sizes=sizes, features={"sales": "keep"}, split=ALL_TRAIN)
    assert (sum(steps.raw()["sales"].to_pylist()), steps.prepared.row_counts.rejected) == (3540, 2)


def test_subtotals_are_rejected_and_a_brand_called_total_is_not(tmp_path):
    text = "shop,sales\na,1\nb,2\nSubtotal,3\nc,4\nd,5\nSubtotal,9\nTotal,12\n"
    assert read(tmp_path, text).values["sales"] == [1, 2, 4, 5]
    brands = read(tmp_path, "brand,price\nEsso,3\nTotal,2\nShell,4\nTotal,5\n")
    assert (brands.values["price"], brands.codes) == ([3, 2, 4, 5], [])
    once = "brand,price\nEsso,3\nShell,4\nTotal,5\n"
    stop = Stop(read, tmp_path, once)
    assert stop.codes == ["doubtful_total"]
    assert read(tmp_path, once, **stop.allowance).values["price"] == [3, 4, 5]


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("All regions,1132.5\n", ""),
        ("", ",1132.5\nSource: an export,\n"),
        ("", "East Total,1132.5\nGrand Total,1132.5\n"),
        ("", "Total,1132.5\nAverage,188.75\n"),
    ],
)
def test_totals_may_stand_first_or_have_other_words(tmp_path, above, below):
    rows = "".join(f"Total SA,{amount}\n" if above else f"s,{amount}\n" for amount in SALES)
    reading = read(tmp_path, f"shop,sales\n{above}{rows}{below}", label="sales")
    assert (reading.values["sales"], reading.codes) == (SALES, ["total_row"])


def test_a_json_key_in_another_letter_case_is_the_same_unless_a_record_has_both(tmp_path):
    assert read(tmp_path, {"a.jsonl": '{"k": 1}\n{"K": 2}\n'}).values == {"k": [1, 2]}
    assert read(tmp_path, {"a.jsonl": '{"k": 1, "K": 2}\n'}).values == {"k": [1], "K": [2]}


def test_a_short_header_stops_until_the_columns_are_named(tmp_path):
    text = "id,age\n1,21,a\n2,22,b\n"
    stop = Stop(read, tmp_path, text, label="age")
    first, last = (read(tmp_path, text, label="age", **choice) for choice in stop.choices)
    assert stop.codes == ["short_header"]
    assert (first.values["age"], last.values["age"], last.codes) == (["a", "b"], [21, 22], [])


PONDS = [{"depth": depth, "fish": {"kind": "carp"}} for depth in range(3000)]


@pytest.mark.parametrize("indent", [None, 2])
def test_the_one_array_of_objects_in_a_document_is_the_rows(tmp_path, indent):
    document = {"count": 3000, "tags": ["a"], "result": {"data": PONDS}, "next": None}
    reading = read(tmp_path, {"a.json": json.dumps(document, indent=indent)})
    assert reading.values == {"depth": list(range(3000)), "fish.kind": ["carp"] * 3000}
    assert (reading.codes, reading.config.input.rows_under) == (["nested_rows"], "result.data")


def test_a_number_may_lie_across_two_pieces_of_a_document():
    text = '{"count": 12.5e+10, "rows": [{"a": 1}]}'
    assert list(json_array.items(iter(text), 100)) == [("rows", '{"a": 1}')]


def test_several_arrays_stop_until_one_is_named(tmp_path):
    files = {"a.json": json.dumps({"owners": [{"age": 4}], "ponds": PONDS[:2]})}
    stop = Stop(read, tmp_path, files, label="age")
    ponds, owners = (read(tmp_path, files, **choice).values for choice in stop.choices)
    assert (stop.codes, ponds["depth"], owners) == (["several_arrays"], [0, 1], {"age": [4]})


ORDERS = [
    {"n": 0.5, "items": [{"sku": "a", "qty": 2, "size": {"cm": 1.5}}, {"sku": "b", "qty": 3}]},
    {"n": 1.5, "items": []},
    {"n": 2.5, "items": [{"qty": 1}]},
]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_list_of_objects_gives_a_list_for_each_field(tmp_path, name):
    path = tmp_path / name
    path.write_text("".join(json.dumps(order) + "\n" for order in ORDERS))
    if name.endswith("parquet"):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ORDERS), path)
    reading = read(tmp_path, path)
    assert reading.values["items.sku"] == [["a", "b"], [], [""]]
    assert reading.values["items.qty"] == [[2, 3], [], [1]]
    assert set(reading.config.features) == {"n", "items.sku", "items.qty", "items.size.cm"}
    assert reading.codes == []


@pytest.mark.slow
def test_transform_takes_the_list_of_objects_as_the_file_has_it(tmp_path):
    files = {"a.jsonl": "".join(json.dumps(order) + "\n" for order in ORDERS)}
    steps = Steps(tmp_path, files, split=ALL_TRAIN, output={"shuffle": False})
    stored = steps.stored()
    features = pipeline.Dataset(steps.output().path).transform(ORDERS)
    for name in "items.sku", "items.qty":
        assert list(map(list, features[name])) == list(map(list, stored[name]))


@pytest.mark.parametrize("is_flagged", [True, False])
def test_a_zip_from_unix_has_names_in_utf8(tmp_path, is_flagged):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("犬/a.txt" if is_flagged else "XYZ/a.txt", "wan")
        archive.writestr("cat/a.txt", "meow")
    folder = write(tmp_path, {"a.zip": file.getvalue().replace(b"XYZ", "犬".encode())})
    reading = read(tmp_path, folder / "a.zip", input={"format": "text_files"})
    assert sorted(reading.values["label"]) == ["cat", "犬"]


def test_a_bmp_of_16_bits_is_converted():
    red_and_blue = struct.pack("<2H", 0x7C00, 0x001F)
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 58, 54, 40, 2, 1, 1, 16)
    pixels = tf.io.decode_image(images.converted(header + red_and_blue)[0])
    np.testing.assert_array_equal(pixels, [[[255, 0, 0], [0, 0, 255]]])


@pytest.mark.parametrize(
    "options",
    [
        {"format": "text", "header": True},
        {"format": "text", "delimiter": "whitespace"},
        {"sheet": "a"},
    ],
)
def test_an_option_that_the_format_would_ignore_is_refused(tmp_path, options):
    with pytest.raises(ConfigError, match="input"):
        read(tmp_path, "a b\n1 2\n", input=options)


def test_a_side_table_stops_for_its_layout_too(tmp_path):
    side = write(tmp_path, 'k\tnote\n1\t"a\n2\tb\n3\tc"\n')
    config = {"join": {"files": str(side), "key": "k"}, "features": {"note": "keep"}}
    stop = Stop(Steps, tmp_path, "k,n\n2,0\n", split=ALL_TRAIN, **config)
    steps = Steps(tmp_path, "k,n\n2,0\n", split=ALL_TRAIN, **pasted(config, stop.choices[0]))
    assert (stop.codes, steps.raw()["note"].to_pylist()) == (["rows_in_cell"], ["b"])


def test_a_quote_that_is_never_closed_stops_until_quotes_are_ordinary(tmp_path):
    text = 'n,t\n1,"a\n2,b\n'
    stop = Stop(read, tmp_path, text)
    assert (stop.codes, stop.allowance) == (["stray_quote"], {})
    assert read(tmp_path, text, **stop.choices[0]).values["t"] == ['"a', "b"]


@pytest.mark.parametrize(
    ("text", "format_name"),
    [("1 1:0.5 2:1 3:2\n", "libsvm"), ('{"a": 1}\n', "jsonl"), ("1 12:30\n2 13:00\n", "csv")],
)
def test_the_first_bytes_tell_the_format_if_the_ending_does_not(tmp_path, text, format_name):
    assert read(tmp_path, {"a.txt": text}).config.input.format == format_name
