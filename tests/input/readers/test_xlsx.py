import datetime
import io
import re
import zipfile

import openpyxl
import pytest

from pipeline.errors import ConfigError, DataError
from tests.harness import read, stating_size, zipped
from tests.tables import Stop

ROWS = [
    ["name", "n", "x", "day", "ok"],
    ['Ann "A",\nJr', 1, 0.1, datetime.date(2024, 3, 2), True],
    ["007", 2, 1e-7, datetime.datetime(2024, 5, 31, 12, 30), None],
]
CSV = 'name,n,x,day,ok\n"Ann ""A"",\nJr",1,0.1,2024-03-02,true\n007,2,1e-7,2024-05-31 12:30,\n'


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def with_dimension(book, dimension):
    archive = zipfile.ZipFile(io.BytesIO(book))
    members = {name: archive.read(name) for name in archive.namelist()}
    return zipped(
        {name: re.sub(b"<dimension .*?>", dimension, one) for name, one in members.items()}
    )


@pytest.mark.parametrize(
    "book",
    [
        lambda: workbook(data=ROWS),
        lambda: workbook(data=[["Members\nof 2024"], [], ROWS[0], ROWS[1], [], ROWS[2]]),
        lambda: workbook(data=[[None, *row] for row in [[], *ROWS]]),
        lambda: with_dimension(workbook(data=ROWS), b'<dimension ref="A1"/>'),
        lambda: with_dimension(workbook(data=ROWS), b""),
        lambda: workbook(notes=[["Exported today"], ["by Ann"]], data=ROWS),
    ],
    ids=["plain", "title", "margin", "wrong size", "no size", "notes first"],
)
def test_a_sheet_is_read_as_its_csv_is(tmp_path, book):
    reading, expected = read(tmp_path, {"a.xlsx": book()}, block_bytes=20), read(tmp_path, CSV)
    assert {name: reading.values[name] for name in expected.values} == expected.values
    assert (reading.types["day"], reading.rejects) == ("timestamp", [])


def test_decimal_commas_in_text_do_not_rescale_real_numbers(tmp_path):
    files = {"a.xlsx": workbook(data=[["a", "b"], ["0,5", 1.125], ["1,5", 2.125]])}
    assert read(tmp_path, files).values == {"a": [0.5, 1.5], "b": [1.125, 2.125]}
    with pytest.raises(ConfigError, match="a workbook stores numbers"):
        read(tmp_path, files, input={"decimal": ","})


def test_a_reject_has_its_row_number(tmp_path):
    book = workbook(data=[*ROWS, ["Bo", "many"]])
    assert read(tmp_path, {"a.xlsx": book}, columns={"n": "int"}).rejects[0]["line"] == 4


def test_other_sheets_are_named_and_can_be_chosen(tmp_path):
    files = {"a.xlsx": workbook(first=[["a"], [1]], second=[["b"], [2]])}
    assert read(tmp_path, files).codes == ["other_sheets"]
    chosen = read(tmp_path, files, input={"sheet": "second"})
    assert (chosen.values, chosen.warnings) == ({"b": [2]}, "")
    with pytest.raises(ConfigError, match="Did you mean 'second'"):
        read(tmp_path, files, input={"sheet": "secnd"})


@pytest.mark.parametrize(
    ("book", "message"),
    [
        (lambda: stating_size(workbook(data=ROWS), 2**30), "The limit is 1 GiB"),
        (lambda: workbook(data=ROWS)[:-100], "is damaged"),
        (lambda: zipped({"a.txt": "x"}), "no .xlsx workbook"),
        (lambda: workbook(), "has no rows"),
        (lambda: zipped({"_rels/.rels": "http://purl.oclc.org/ooxml/x"}), "Strict Open XML"),
    ],
)
def test_an_unusable_workbook_is_named(tmp_path, book, message):
    with pytest.raises(DataError, match=rf"a\.xlsx .*{message}"):
        read(tmp_path, {"a.xlsx": book()})


