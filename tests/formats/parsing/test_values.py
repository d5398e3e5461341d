"""How cells become typed values, and how their types are inferred."""

import datetime

import pytest

from pipeline.errors import ConfigError
from tests.harness import read


def column(tmp_path, cells, spec=None, **config):
    text = "id;v\n" + "".join(f"{index};{cell}\n" for index, cell in enumerate(cells))
    config = {"columns": {"v": spec or {}}, "input": {"delimiter": ";"}, **config}
    return read(tmp_path, text, **config)


def seconds(*parts):
    return int(datetime.datetime(*parts, tzinfo=datetime.UTC).timestamp())


MARCH_2, MAY_31 = seconds(2024, 3, 2), seconds(2024, 5, 31)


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
        (["02/03/2024", "31/05/2024"], "timestamp", [MARCH_2, MAY_31]),
        (["3/2/24 12:00 AM", "5/31/24 1:00 PM"], "timestamp", [MARCH_2, MAY_31 + 13 * 3600]),
        (["02.03.2024", "02.03.2024"], "timestamp", [MARCH_2, MARCH_2]),
        (["Mar 2 2024", "May 31 2024"], "timestamp", [MARCH_2, MAY_31]),
    ],
)
def test_inferred_types(tmp_path, cells, kind, values):
    reading = column(tmp_path, cells)
    assert (reading.types["v"], reading.values["v"], reading.rejects) == (kind, values, [])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "day and month are ambiguous.*format"),
        (["1,234", "5,678"], "decimal.*thousands"),
    ],
)
def test_an_ambiguous_column_names_the_option_unless_it_is_unused(tmp_path, cells, message):
    with pytest.raises(ConfigError, match=message):
        column(tmp_path, cells)
    assert column(tmp_path, cells, columns={}, features={"id": "keep"}).values["v"] == cells


def test_options_settle_an_ambiguity(tmp_path):
    assert column(tmp_path, ["1,250"], {"decimal": ","}).values["v"] == [1.25]
    assert column(tmp_path, ["1,250"], {"thousands": ","}).values["v"] == [1250]
    spec = {"type": "timestamp", "format": "%d/%m/%Y"}
    assert column(tmp_path, ["02/03/2024"], spec).values["v"] == [MARCH_2]


def test_another_columns_decimal_comma_settles_it_too(tmp_path):
    reading = read(tmp_path, "a;b;c\n0,5;1,250;1.250\n1,5;2,500;2.500\n")
    assert reading.values == {"a": [0.5, 1.5], "b": [1.25, 2.5], "c": [1250, 2500]}


@pytest.mark.parametrize(
    "cells", [["$1.50", "$2"], ["12%", "7%"], ["1", "2", "3", "4", "-", "-", "-"]]
)
def test_numbers_never_become_categories_in_silence(tmp_path, cells):
    assert "'v' looks like numbers" in column(tmp_path, cells).warnings


@pytest.mark.parametrize(
    ("spec", "cells", "reason"),
    [
        (None, ["2024-02-29", "2023-02-29"], "is not a date"),
        ("timestamp", ["2024-02-29", "now"], "is not a date"),
        ("int", ["1", "0x10"], "is not a number"),
        ("int", ["1", "-9223372036854775808"], "does not fit int64"),
        ("float", ["1", "1e39"], "float32's range"),
        ("bool", ["yes", "maybe"], "neither true nor false"),
        ({"type": "float", "decimal": ","}, ["1,5", "1.5"], "is not a number"),
    ],
)
def test_a_faulty_cell_rejects_its_row(tmp_path, spec, cells, reason):
    [reject] = column(tmp_path, cells, spec).rejects
    assert (reject["line"], reject["column"]) == (3, "v") and reason in reject["reason"]


def test_a_fraction_long_after_the_sample_is_never_cut(tmp_path):
    reading = read(tmp_path, "v\n" + "1\n" * 30_000 + "1.5\n")
    assert len(reading.values["v"]) == 30_000
    assert "type to float" in reading.rejects[0]["reason"]


def test_missing_and_replace_apply_to_numbers(tmp_path):
    spec = {"type": "float", "missing": [-999], "replace": {"trace": 0.5}}
    assert column(tmp_path, ["-999", "trace", "2"], spec).values["v"] == [None, 0.5, 2]


def test_float32_merging_values_is_a_warning(tmp_path):
    assert "float32 merges" in column(tmp_path, ["16777216.5", "16777217"]).warnings
    assert not column(tmp_path, ["0.1", "0.2"]).warnings
