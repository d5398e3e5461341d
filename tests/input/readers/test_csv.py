import bz2
import csv
import gzip
import io
import json
import re

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.errors import DataError
from tests.harness import read, zipped

PLAIN = "name,n,x\nAnn,1,0.5\nRenée,2,1.5\nBo,3,2.5\n"
VALUES = {"name": ["Ann", "Renée", "Bo"], "n": [1, 2, 3], "x": [0.5, 1.5, 2.5]}
SAME_TABLE = {
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "byte order mark": "\ufeff" + PLAIN,
    "tabs": PLAIN.replace(",", "\t"),
    "pipes": PLAIN.replace(",", "|"),
    "double colons": PLAIN.replace(",", "::"),
    "zip": {"a.zip": zipped({"x/a.csv": PLAIN, "__MACOSX/x/._a.csv": b"\0\5\x16"})},
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "blank rows": "\n" + PLAIN.replace("\n", "\n\n  \n"),
    "bare separators": PLAIN.replace("\n", '\n,,\n"","",""\n'),
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "trailing separators on data": PLAIN.replace("5\n", "5,\n"),
    "spaces": PLAIN.replace(",", " , "),
    "spaces before quotes": '"name", "n", "x"\n"Ann", "1", "0.5"\n "Renée" , 2, 1.5\nBo,3,2.5\n',
    "decomposed accents": PLAIN.replace("é", "e\u0301"),
    "title": "Members, 2024\n\n".replace(",", " of") + PLAIN,
    "padded title": "Members,,\n,,\n" + PLAIN,
    "gzip": {"a.csv.gz": gzip.compress(PLAIN[:22].encode()) + gzip.compress(PLAIN[22:].encode())},
    "bzip2": {"a.csv.bz2": bz2.compress(PLAIN.encode())},
    "zstd": {"a.csv.zst": pa.compress(PLAIN.encode(), "zstd", asbytes=True)},
    "files that differ": {
        "a.csv": "name,n,x\nAnn,1,0.5\n",
        "b/c.csv.gz": gzip.compress("X, Name ,N\n1.5,Renée,2\n2.5,Bo,3\n".encode()),
        "d.csv": "",
        "e.csv": "name,n,x\n",
        ".DS_Store": b"\0\1\xff",
        "_SUCCESS": "",
    },
}


@pytest.mark.parametrize("block_bytes", [5, 1000])
@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_file_as_people_save_it_is_the_same_table(tmp_path, form, block_bytes):
    reading = read(tmp_path, SAME_TABLE[form], block_bytes=block_bytes)
    assert (reading.values, reading.rejects) == (VALUES, [])
    assert ("title_row" in reading.codes) == ("title" in form)