def test_a_formatted_empty_cell_in_the_last_column_is_no_column(tmp_path):
    book = openpyxl.Workbook()
    for row, cells in enumerate([["n", "x"], [1, 0.5], [2, 1.5]], 1):
        book.active.append(cells)
        book.active[f"XFD{row}"].number_format = "0.00"
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path, tmp_path / "a.xlsx").values == {"n": [1, 2], "x": [0.5, 1.5]}


def edited(rows, merges=(), formats=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    for cell, pattern in (formats or {}).items():
        book.active[cell].number_format = pattern
    book.save(file := io.BytesIO())
    return {"a.xlsx": file.getvalue()}


def test_merged_cells_all_have_the_value_and_a_merged_title_stays_a_title(tmp_path):
    rows = [
        ["Orchards"],
        ["name", "low", "high"],
        ["Ash", 1, 2],
        [None, 3],
        ["Elm", 4, 5],
        [None, 6],
    ]
    reading = read(tmp_path, edited(rows, ["A1:C1", "A3:A4", "B4:C4", "A5:A6", "C5:C6"]))
    expected = {"name": ["Ash", "Ash", "Elm", "Elm"], "low": [1, 3, 4, 6], "high": [2, 3, 5, 5]}
    assert (reading.values, reading.codes) == (expected, ["title_row"])


@pytest.mark.parametrize(
    ("lower", "names"),
    [
        (["vans", "bags"] * 2, ["am vans", "am bags", "pm vans", "pm bags"]),
        (["a", "b", "c", "d"], ["a", "b", "c", "d"]),
    ],
)
def test_two_header_rows_make_one(tmp_path, lower, names):
    rows = [["depot", "am", None, "pm"], [None, *lower], ["N", 1, 2, 3, 4], ["S", 5, 6, 7, 8]]
    reading = read(tmp_path, edited(rows, ["A1:A2", "B1:C1", "D1:E1"]))
    numbers = {name: [first, first + 4] for first, name in enumerate(names, 1)}
    assert (reading.values, reading.lines) == ({"depot": ["N", "S"], **numbers}, [3, 4])


def test_cells_are_what_the_sheet_shows(tmp_path):
    rows = [
        ["article", "note", "clock", "wait"],
        [123, "a_x000D_\nb", datetime.time(1, 30), datetime.timedelta(hours=26, seconds=0.5)],
        [45678, "c", datetime.time(0, 0, 5), datetime.timedelta(minutes=1)],
    ]
    assert read(tmp_path, edited(rows, formats={"A2": "00000", "A3": "00000"})).values == {
        "article": ["00123", "45678"],
        "note": ["a\nb", "c"],
        "clock": [5400, 5],
        "wait": [93600.5, 60],
    }


def test_a_formula_without_its_value_stops_the_run(tmp_path):
    files = edited([["a", "twice"], [1, 2], [2, "=A3*2"], [3, 6]])
    stop = Stop(read, tmp_path, files)
    assert stop.codes == ["unsaved_formulas"]
    assert read(tmp_path, files, **stop.allowance).values["twice"] == [2, None, 6]


def test_sheets_with_one_header_stop_until_they_are_named(tmp_path):
    book = workbook(
        Jan=[["a", "b", "c"], [1, 2, 3]],
        Feb=[["February"], ["A", "B", "C"], [4, 5, 6], [7, 8, 9]],
        rates=[["day", "rate"], [1, 0.5]],
    )
    stop = Stop(read, tmp_path, {"a.xlsx": book})
    assert stop.codes == ["unread_sheets"]
    readings = [read(tmp_path, {"a.xlsx": book}, **choice) for choice in stop.choices]
    assert [reading.values["b"] for reading in readings] == [[2, 5, 8], [2]]
    with pytest.raises(DataError, match="different headers"):
        read(tmp_path, {"a.xlsx": book}, input={"sheet": ["Jan", "rates"]})
