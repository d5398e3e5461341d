"""How cells become typed values, and how their types are inferred."""

import datetime

import pytest

from tests.harness import read


def column(tmp_path, cells, spec=None, **config):
    text = "id;v\n" + "".join(f"{index};{cell}\n" for index, cell in enumerate(cells))
    config = {"columns": {"v": spec or {}}, "input": {"delimiter": ";"}, **config}
    return read(tmp_path, text, **config)


def microseconds(*parts):
    return int(datetime.datetime(*parts, tzinfo=datetime.UTC).timestamp()) * 10**6


MARCH_2, MAY_31 = microseconds(2024, 3, 2), microseconds(2024, 5, 31)


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", "+2", "NA", "n/a", "?", "NULL", ""], "int", [1, 2, *[None] * 5]),
        (["9007199254740993", "-9223372036854775807"], "int", [2**53 + 1, 1 - 2**63]),
        (["1" * 25, "2"], "string", ["1" * 25, "2"]),
        (["1.0", "2e3", "\u22123"], "float", [1, 2000, -3]),
        (["1,5", "1.234,25"], "float", [1.5, 1234.25]),
        (["1,234.5", "12"], "float", [1234.5, 12]),
        (["1,234,567", "1,000"], "int", [1234567, 1000]),
        (["1\u202f234,5", "1 000"], "float", [1234.5, 1000]),
        (["00123", "123"], "string", ["00123", "123"]),
        (["TRUE", "false", ""], "bool", [1, 0, None]),
        (["NA", "US", ""], "string", ["NA", "US", ""]),
        (["2024-03-02", "2024-05-31T02:00:00+02:00"], "timestamp", [MARCH_2, MAY_31]),
        (
            ["2024-03-02 00:00:00 UTC", "2024-05-31 00:00:00.5 UTC"],
            "timestamp",
            [MARCH_2, MAY_31 + 500_000],
        ),
        (["02/03/2024", "31/05/2024"], "timestamp", [MARCH_2, MAY_31]),
        (
            ["3/2/24 12:00 AM", "5/31/24 1:00 PM"],
            "timestamp",
            [MARCH_2, MAY_31 + 13 * 3600 * 10**6],
        ),
        (["02.03.2024", "02.03.2024"], "timestamp", [MARCH_2, MARCH_2]),
        (["Mar 2 2024", "May 31 2024"], "timestamp", [MARCH_2, MAY_31]),
    ],
)
def test_inferred_types(tmp_path, cells, kind, values):
    reading = column(tmp_path, cells)
    assert (reading.types["v"], reading.values["v"], reading.rejects) == (kind, values, [])


def test_options_settle_an_ambiguity(tmp_path):
    assert column(tmp_path, ["1,250"], {"decimal": ","}).values["v"] == [1.25]
    assert column(tmp_path, ["1,250"], {"thousands": ","}).values["v"] == [1250]
    spec = {"type": "timestamp", "format": "%d/%m/%Y"}
    assert column(tmp_path, ["02/03/2024"], spec).values["v"] == [MARCH_2]


def test_another_columns_decimal_comma_settles_it_too(tmp_path):
    reading = read(tmp_path, "a;b;c\n0,5;1,250;1.250\n1,5;2,500;2.500\n")
    assert reading.values == {"a": [0.5, 1.5], "b": [1.25, 2.5], "c": [1250, 2500]}


@pytest.mark.parametrize(
    ("cells", "values", "spelling"),
    [
        (["$900.50", "$1,011.50", "-$2", "($3.25)"], [900.5, 1011.5, -2, -3.25], {"unit": "$"}),
        (["$1,234", "$5,678"], [1234, 5678], {"unit": "$", "type": "int"}),
        (["3.5%", "100 %", "0", "-7%"], [0.035, 1, 0, -0.07], {"unit": "%"}),
        (["3,20 €", "1.000,50\u00a0€", "7"], [3.2, 1000.5, 7], {"unit": "€", "decimal": ","}),
        (["R$ 3,20", "R$ 4,5"], [3.2, 4.5], {"unit": "R$"}),
    ],
)
def test_currencies_and_percentages_are_numbers(tmp_path, cells, values, spelling):
    reading = column(tmp_path, cells)
    assert reading.values["v"] == values
    assert spelling.items() <= reading.config.columns["v"].model_dump().items()
    assert (reading.rejects, reading.warnings) == ([], "")
    assert column(tmp_path, cells, "float").values == reading.values


def test_an_op_that_expects_text_keeps_it_and_a_filter_may_be_spelt_as_the_cells(tmp_path):
    cells = ["$1.50", "$2"]
    assert column(tmp_path, cells, features={"v": "vocabulary"}).values["v"] == cells
    filtered = column(tmp_path, cells, filters=[{"column": "v", "none_of": ["$2"]}])
    assert filtered.values["v"] == [1.5]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["874724710", "990000000", "1000000000"], "timestamp"),
        (["874724710000", "1700000000000"], "timestamp"),
        (["100000000", "200000000"], "int"),
    ],
)
def test_counts_since_1970_under_the_name_of_a_time(tmp_path, cells, kind):
    reading = read(tmp_path, "\n".join(["timestamp", *cells]))
    assert reading.types == {"timestamp": kind}
    assert reading.values["timestamp"][0] == int(cells[0][:9]) * (
        10**6 if kind == "timestamp" else 1
    )


def test_nine_digits_under_a_name_that_only_contains_date_are_no_time(tmp_path):
    assert read(tmp_path, "candidate\n700000000\n700000005\n").types == {"candidate": "int"}


def test_a_number_that_marks_missing_values_does_so_in_any_spelling(tmp_path):
    spec = {"decimal": ",", "missing": [-200]}
    assert column(tmp_path, ["-200", "-200,0", "2,5"], spec).values["v"] == [None, None, 2.5]


@pytest.mark.parametrize(
    ("spec", "cells", "reason"),
    [
        (None, ["2024-02-29", "2023-02-29"], "is not a date"),
        ("timestamp", ["2024-02-29", "now"], "is not a date"),
        ("int", ["1", "0x10"], "is not a number"),
        ("int", ["1", "-9223372036854775808"], "does not fit int64"),
        ("float", ["1", "1e39"], "float32's range"),
        ({"type": "float", "unit": "%"}, ["1%", "3.5"], "is not a number"),
        ({"type": "float", "unit": "$"}, ["$1", "$"], "is not a number"),
        ("int", ["1", "1.5"], "type to float"),
        ("bool", ["yes", "maybe"], "neither true nor false"),
        ({"type": "float", "decimal": ","}, ["1,5", "1.5"], "is not a number"),
    ],
)
def test_a_faulty_cell_rejects_its_row(tmp_path, spec, cells, reason):
    [reject] = column(tmp_path, cells, spec).rejects
    assert (reject["line"], reject["column"]) == (3, "v") and reason in reject["reason"]


def test_missing_and_replace_apply_to_numbers(tmp_path):
    spec = {"type": "float", "missing": [-999], "replace": {"trace": 0.5}}
    assert column(tmp_path, ["-999", "trace", "2"], spec).values["v"] == [None, 0.5, 2]


def test_a_float_keeps_the_digits_that_float32_would_merge(tmp_path):
    assert column(tmp_path, ["16777216.5", "16777217"]).values["v"] == [16777216.5, 16777217]
