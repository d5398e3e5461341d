"""Derived columns, `where`, `drop` and `"*"`, from the config to the stored features."""

import numpy as np
import pytest

from pipeline.errors import ConfigError, DataError
from tests.harness import ALL_TRAIN
from tests.steps import Steps

PEOPLE = """id,Full Name,rooms,homes,rating,pickup,dropoff
1,"Braund, Mr. Owen",10,4,5,2024-01-01 10:00,2024-01-01 10:30
2,"Cumings, Mrs. John",9,0,3,2024-01-02 10:00,2024-01-02 09:00
3,"Heikkinen, Miss. Laina",,2,4,2024-01-03 10:00,2024-01-03 10:05
4,Nobody,6,3,1,2024-01-04 10:00,
"""
DERIVE = {
    "each": "rooms / homes",
    "title": r"""regexp_extract("full name", ' ([A-Za-z]+)\.', 1)""",
    "minutes": "date_diff('minute', pickup, dropoff)",
    "liked": "rating >= 4",
}


def by_id(steps, name, split="train"):
    stored = steps.stored(split)
    return np.asarray(stored[name])[np.argsort(stored["id"])].tolist()


def people(tmp_path, features=None, **config):
    config = {"derive": DERIVE, "split": ALL_TRAIN, **config}
    return Steps(tmp_path, PEOPLE, features={"id": "keep", **(features or {})}, **config)


def test_features_are_fitted_on_derived_columns(tmp_path):
    steps = people(tmp_path, {"each": "z_score", "title": "vocabulary"})
    assert steps.fitted("each")["mean"] == 2.25
    assert by_id(steps, "each") == [1, 0, 0, -1]
    assert len(set(by_id(steps, "title"))) == 4
    assert {column.name for column in steps.plan.inputs} == {"id", "rooms", "homes", "Full Name"}


def test_an_expression_reads_an_earlier_one_unrounded(tmp_path):
    derive = {"third": "id / 3", "whole": "third * 3 = id"}
    steps = people(tmp_path, {"whole": "keep"}, derive=derive)
    assert by_id(steps, "whole") == [1, 1, 1, 1]


def test_where_keeps_only_the_rows_for_which_it_is_true(tmp_path):
    steps = people(tmp_path, filters=[{"where": "dropoff > pickup"}])
    assert by_id(steps, "id") == [1, 3]
    assert steps.prepared.row_counts.filtered == 2


def test_a_filter_on_a_column_takes_a_derived_one(tmp_path):
    steps = people(tmp_path, filters=[{"column": "minutes", "min": 10}])
    assert by_id(steps, "id") == [1, 4]


def test_a_derived_label_has_classes(tmp_path):
    steps = people(tmp_path, label="liked")
    assert by_id(steps, "liked") == [1, 0, 1, 0]
    assert steps.output().manifest["splits"]["train"]["classes"] == {"0": 2, "1": 2}


def test_a_derived_column_splits_and_dedupes(tmp_path):
    derive = {"part": "CASE WHEN id < 3 THEN 'train' ELSE 'test' END", "pair": "(id + 1) // 2"}
    steps = people(
        tmp_path, derive=derive, split={"method": "column", "column": "part"}, dedupe=["pair"]
    )
    assert by_id(steps, "id") in ([1], [2]) and by_id(steps, "id", "test") in ([3], [4])


def test_rows_with_one_derived_key_share_a_split(tmp_path):
    rows = "id,mail\n" + "".join(f"{row},u{row}@Site{row % 40}.org\n" for row in range(400))
    derive = {"site": "lower(split_part(mail, '@', 2))"}
    split = {"key": "site", "ratios": {"train": 0.5, "test": 0.5}}
    steps = Steps(tmp_path, rows, derive=derive, features={"id": "keep"}, split=split)
    train, test = (set(steps.stored(split)["id"] % 40) for split in ("train", "test"))
    assert min(len(train), len(test)) > 10 and not train & test


