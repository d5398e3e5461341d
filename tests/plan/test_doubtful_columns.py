"""Columns whose plainest reading is the wrong one, or only one of several."""

import json

import numpy as np
import pandas as pd
import pytest

from pipeline.input import frames, parsing, sources
from pipeline.plan import infer
from tests.harness import ALL_TRAIN, configured, read, write
from tests.steps import Steps
from tests.tables import Stop

AS_IS = None
"""Stands for the cells themselves, as the values of a reading."""


def days(*dates):
    return [pd.Timestamp(date).value // 1000 for date in dates]


def column_text(name, cells):
    return f"{name};n\n" + "".join(f"{cell};{at}\n" for at, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("name", "cells", "code", "readings"),
    [
        ("sales", ["76.586", "445"], "thousands_points", [[76586, 445], [76.586, 445]]),
        ("bay", ["12E3", "120E2"], "e_codes", [["12E3", "120E2"], [12000, 12000]]),
        ("account_id", ["4.10005E+15", "4.1E+15"], "rounded_ids", [[4.10005e15, 4.1e15]]),
        ("v", ["1,250", "5,500"], "ambiguous_comma", [[1.25, 5.5], [1250, 5500]]),
        ("v", ["1,250 €", "5,500 €"], "ambiguous_comma", [[1.25, 5.5], [1250, 5500]]),
        (
            "end_date",
            ["17082021", "0"],
            "date_digits",
            [[*days("2021-08-17"), None], [17082021, 0]],
        ),
        ("v", ["0.35", "35%", "0.2", "4%"], "numbers_in_text", [AS_IS]),
        ("v", ["4", "2,10"], "comma_lists", [[["4"], ["2", "10"]], [4, 2.1]]),
        ("v", [*"12345", *["n.d."] * 3], "numbers_in_text", [[1, 2, 3, 4, 5, *[None] * 3], AS_IS]),
        ("v", ["$1"] * 4 + ["free"] * 3, "numbers_in_text", [[1] * 4 + [None] * 3, AS_IS]),
        ("v", ["$1.50", "2 €", "£3"], "numbers_in_text", [AS_IS]),
        ("v", ["12 kg", "7 g", "1 t"], "numbers_in_text", [AS_IS]),
        ("v", ["10%"] * 30 + ["<1%"], "numbers_in_text", [AS_IS]),
        ("v", ["M", "m", "M", "F"], "letter_case", [["M", "M", "M", "F"], AS_IS]),
        ("v", ["AaBb", "AABb"] * 2, "letter_case", [["AABb"] * 4, AS_IS]),
        (
            "due_date",
            ["45353", "45353.5"],
            "serial_dates",
            [days("2024-03-02", "2024-03-02 12:00"), [45353, 45353.5]],
        ),
        (
            "v",
            ["01/02/1970", "03/04/1970"],
            "ambiguous_dates",
            [days("1970-02-01", "1970-04-03"), days("1970-01-02", "1970-03-04")],
        ),
        (
            "v",
            ["2024-05-06", "2024-05-07", "01/02/2024"],
            "ambiguous_dates",
            [days("2024-05-06", "2024-05-07", last) for last in ("2024-02-01", "2024-01-02")],
        ),
        (
            "v",
            ["13/01/2024", "14/01/2024", "01/13/2024", "01/02/2024"],
            "mixed_date_orders",
            [AS_IS],
        ),
        ("v", ["2024-01-02, noon", "2024-01-03, noon"], "unknown_date_format", [AS_IS]),
        (
            "born",
            ["31/12/60", "29/02/00", "13/01/99"],
            "two_digit_years",
            [days(first, "2000-02-29", "1999-01-13") for first in ("1960-12-31", "2060-12-31")],
        ),
    ],
)
def test_each_choice_of_a_stop_gives_its_reading(tmp_path, name, cells, code, readings):
    text = column_text(name, cells)
    stop = Stop(read, tmp_path, text)
    assert stop.codes == [code]
    for choice, expected in zip(stop.choices, readings, strict=True):
        reading = read(tmp_path, text, **choice)
        raw = parsing.raw_column(name, reading.config.columns[name])
        values = [raw.rewrites.get(str(value), value) for value in reading.values[name]]
        assert (values, reading.codes, reading.rejects) == (expected or cells, [], [])
    assert read(tmp_path, text, **stop.allowance).codes == [code]
    assert read(tmp_path, text, features={"n": "keep"}).codes == []


def test_all_stops_come_at_once_and_before_any_error_that_they_cause(tmp_path):
    text = "a;b;c\n1,250;01/02/2024;12 kg\n2,500;03/04/2024;1 t\n"
    features = {"a": "z_score", "b": "calendar", "c": "z_score"}
    codes = ["ambiguous_comma", "ambiguous_dates", "numbers_in_text"]
    assert Stop(read, tmp_path, text, features=features).codes == codes


def test_a_label_of_ids_with_commas_stops(tmp_path):
    text = column_text("y", ["1", "4", "1,3"])
    assert Stop(read, tmp_path, text, label="y").codes == ["comma_lists"]
    assert read(tmp_path, text).values["y"] == [1, 4, 1.3]


def test_a_declared_format_of_two_digits_needs_its_century_too(tmp_path):
    columns = {"born": {"type": "timestamp", "format": "%d/%m/%y"}}
    stop = Stop(read, tmp_path, column_text("born", ["01/01/45"]), columns=columns)
    assert stop.codes == ["two_digit_years"]
    assert read(tmp_path, column_text("born", ["01/01/24"]), columns=columns).codes == []


@pytest.mark.parametrize(
    ("name", "cells", "code", "values"),
    [
        ("v", ["20141013T000000"], None, days("2014-10-13")),
        ("v", ["Jan-2013", "Feb-2014"], None, days("2013-01-01", "2014-02-01")),
        ("v", ["720p", "1080p"], None, AS_IS),
        ("v", ["12 kg", "7,5kg"], "unit_in_cells", [12, 7.5]),
        ("shipped", ["20240131", "19991201"], "compact_dates", days("2024-01-31", "1999-12-01")),
        ("date", ["970131", "981201"], "compact_dates", days("1997-01-31", "1998-12-01")),
        (
            "v",
            ["2024-05-06", "31/01/2024", "Mar 2, 2024"],
            "date_formats",
            days("2024-05-06", "2024-01-31", "2024-03-02"),
        ),
        ("order_id", ["20240131", "19991201"], None, [20240131, 19991201]),
        ("ticket", ["349909", "347742", "237736", "PC 17599"] * 9, None, AS_IS),
        ("seat", ["12A", "3B", "7C"], None, AS_IS),
        ("version", ["1.2.3", "1.10.0", "2.0.1"], None, AS_IS),
    ],
)
def test_a_column_with_one_sensible_reading_gets_it(tmp_path, name, cells, code, values):
    reading = read(tmp_path, column_text(name, cells))
    assert (reading.values[name], reading.rejects) == (values or cells, [])
    assert reading.codes == [code] * bool(code)


def test_text_that_the_config_refers_to_stays_text(tmp_path):
    text = "w,day,plan\n12 kg,20240131,basic\n" + "7 kg,20240201,BASIC\n" * 3
    derive = {"x": "length(w) + day // 10000 + length(plan)"}
    reading = read(tmp_path, text, derive=derive)
    assert (reading.types, reading.codes) == ({"w": "string", "day": "int", "plan": "string"}, [])


def test_inference_never_picks_a_type_that_the_run_refuses(tmp_path):
    cells = [str(1800 + at) for at in range(97)] + ["1800-2300"] * 3
    text, split = (
        column_text("v", cells),
        {
            "split": ALL_TRAIN,
            "output": {"shuffle": False},
            "features": {"v": {"op": "keep", "fill": 0}},
        },
    )
    stop = Stop(Steps, tmp_path, text, **split)
    as_text, as_missing, rejecting = (
        Steps(tmp_path, text, **split, **choice).raw()["v"].to_pylist() for choice in stop.choices
    )
    assert (stop.codes, stop.allowance) == (["mixed_values"], {})
    numbers = list(range(1800, 1897))
    assert (as_text, as_missing, rejecting) == (cells, [*numbers, *[-(2**63)] * 3], numbers)


def test_a_side_tables_doubt_is_settled_under_its_join(tmp_path):
    side = write(tmp_path, "n;price\n0;1,250\n1;2,500\n")
    text, config = "n,x\n0,0.5\n1,1.5\n", {"join": {"files": str(side), "key": "n"}}
    stop = Stop(Steps, tmp_path, text, **config)
    prices = [
        sorted(Steps(tmp_path, text, split=ALL_TRAIN, **choice).raw()["price"].to_pylist())
        for choice in stop.choices
    ]
    assert (stop.codes, prices) == (["ambiguous_comma"], [[1.25, 2.5], [1250, 2500]])


def test_another_columns_decimals_leave_no_doubt(tmp_path):
    assert read(tmp_path, "a,b\n76.586,0.5\n445,1.25\n").values["a"] == [76.586, 445]


@pytest.mark.parametrize("numbers", [2, 50])
def test_a_dash_among_numbers_is_missing(tmp_path, numbers):
    reading = read(tmp_path, "price,n\n" + "1.5,1\n" * numbers + "-,2\nNA,3\n")
    assert reading.values["price"] == [1.5] * numbers + [None, None]
    assert (reading.codes, reading.rejects) == (["dash_missing"], [])


def test_a_vector_that_numpy_has_printed(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(20, 12)).round(6)
    text = pd.DataFrame({"e": list(vectors), "n": range(20)}).to_csv(index=False)
    reading = read(tmp_path, text)
    assert reading.config.columns["e"].shape == (12,)
    np.testing.assert_allclose(reading.values["e"], vectors, rtol=1e-6)


def test_a_bracket_among_words_is_a_word(tmp_path):
    lists = [[f"w{number}", "x"] for number in range(20)] + [["see", "[", "1", "]"]]
    lines = "".join(json.dumps({"words": words}) + "\n" for words in lists)
    reading = read(tmp_path, {"a.jsonl": lines})
    assert (reading.values["words"], reading.config.columns["words"].shape) == (lists, (None,))


def test_codes_keys_and_their_histories_are_not_scaled(tmp_path):
    codes = ["userid", "store_nbr", "id_shop", "sku", "buyer", "film"]
    numbers = np.random.default_rng(0).integers(1, 9, (100, len(codes) + 2))
    rows = pd.DataFrame(numbers, columns=[*codes, "paid", "step"])
    side = write(tmp_path, "film,minutes\n" + "".join(f"{n},{n}.5\n" for n in range(1, 9)))
    config = {
        "join": {"files": str(side), "key": "film"},
        "history": {"seen": {"of": "film", "by": "buyer", "order_by": "step", "last": 3}},
    }
    settings = configured(tmp_path, rows.to_csv(index=False), config)
    features = infer.resolve(settings, sources.find(settings.input)).config.features
    scaled = {name for name, chain in features.items() if chain[0].op != "vocabulary"}
    assert scaled == {"paid", "step", "minutes"}


def test_a_categorical_of_numbers_and_a_derived_code_get_vocabularies(tmp_path):
    frame = pd.DataFrame({"size": pd.Categorical([10, 20, 30] * 9), "n": [1, 5, 9] * 9})
    frames.write_parquet(frame, str(tmp_path / "a.parquet"))
    config = read(tmp_path, tmp_path / "a.parquet", derive={"area_code": "n // 2"}).config
    ops = {name: chain[0].op for name, chain in config.features.items()}
    assert ops == {"size": "vocabulary", "n": "z_score", "area_code": "vocabulary"}