@pytest.mark.slow
@settings(max_examples=150)
@given(
    rows=st.lists(
        st.lists(st.text("ab ,;\t|\"'\n\ré", max_size=6), min_size=2, max_size=2),
        min_size=1,
        max_size=8,
    ),
    delimiter=st.sampled_from(",;\t|"),
    quote=st.sampled_from("\"'"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block_bytes=st.integers(1, 30),
    compressed=st.booleans(),
)
def test_random_tables_come_back_from_tiny_ranges(
    tmp_path, rows, delimiter, quote, ending, quoting, block_bytes, compressed
):
    text, lines = "", []
    for row in [["left", "id", "right"], *([a, i, b] for i, (a, b) in enumerate(rows))]:
        # The writer quotes only those line breaks that its own terminator holds.
        csv.writer(
            file := io.StringIO(), delimiter=delimiter, quotechar=quote, quoting=quoting
        ).writerow(row)
        lines.append(len(text.encode().splitlines()) + 1)
        text += file.getvalue()[:-2] + ending
    reading = read(
        tmp_path,
        {"a.csv.gz": gzip.compress(text.encode())} if compressed else text,
        block_bytes=block_bytes,
        input={"delimiter": delimiter, "quote": quote, "header": True},
        columns={"left": "string", "id": "int", "right": "string"},
        features={"id": "keep"},
        checks={"allow": {"rows_in_cell": True}},  # By chance, a cell's lines may look like rows.
    )
    assert reading.values["left"] == [left.strip() for left, _ in rows]
    assert reading.values["right"] == [right.strip() for _, right in rows]
    assert reading.lines == lines[1:]


WORDS = st.text("abé,;|\t\"' \n", max_size=8).map(lambda text: f"x{text}x")


@settings(max_examples=60)
@given(
    kinds=st.lists(st.sampled_from(["int", "float", "text"]), min_size=2, max_size=4),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from(
        [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC, csv.QUOTE_NONE]
    ),
    data=st.data(),
)
@pytest.mark.slow
def test_what_the_csv_module_writes_comes_back_with_no_config(
    tmp_path, kinds, delimiter, quoting, data
):
    words = WORDS
    if quoting == csv.QUOTE_NONE:  # It cannot write these without an escape character.
        words = WORDS.map(lambda text: re.sub(f'[{delimiter}"\n]', "", text))
    numbers = st.integers(-999, 999)
    cells = {"int": numbers, "float": numbers.map(lambda n: n + 0.25), "text": words}
    rows = data.draw(st.lists(st.tuples(*(cells[kind] for kind in kinds)), min_size=1, max_size=12))
    names = ["first", "second", "third", "fourth"][: len(kinds)]
    csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(
        [names, *rows]
    )
    reading = read(tmp_path, file.getvalue())
    assert reading.values == {name: [row[at] for row in rows] for at, name in enumerate(names)}


def test_long_cells_of_many_lines_do_not_hide_the_delimiter(tmp_path):
    review = "Good tea &amp; cake\n\nFine, thanks; bye\n" * 30
    text = "id,town,review,stars\n" + f'1,"Lyon, FR","{review}",5\n2,Oslo,Loud,3\n' * 30
    assert read(tmp_path, text).values["review"] == [review.strip(), "Loud"] * 30


@pytest.mark.parametrize(
    ("row", "delimiter"),
    [
        ("1,Mozilla (X11; Linux),ok", ","),
        ("1,fe80::2,ok", ","),
        ("1,Film,Comedy|Drama", ","),
        ("1.5||2|x", "|"),
        ("1,5;2,5", ";"),
    ],
)
def test_a_symbol_that_every_row_has_in_a_cell_is_no_delimiter(tmp_path, row, delimiter):
    assert read(tmp_path, f"{row}\n" * 5).config.input.delimiter == delimiter


def test_a_delimiter_of_two_characters_leaves_single_ones_and_quoted_ones(tmp_path):
    text = '1::Alien: "Two" (1986)::5\n2::"a::b\nc"::3\n3::Up::4\n'
    assert read(tmp_path, text).values == {
        "c0": [1, 2, 3],
        "c1": ['Alien: "Two" (1986)', "a::b\nc", "Up"],
        "c2": [5, 3, 4],
    }


def test_cells_under_no_name_are_columns_where_they_are_filled(tmp_path):
    reading = read(tmp_path, "y,t,,\nno,hello,,\nyes,win,now,\nno,bye\n")
    assert reading.values == {
        "y": ["no", "yes", "no"],
        "t": ["hello", "win", "bye"],
        "c2": ["", "now", ""],
    }
    assert reading.config.split.key == ("y", "t")


def test_row_names_as_r_writes_them(tmp_path):
    reading = read(tmp_path, '"x","y"\n"1",0.5,"no"\n"2",1.5,"yes"\n')
    assert reading.values == {"c0": [1, 2], "x": [0.5, 1.5], "y": ["no", "yes"]}
    assert reading.codes == ["row_names"]


@pytest.mark.slow
def test_quoted_line_breaks_survive_megabytes_of_ranges(tmp_path):
    text = "id,t\n" + '1,"red\nfox"\n2,"a, ""b"""\n' * 150_000
    reading = read(tmp_path, text, block_bytes=100_003)
    assert reading.values["t"] == ["red\nfox", 'a, "b"'] * 150_000
    assert reading.lines[-1] == 450_001


def test_a_quote_inside_a_cell_opens_nothing(tmp_path):
    assert read(tmp_path, 't,n\n5" nail,1\nbolt,2\n').values["t"] == ['5" nail', "bolt"]


@pytest.mark.parametrize("later", ["2,b\n3,c\n", '2,"b"\n3,c\n'])
def test_an_unclosed_quote_names_its_line(tmp_path, later):
    with pytest.raises(DataError, match=r"a\.csv, line 2: a quote"):
        read(tmp_path, 'x,t\n1,"never closed\n' + later)


def test_an_unclosed_quote_after_the_sample_names_its_line(tmp_path):
    with pytest.raises(DataError, match="line 600002: a quote is never closed"):
        read(tmp_path, "x,t\n" + "1,abc\n" * 600_000 + '1,"open\n2,b\n')


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_or_named(tmp_path, encoding):
    data = "café,n\nthé,1\n".encode(encoding)
    assert read(tmp_path, data, input={"encoding": encoding}).values == {"café": ["thé"], "n": [1]}
    with pytest.raises(DataError, match=r"a\.csv, line 1, is not utf-8.*input\.encoding"):
        read(tmp_path, data)


def test_bad_rows_are_set_aside_with_line_and_reason(tmp_path):
    reading = read(tmp_path, "x,y\n1,2\nabc,3\n4\n5,6,7\nx,y\n", columns={"x": "float"})
    assert reading.values == {"x": [1], "y": [2]}
    assert [(row["line"], row["column"], row["reason"][:15]) for row in reading.rejects] == [
        (3, "x", "is not a number"),
        (4, None, "has 1 cells, no"),
        (5, None, "has 3 cells, no"),
        (6, None, "repeats the hea"),
    ]


def test_totals_and_units_are_not_taken_for_data_in_silence(tmp_path):
    reading = read(tmp_path, "item,mass\n,kg\na,1.5\nb,2\nc,3\nTotal,6.5\n")
    assert [row["line"] for row in reading.rejects] == [2, 6]


def test_runs_of_blanks_and_no_header(tmp_path):
    reading = read(tmp_path, '  1   "a  b"\t2.5 \n10 c 3.5\n', input={"delimiter": "whitespace"})
    assert reading.values == {"c0": [1, 10], "c1": ["a  b", "c"], "c2": [2.5, 3.5]}


def test_skip_rows_and_names(tmp_path):
    options = {"skip_rows": 2, "header": True, "names": ["a", "b"]}
    assert read(tmp_path, "p,q\nr,s\nx,y\n1,2\n", input=options).values == {"a": [1], "b": [2]}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": "x,y\n1,2\n", "b.csv": "x,z\n1,2\n"}, "b.csv has no column 'y'"),
        ("x,x\n1,2\n", "two columns named 'x'"),
        ("", "has no rows"),
        ({"a.csv.gz": gzip.compress(PLAIN.encode())[:-12]}, "Cannot read .*a.csv.gz"),
        (",".join(f"c{i}" for i in range(20_500)) + "\n", "The limit is 20,000"),
    ],
    ids=["column", "twice", "empty", "truncated", "wide"],
)
def test_an_unusable_file_is_named(tmp_path, files, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, files)


def test_csv_spectrum(tmp_path, data):
    files = sorted((data / "csv-spectrum/csvs").glob("*.csv"))
    assert len(files) == 12
    for file in files:
        rows = json.loads((data / "csv-spectrum/json" / f"{file.stem}.json").read_text())
        if file.stem == "location_coordinates":  # Its JSON is wrong at the source.
            rows = list(csv.DictReader(io.StringIO(file.read_text())))
        expected = {name: [row[name].strip() for row in rows] for name in rows[0]}
        assert read(tmp_path, file, columns=dict.fromkeys(expected, "string")).values == expected


def test_a_first_sentence_above_sentences_is_no_header(tmp_path):
    reading = read(tmp_path, "Hi.\tHola.\nRun!\tCorre!\nWho?\tQuién?\nGo.\tVe.\n")
    assert reading.values["c0"] == ["Hi.", "Run!", "Who?", "Go."]