def test_a_derived_time_orders_rows_beyond_float32(tmp_path):
    rows = "id,at\n" + "".join(f"{row},{10**15 + row}\n" for row in range(10))
    split = {"method": "time", "column": "when", "ratios": {"train": 0.7, "test": 0.3}}
    config = {"columns": {"at": "int"}, "derive": {"when": '"at" / 1000'}, "split": split}
    steps = Steps(tmp_path, rows, features={"id": "keep"}, **config)
    assert by_id(steps, "id", "test") == [7, 8, 9]


def test_a_bad_cell_that_only_an_expression_reads_rejects_its_row(tmp_path):
    rows = "id,x\n" + "".join(f"{row},{row}\n" for row in range(300)) + "300,oops\n"
    config = {"columns": {"x": "int"}, "derive": {"y": "x + 1"}, "split": ALL_TRAIN}
    steps = Steps(tmp_path, rows, features={"y": "z_score"}, **config)
    assert steps.prepared.row_counts.rejected == 1


def test_a_derived_context_must_be_constant_in_its_group(tmp_path):
    group = {"by": "pair", "context": ["liked"]}
    derive = DERIVE | {"pair": "(id + 1) // 2"}
    with pytest.raises(DataError, match="differ in 'liked'"):
        people(tmp_path, {"liked": "keep"}, derive=derive, group=group).raw()


def test_inference_covers_derived_columns_and_spares_dropped_ones(tmp_path):
    drop = ["RATING", "Full Name", "pickup", "dropoff", "minutes"]
    config = Steps(tmp_path, PEOPLE, derive=DERIVE, label="liked", drop=drop).plan.config
    assert list(config.features) == ["id", "rooms", "homes", "each", "title"]


def test_a_star_stands_for_the_columns_that_no_feature_names(tmp_path):
    features = {"size": {"op": "log1p", "column": "rooms"}, "*": "infer", "id": "keep"}
    steps = Steps(tmp_path, PEOPLE, features=features, label="rating", drop=["pickup", "dropoff"])
    assert list(steps.plan.config.features) == ["size", "Full Name", "homes", "id"]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            {"derive": {"x": "room + 1"}},
            "derive.x: there is no column 'room'. Did you mean 'rooms'",
        ),
        (
            {"derive": {"x": "1 + sqr(rooms)"}},
            "Did you mean 'sqrt'\\?\n    1 . sqr.rooms.\n {8}\\^{3}$",
        ),
        ({"derive": {"x": "upper(rooms)"}}, "upper.*BIGINT"),
        ({"derive": {"x": "Full Name"}}, "double quotes"),
        ({"derive": {"x": "rooms +"}}, "derive.x: this is not valid SQL"),
        ({"derive": {"x": "1; DROP TABLE y"}}, "one expression"),
        ({"derive": {"x": "sum(rooms) OVER ()"}}, "reads one row"),
        ({"derive": {"x": "y + 1", "y": "rooms"}}, "no column 'y'"),
        ({"derive": {"ROOMS": "homes * 2"}}, "there is a column 'rooms' already"),
        ({"filters": [{"where": "rooms + 1"}]}, "must be true or false"),
        ({"filters": [{"where": "rooms > 1", "min": 2}]}, "unknown key 'min'"),
        ({"drop": ["roms"]}, "drop: unknown column 'roms'. Did you mean 'rooms'"),
        ({"features": {"rooms": "infer"}}, "goes with the key"),
    ],
)
def test_a_fault_is_explained_before_the_job(tmp_path, config, message):
    with pytest.raises(ConfigError, match=message):
        people(tmp_path, **config)


def test_a_float_is_read_as_the_decimal_that_the_file_spells(tmp_path):
    random = np.random.default_rng(0)
    digits, exponents = random.integers(-(10**6), 10**6, 3000), random.integers(-15, 15, 3000)
    cells = [*(f"{one}e{power}" for one, power in zip(digits, exponents, strict=True)), "0"]
    cells += [f"1e{power}" for power in range(-15, 22)]
    steps = Steps(
        tmp_path,
        "\n".join(["narrow,wide", *(f"{cell},{cell}" for cell in cells)]),
        columns={"narrow": "float", "wide": "float64"},
        derive={"same": "narrow = wide"},
        features={"same": "keep"},
        split=ALL_TRAIN,
    )
    assert steps.stored()["same"].tolist() == [1] * len(cells)
